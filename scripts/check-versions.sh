#!/usr/bin/env bash
# Runs the jobs on other library versions than the pinned ones: scripts/check-versions.sh dbr-15.4|newest [VENV]
# The environment is temporary, unless VENV names a directory in which to keep it.
set -euo pipefail
root="$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "$0")")/.." && pwd -P)"
case "${1:-}" in
dbr-15.4)
  python=3.11
  packages=(pyspark==3.5.0 pandas==1.5.3 pyarrow==14.0.1 numpy==1.23.5 torch==2.3.1 scikit-learn==1.3.0 setuptools)
  ;;
newest)
  python="$(<"$root/.python-version")"
  packages=(--upgrade-package pyspark "$(grep '^torch==' "$root/requirements.txt")")
  ;;
*)
  echo "Usage: $0 dbr-15.4|newest [VENV]" >&2
  exit 2
  ;;
esac
PATH="$PATH:$root/.tools/bin"
work_directory="$(mktemp -d)"
trap 'rm -rf "$work_directory"' EXIT
venv="$(realpath -m -- "${2:-$work_directory/venv}")"
[ -x "$venv/bin/python" ] || uv venv --quiet --python "$python" "$venv"
uv pip install --quiet --python "$venv/bin/python" --requirement "$root/pyproject.toml" "${packages[@]}"
unset SPARK_HOME PYSPARK_DRIVER_PYTHON
export PYTHONPATH="$root" PYSPARK_PYTHON="$venv/bin/python" PATH="$venv/bin:$PATH"
cd "$work_directory"
JAVA_HOME="$(python -m garf_spark.launch.java "$(python -c 'import pyspark; print(pyspark.__version__)')")"
export JAVA_HOME
python "$root/scripts/check_jobs.py"
