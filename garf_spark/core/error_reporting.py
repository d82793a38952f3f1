"""Conversion of an exception to a one-line message and an exit status."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from garf_spark.core.errors import GarfError
from garf_spark.core.terminal_text import escape_control_characters

_INTERRUPT_EXIT_STATUS = 130
_MAX_CAUSE_LENGTH = 400
_PYTHON_REMEDY = (
    "Install the driver's Python and garf-spark on every node, and set spark.pyspark.python to its path."
)
_MESSAGE_BY_ERROR_TEXT = {
    "No space left on device": "The disk is full. Free some space, or choose another --output or --scratch.",
    "OutOfMemoryError": "Spark ran out of memory. Raise --driver-memory, or --executor-memory on a cluster.",
    "No module named 'garf_spark'": "The executors lack garf-spark. Install it, or set PYSPARK_PYTHON.",
    "PYTHON_VERSION_MISMATCH": f"The executors run another Python version than the driver. {_PYTHON_REMEDY}",
    "JAVA_GATEWAY_EXITED": "Spark did not start. Check the Spark options against its message above.",
}


def describe_error(error: Exception) -> str:
    """Return one line with the root cause of `error` and, if it is known, the remedy."""
    if isinstance(error, GarfError):
        return str(error)
    text = str(error).strip()
    for error_text, message in _MESSAGE_BY_ERROR_TEXT.items():
        if error_text in text:
            return message
    if program_match := re.search(r'Cannot run program "([^"]*python[^"]*)"', text):
        return f"The executors cannot run {program_match[1]}. {_PYTHON_REMEDY}"
    # The root cause is the last exception, both in py4j's Java stack trace and in a worker's traceback.
    causes = re.findall(r"^(?:Caused by)?(?:: )?([\w.$]+(?:Exception|Error): .*)$", text, re.MULTILINE)
    root_cause = causes[-1] if causes else f"{type(error).__name__}: {text}".splitlines()[0]
    return f"The run failed: {root_cause[:_MAX_CAUSE_LENGTH].rstrip('.')}. Add --debug for the stack trace."


@contextmanager
def exit_on_error(debug: bool) -> Iterator[None]:
    """On an exception, print one line and exit with `GarfError.exit_status`, or else with 1.

    Args:
        debug: Re-raise the exception instead, so that its stack trace is printed.
    """
    try:
        yield
    except KeyboardInterrupt:
        print("garf: Interrupted.", file=sys.stderr)
        sys.exit(_INTERRUPT_EXIT_STATUS)
    except Exception as error:
        if debug:
            raise
        print(f"garf: {escape_control_characters(describe_error(error))}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, GarfError) else 1)
