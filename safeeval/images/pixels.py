"""Every picture is encoded anew: small enough to store and send, and with no metadata such as a location."""

import io

from PIL import Image as Pillow
from PIL import ImageOps

from safeeval.messages import Image

_LONGEST_EDGE = 1024
_MOST_PIXELS = 64_000_000
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")


class NotAnImage(ValueError):
    """The bytes are no picture that can be read."""


def encoded(picture: Pillow.Image, description: str, source: str, *, photo: bool) -> Image:
    buffer = io.BytesIO()
    if photo:
        picture.save(buffer, "JPEG", quality=85)
    else:
        picture.quantize(64, Pillow.Quantize.FASTOCTREE).save(buffer, "PNG")
    media_type = "image/jpeg" if photo else "image/png"
    return Image(media_type=media_type, data=buffer.getvalue(), description=description, source=source)


def taken_in(data: bytes, description: str, source: str) -> Image:
    """From the bytes of a file or of a reply. Raises `NotAnImage`."""
    try:
        with Pillow.open(io.BytesIO(data), formats=_FORMATS) as opened:
            if opened.width * opened.height > _MOST_PIXELS:
                raise Pillow.DecompressionBombError
            picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except Pillow.DecompressionBombError:
        raise NotAnImage(f"it has over {_MOST_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError):
        raise NotAnImage("it is not a whole PNG, JPEG, WebP or GIF image") from None
    picture.thumbnail((_LONGEST_EDGE, _LONGEST_EDGE))
    flat = Pillow.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    return encoded(flat, description, source, photo=True)
