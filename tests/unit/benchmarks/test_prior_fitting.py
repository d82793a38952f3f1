from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from benchmarks.fit_priors import write_priors
from benchmarks.prior_examples import LabeledCandidates
from benchmarks.prior_fitting import INITIAL_PRIORS, fit_priors
from garf_spark.cocleaning.probability import priors
from garf_spark.cocleaning.probability.features import ViolationFeatures


def create_blank_examples():
    """Create two tables with one option each: a blank in a column in which a third of the cells is blank."""
    values = {
        field.name: np.zeros(2, bool if field.name.startswith(("is_", "has_")) else float)
        for field in fields(ViolationFeatures)
    }
    values |= {
        name: np.ones(2)
        for name in values
        if name.endswith(("probability", "lift", "lhs_size", "observed_count"))
    }
    values |= {
        name: np.full(2, 1000.0)
        for name in values
        if name.endswith(("rows", "exposure", "blanks")) and name[:3] != "has"
    }
    values |= {"kind": np.zeros(2, int), "group_size": np.full(2, 10.0), "alternative_count": np.full(2, 9.0)}
    values["blank_rate"] = np.full(2, 1 / 3)
    indices = np.arange(2)
    return LabeledCandidates(
        ViolationFeatures(**values), indices, indices, np.full(2, 2000.0), np.array([0.75, 0.95]), indices
    )


@pytest.mark.parametrize("table_index", [0, 1])
def test_fit_reproduces_the_correct_fraction_of_its_training_table(table_index):
    examples = create_blank_examples()
    fitted = fit_priors(examples, examples.table_index == table_index, INITIAL_PRIORS, 25)
    assert examples.predict_probabilities(fitted)[0] == pytest.approx(
        examples.correct_fraction[table_index], abs=0.03
    )


def test_write_priors_changes_only_the_values(tmp_path):
    path = tmp_path / "priors.py"
    source = Path(priors.__file__).read_text()
    path.write_text(source)
    write_priors(replace(priors.DEFAULT_PRIORS, foreign_fraction=0.123), path)
    old_declaration = f"foreign_fraction: float = _declare_prior({priors.DEFAULT_PRIORS.foreign_fraction},"
    assert path.read_text() == source.replace(
        old_declaration, "foreign_fraction: float = _declare_prior(0.12,"
    )
