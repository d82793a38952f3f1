"""Measures the F1 and the duration of a whole run with each trainer.

python -m benchmarks.trainers [--pair DIRECTORY] [--trainer local horovod torch] [--workers 2]
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.processes import REPOSITORY_ROOT, measure_clean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pair", type=Path, default=REPOSITORY_ROOT.parent / "shared/data/pairs/hosp")
    parser.add_argument("--trainer", nargs="+", default=["local", "horovod", "torch"])
    parser.add_argument("--workers", default="2")
    options = parser.parse_args()
    dirty_path = options.pair / "dirty.csv"
    truth_path = options.pair / "clean.csv"
    for trainer in options.trainer:
        with tempfile.TemporaryDirectory() as directory:
            output_directory = Path(directory, "output")
            worker_count = "1" if trainer == "local" else options.workers
            usage = measure_clean(
                dirty_path, output_directory, "--trainer", trainer, "--workers", worker_count
            )
            summary = json.loads((output_directory / "summary.json").read_text())
            flags = ["--json", "--input", dirty_path, "--output", output_directory, "--truth", truth_path]
            score = json.loads(subprocess.check_output([sys.executable, "-m", "garf_spark", "score", *flags]))
        print(
            f"trainer {summary['trainer']}, workers {summary['workers']}: F1 {score['f1']:.4f}, "
            f"{usage.seconds:.1f} s, of which training {summary['seconds']['train']:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
