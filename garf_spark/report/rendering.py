"""Render a report as one self-contained HTML file.

A report is a Jinja template that extends `base.html`. The content security policy allows only the base
template's style sheet and script, so templates use classes and SVG attributes, never `style=` or `onclick=`.
"""

from __future__ import annotations

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from garf_spark.cleanex import TREE_STYLE
from garf_spark.core.templates import create_environment

_STYLESHEET_NAMES = ("page.css", "review.css")
# They form one script, in which each uses the declarations of those before it.
_SCRIPT_NAMES = ("page.js", "decisions.js", "finding_view.js", "review.js")


def render_page(
    template_name: str, package: str = __package__, is_embedded: bool = False, **context: Any
) -> str:
    """Render a complete HTML page.

    Args:
        template_name: A template that extends `base.html`.
        package: The package whose `templates` directory contains the template.
        is_embedded: Whether the page will be passed to `render_notebook_iframe`.
        context: The template's variables.
    """
    # In a srcdoc iframe, a link to a bare #fragment would load the notebook itself.
    anchor_prefix = "about:srcdoc" if is_embedded else ""
    return load_template(template_name, package).render(anchor_prefix=anchor_prefix, **context)


def render_notebook_iframe(html: str, title: str) -> str:
    """Wrap the page `html` in a sandboxed iframe named `title`, which isolates its styles and scripts."""
    return load_template("notebook_iframe.html").render(html=html, title=title)


def load_template(template_name: str, package: str = __package__) -> jinja2.Template:
    """Load `template_name` from the templates of `package`, or else from those of this package."""
    return _get_environment(package).get_template(template_name)


@cache
def _get_environment(package: str) -> jinja2.Environment:
    directory = files(__package__) / "templates"
    stylesheet = "".join((directory / name).read_text("utf-8") for name in _STYLESHEET_NAMES) + TREE_STYLE
    script = "".join((directory / name).read_text("utf-8") for name in _SCRIPT_NAMES)
    policy = (
        f"default-src 'none'; style-src '{_compute_source_hash(stylesheet)}'; "
        f"script-src '{_compute_source_hash(script)}'; base-uri 'none'; form-action 'none'"
    )
    environment = create_environment(package, __package__)
    # By default `tojson` sorts keys, which would reorder the entries of a rules file.
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(
        stylesheet=Markup(stylesheet), script=Markup(script), content_security_policy=Markup(policy)
    )
    return environment


def _compute_source_hash(source: str) -> str:
    """Return the hash by which a content security policy allows the inline `source`."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
