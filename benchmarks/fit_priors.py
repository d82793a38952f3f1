"""Refits the priors of the decision model on injected errors and real tables, and validates them.

python -m benchmarks.fit_priors --data PATH [--write]
"""

from __future__ import annotations

import argparse
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.error_injection import inject_errors
from benchmarks.prior_examples import (
    LabeledCandidates,
    concatenate_examples,
    label_candidates,
    subsample_cells,
)
from benchmarks.prior_fitting import INITIAL_PRIORS, compute_losses, fit_priors
from benchmarks.quality_cases import QualityCase, list_public_cases, list_real_cases
from benchmarks.quality_runner import QualityRunner
from garf_spark.cocleaning.loop import CocleaningLoop
from garf_spark.cocleaning.probability import priors as priors_module
from garf_spark.cocleaning.probability.priors import Priors
from garf_spark.core.arrays import Array, to_object_array
from garf_spark.core.progress import Progress
from garf_spark.core.settings import Settings
from garf_spark.counting import distinct_tuples
from garf_spark.counting.partition_sizing import create_execution_context
from garf_spark.engine import learning
from garf_spark.execution import spark_compat
from garf_spark.execution.config import ExecutionConfig
from garf_spark.execution.scratch import ScratchSpace
from garf_spark.execution.table import SparkTable
from garf_spark.launch.session import open_spark_session
from garf_spark.rules.column_profile import ColumnRole
from garf_spark.rules.plan import DependencyPlan

MAX_STEPS = 25
# A held-out fit starts from the full fit, which is near its optimum.
MAX_HELD_OUT_STEPS = 6
# Copies of these tables get injected errors in this fraction of their rows.
INJECTED_TABLES = ("birdstrikes", "met_objects", "retail_lines", "titanic", "world_cities")
INJECTED_ROW_FRACTION = 0.1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the directory with pairs/, real/ and so on")
    parser.add_argument("--write", action="store_true", help="write the fitted values into priors.py")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        cases = list(_list_cases(options.data, Path(directory)))
        with open_spark_session([], max(case.dirty_path.stat().st_size for case in cases)) as spark:
            runner = QualityRunner(spark, Path(directory))
            examples_by_case = [_collect_examples(runner, case, index) for index, case in enumerate(cases)]
    examples = concatenate_examples(list(filter(None, examples_by_case)))
    fitted = fit_priors(examples, np.ones(len(examples.weight), bool), INITIAL_PRIORS, MAX_STEPS)
    comparison = pd.DataFrame({"initial": vars(INITIAL_PRIORS), "fitted": vars(fitted)})
    print(comparison.to_string(float_format="{:.2g}".format))
    if options.write:
        write_priors(fitted, Path(priors_module.__file__))
    print(validate_by_table(examples, [case.name for case in cases], fitted).to_string())


def _list_cases(data_directory: Path, work_directory: Path) -> Iterator[QualityCase]:
    default_threshold = Settings().min_probability
    cases = [case for case in list_public_cases(data_directory) if case.min_probability == default_threshold]
    cases += list_real_cases(data_directory)
    yield from cases
    for case in (case for case in cases if case.name in INJECTED_TABLES):
        clean = pd.read_csv(case.truth_path, dtype=str, keep_default_na=False)
        injected_case = QualityCase(
            f"{case.name}/injected",
            work_directory / f"{case.name}.csv",
            work_directory / f"{case.name}-truth.csv",
        )
        clean.to_csv(injected_case.truth_path, index=False)
        inject_errors(clean, INJECTED_ROW_FRACTION, seed=0).to_csv(injected_case.dirty_path, index=False)
        yield injected_case


def _collect_examples(runner: QualityRunner, case: QualityCase, table_index: int) -> LabeledCandidates | None:
    table = runner.read_table(case.dirty_path)
    spark = table.dataframe.sparkSession
    settings = Settings(max_rounds=1)
    config = ExecutionConfig.from_session(spark)
    with closing(ScratchSpace(spark, None)) as scratch:
        model = learning.fit_model(table, settings, Progress(), scratch, config, learning.NO_ABLATION)[0]
        parameters = model.parameters
        plan = parameters.plan
        if not plan.get_active_dependency_indices():
            return None
        row_count = parameters.table_row_count
        context = create_execution_context(spark, scratch, plan, row_count, config)
        tuples = distinct_tuples.aggregate_distinct_tuples(
            table.dataframe, plan, parameters.normalizer, context
        )
        initial_counts = CocleaningLoop(context, settings, Progress()).compute_initial_counts(
            plan, tuples, row_count
        )
        samples = initial_counts.sample_evidence(parameters.value_rules, row_count)
    dirty = _collect_text(table, plan)
    truth = _collect_text(runner.read_table(case.truth_path), plan)
    labeled = (label_candidates(parameters, sample, dirty, truth, table_index) for sample in samples)
    examples_by_group = list(filter(None, labeled))
    if not examples_by_group:
        return None
    return subsample_cells(concatenate_examples(examples_by_group), INITIAL_PRIORS)


def _collect_text(table: SparkTable, plan: DependencyPlan) -> pd.DataFrame:
    """Collect all rows of `table` as text, in file order, labeled by the column indices of `plan`."""
    indices = [
        index for index, column in enumerate(plan.columns) if column.role is not ColumnRole.PASSED_THROUGH
    ]
    text_columns = distinct_tuples.create_text_columns(plan, indices)
    rows = spark_compat.collect_arrow(
        table.dataframe.orderBy(str(table.position_column)).select(*text_columns)
    )
    frame = pd.DataFrame(dict(zip(indices, map(to_object_array, rows.columns), strict=True)), dtype=object)
    return frame.reindex(columns=range(len(plan.columns)))


def validate_by_table(examples: LabeledCandidates, case_names: Sequence[str], fitted: Priors) -> pd.DataFrame:
    """Cross-validate, leaving out one table at a time together with its variants `name/...`.

    Args:
        examples: The candidates of all tables.
        case_names: The name for each table index.
        fitted: The priors that were fitted on all tables.
    """
    table_names = np.array([name.partition("/")[0] for name in case_names])[examples.table_index]
    scores_by_table = {}
    for name in dict.fromkeys(table_names.tolist()):
        is_held_out = table_names == name
        held_out_priors = fit_priors(examples, ~is_held_out, fitted, MAX_HELD_OUT_STEPS)
        scores_by_table[name] = {
            (label, metric): value
            for label, priors in (("fitted", fitted), ("held out", held_out_priors))
            for metric, value in _score_priors(examples, priors, is_held_out).items()
        }
    result = pd.DataFrame(scores_by_table).T
    result.loc["all"] = result.sum()
    return result.round().astype(int)


def _score_priors(examples: LabeledCandidates, priors: Priors, is_scored: Array) -> dict[str, float]:
    weight = examples.weight * is_scored
    applied_weight = weight * (examples.predict_probabilities(priors) >= Settings().min_probability)
    return {
        "correct": applied_weight @ examples.correct_fraction,
        "wrong": applied_weight @ (1 - examples.correct_fraction),
        "log loss": weight @ compute_losses(examples, priors),
    }


def write_priors(fitted: Priors, path: Path) -> None:
    """Replace the values in the source file `path` by those of `fitted`, to two significant digits."""
    source = path.read_text()
    for name, value in vars(fitted).items():
        rounded = float(f"{value:.2g}")
        source = re.sub(rf"( {name}: float = _declare_prior\()[^,]+", rf"\g<1>{rounded}", source)
    path.write_text(source)


if __name__ == "__main__":
    main()
