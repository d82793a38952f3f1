"""Run as a file, not with -m, so that the caller's own Python files cannot shadow a module."""

import sys
from pathlib import Path

from garf_spark.commands.submit import exec_spark_submit
from garf_spark.core.error_reporting import exit_on_error

with exit_on_error(debug="--debug" in sys.argv):
    exec_spark_submit(str(Path(__file__).parent.parent), sys.argv[1:])
