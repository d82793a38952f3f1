"""Build a wheel that does not require PySpark: python scripts/build_databricks_wheel.py [PIP OPTIONS]

Databricks has its own PySpark, and a serverless session stops if another is installed. The wheel keeps
every other requirement of pyproject.toml, none of which depends on PySpark.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
PYSPARK_REQUIREMENT = re.compile(r'^\s*"pyspark\b[^"]*",\n', re.MULTILINE)


def build_wheel(pip_options: list[str]) -> int:
    """Build from a copy of the sources, into dist/databricks by default. Returns pip's exit status."""
    with tempfile.TemporaryDirectory() as source_directory:
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(REPOSITORY_ROOT / "garf_spark", Path(source_directory, "garf_spark"), ignore=ignored)
        shutil.copy(REPOSITORY_ROOT / "README.md", source_directory)
        project = PYSPARK_REQUIREMENT.sub("", (REPOSITORY_ROOT / "pyproject.toml").read_text("utf-8"))
        Path(source_directory, "pyproject.toml").write_text(project, "utf-8")
        command = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist/databricks"]
        return subprocess.run([*command, *pip_options, source_directory]).returncode


if __name__ == "__main__":
    sys.exit(build_wheel(sys.argv[1:]))
