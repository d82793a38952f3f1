#!/usr/bin/env bash
# Without arguments: lints, checks types and imports, and runs all tests.
# With arguments, such as tests/unit: passes them to pytest, and runs nothing else.
set -euo pipefail
root="$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "$0")")" && pwd -P)"
# Container images often set this. Each Python process that a test starts would compile its imports again.
unset PYTHONDONTWRITEBYTECODE
source "$root/scripts/environment.sh"
# Paths in the arguments are relative to the caller's working directory.
for argument in "$@"; do
  if [ -e "${argument%%::*}" ]; then exec pytest --config-file "$root/pyproject.toml" "$@"; fi
done
cd "$root"
if [ $# -gt 0 ]; then exec pytest "$@"; fi

ruff check .
ruff format --check .
lint-imports
# mypy and the Horovod build each use one core.
mypy &
mypy_process=$!
# If Horovod cannot be installed, the installer prints the cause and its tests are skipped. CI must run them.
python -m garf_spark.training.install_horovod || [ "${CI:-}" != true ]
# Airflow has an environment of its own, so that users do not install its 135 packages with garf.
uv="$(find_uv "$venv/bin/python")"
"$uv" venv --quiet --allow-existing --python "$venv/bin/python" .venv-airflow
"$uv" pip install --quiet --python .venv-airflow/bin/python apache-airflow==3.4.1
wait "$mypy_process"
# Most tests use one core.
pytest --numprocesses 2 --dist loadgroup -m "not iceberg"

# Iceberg needs an older Spark, which needs an older Java.
GARF_SPARK="$(python -m garf_spark.launch.iceberg_spark)"
if ! python -m garf_spark.launch.java "$GARF_SPARK" >/dev/null; then
  echo "The Iceberg tests did not run." >&2
  [ "${CI:-}" != true ]
  exit
fi
source "$root/scripts/environment.sh"
exec pytest --numprocesses 2 tests/integration -m iceberg
