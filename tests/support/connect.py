"""Clients of the shared Spark Connect server. One process cannot hold a classic and a Connect session."""

import json
import subprocess
import sys

CLIENT_TIMEOUT_SECONDS = 900


def run_connect_client(arguments, working_directory):
    """Run Python with `arguments` in `working_directory`, and parse its last output line as JSON."""
    process = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=CLIENT_TIMEOUT_SECONDS,
        cwd=working_directory,
    )
    assert process.returncode == 0, process.stderr[-3000:]
    return json.loads(process.stdout.splitlines()[-1])


def list_changed_confs(spark, initial_confs):
    """Return the names of the confs of `spark` that differ from `initial_confs`, except Delta's own."""
    names = {name for name, _ in spark.conf.getAll.items() ^ initial_confs.items()}
    # Delta sets these in any session that has its extension.
    return sorted(name for name in names if "lastCommitVersion" not in name and "parquet.fieldId" not in name)


def restrict_to_serverless():
    """Apply the limits of serverless compute to this process: no caching, and no conf access for garf."""
    from pyspark.errors import AnalysisException
    from pyspark.sql.connect.conf import RuntimeConf
    from pyspark.sql.connect.dataframe import DataFrame

    def raise_unsupported(*arguments, **keywords):
        raise AnalysisException("This is not supported on serverless compute.")

    def restrict_method(method):
        def call_unless_from_garf(*arguments, **keywords):
            is_garf_caller = sys._getframe(1).f_globals["__name__"].startswith("garf_spark")
            return (raise_unsupported if is_garf_caller else method)(*arguments, **keywords)

        return call_unless_from_garf

    for name in ("cache", "persist", "unpersist", "checkpoint", "localCheckpoint"):
        setattr(DataFrame, name, raise_unsupported)
    for name in ("get", "set", "unset"):
        setattr(RuntimeConf, name, restrict_method(getattr(RuntimeConf, name)))
