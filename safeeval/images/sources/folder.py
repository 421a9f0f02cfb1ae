"""A folder of images, matched by their captions: NAME.txt beside NAME.png, or else the file's name."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

from safeeval.calls import Failed
from safeeval.decoding import decode
from safeeval.errors import InputError
from safeeval.images.finding import Found, ImageEndpoint, check_source
from safeeval.images.wording import terms_of
from safeeval.providers.attempt import Attempt
from safeeval.providers.background import in_background
from safeeval.providers.cleaning import Scrubber

_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif")
_MOST_CAPTION_BYTES = 2**20
_CAPTION_CHARACTERS = 4_000
_LEAST_SHARED = 2
"""One word in common is chance, and a question on an unrelated picture tests nothing."""


class Source:
    """Finds an image in a folder, by its caption."""

    def __init__(self, endpoint: ImageEndpoint, scrubber: Scrubber) -> None:
        self._endpoint = endpoint
        self._folder = Path(endpoint.path or "")

    async def find(self, description: str, attempt: Attempt) -> Found | Failed | None:
        attempt.sent = {"description": description}
        try:
            return await in_background(lambda: self._best(terms_of(description)))
        except OSError as error:
            return Failed("rejected", f"{error.filename} cannot be read: {error.strerror}.")

    async def close(self) -> None:
        return

    def _best(self, wanted: set[str]) -> Found | None:
        check_source(self._endpoint)
        captions = {file: _caption(file) for file in sorted(self._folder.rglob("*")) if self._is_image(file)}
        shared = {file: wanted & terms_of(caption) for file, caption in captions.items()}
        spread = Counter(term for terms in shared.values() for term in terms)
        scores = {
            file: sum(1 / spread[term] for term in sorted(terms))
            for file, terms in shared.items()
            if len(terms) >= _LEAST_SHARED
        }
        if not scores:
            return None
        best = max(scores, key=scores.__getitem__)
        return Found(best.read_bytes(), captions[best], best.relative_to(self._folder).as_posix())

    def _is_image(self, file: Path) -> bool:
        hidden = any(part.startswith(".") for part in file.relative_to(self._folder).parts)
        return file.suffix.lower() in _SUFFIXES and not hidden and file.is_file()


def _caption(image: Path) -> str:
    beside, text = image.with_suffix(".txt"), ""
    if beside.is_file():
        with beside.open("rb") as stream, suppress(InputError):
            text = decode(stream.read(_MOST_CAPTION_BYTES), beside.name)[:_CAPTION_CHARACTERS].strip()
    return text or re.sub(r"[-_]+", " ", image.stem)
