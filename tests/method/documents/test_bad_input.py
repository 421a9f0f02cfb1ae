import io
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from safeeval.documents import MAX_FILE_BYTES, limits, read_document, read_file
from safeeval.errors import InputError
from tests.method.documents.samples import POLICY, citations, docx, odt, paragraph, pdf, read, typeset

PDF = pdf([typeset(POLICY)])
LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<00><00>]"

REFUSALS = {
    "empty.md": (b"", "empty"),
    "blank.txt": (b"\xef\xbb\xbf \n", "no text"),
    "script.html": (b"<html><body><script>load()</script></body></html>", "no text"),
    "slides.pptx": (b"PK\x03\x04", "not supported"),
    "cut.xlsx": (b"PK\x03\x04", "damaged"),
    "cut.odt": (odt("<text:p>Be kind.</text:p>")[:-30], "truncated"),
    "cut.rtf": (rb"{\rtf1 {Be kind.\par} Be bri", "truncated"),
    "cut.xml": (b"<akomaNtoso><act><body>", "truncated"),
    "cut.json": (b'{"catalog": {"controls": [', "truncated"),
    "feed.xml": (b"<rss><item>News</item></rss>", "neither Akoma Ntoso nor USLM"),
    "entities.xml": (b'<!DOCTYPE bill [<!ENTITY a "b">]><bill>&a;</bill>', "entities"),
    "template.json": (b'{"dimensions": []}', "no OSCAL catalog"),
    "profile.json": (b'{"profile": {}}', "resolved catalog"),
    "odd.json": (b'{"catalog": {"controls": [{"title": 4}]}}', "catalog.controls.0.title"),
    "prices.csv": (b"item,price\ntea,4\n", "column named Requirement"),
    "titles.csv": (b"id,title,requirement\nA-1,Notice,\n", "requirements is empty"),
    "comma.csv": (b"id,requirement\nA-1,Be kind, and brief.\n", "line 2: there are more cells"),
    "deep.xml": (b"<bill>" * 2000 + b"</bill>" * 2000, "nested"),
    "deep.odt": (odt("<text:list>" * 2000 + "</text:list>" * 2000), "nested"),
    "deep.rtf": (rb"{\rtf1" + b"{" * 2000 + b"}" * 2001, "nested"),
    "deep.json": (b'{"catalog":' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested"),
    "levels.xml": (b"<bill>" + b"<level><num>1</num>" * 40 + b"</level>" * 40 + b"</bill>", "nested"),
    "levels.csv": (b"id,text\n" + b"".join(b"1" + b".1" * n + b",Be kind.\n" for n in range(40)), "nested"),
    "tags.xml": (b"<b>" * (limits.MAX_TAGS + 1), "tags"),
    "old.docx": (b"\xd0\xcf\x11\xe0 ...", "old binary Office"),
    "locked.docx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    "locked.pdf": (pdf([typeset(POLICY)], LOCK), "encrypted"),
    "cut.pdf": (PDF[: len(PDF) // 2], "truncated"),
    "cut.docx": (docx(paragraph("Be kind."))[:-30], "truncated"),
    "cut.html": (b"<html><body><p>Be kind.</p><p>Be bri", "truncated"),
    "cut.txt": (POLICY.encode("utf-16")[:-1], "truncated"),
    "login.pdf": (b"<!DOCTYPE html><p>Sign in</p>", "a web page"),
    "noise.txt": (bytes(range(256)) * 8, "binary"),
    "long.pdf": (pdf([[]] * (limits.MAX_PAGES + 1)), "pages; the limit"),
    "deep.html": (b"<div>" * 100_000, "nested"),
    "deep.md": (b">" * 500 + b" Be kind.", "nested"),
    "deep.docx": (docx("<w:sdt>" * 500 + "</w:sdt>" * 500), "nested"),
    "long.txt": (b"a\n" * (limits.MAX_BLOCKS + 1), "past the limit"),
    "long.html": (b"<p>a</p>" * (limits.MAX_BLOCKS + 1), "past the limit"),
    "tags.html": (b"<b>" * (limits.MAX_TAGS + 1), "tags"),
    "unfilled.txt": (POLICY.encode() + bytes(5000), "truncated"),
    "deep.txt": (b"(1) one:\n" * 100, "nested"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(name):
    data, cause = REFUSALS[name]
    with pytest.raises(InputError) as refusal:
        read_document(data, name)
    assert refusal.value.source == name
    assert cause in refusal.value.problem


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "big.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_file(tmp_path / "big.txt")


def test_a_word_file_that_unpacks_past_the_limit_is_refused():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("word/document.xml", "")
        archive.filelist[0].file_size = limits.MAX_UNPACKED_BYTES + 1
    with pytest.raises(InputError, match="unpacked"):
        read_document(file.getvalue(), "p.docx")


@pytest.mark.parametrize(
    ("limit", "value", "cause"), [("MAX_SECONDS", 0.001, "longer than"), ("MAX_MEMORY_BYTES", 1, "memory")]
)
def test_a_reader_past_its_cap_is_stopped(monkeypatch, limit, value, cause):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=cause):
        read_document(PDF, "p.pdf")


def test_a_long_text_is_structured_under_the_cap_too(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.1)
    with pytest.raises(InputError, match="longer than"):
        read(POLICY * 1000)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        read_file(tmp_path / "gone.md")
    with pytest.raises(InputError, match="not a file"):
        read_file(tmp_path)


STARTS = [
    "",
    "Article 1",
    "Article 2 ",
    "CHAPTER I ",
    "ANNEX I ",
    "1. ",
    "2. ",
    "1.1 ",
    "(1) ",
    "(a) ",
    "(h) ",
    "(i) ",
]
STARTS += [
    "(ii) ",
    "## ",
    "### 2. ",
    "- ",
    "> ",
    "‘",
    "第一条 ",
    "（一）",
    "§ 3 ",
    "MAP 1.1: ",
    "    ",
    "(a)(1) ",
]
ENDS = ["", ".", ":", "; and", " under point (a) of Article 1.", "’", " means it.", "\n"]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.sampled_from(STARTS), st.sampled_from(ENDS)), max_size=14),
    st.sampled_from(["p.md", "p.txt"]),
)
def test_no_mix_of_labels_loses_a_word_or_repeats_a_citation(lines, name):
    words = [f"{'Ww'[index % 2]}ord{index}x" for index in range(len(lines))]
    text = "\n".join(f"{start} {word}{end}" for (start, end), word in zip(lines, words, strict=True))
    document = read(f"{text}\n\nThe end.", name)
    kept = document.model_dump_json(
        include={"title": True, "omitted": True, "clauses": {"__all__": {"heading", "text"}}}
    )
    assert [word for word in words if word not in kept] == []
    assert len(set(citations(document))) == len(document.clauses)
    assert all(document.passage(citation).citation == citation for citation in citations(document))
