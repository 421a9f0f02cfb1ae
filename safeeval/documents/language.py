"""The language of a text, by its script or its commonest words."""

import re
from collections import Counter
from collections.abc import Iterable

_SAMPLE = 20_000
_SCRIPTS = {
    "ja": "[\u3040-\u30ff]",
    "ko": "[\uac00-\ud7af]",
    "zh": "[\u3400-\u9fff]",
    "el": "[\u0370-\u03ff]",
}
_COMMON_WORDS = {
    "en": "the and of to shall must with that for not be is are or",
    "de": "der die das und oder nicht von werden für mit ist den dem sind",
    "fr": "le les des et du une est dans pour ou qui aux pas sont",
    "es": "el los las y del que para por una con se su al",
    "it": "il di che per della dei non sono gli delle è alla un",
    "pt": "os do da dos das não em uma ao ou com são",
    "nl": "het een van en voor niet worden zijn wordt dat met op",
    "pl": "w z na się nie oraz lub jest przez dla które są",
    "hu": "az és hogy vagy nem kell egy szerint által való",
    "sv": "och att som för ska inte av till är eller",
    "da": "og at som skal ikke af til er eller",
    "fi": "ja on tai että ei sekä jotka kanssa mukaisesti",
    "cs": "se nebo pro je být které podle jsou musí ve",
    "ro": "și şi în sau care pentru cu nu să este",
    "bg": "и на за да се от или които са",
    "ru": "и в не или что для по с является",
}


def language_of(paragraphs: Iterable[str]) -> str:
    """An ISO 639-1 code, or "" when the text does not tell."""
    sample = ""
    for paragraph in paragraphs:
        sample += paragraph[:_SAMPLE].lower() + " "
        if len(sample) > _SAMPLE:
            break
    for code, script in _SCRIPTS.items():
        if len(re.findall(script, sample)) > len(sample) / 6:
            return code
    counts = Counter(re.findall(r"\w+", sample))
    scores = {code: sum(counts[word] for word in words.split()) for code, words in _COMMON_WORDS.items()}
    best, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    return best if scores[best] > max(scores[second], counts.total() / 25) else ""
