"""What typesetting shows and text must spell out: raised and lowered characters, and automatic numbers."""

import re

from safeeval.documents.structure.numerals import chinese, roman

_MARK = re.compile(r"[(\[]?(?:\d{1,3}|\*{1,3}\d?|†|‡)[)\]]?(?:, ?\d{1,3})*")
_EXPONENT = re.compile(r"[-−–+]?(?:\d{1,3}(?:[.,]\d{1,2})?|[knx])")
_BASE = re.compile(r"(?:\d|(?<![\w.,])10 )$")
_UNIT = re.compile(r"(?:^|[\s\d/])[kcm]?m$")


def is_mark(raised: str) -> bool:
    return bool(_MARK.fullmatch(raised.strip()))


def superscript(before: str, raised: str) -> str:
    """What stands for it in the text: 10 with a raised 25 is 10^25, and a footnote mark is nothing."""
    bare = raised.strip()
    is_power = _BASE.search(before[-4:]) or (bare in ("2", "3") and _UNIT.search(before[-4:]))
    if is_power and _EXPONENT.fullmatch(bare):
        return "^" + raised.lstrip()
    # At the start of a paragraph it is the paragraph's number, as in Swiss law.
    if not before.strip() and bare.isdecimal():
        return f"{bare}. "
    return raised[len(raised.rstrip()) :] if is_mark(bare) else raised


def subscript(before: str, lowered: str) -> str:
    """An index must not become one more digit of a number."""
    return f"_{lowered}" if before[-1:].isdigit() and lowered[:1].isdigit() else lowered


def written(count: int, style: str) -> str:
    """`style` is a name from CSS, from HTML's `type` or from Word."""
    name = {"a": "lowerletter", "A": "upperletter", "i": "lowerroman", "I": "upperroman"}.get(
        style, style.lower()
    )
    if not 0 < count < 4000:
        return str(count)
    if name.endswith(("letter", "alpha", "latin")):
        text = chr(ord("a") + (count - 1) % 26) * ((count - 1) // 26 + 1)
    elif name.endswith("roman"):
        text = roman(count)
    elif name.startswith(("chinese", "cjk", "japanese", "taiwanese", "ideograph")):
        text = chinese(count)
    else:
        text = str(count)
    return text.upper() if name.startswith("upper") else text
