"""The `garf` command. Heavy libraries are imported only after the arguments have been parsed."""

from __future__ import annotations

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from garf_spark.commands.parser import COMMAND_BY_NAME, parse_arguments
from garf_spark.core.error_reporting import exit_on_error
from garf_spark.core.progress import logger


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line `arguments`, by default those of the process, and print the result.

    It returns 0 on success and raises `SystemExit` only on failure: Databricks fails a task on any exit.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    with exit_on_error(debug="--debug" in arguments), _configure_logging(), _interrupt_on_sigterm():
        _print_result(run_command(arguments))
    return 0


def run_command(arguments: Sequence[str]) -> str:
    """Run the command line `arguments`, such as ["rules", "out"], and return the text to print."""
    options = parse_arguments(arguments)
    return COMMAND_BY_NAME[options.command].handler(options)


def _print_result(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:
        # The reader, such as `head`, has closed the pipe. Python would flush it again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _configure_logging() -> Iterator[None]:
    """Log progress to standard error, and silence the logs and warnings of libraries."""
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # py4j and PySpark log the stack traces of errors that they also raise.
    logging.getLogger().addHandler(logging.NullHandler())
    # The parts of PySpark that garf uses are tested with pandas 3.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", FutureWarning)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


@contextmanager
def _interrupt_on_sigterm() -> Iterator[None]:
    """Raise KeyboardInterrupt on SIGTERM, so that unfinished output is deleted."""
    # A platform may run the job in another thread, which cannot set a signal handler.
    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main_thread else None
    try:
        yield
    finally:
        if previous_handler is not None:
            signal.signal(signal.SIGTERM, previous_handler)
