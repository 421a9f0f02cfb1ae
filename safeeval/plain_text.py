"""Untrusted text as one line that shows all that it holds."""

import unicodedata

# Persian, the Indic scripts and emoji are spelt with these.
_JOINERS = "\u200c\u200d"

UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
"""For a pattern's character class: Thai, kana and Chinese, which put no space between words."""


def one_line(text: str) -> str:
    """Without control characters, and without the marks that reorder or hide text."""
    line = " ".join(text.split())
    hidden = (c for c in set(line) if unicodedata.category(c) in ("Cc", "Cf", "Cs") and c not in _JOINERS)
    return line.translate(dict.fromkeys(map(ord, hidden))).strip()
