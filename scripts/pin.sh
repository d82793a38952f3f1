#!/usr/bin/env bash
# Resolves pyproject.toml into requirements.txt, keeping the pins that still fit.
# Arguments go to uv: scripts/pin.sh --upgrade-package torch
set -euo pipefail
cd "$(dirname "$0")/.."
uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-annotate \
  --custom-compile-command scripts/pin.sh --output-file requirements.txt pyproject.toml "$@"
