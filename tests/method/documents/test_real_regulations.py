"""The facts in truth.json, which are model-labelled."""

import html
import json
import re
import zipfile
from collections import Counter
from functools import cache

import pypdfium2
import pytest

from safeeval.documents import diff, read_document, read_file
from tests.method.documents.samples import citations, identities, lost_words

ACT_PDF, ACT_HTML = "eu-ai-act-2024-1689-en.pdf", "eu-ai-act-2024-1689-en.html"
PROPOSAL, NIST = "eu-ai-act-proposal-2021-council-8115-21.pdf", "nist-ai-rmf-1.0.pdf"
SPECS = "openai-model-spec-2025-10-27.md", "openai-model-spec-2025-12-18.md"
MEASURES, WORD = "china-generative-ai-measures-2023-rebuilt.txt", "ai-risk-management-policy-template.docx"
FILES = [
    *(NIST, *SPECS, MEASURES, WORD, "china-algorithm-recommendation-provisions-2022.md"),
    *(pytest.param(name, marks=pytest.mark.slow) for name in (ACT_PDF, ACT_HTML, PROPOSAL)),
]
COUNTED = {
    "articles": r"Article \d+|第\w+条",
    "recitals": r"Recital \d+",
    "annexes": r"Annex [IVX]+",
    "appendices": r"Appendix \w",
    "chapters": r"Chapter [IVX]+|第\w+章",
    "chapter_headings_in_file": r"第\w+章",
    "titles": r"Title [IVX]+",
    "sections_in_chapters": r"Chapter [IVX]+, Section \d+",
    "article_3_definitions": r"Article 3\(\d+\)",
    "categories": r"[A-Z]+ \d+",
    "subcategories": r"[A-Z]+ \d+\.\d+",
    "sections": r"#\w+",
    "risk_categories": r"Risk Categories, \w\)",
    "risk_assessment_steps": r"Risk Assessment Process, \d",
}
MARKDOWN = r"\]\([^)\s]*\)|\{#[^}]*\}|\[\^\w+\]|<!--.*?-->|\n~~~\w+|\n!!! \w+"
read_once = cache(read_file)


@pytest.fixture
def law(shared):
    return lambda name: read_once(shared(f"regulations/{name}"))


@pytest.fixture
def truth(shared):
    return json.loads(shared("regulations/truth.json").read_text(encoding="utf-8"))


def numbers_under(document, citation):
    return [clause.number for clause in document.clauses if clause.parent == citation]


@pytest.mark.parametrize("name", FILES)
def test_a_real_regulation_has_the_clauses_that_it_should(law, truth, name):
    document, facts = law(name), truth[name]
    counts = {key: count for key, count in facts["counts"].items() if key in COUNTED}
    assert {
        key: sum(bool(re.fullmatch(COUNTED[key], c)) for c in citations(document)) for key in counts
    } == counts
    for check in facts["spot_checks"]:
        clause = document.clause(check["citation"])
        text = " ".join(clause.text.split())
        assert (text[: len(check["first"])], text[-len(check["last"]) :]) == (check["first"], check["last"])
        assert clause.heading == check.get("heading", clause.heading)
    assert numbers_under(document, "Article 5(1)") == facts.get("article_5_1_points", [])
    for point, inner in facts.get("article_5_1_subpoints", {}).items():
        assert numbers_under(document, f"Article 5(1)({point})") == inner
    for article, items in facts.get("items", {}).items():
        assert [f"（{number}）" for number in numbers_under(document, article)] == items


def raw_text(path):
    """The text of a file by another way than ours, without what is only markup."""
    if path.suffix == ".pdf":
        return " ".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path))
    if path.suffix == ".docx":
        return re.sub(
            "<[^>]*>",
            "",
            zipfile.ZipFile(path)
            .read("word/document.xml")
            .decode()
            .replace("</w:p>", " ")
            .replace("<w:br/>", " "),
        )
    markup = r"<head.*</head>|<script.*?</script>|<[^>]*>" if path.suffix == ".html" else MARKDOWN
    return html.unescape(re.sub(markup, " ", path.read_text(encoding="utf-8"), flags=re.DOTALL))


@pytest.mark.parametrize("name", FILES)
def test_no_word_of_a_real_regulation_is_silently_dropped(law, shared, name):
    # PDFium marks a hyphen at the end of a line. The other half of such a word may be on the next page.
    source = raw_text(shared(f"regulations/{name}"))
    lost = lost_words(re.sub(r"\w*\ufffe\w*", " ", source), law(name))
    text = law(name).model_dump_json()
    starts = set(re.findall(r"(\w+)\ufffe", source))
    assert [word for word in lost if not any(start + word in text for start in starts)] == []


def test_nist_subcategories_belong_to_their_category_and_function(law, truth):
    found = [c for c in law(NIST).clauses if re.fullmatch(COUNTED["subcategories"], c.citation)]
    assert [c.citation for c in found] == truth[NIST]["subcategory_labels"]
    assert [c.parent for c in found] == [c.citation.split(".")[0] for c in found]
    assert Counter(c.dimension for c in found) == truth[NIST]["subcategories_by_function"]


def test_the_word_template_has_its_sections(law, truth):
    assert [c.heading for c in law(WORD).clauses if c.parent is None] == truth[WORD]["top_level_headings"]


def test_the_model_spec_diff_is_exactly_its_sections(law, truth):
    changes = truth[SPECS[1]]["changes"]
    assert diff(*map(law, SPECS)).as_json() == {
        "added": [f"#{name}" for name in changes["added"]],
        "removed": [],
        "changed": [f"#{name}" for name in changes["modified"]],
        "moved": [],
    }


@pytest.mark.slow
def test_the_ai_act_reads_alike_from_pdf_and_html(law):
    printed, online = law(ACT_PDF), law(ACT_HTML)
    assert citations(printed) == citations(online)
    changes = diff(printed, online)
    assert [c for c in (*changes.changed, *changes.affected) if online.clause(c).kind != "other"] == []
    assert printed.clause("Article 51(2)").text.endswith("greater than 10^25.")
    assert printed.clause("Article 5(1)(a)").dimension == "Prohibited AI practices"


@pytest.mark.slow
def test_changing_one_point_of_the_ai_act_changes_one_identity(law, shared):
    data = (
        shared(f"regulations/{ACT_HTML}")
        .read_bytes()
        .replace(b"that deploys subliminal", b"that uses subliminal")
    )
    before, after = identities(law(ACT_HTML)), identities(read_document(data, ACT_HTML))
    assert [citation for citation in before if before[citation] != after[citation]] == ["Article 5(1)(a)"]
