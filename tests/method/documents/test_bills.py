"""Amending bills in PDF. They are set in Courier, whose letters are all 0.6 em wide."""

import shutil

import pytest

from safeeval.errors import InputError
from tests.method.documents.samples import parsed, pdf, read, texts, typeset

HEAD = (72, 100, "Section 1. Notice", 10, "M")


def amended(*lines):
    """~ starts and ends what is struck out, and _ what is underlined."""
    drawn = [HEAD]
    for row, marked in enumerate(lines, 1):
        y, plain = 100 + 14 * row, marked.replace("~", "").replace("_", "")
        drawn.append((72, y, plain, 10, "M"))
        for mark, height in (("~", y - 3), ("_", y + 1.5)):
            parts = marked.replace("_" if mark == "~" else "~", "").split(mark)
            drawn += [
                (72 + 6 * len("".join(parts[:n])), height, 6 * len(parts[n])) for n in range(1, len(parts), 2)
            ]
    return parsed(pdf([drawn]), "bill.pdf")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["(a) Each seller~s~ _shall_ say so."], "Each seller shall say so."),
        (["(a) A seller shall [~may~] say so ~at once~."], "A seller shall say so."),
        (["~(b)~ _(a)_ A seller shall say so."], "A seller shall say so."),
        (["~(a) A seller may be silent.~", "(a) A seller shall say so."], "A seller shall say so."),
        (
            [
                "(a) A seller shall ~in writing and in~",
                "~every case that there may ever be, and~",
                "~now~ say so.",
            ],
            "A seller shall say so.",
        ),
    ],
)
def test_what_is_struck_out_is_no_part_of_a_clause(lines, expected):
    document = amended(*lines)
    assert texts(document) == {"Section 1": "", "Section 1(a)": expected}
    assert {omission.kind for omission in document.omitted} == {"struck"}


def test_the_line_of_a_form_that_crosses_the_page_strikes_nothing():
    page = [HEAD, (172, 114, "A seller shall say so.", 10, "M"), (20, 111, 550)]
    assert texts(parsed(pdf([page]), "form.pdf")) == {"Section 1": "A seller shall say so."}


def small_capitals(y, text):
    """Each word or capital by itself, with spaces a sixth of the usual."""
    x, drawn = 72, []
    for letter in text:
        size = 8 if letter.islower() else 10
        drawn += [(x, y, letter.upper(), size, "M")] * (letter != " ")
        x += 1.2 if letter == " " else 0.6 * size
    return drawn


@pytest.mark.parametrize("order", [lambda _: 0, lambda piece: piece[3], lambda piece: -piece[3]])
def test_small_capitals_keep_their_order_and_their_spaces(order):
    lines = [
        "(1) The Office of Fair Dealing may ask a seller, at any time, for",
        "a copy of each notice",
        "(2) It is free.",
    ]
    lines[1] += " that it gave."
    page = [
        HEAD,
        *(piece for row, line in enumerate(lines, 1) for piece in small_capitals(100 + 24 * row, line)),
    ]
    assert texts(parsed(pdf([sorted(page, key=order)]), "bill.pdf")) == {
        "Section 1": "",
        "Section 1(1)": f"{lines[0][4:]} {lines[1]}".upper(),
        "Section 1(2)": "IT IS FREE.",
    }


BILL = [
    "SECTION 1. NOTICE.",
    "(a) A seller shall say so at the start of",
    "each conversation, and again within",
]
BILL += ["10 days of a sale.", "(b) A seller shall show the full price of", "any goods."]


@pytest.mark.parametrize("restarts", [True, False])
@pytest.mark.parametrize("per_page", [2, 5, 6])
@pytest.mark.parametrize("number_at", [None, 20, 50])
def test_line_numbers_stay_out_however_short_the_pages(restarts, per_page, number_at):
    pages = [[] for _ in range(0, len(BILL), per_page)]
    for index, line in enumerate(BILL):
        page, row = divmod(index, per_page)
        pages[page].append((str(row + 1 if restarts else index + 1), 100 + 24 * row, line))
    if number_at is None:
        document = read("\f".join("\n".join(f"{n}  {line}" for n, _, line in page) for page in pages))
    else:
        drawn = [
            [each for n, y, line in page for each in ((number_at, y, n), (72, y, line))] for page in pages
        ]
        document = parsed(pdf(drawn), "bill.pdf")
    assert texts(document) == {
        "Section 1": "",
        "Section 1(a)": " ".join(BILL[1:4]).removeprefix("(a) "),
        "Section 1(b)": "A seller shall show the full price of any goods.",
    }


START = typeset(
    "Section 1. Notice\n(a) A seller that uses an automated assistant shall say so at the start", 90
)
END = [(72, 100, "of each conversation."), (72, 119, "(b) It shall show the price.")]


@pytest.mark.parametrize(
    "pages",
    [
        [
            [
                *START,
                (72, 770, "Words in capitals are new, and dashes", 8),
                (72, 780, "show what is deleted", 8),
            ],
            END,
        ],
        [START, [(72, 60, "This copy is not the signed one."), *END]],
        [[*START, (72, 133, END[0][2]), (72, 780, "EXPLANATION: Matter in italics is new.")], END[1:]],
    ],
)
def test_a_note_at_the_edge_of_a_page_is_no_part_of_a_clause(pages):
    assert texts(parsed(pdf(pages), "bill.pdf")) == {
        "Section 1": "",
        "Section 1(a)": "A seller that uses an automated assistant shall say so at the start of each "
        "conversation.",
        "Section 1(b)": "It shall show the price.",
    }


SENTENCE = (
    "A seller shall tell each buyer that the assistant is automated, and shall keep that notice for one year."
)


@pytest.mark.parametrize(
    "wrong",
    [
        lambda c: chr(ord(c) - 29),
        lambda c: chr(ord(c) + 1) if c != "z" else c,
        lambda c: chr(33 + sorted(set(SENTENCE)).index(c) % 7),
        lambda c: chr(ord(c) + 127),
    ],
)
def test_gibberish_is_refused_where_there_is_no_ocr(wrong, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    text = "".join(wrong(c) if c.islower() else c for c in SENTENCE).replace("\\", "\\\\")
    with pytest.raises(InputError, match="page 1 is gibberish"):
        parsed(pdf([typeset(text)]), "bill.pdf")


@pytest.mark.parametrize(
    "text",
    [
        "Die Rechtsvorschriften für Hochrisiko-KI-Systeme gelten selbstverständlich für Geschäftsprozesse, "
        "Durchführungsrechtsakte und Grundrechtsschutz nach dieser Verordnung.",
        "Przedsiebiorca wszczyna postepowanie bezwzglednie, "
        "gdy sprzedawca przekroczy wszystkie szczególne progi.",
        "The GDPR, the DPA and the NIST RMF apply to each LLM and GPT model that the firm offers over HTTPS.",
    ],
)
def test_hard_words_and_abbreviations_are_no_gibberish(text, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda _: None)
    assert list(texts(parsed(pdf([typeset(text)]), "p.pdf")).values()) == [text]
