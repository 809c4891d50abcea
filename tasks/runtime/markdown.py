"""Putting users' text into Markdown."""

import html
import re


def escape_markdown(text: str) -> str:
    """Text that Markdown shows as it is, on one line: it can start no HTML, link, list, emphasis or table cell."""
    plain = html.escape(" ".join(text.split()), quote=False)
    plain = re.sub(r"[\\`*_\[\]|~#$]|^[-+]", r"\\\g<0>", plain)
    return re.sub(r"^(\d+)([.)] )", r"\1\\\2", plain)
