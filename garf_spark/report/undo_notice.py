"""Mark a stored report as undone.

The report is patched instead of rendered again, because its model may have been updated or deleted. It may
come from any earlier release, so the patterns match only markup that every release has written.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from garf_spark.report.rendering import load_template

_HEADING_PATTERN = re.compile(r"<h1>.*?</h1>", re.DOTALL)
_NOTICE_PATTERN = re.compile(r'(?<=<main>)(<p class="alert" id="undo">.*?</p>)?', re.DOTALL)


def add_undo_notice(html: str, outcome: Mapping[str, Any]) -> str:
    """Replace the heading of `html`, and any earlier notice, with the counts in the undo's `outcome`."""
    macros: Any = load_template("undo_notice.html").module
    html = _HEADING_PATTERN.sub(lambda _: macros.render_heading(outcome), html, count=1)
    return _NOTICE_PATTERN.sub(lambda _: macros.render_notice(outcome), html, count=1)
