"""Numbers as people type them."""

import re


def latin_digits(text: str) -> str:
    """Arabic-Indic digits, and those of any other script, as 0 to 9."""
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text)
