"""The Jinja environment for all HTML output."""

from __future__ import annotations

import jinja2

from garf_spark.core.formatting import format_count, format_number, format_percent, format_text


def create_environment(*packages: str) -> jinja2.Environment:
    """Create an environment that escapes every value and raises on an undefined variable.

    Args:
        packages: Packages whose `templates` directories are searched, in order.
    """
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(package) for package in packages]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        format_text=format_text,
        format_number=format_number,
        format_count=format_count,
        format_percent=format_percent,
    )
    return environment
