"""The rules for whitespace, invisible characters, Unicode forms and mojibake."""
