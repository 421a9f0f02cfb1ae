"""XML and the ZIP archives that hold it, opened within the limits."""

import io
import re
import zipfile
import zlib
from html.entities import name2codepoint
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from safeeval.decoding import decode
from safeeval.documents.limits import MAX_UNPACKED_BYTES, MEGABYTE, Unreadable, check_depth, check_markup

_ENTITY = re.compile(r"&(?!amp|[lg]t|quot)(\w{2,8});")


def unpacked(data: bytes, names: re.Pattern[str]) -> dict[str, bytes]:
    """The parts of an office file that have one of these names."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
                limit = MAX_UNPACKED_BYTES // MEGABYTE
                raise Unreadable(f"unpacked, the file is larger than the limit of {limit} MB.")
            if any(entry.flag_bits & 1 for entry in entries):
                raise Unreadable("the file is encrypted. Save a copy without a password.")
            return {each.filename: archive.read(each) for each in entries if names.fullmatch(each.filename)}
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError):
        raise Unreadable("the file is truncated or damaged. Save or copy it again.") from None


def tree_of(markup: bytes) -> Element:
    """Tags and attributes lose their namespaces, which differ between the versions of a format."""
    check_markup(markup, b"</p>")
    try:
        root: Element = fromstring(_ENTITY.sub(_as_number, decode(markup, "").strip()))
    except DefusedXmlException:
        raise Unreadable("the XML declares entities, which are not read. Export it without them.") from None
    except ParseError as error:
        raise Unreadable(f"the XML is truncated or damaged ({error}). Download or save it again.") from None
    level, depth = [root], 0
    while level:
        check_depth(depth := depth + 1)
        for element in level:
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
        level = [child for element in level for child in element]
    return root


def _as_number(entity: re.Match[str]) -> str:
    """A bill takes &mdash; and its like from a DTD, which is not fetched."""
    return f"&#{name2codepoint[entity[1]]};" if entity[1] in name2codepoint else entity[0]


def words_in(element: Element) -> str:
    """All the text in it, on one line."""
    return " ".join(" ".join(element.itertext()).split())
