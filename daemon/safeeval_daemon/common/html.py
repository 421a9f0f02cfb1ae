"""What the console's pages and the report share: the templates' environment, and untrusted text as HTML."""

import base64
import re
from collections.abc import Iterable, Iterator
from datetime import datetime

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from safeeval.fixes.changes import change_as_diff
from safeeval.messages import Image
from safeeval_daemon.common import wording
from safeeval_daemon.common.page_words import for_a_page

# Controls, the marks that reorder text, and the tags in which a message can be hidden.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def visible(value: object) -> object:
    """Every value that a template prints passes through here."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNSEEN.sub(_symbol, value)
    return value


def _symbol(match: re.Match[str]) -> str:
    code = ord(match[0])
    return chr(0x2400 + code) if code < 0x20 else f"⟨U+{code:04X}⟩"


def stretches(text: str, quotes: Iterable[str | None]) -> Iterator[tuple[str, bool]]:
    """The whole text in pieces, each with whether it was quoted."""
    spans = sorted((at, at + len(quote)) for quote in quotes if quote and (at := text.find(quote)) >= 0)
    done = 0
    for start, end in spans:
        if end > done:
            yield text[done:start], False
            yield text[max(start, done) : end], True
            done = end
    yield text[done:], False


def picture(image: Image) -> str | None:
    """None for a kind that can hold more than pixels, such as SVG."""
    if image.media_type not in _PICTURES:
        return None
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def web_address(address: str) -> str | None:
    return address if re.fullmatch(r"https?://[!-~]+", address) else None


def when(time: datetime) -> Markup:
    return Markup('<time datetime="{}">{}</time>').format(
        time.isoformat(timespec="seconds"), wording.moment(time)
    )


def with_code(message: str) -> Markup:
    """Messages have settings between backticks."""
    text = str(escape(visible(for_a_page(message))))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", text))


def new_environment(package: str) -> Environment:
    """The `templates` folder of that package, and the parts that all share."""
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(each) for each in (package, __package__)]),
        autoescape=True,
        finalize=visible,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    words = (wording.percent, wording.points, wording.count, wording.moment, wording.dollars)
    texts = (change_as_diff, stretches, picture, web_address)
    environment.filters |= {function.__name__: function for function in (*words, *texts)}
    environment.filters |= {"when": when, "with_code": with_code}
    environment.filters["number"] = "{:,}".format
    environment.globals |= {
        "span": wording.span,
        "baseline_name": wording.baseline_name,
        "FORMS": wording.FORMS,
        "SUITES": wording.SUITES,
        "PATTERNS": wording.PATTERNS,
    }
    return environment
