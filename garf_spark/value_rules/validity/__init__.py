"""Rules that recognize an invalid value, and correct it where one valid value is close."""
