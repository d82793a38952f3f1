"""The pages of the manual and their fenced examples."""

import re
import shlex
from contextlib import redirect_stdout
from dataclasses import dataclass
from io import StringIO
from pathlib import Path

from garf_spark import cli
from garf_spark.commands.submit import JOB_NAMES
from garf_spark.launch.user_config import split_spark_options
from tests.support.paths import REPOSITORY_ROOT

README = REPOSITORY_ROOT / "README.md"
PAGES = [
    README,
    REPOSITORY_ROOT / "CHANGELOG.md",
    REPOSITORY_ROOT / "CONTRIBUTING.md",
    *sorted((REPOSITORY_ROOT / "docs").glob("*.md")),
]
CODE_FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Example:
    """A fenced block, or one command of a bash block."""

    language: str
    text: str

    @property
    def garf_arguments(self):
        """The arguments of `garf` if the example starts it, directly or through spark-submit, else None."""
        if self.language != "bash":
            return None
        program, *tokens = shlex.split(re.split(r" (?:>>?|\|) ", self.text)[0], comments=True)
        if program in ("garf", ".venv/bin/garf"):
            return tokens
        if program == "./spark-submit.sh":
            return tokens if tokens[0] in JOB_NAMES else ["clean", *tokens]
        if program == "spark-submit":
            job_path, *job_arguments = split_spark_options(tokens)[1]
            return [Path(job_path).stem, *job_arguments] if job_path.startswith("jobs/") else None
        return None


def parse_examples(page):
    examples = []
    for language, text in CODE_FENCE.findall(page.read_text("utf-8")):
        texts = text.replace("\\\n", "").splitlines() if language == "bash" else [text]
        examples += [Example(language, text) for text in texts if text.strip()]
    return examples


def run_garf(arguments):
    with redirect_stdout(StringIO()) as output:
        cli.main([*arguments, "--debug"])
    return output.getvalue()
