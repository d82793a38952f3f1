"""The environment of a garf process that starts its own Spark."""

import os

from tests.support.paths import REPOSITORY_ROOT


def build_user_environment():
    """Return the environment without the variables of the test session's Spark."""
    environ = {name: value for name, value in os.environ.items() if "SPARK" not in name}
    return environ | {"PYTHONPATH": str(REPOSITORY_ROOT)}
