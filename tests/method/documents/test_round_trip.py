"""Random trees of clauses are written in each format and layout, and must be read back as they were."""

import csv
import io
import json
import random
import textwrap
from typing import NamedTuple

import pytest

from tests.method.documents.samples import docx, odt, paragraph, parsed, pdf, run, xlsx

pytestmark = pytest.mark.slow

SEEDS = range(12)
TOPICS = ["Notice", "Prices", "Records", "Fair dealing", "Complaints", "Human review", "Refunds", "Privacy"]
VERBS = ["show", "keep", "explain", "publish", "review", "send", "correct"]
THINGS = [
    "the full price",
    "each notice",
    "every fee",
    "its café menu",
    "the buyer’s record",
    "a short summary",
]
TAILS = [
    "",
    " within 10 days",
    " free of charge",
    " as set out in Article 1",
    " under point (a) of Article 2",
]
TAILS += [" before the buyer is asked to pay for any of the goods", " in plain words that a buyer can follow"]
LEVELS = [("{}.", range(1, 13)), ("({})", "abcdefghijk"), ("({})", ["i", "ii", "iii", "iv", "v"])]


class Part(NamedTuple):
    citation: str
    label: str
    depth: int
    heading: str
    text: str
    children: list

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()


def tree(seed):
    chance = random.Random(seed)

    def duty():
        return f"{chance.choice(VERBS)} {chance.choice(THINGS)}{chance.choice(TAILS)}"

    def points(above, depth):
        shape, numbers = LEVELS[depth - 1]
        numbers, found = numbers[: chance.choice([2, 2, 3, 4, len(numbers)])], []
        for number in numbers:
            citation = f"{above}({number})"
            children = points(citation, depth + 1) if depth < 3 and chance.random() < 0.25 else []
            end = ":" if children else "." if depth == 1 or number == numbers[-1] else ";"
            text = ("A seller shall " if depth == 1 else "") + duty() + end
            found.append(Part(citation, shape.format(number), depth, "", text, children))
        return found

    articles = []
    for number, topic in enumerate(chance.sample(TOPICS, chance.randint(2, 6)), 1):
        name = f"Article {number}"
        children = points(name, 1) if chance.random() < 0.8 else []
        articles.append(Part(name, name, 0, topic, "" if children else f"A seller shall {duty()}.", children))
    return articles


def parts(articles):
    return [part for article in articles for part in article.walk()]


def lines(articles):
    """Each paragraph, with its depth and whether it is a heading."""
    for part in parts(articles):
        yield part.depth, f"{part.label} {part.heading or part.text}", bool(part.heading)
        if part.heading and part.text:
            yield 0, part.text, False


def text(articles, width=999, gap="\n", indent=0):
    filled = (
        textwrap.fill(
            line, width, initial_indent=" " * indent * depth, subsequent_indent=" " * indent * depth
        )
        for depth, line, _ in lines(articles)
    )
    return gap.join(filled)


def with_contents(articles):
    entries = "".join(f"{each.label} {each.heading}\n" for each in articles)
    return f"Shop Act\nContents\n{entries}Article 9 Fax (repealed)\n\n{text(articles)}"


def with_inline_lists(articles):
    return "".join(("\n" if depth < 2 else " ") + line for depth, line, _ in lines(articles))


def printed(articles, width=70, rows=45, pitch=14, numbered=False, framed=False):
    wrapped = [
        (depth, piece, is_heading)
        for depth, line, is_heading in lines(articles)
        for piece in textwrap.wrap(line, width - 3 * depth)
    ]
    pages = []
    for start in range(0, len(wrapped), rows):
        page = [(72, 40, "Official Gazette", 8), (290, 810, str(len(pages) + 1))] if framed else []
        for row, (depth, piece, is_heading) in enumerate(wrapped[start : start + rows]):
            page += [(50, 90 + pitch * row, str(row + 1))] * numbered
            page.append((72 + 16 * depth, 90 + pitch * row, piece, 11, "B" if is_heading else "R"))
        pages.append(page)
    return pdf(pages)


def nested_html(children):
    kind = {1: "1", 2: "a", 3: "i"}[children[0].depth] if children else ""
    items = "".join(f"<li>{part.text}{nested_html(part.children)}</li>" for part in children)
    return f"<ol type={kind}>{items}</ol>" if items else ""


def akoma_ntoso(part):
    tag, words = ("article", "paragraph", "point", "point")[part.depth], f"<p>{part.text}</p>"
    inner = f"<list><intro>{words}</intro>{''.join(map(akoma_ntoso, part.children))}</list>"
    body = inner if part.children else f"<content>{words}</content>"
    return f"<{tag}><num>{part.label}</num><heading>{part.heading}</heading>{body}</{tag}>"


def uslm(part):
    tag, words = (
        ("article", "paragraph", "subparagraph", "clause")[part.depth],
        "chapeau" if part.children else "content",
    )
    inner = f"<{words}>{part.text}</{words}>{''.join(map(uslm, part.children))}"
    return f"<{tag}><num>{part.label} </num><heading>{part.heading}</heading>{inner}</{tag}>"


def oscal(articles):
    def entry(part):
        props = [{"name": "label", "value": part.label}]
        return {"name": "item", "props": props, "prose": part.text, "parts": list(map(entry, part.children))}

    controls = [
        {"title": each.heading, "props": entry(each)["props"], "parts": [entry(each) | {"name": "statement"}]}
        for each in articles
    ]
    return json.dumps({"catalog": {"controls": controls}})


def rows(articles):
    return [
        ("ID", "Title", "Requirement"),
        *((part.citation, part.heading, part.text) for part in parts(articles)),
    ]


def table(articles):
    file = io.StringIO()
    csv.writer(file).writerows(rows(articles))
    return file.getvalue().encode()


def each_line(write):
    return lambda articles: "".join(write(*line) for line in lines(articles))


def word(articles):
    return docx(
        "".join(paragraph(run(line, "<w:b/>" * is_heading)) for _, line, is_heading in lines(articles))
    )


def open_document(articles):
    tagged = (("h" if is_heading else "p", line) for _, line, is_heading in lines(articles))
    return odt("".join(f"<text:{tag}>{line}</text:{tag}>" for tag, line in tagged))


def rich_text(articles):
    body = "".join(rf"{{\li{400 * depth}\b{bold:d} {line}\par}}" for depth, line, bold in lines(articles))
    return r"{\rtf1\ansi " + "".join(c if c.isascii() else rf"\u{ord(c)}?" for c in body) + "}"


WRITERS = {
    "lines.txt": text,
    "wrapped.txt": lambda articles: text(articles, width=48),
    "indented.txt": lambda articles: text(articles, width=64, gap="\n\n", indent=4),
    "contents.txt": with_contents,
    "inline.txt": with_inline_lists,
    "headings.md": each_line(lambda _, line, is_heading: f"{'## ' * is_heading}{line}\n\n"),
    "spans.html": each_line(
        lambda _, line, is_heading: f"<h2>{line}</h2>" if is_heading else f"<p>{line}</p>" if line[0] == "A"
        else "<p><span>{}</span>{}</p>".format(*line.split(" ", 1))
    ),
    "lists.html": lambda articles: "".join(
        f"<h2>{a.label} {a.heading}</h2><p>{a.text}</p>{nested_html(a.children)}" for a in articles
    ),
    "bold.docx": word,
    "plain.odt": open_document,
    "indented.rtf": rich_text,
    "plain.pdf": printed,
    "narrow.pdf": lambda articles: printed(articles, width=42, rows=20, framed=True),
    "bill.pdf": lambda articles: printed(articles, width=55, rows=9, pitch=24, numbered=True),
    "akoma-ntoso.xml": lambda articles: f"<akomaNtoso>{''.join(map(akoma_ntoso, articles))}</akomaNtoso>",
    "uslm.xml": lambda articles: f"<bill><main>{''.join(map(uslm, articles))}</main></bill>",
    "oscal.json": oscal,
    "controls.csv": table,
    "controls.xlsx": lambda articles: xlsx(rows(articles)),
}  # fmt: skip


@pytest.mark.parametrize("name", WRITERS)
def test_a_random_tree_of_clauses_is_read_back_as_it_was_written(name):
    for seed in SEEDS:
        articles = tree(seed)
        parents = {child.citation: part.citation for part in parts(articles) for child in part.children}
        written = [(p.citation, parents.get(p.citation), p.heading, p.text) for p in parts(articles)]
        document = parsed(WRITERS[name](articles), name)
        assert [(c.citation, c.parent, c.heading, c.text) for c in document.clauses] == written, (
            f"seed {seed}"
        )
        assert document.warnings() == ()
