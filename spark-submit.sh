#!/usr/bin/env bash
# ./spark-submit.sh [clean|learn|apply|undo|prepare] --input IN --output DIR [settings] [options of spark-submit]
set -euo pipefail
root="$(CDPATH='' cd -- "$(dirname -- "$(readlink -f -- "$0")")" && pwd -P)"
source "$root/scripts/environment.sh"
exec "$venv/bin/python" "$root/scripts/submit.py" "$@"
