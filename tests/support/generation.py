"""A sample with an ambiguous city name, and a shortcut to a trained `RuleGenerator`."""

import pandas as pd

from garf_spark.generation.rule_generator import RuleGenerator
from garf_spark.seqgan.config import TrainingConfig

UNUSED, PROVIDER, CITY, COUNTY, STATE, MEASURE = range(6)


def build_hospital_sample():
    """CITY determines STATE, except for one error and for two cities named Monticello."""
    locations = [(f"city {index}", f"county {index // 2}", f"state {index // 8}") for index in range(300)]
    locations += [("Monticello", "Jasper", "GA")] * 2 + [("Monticello", "Drew", "AR")] * 2
    rows = [
        ["", str(provider), *location, f"measure {measure}"]
        for provider, location in enumerate(locations)
        for measure in range(4)
    ]
    rows[0][STATE] = "state 9"
    return pd.DataFrame(rows)


def fit_rule_generator(sample, columns, seed=0, **hyperparameters):
    rule_generator = RuleGenerator(sample, columns, columns, seed, TrainingConfig(**hyperparameters))
    rule_generator.fit()
    return rule_generator
