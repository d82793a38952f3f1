"""Measures precision, recall, harm and calibration on the public tables, or on a table with injected errors.

python -m benchmarks.quality --data PATH [--only hosp,tax] [--again] [--ablation]
python -m benchmarks.quality --data PATH --real
python -m benchmarks.quality --inject TABLE.csv [--rate 0.1]
"""

from __future__ import annotations

import argparse
import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.calibration import format_calibration_table
from benchmarks.error_injection import inject_errors
from benchmarks.quality_cases import QualityCase, list_public_cases, list_real_cases
from benchmarks.quality_runner import CaseResult, QualityRunner
from garf_spark.core.errors import GarfError
from garf_spark.core.settings import Settings
from garf_spark.engine.learning import AblationOptions
from garf_spark.launch.session import open_spark_session
from garf_spark.seqgan.config import TrainingConfig

ABLATIONS = {
    "full": AblationOptions(),
    "without co-cleaning": AblationOptions(use_cocleaning=False),
    "without the adversarial stage": AblationOptions(training_config=TrainingConfig(adversarial=False)),
    "plain RNN": AblationOptions(training_config=TrainingConfig(adversarial=False, cell="rnn")),
    "dependencies enumerated": AblationOptions(use_generator=False),
}
MAX_PRINTED_LENGTH = 400
# The target for the changes of a second cleaning, as a fraction of those of the first.
MAX_RERUN_CHANGE_FRACTION = 0.02
HEADER = (
    f"{'table':16}{'precision':>10}{'recall':>8}{'F1':>7}{'harm':>7}{'respelled':>10}{'seconds':>9}  target"
)


def main() -> None:
    options = _parse_arguments()
    with tempfile.TemporaryDirectory() as directory:
        cases = (
            [_create_injected_case(options, Path(directory))] if options.inject else _select_cases(options)
        )
        with open_spark_session([], max(case.dirty_path.stat().st_size for case in cases)) as spark:
            runner = QualityRunner(spark, Path(directory), options.seed, options.shuffle_columns)
            if not options.ablation:
                _run_cases(runner, cases, AblationOptions(), options, calibrate=True)
                return
            # An unreported run, so that no variant's time includes the JVM's warm-up.
            runner.run_case(cases[0], AblationOptions(), calibrate=False, rerun=False)
            for name, ablation in ABLATIONS.items():
                print(f"\n{name}")
                _run_cases(runner, cases, ablation, options, calibrate=False)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    inputs = parser.add_mutually_exclusive_group(required=True)
    inputs.add_argument("--data", type=Path, help="the directory that contains pairs/, clean/ and ml/")
    inputs.add_argument("--inject", type=Path, metavar="TABLE", help="a clean CSV file to inject errors into")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAMES", help="table names, as printed")
    parser.add_argument(
        "--real", action="store_true", help="run real/ and orders/, and list the changes in real/"
    )
    parser.add_argument("--rate", type=float, default=0.1, help="fraction of the rows that --inject corrupts")
    parser.add_argument("--inject-seed", type=int, default=random.randrange(10**6), help="default: random")
    parser.add_argument("--seed", type=int, default=0, help="the engine's seed")
    parser.add_argument("--shuffle-columns", action="store_true", help="reorder the columns first")
    parser.add_argument("--again", action="store_true", help="clean the output again, and count the changes")
    parser.add_argument("--ablation", action="store_true", help="repeat with each component disabled")
    parser.add_argument("--by-column", action="store_true", help="also print the counts of each column")
    options = parser.parse_args()
    if not 0 < options.rate <= 1:
        parser.error("--rate must be above 0 and at most 1")
    return options


def _select_cases(options: argparse.Namespace) -> list[QualityCase]:
    list_cases = list_real_cases if options.real else list_public_cases
    case_by_name = {case.name: case for case in list_cases(options.data)}
    names = [name for argument in options.only for name in argument.split(",")] or list(case_by_name)
    for name in names:
        if name not in case_by_name:
            raise GarfError(
                f"--only names the unknown table {name!r}; choose from {', '.join(case_by_name)}."
            )
        path = case_by_name[name].dirty_path
        if not path.exists():
            raise GarfError(f"{path} does not exist; set --data to the directory that contains pairs/.")
    return [case_by_name[name] for name in names]


def _create_injected_case(options: argparse.Namespace, directory: Path) -> QualityCase:
    try:
        clean = pd.read_csv(options.inject, dtype=str, keep_default_na=False)
    except (OSError, ValueError) as error:
        raise GarfError(
            f"Cannot read {options.inject}: {error}. --inject requires a comma-separated UTF-8 file."
        ) from error
    print(f"Errors in {options.rate:.0%} of the rows; reproduce with --inject-seed {options.inject_seed}")
    case = QualityCase(options.inject.stem, directory / "dirty.csv", directory / "clean.csv")
    clean.to_csv(case.truth_path, index=False)
    inject_errors(clean, options.rate, options.inject_seed).to_csv(case.dirty_path, index=False)
    return case


def _run_cases(
    runner: QualityRunner,
    cases: Sequence[QualityCase],
    ablation: AblationOptions,
    options: argparse.Namespace,
    calibrate: bool,
) -> None:
    print(HEADER)
    proposals = []
    for case in cases:
        # A table that is also run at a second threshold must not count twice in the calibration.
        is_calibrated = calibrate and not case.is_clean and case.min_probability == Settings().min_probability
        result = runner.run_case(case, ablation, calibrate=is_calibrated, rerun=options.again)
        print(_format_result(case, result), flush=True)
        if options.real and case.is_clean and len(result.changes):
            print(result.changes.to_string(header=False, index=False, max_colwidth=MAX_PRINTED_LENGTH))
        if options.by_column:
            print(*(f"    {line}" for line in str(result.score).splitlines()[3:]), sep="\n")
        if result.proposals is not None and len(result.proposals):
            proposals.append(result.proposals)
    if proposals:
        print(f"\n{format_calibration_table(pd.concat(proposals, ignore_index=True))}")


def _format_result(case: QualityCase, result: CaseResult) -> str:
    score = result.score
    metrics = "" if case.is_clean else f"{score.precision:10.3f}{score.recall:8.3f}{score.f1:7.3f}"
    text = f"{case.name:16}{metrics:25}{score.harm_count:7,}{score.respelled_count:10,}{result.seconds:9.1f}"
    text += f"  {case.format_target_status(score)}"
    if result.rerun_counts:
        changed_count, reverted_count = result.rerun_counts
        first_count = score.change_count + score.respelled_count
        is_met = changed_count <= MAX_RERUN_CHANGE_FRACTION * first_count and not reverted_count
        description = (
            f"  again: {changed_count:,} cells changed after {first_count:,}, {reverted_count:,} reverted"
        )
        text += f"\n{description:69}{'met' if is_met else 'MISSED'}"
    return text.rstrip()


if __name__ == "__main__":
    try:
        main()
    except GarfError as error:
        raise SystemExit(str(error)) from None
