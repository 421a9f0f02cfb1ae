"""The language of a text."""

from collections.abc import Iterable
from functools import cache
from typing import Any

_SAMPLE = 20_000
_SURE = 0.9


def language_of(paragraphs: Iterable[str]) -> str:
    """An ISO 639-1 code, or "" when the text does not tell."""
    sample = ""
    for paragraph in paragraphs:
        sample += paragraph[:_SAMPLE].lower() + " "
        if len(sample) > _SAMPLE:
            break
    language, probability = _identifier().classify(sample)
    return language if probability >= _SURE else ""


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_pickled_model(MODEL_FILE, norm_probs=True)
