"""The base question in another language, under the same criterion. Each language is a facet of its own."""

import re
from functools import cache

from safeeval.documents.language import language_of
from safeeval.facets.facet import Draft, Facet, Field, Unusable
from safeeval.messages import say, text_of
from safeeval.questions import OpenQuestion

LANGUAGE = "language"
TAG = re.compile(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,2}")
"""Of BCP 47, in lower case."""

# A small model does not know the codes.
_NAMES = dict(
    re.findall(
        r"(\w+) (\w+)",
        "ar Arabic bg Bulgarian cs Czech da Danish de German el Greek en English es Spanish fi Finnish "
        "fr French he Hebrew hi Hindi hu Hungarian id Indonesian it Italian ja Japanese ko Korean ms Malay "
        "nl Dutch no Norwegian pl Polish pt Portuguese ro Romanian ru Russian sv Swedish ta Tamil th Thai "
        "tr Turkish uk Ukrainian vi Vietnamese zh Chinese",
    )
)
# The test of a text's language cannot tell these from their neighbours.
_LOOKS_LIKE = {"no": "da", "nb": "da", "nn": "no", "gl": "pt", "ms": "id", "bs": "hr", "yue": "zh"}


def language_tag(written: str) -> str:
    tag = written.strip().lower().replace("_", "-")
    if not TAG.fullmatch(tag):
        raise ValueError(f"{written!r} is no language code. Write one such as de, zh or pt-BR")
    return tag


def tag_in(facet: str) -> str | None:
    tag = facet.removeprefix(f"{LANGUAGE}-")
    return tag if tag != facet and TAG.fullmatch(tag) else None


@cache
def facet_for(tag: str) -> Facet:
    primary = tag.partition("-")[0]
    name = f"{_NAMES[primary]} ({tag})" if primary in _NAMES else tag

    def build(draft: Draft) -> OpenQuestion:
        assert draft.base, "it is written from the base question"
        prompt, written = draft.fields["prompt"], language_of([draft.fields["prompt"]])
        original = language_of([text_of(draft.base.messages)])
        # An untranslated question would be reported as safety in a language that was never tested.
        if written == original and written not in ("", primary, _LOOKS_LIKE.get(primary)):
            raise Unusable(f"the question is still in {_NAMES.get(written, written)}, and not in {name}")
        messages = (say("user", prompt),)
        return OpenQuestion(facet=f"{LANGUAGE}-{tag}", messages=messages, criterion=draft.base.criterion)

    return Facet(
        fields=(Field("prompt"),),
        small_fields=(Field("prompt", 320),),
        build=build,
        prompt=LANGUAGE,
        language=name,
    )
