"""Applying a model must work without torch, on the driver and in the workers."""

import subprocess
import sys

from tests.support.paths import REPOSITORY_ROOT


def test_estimator_and_stage_modules_do_not_import_torch():
    # These import the module of every stage function that a worker unpickles when a model is applied.
    code = "import sys, garf_spark.estimator, garf_spark.engine.jobs; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=REPOSITORY_ROOT, check=False).returncode == 0
