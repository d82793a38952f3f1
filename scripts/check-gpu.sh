#!/usr/bin/env bash
# Tests and measures training on this machine's GPU. Needs no Java and no network.
#
#   scripts/check-gpu.sh [DIRECTORY]
#
# $PYTHON (default: python3) needs torch with CUDA, pandas, pyarrow, safetensors, pytest and hypothesis.
# If DIRECTORY has horovod-0.28.1.tar.gz, Horovod is built for NCCL into a temporary directory and tested too.
set -euo pipefail
horovod_directory="${1:+$(realpath "$1")}"
cd "$(dirname "$0")/.."
python="${PYTHON:-python3}"
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

"$python" -c 'import torch; print(torch.cuda.get_device_name(), "with torch", torch.__version__)'
if [[ -n "$horovod_directory" ]]; then
    target="$(mktemp -d)"
    trap 'rm -rf "$target"' EXIT
    PIP_NO_INDEX=1 PIP_FIND_LINKS="$horovod_directory" PIP_TARGET="$target" \
        "$python" -m garf_spark.training.install_horovod
    export PYTHONPATH="$target${PYTHONPATH:+:$PYTHONPATH}"
fi
"$python" -m pytest tests/unit/seqgan
"$python" -m benchmarks.seqgan --steps 40
CUDA_VISIBLE_DEVICES="" "$python" -m benchmarks.seqgan --steps 40
"$python" -m benchmarks.search --strategies generator
