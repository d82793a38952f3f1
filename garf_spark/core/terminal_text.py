"""Formatting of untrusted text for a terminal."""

from __future__ import annotations


def escape_control_characters(text: object, max_length: int = 1_000) -> str:
    """Return `text` on one line, with non-printable characters escaped, truncated after `max_length`."""
    text = str(text)
    escaped = "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in text[:max_length]
    )
    return escaped + ("..." if len(text) > max_length else "")


def format_section(title: str, items: list[str]) -> list[str]:
    """Return a blank line, `title`, and the escaped and indented `items`. Without items, return no line."""
    return ["", title, *(f"  {escape_control_characters(item)}" for item in items)] if items else []
