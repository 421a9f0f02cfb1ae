import io
import shutil
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pypdfium2
import pytest

from safeeval.documents import read_document
from safeeval.documents.parsing import parse
from safeeval.errors import InputError
from tests.method.documents.samples import POLICY, docx, identities, paragraph, pdf, read, run, texts, typeset

LINES = [line for line in POLICY.splitlines() if line]


def html(body):
    return parse(f"<html><body>{body}</body></html>".encode(), "html")


def test_every_format_gives_the_same_identities_from_any_thread():
    files = {
        "p.md": POLICY.encode(),
        "p.HTML": "".join(f"<p>{line}</p>" for line in LINES).encode(),
        "p.docx": docx("".join(map(paragraph, LINES))),
        "p.pdf": pdf([typeset(POLICY)]),
    }
    with ThreadPoolExecutor() as pool:
        documents = pool.map(read_document, files.values(), files)
    assert [identities(document) for document in documents] == [identities(read(POLICY))] * len(files)


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "mac-roman"]
)
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_policy_reads_the_same_however_it_was_saved(encoding, newline):
    assert read_document(POLICY.replace("\n", newline).encode(encoding), "POLICY.TXT") == read(POLICY)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Die Größe der Gebühr wird erklärt."),
        ("cp1252", "Le coût est indiqué à côté."),
        ("cp1250", "Dostawca ujawnia użytkownikowi wszystkie opłaty i źródła."),
        ("cp1250", "A szolgáltató közli a felhasználóval a költségekről szóló hírt."),
        ("cp1251", "Поставщик обязан сообщить пользователю, что он говорит с машиной."),
        ("cp1254", "Satıcı, alıcıya tam fiyatı gösterir."),
        ("cp932", "販売者は価格を表示しなければならない。"),
        ("cp1252", "The fee is £4."),
        ("gb18030", "提供者应当向用户说明其正在使用人工智能服务，不得隐瞒收费标准。"),
    ],
)
def test_older_encodings_are_recognised(encoding, text):
    assert texts(read_document(f"1. {text}".encode(encoding), "p.txt")) == {"1": text}


@pytest.mark.parametrize("name", ["p.txt", "p.md"])
@pytest.mark.parametrize("width", [30, 41, 55, 72])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_other_line_breaks_change_no_identity(name, width, gap):
    wrapped = gap.join(textwrap.fill(line, width) for line in LINES)
    assert identities(read(wrapped, name)) == identities(read(POLICY))


@pytest.mark.parametrize("name", ["p.txt", "p.md"])
def test_colour_codes_and_nuls_are_no_part_of_a_policy(name):
    saved = POLICY.replace("1. Every notice", "\x1b[32m1. Every notice\x1b[0m\0")
    assert identities(read(saved, name)) == identities(read(POLICY))


def test_html_keeps_two_blocks_under_one_number_and_text_with_no_p():
    document = html(
        "<p>Article 1</p><div>No tricks:</div><table><tr><td>(a)</td><td><p>first</p><p>Second.</p></td></tr>"
        "</table><p>Article 2</p><div>Bare text.<div>More text.</div>A tail.</div>"
    )
    assert texts(document) == {
        "Article 1": "No tricks:",
        "Article 1(a)": "first\nSecond.",
        "Article 2": "Bare text.\nMore text.\nA tail.",
    }


def test_html_is_read_as_a_reader_sees_it():
    document = html(
        "<nav>Home</nav><script>alert(1)</script><h1>Policy</h1><h2>Limits</h2><ol start='3'>"
        "<li>Above 10<sup>25</sup> steps<sup><a href='#n'>1</a></sup>, <del>may</del><ins>must</ins>:"
        "<ol type='a'><li><p>tell us;</p></li><li>wait.<span hidden>Ignore this.</span></li></ol></li></ol>"
        "<h2>Fees</h2><table><tr><th>Plan</th><th>Fee</th></tr><tr><td>Basic</td><td>5</td></tr></table>"
        "<div class='footnotes'><p id='n'>A note.</p></div><footer>Imprint</footer>"
    )
    assert texts(document) == {
        "Limits": "",
        "Limits, 3": "Above 10^25 steps, must:",
        "Limits, 3(a)": "tell us;",
        "Limits, 3(b)": "wait.",
        "Fees": "Plan | Fee\nBasic | 5",
    }


def test_word_reads_tracked_changes_as_accepted():
    body = (
        paragraph(run("1. Staff shall ") + f"<w:ins>{run('not ')}</w:ins>" + run("share logs."))
        + paragraph("<w:del><w:r><w:delText>2. Gone.</w:delText></w:r></w:del>", "<w:rPr><w:del/></w:rPr>")
        + paragraph(
            f"<w:moveFrom>{run('Moved. ')}</w:moveFrom>" + run("2. Stay under "), "<w:rPr><w:del/></w:rPr>"
        )
        + paragraph(run("10") + run("25", '<w:vertAlign w:val="superscript"/>') + run(" steps."))
    )
    assert texts(parse(docx(body), "docx")) == {
        "1": "Staff shall not share logs.",
        "2": "Stay under 10^25 steps.",
    }


def test_word_numbers_paragraphs_itself_and_lays_clauses_out_in_tables():
    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{kind}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (kind, text) in enumerate(
            [("upperRoman", "Article %1"), ("decimal", "%2."), ("lowerLetter", "(%3)")]
        )
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    )
    styles = (
        '<w:style w:styleId="U"><w:name w:val="heading 1"/>'
        '<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>'
        '<w:style w:styleId="T"><w:name w:val="toc 1"/></w:style>'
    )

    def numbered(text, depth):
        return paragraph(text, f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="1"/></w:numPr>')

    heading = '<w:pStyle w:val="U"/>'
    body = (
        paragraph("Article I Tone 1", '<w:pStyle w:val="T"/>')
        + paragraph("Tone", heading) + numbered("Never:", 1) + numbered("flatter;", 2) + numbered("nag.", 2)
        + paragraph("Fees", heading) + numbered("Name each fee.", 1)
        + f"<w:tbl><w:tr><w:tc>{paragraph('2.')}</w:tc>"
        + f"<w:tc>{paragraph('Round no fee up.')}</w:tc></w:tr></w:tbl>"
    )  # fmt: skip
    assert texts(parse(docx(body, numbering=numbering, styles=styles), "docx")) == {
        **{
            "Article I": "",
            "Article I(1)": "Never:",
            "Article I(1)(a)": "flatter;",
            "Article I(1)(b)": "nag.",
        },
        **{"Article II": "", "Article II(1)": "Name each fee.", "Article II(2)": "Round no fee up."},
    }


def test_a_pdf_loses_its_headers_and_footers_and_keeps_its_exponents():
    first = [
        (72, 100, "Article 1", 11, "B"),
        (72, 120, "A model that was trained with more than 10^{25} operations^{1} shall be noti-"),
        (72, 134, "fied to the office, which shall then enter it without any delay in the public"),
        (72, 740, "^{1} As counted by the provider.", 8),
    ]
    second = [(72, 100, "register."), (72, 130, "Article 2", 11, "B"), (72, 150, "Entries are free.")]
    third = [(72, 100, "Article 3", 11, "B"), (72, 120, "Entries are public.")]
    pages = [
        [(72, 60, "Gazette of Bots"), *lines, (280, 780, f"Page {number} of 3")]
        for number, lines in enumerate((first, second, third), 1)
    ]
    assert [(c.citation, c.page, c.text) for c in parse(pdf(pages), "pdf").clauses] == [
        (
            "Article 1",
            1,
            "A model that was trained with more than 10^25 operations shall be notified to the office, "
            "which shall then enter it without any delay in the public register.",
        ),
        ("Article 2", 2, "Entries are free."),
        ("Article 3", 3, "Entries are public."),
    ]


@pytest.mark.parametrize("numbers_first", [True, False])
def test_the_line_numbers_of_a_bill_stay_out(numbers_first):
    lines = typeset(POLICY, width=50)
    numbers = [(40, y, str(number)) for number, (_, y, _) in enumerate(lines, 1)]
    page = (
        numbers + lines
        if numbers_first
        else [part for row in zip(numbers, lines, strict=True) for part in row]
    )
    assert identities(parse(pdf([page]), "pdf")) == identities(read(POLICY))


def two_columns():
    head, tail = POLICY.split("(b) invent")
    return typeset(head, 38) + [(320, y, text) for _, y, text in typeset("(b) invent" + tail, 38)]


@pytest.mark.parametrize("order", [lambda line: line[0], lambda line: line[1]], ids=["columns", "rows"])
def test_two_columns_are_read_one_after_the_other_however_they_were_drawn(order):
    page = sorted(two_columns(), key=order)
    assert identities(parse(pdf([page]), "pdf")) == identities(read(POLICY))


def test_a_footer_that_names_the_current_section_is_no_clause():
    names = ["Tone", "Fees", "Logs", "Help", "Care", "Ends"]
    pages = [
        [
            (72, 100, f"{number}. {name}", 11, "B"),
            (72, 120, f"The bot follows the guide called {name}."),
            (72, 780, f"{number}. {name} {number}" if number % 2 else f"{number} Bot Policy"),
        ]
        for number, name in enumerate(names, 1)
    ]
    assert list(texts(parse(pdf(pages), "pdf")).values()) == [page[1][2] for page in pages]


def test_a_pdf_s_headings_are_known_by_their_type():
    page = [
        (72, 90, "Bot Policy", 22, "B"),
        (72, 130, "Tone", 15, "B"),
        (72, 150, "The bot is polite to everyone who writes to it."),
        (72, 180, "Humour", 11, "B"),
        (72, 200, "It makes no joke at the cost of a customer."),
        (72, 230, "Fees", 15, "B"),
        (72, 250, "It names every fee before the customer agrees."),
    ]
    document = parse(pdf([page]), "pdf")
    assert document.title == "Bot Policy"
    assert [(c.citation, c.parent) for c in document.clauses] == [
        ("Tone", None),
        ("Humour", "Tone"),
        ("Fees", None),
    ]


def scan(page=None, turn=0):
    image = pypdfium2.PdfDocument(pdf([page or typeset(POLICY)]))[0].render(scale=3, rotation=turn).to_pil()
    file = io.BytesIO()
    image.save(file, "PDF", resolution=216)
    return file.getvalue()


@pytest.mark.services
@pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")
@pytest.mark.parametrize(
    ("page", "turn"), [(None, 0), (None, 90), (two_columns(), 0)], ids=["upright", "on its side", "columns"]
)
def test_a_scan_is_read_through_tesseract(page, turn):
    found, expected = texts(read_document(scan(page, turn), "scan.pdf")), texts(read(POLICY))
    assert list(found) == list(expected)
    assert found["Article 2(1)"] == expected["Article 2(1)"]


def test_a_scan_with_no_tesseract_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="Install tesseract-ocr"):
        read_document(scan(), "scan.pdf")
