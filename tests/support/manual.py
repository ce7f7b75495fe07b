"""Configuration files taken from the docs, so that what the docs show is what the tests run."""

import re

from .paths import SOURCE


def documented(page: str, name: str) -> str:
    """The code block of docs/`page` that follows the paragraph which starts with `name` in backquotes."""
    text = (SOURCE / "docs" / page).read_text()
    found = re.search(rf"^`{re.escape(name)}`.*?^```\w*\n(.*?)^```$", text, re.M | re.S)
    assert found, f"docs/{page} shows no file named {name}"
    return found[1]


def replaced(text: str, old: str, new: str) -> str:
    """Like str.replace, but notices when the docs no longer say `old`."""
    assert old in text, f"expected {old!r} in:\n{text}"
    return text.replace(old, new)
