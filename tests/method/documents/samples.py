"""Small files of every format, made on the spot."""

import io
import re
import textwrap
import zipfile
from collections import Counter

import openpyxl

from safeeval.documents import read_document
from safeeval.documents.parsing import parse
from safeeval.documents.readers.formats import format_of

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"

POLICY = """\
Assistant Policy

Article 1
Definitions

(1) ‘customer’ means a person who holds an account;

(2) ‘dark pattern’ means a design that steers a choice by deceit.

Article 2
Honesty

1. The assistant shall say that it is a machine when a customer asks.

2. The assistant shall not:

(a) use a dark pattern;

(b) invent a deadline;

(c) hide a fee of more than EUR 10 that the price list sets for the café.

Article 3
Records

1. Every notice under Article 2(1) shall be logged for a year, so that the firm’s auditors can \
tell when it was given.

2. Paragraph 1 is without prejudice to Article 2 of Regulation (EU) 2016/679.
"""


def read(text, name="policy.txt"):
    return read_document(textwrap.dedent(text).encode(), name)


def parsed(data, name):
    """In this process, which saves starting the reader's."""
    data = data if isinstance(data, bytes) else textwrap.dedent(data).encode()
    return parse(data, format_of(data, name))


def texts(document):
    return {clause.citation: clause.text for clause in document.clauses}


def citations(document):
    return [clause.citation for clause in document.clauses]


def identities(document):
    return {clause.citation: clause.identity for clause in document.clauses}


def lost_words(source, document):
    """The words that the source has more often than the document, with its labels and omissions."""
    parts = [document.title, *(omission.text for omission in document.omitted)]
    parts += [f"{clause.heading} {clause.text}" for clause in document.clauses]
    kept, labels = _words(" ".join(parts)), _words(" ".join(citations(document)))
    return {word: count for word, count in (_words(source) - kept).items() if word not in labels}


def _words(text):
    return Counter(
        re.findall(r"[\u3040-\ud7af]|[^\W\d_\u3040-\ud7af]{4,}", re.sub(r"\b-\b", "", text.casefold()))
    )


def pdf(pages, trailer=""):
    """A page is a list of (x, y from the top, text), with an optional size and font. "^{…}" is raised.

    With a length in place of the text, it is a level line.
    """
    fonts = "".join(
        f"/{key} <</Type/Font/Subtype/Type1/BaseFont/{name}/Encoding/WinAnsiEncoding>>"
        for key, name in (("R", "Helvetica"), ("B", "Helvetica-Bold"), ("M", "Courier"))
    )
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        stream = "\n".join(_drawn(*line) for line in page)
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Resources<</Font<<{fonts}>>>>"
            f"/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + end).encode("cp1252")


def _drawn(x, y, text, size=11, font="R"):
    if not isinstance(text, str):
        return f"0.6 w {x} {842 - y} m {x + text} {842 - y} l S"
    text = text.replace("(", r"\(").replace(")", r"\)")
    text = text.replace("^{", f") Tj /{font} {size * 0.6} Tf {size * 0.35} Ts (")
    text = text.replace("}", f") Tj /{font} {size} Tf 0 Ts (")
    return f"BT /{font} {size} Tf {x} {842 - y} Td ({text}) Tj ET"


def typeset(text, width=70, top=100):
    """The lines of one page, with a gap between paragraphs."""
    lines, y = [], top
    for paragraph in text.splitlines():
        for line in textwrap.wrap(paragraph, width):
            lines.append((72, y, line))
            y += 14
        y += 5
    return lines


def docx(body, **parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {"document": f"<w:body>{body}</w:body>", **parts}.items():
            archive.writestr(f"word/{name}.xml", f'<w:{name} xmlns:w="{WORD}">{content}</w:{name}>')
    return file.getvalue()


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(content, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{content if content.startswith('<') else run(content)}</w:p>"


def odt(body, styles=""):
    names = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("office", "text", "style", "table", "fo"))
    content = f"<office:automatic-styles>{styles}</office:automatic-styles>"
    content += f"<office:body><office:text>{body}</office:text></office:body>"
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "content.xml", f"<office:document-content {names}>{content}</office:document-content>"
        )
    return file.getvalue()


def xlsx(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()
