"""Structure that a source hides or feigns, and the warnings where the reader cannot tell."""

import pytest

from tests.method.documents.samples import POLICY, citations, parsed, read, texts


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("A seller shall keep the records named in", "Section 2. It shall refund any fee."),
        ("A SELLER SHALL KEEP WHAT IS REQUIRED BY", "SECTION 2. IT SHALL REFUND ANY FEE."),
        ("A seller shall follow sections 22601 and", "22602. It shall refund any fee."),
        ("A seller shall keep what subsection", "(b) of section 2 names."),
        ("A seller shall not breach", "Section 2. It shall refund any fee."),
    ],
)
def test_a_wrapped_reference_opens_no_clause(before, after, gap):
    document = read(f"Section 1. Notice\n\n(a) {before}{gap}{after}\n\nSection 2. Records\n\nKeep them.")
    assert texts(document) == {
        "Section 1": "",
        "Section 1(a)": f"{before} {after}",
        "Section 2": "Keep them.",
    }


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        (
            "第一条 商店应当告知顾客，并且依照\n第二条 的规定说明价格。\n第二条 商店应当列出费用。",
            ["第一条", "第二条"],
        ),
        ("4.1 告知\n商店应当告知顾客，方法见\n4.3 。\n4.2 价格\n应当列出费用。", ["4.1", "4.2"]),
        (
            "4.1 告知\n商店应当告知顾客，内容应当符合\n4.2 价格说明。\n4.2 价格\n应当列出费用。",
            ["4.1", "4.2"],
        ),
        (
            "4.1 编制依据\n4.1.1 中文说明应当列出费用。\n4.2 意见\n4.2.1 应当答复。",
            ["4.1", "4.1.1", "4.2", "4.2.1"],
        ),
        (
            "제1조(목적) 정한다.\n제1조 의 2 (표시) 알린다.\n제1조의3(기록) 둔다.",
            ["제1조", "제1조의2", "제1조의3"],
        ),
        (
            "제1조(표시) 알린다.\n1. 가격\n1의2. 비용\n1의3. 세금",
            ["제1조", "제1조제1호", "제1조제1호의2", "제1조제1호의3"],
        ),
    ],
)
def test_chinese_references_and_korean_insertions_are_told_apart(text, cited):
    assert citations(read(text)) == cited


def test_a_title_that_ends_in_a_preposition_is_still_followed_by_a_section():
    document = read("Section 1 Who to complain to\nSection 2 Records\nKeep them.")
    assert citations(document) == ["Section 1", "Section 2"]


BODY = "Part 1—General\n1 Name\n(1) This is the Act.\nPart 2—Duties\n2 Notice\n(1) Say so.\n"
BODY += "3 Records\n(1) Keep them.\n"
BODY += "Schedule 1—Forms\nPart 1—Letters\nA form must name the seller."
ENTRIES = "Part 1—General\n1 Name\nPart 2—Duties\n2 Notice\n{}3 Records\nSchedule 1—Forms\nPart 1—Letters\n{}"


@pytest.mark.parametrize("heading", ["Contents\n", "ARRANGEMENT OF CLAUSES\n", ""])
@pytest.mark.parametrize(
    "extra", [("", ""), ("2A Post (repealed)\n2B [Repealed]\n2C Fax\n", ""), ("", "Schedule 2—Repeals\n")]
)
def test_a_contents_list_with_no_page_numbers_changes_no_clause(heading, extra):
    assert texts(read(f"Shop Act\n{heading}{ENTRIES.format(*extra)}{BODY}")) == texts(
        read(f"Shop Act\n{BODY}")
    )


@pytest.mark.parametrize(
    ("markup", "citation"),
    [
        ("<b>(a)</b>say so.", "Article 1(a)"),
        ("<span>1.</span><span>say so.</span>", "Article 1(1)"),
        ("<span>1</span>Say so.", "Article 1(1)"),
        ("<a id=x><strong>1.1</strong></a>A say so.", "Article 1.1"),
        ("<b>1.1</b>‘Seller’ is to say so.", "Article 1.1"),
        ("<b>1.1</b>AI must say so.", "Article 1.1"),
        ("<span>a)</span>say so.", "Article 1(a)"),
    ],
)
def test_a_number_in_a_tag_of_its_own_is_a_label(markup, citation):
    document = parsed(f"<h2><span>Article 1</span>Notice</h2><p>{markup}</p>", "p.html")
    assert citations(document) == ["Article 1", citation]
    assert document.clause("Article 1").heading == "Notice"
    assert document.clause(citation).text.lower().endswith("say so.")


@pytest.mark.parametrize(
    "note", [" [[Page 138 STAT. 12]] ", "\n\n[[Page H12]]\n\n", " <<NOTE: 15 USC\n9401 note.>> "]
)
def test_the_page_marks_of_a_us_law_stay_out(note):
    document = read(f"SEC. 1. NOTICE.\n(a) A seller shall say so at the start of each{note}conversation.")
    assert texts(document)["Section 1(a)"] == "A seller shall say so at the start of each conversation."


@pytest.mark.parametrize(
    ("labels", "cited"),
    [
        ("(l) (ll) (lll) (lv)", "i ii iii iv"),
        ("(i) (ii) (ill) (iv)", "i ii iii iv"),
        ("(1) (11)", "i ii"),
        ("I. 11. Ill. IV.", "I II III IV"),
        ("(1) (2) (3)", "1 2 3"),
    ],
)
def test_roman_labels_that_ocr_misread_are_known_by_their_count(labels, cited):
    document = read(
        "Article 1\n(a) A shop must:\n" + "\n".join(f"{label} say so;" for label in labels.split())
    )
    assert citations(document)[2:] == [f"Article 1(a)({number})" for number in cited.split()]


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        ("It shall: (i) say so, (ii) show it, and (iii) keep it.", "(i) (ii) (iii)"),
        ("It shall (a) say so; and (b) show it.", "(a) (b)"),
        ("It shall— (1) say so; or (2) show it.", "(1) (2)"),
        ("It shall: (a) say: (i) who it is; and (ii) why; and (b) show it.", "(a) (a)(i) (a)(ii) (b)"),
        ("It shall: (a) act as point (b) says; (b) show it.", "(a) (b)"),
        ("It shall:\n(a) say so; (b) show it;\n(c) keep it.", "(a) (b) (c)"),
        ("It shall follow points (a), (b) and (c) of Article 2.", ""),
        ("It shall say: “choose: (a) this one; (b) that one”.", ""),
        ("It shall keep: one (1) copy of it; and two (2) lists.", ""),
    ],
)
def test_a_list_within_a_paragraph_is_split_and_a_reference_is_not(text, cited):
    found = citations(read(f"Article 1\n1. {text}\n2. It shall be kind."))
    assert found == [
        "Article 1",
        "Article 1(1)",
        *(f"Article 1(1){c}" for c in cited.split()),
        "Article 1(2)",
    ]


def test_the_sentence_after_a_list_within_a_paragraph_is_not_its_last_point_s():
    document = read("Article 1\n1. It shall: (a) say so; and (b) show the price. The notice shall be free.")
    assert texts(document)["Article 1(1)(b)"] == "show the price."
    assert texts(document)["Article 1(1)"] == "It shall:\nThe notice shall be free."


@pytest.mark.parametrize("mark", ["", "## "])
@pytest.mark.parametrize(
    "names",
    [
        ("Commitment 1", "Measure 1.1", "Sub-measure 1.1.1", "Commitment 2"),
        ("Objective 1", "Control 1.1", "Control 1.2", "Objective 2"),
        ("Principle 1", "Requirement 1", "Requirement 2", "Principle 2"),
        ("Article 1", "Rule 1.1", "Rule 1.2", "Article 2"),
    ],
)
def test_include_takes_in_children_that_have_another_word(names, mark):
    document = read(
        "\n\n".join(f"{mark}{name} Openness\n\nMembers will be open." for name in names), "code.md"
    )
    assert document.select([names[0]]) == set(names[:3])


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (POLICY.replace("Article 3\n", "Article 5\n"), "joined to another: Article 5 follows Article 2."),
        (POLICY.replace("(b) invent", "invent"), "Article 2(2)(c) follows Article 2(2)(a)."),
        (POLICY.replace("(a) use", "use"), "Article 2(2)(b) is the first of its list."),
        (POLICY.replace("(c) hide", "(b) hide"), "read as a clause: Article 2(2)(b)."),
        (POLICY + "It shall be kind. " * 200, "missed: Article 3(2), with 89%."),
        (f"{POLICY}\n~~{'It may be rude. ' * 40}Yes.~~", "out of the clauses: 55%, mostly as struck out."),
    ],
)
def test_the_reader_warns_of_what_it_may_have_misread(text, warning):
    (found,) = read(text, "policy.md").warnings()
    assert found.endswith(warning)


def test_a_sound_document_and_a_sound_part_have_no_warning():
    assert read(POLICY).warnings() == ()
    gapped = read(POLICY.replace("(b) invent", "invent"))
    assert (len(gapped.warnings(["Article 2"])), gapped.warnings(["Article 3"])) == (1, ())


@pytest.mark.parametrize(
    ("text", "cited"),
    [
        (
            "CONTENTS\nPART 1\nGENERAL\n1 Name\n2 “Seller” or buyer\nSCHEDULE 1 — Forms\nPART 1 — Letters\n"
            "PART 1\nGENERAL\n1 Name\n(1) This is the Act.\n2 “Seller” or buyer\n(1) Both must be kind.",
            ["Part 1", "Section 1", "Section 1(1)", "Section 2", "Section 2(1)"],
        ),
        (
            "SEC. 1. NAME.\nIt has these sections:\nSec. 1. Name.\nSec. 2. Repealed.\nSec. 3. Records.\n"
            "SEC. 3. RECORDS.\nKeep them.",
            ["Section 1", "Section 3"],
        ),
        ("第一条 应当告知：（一）价格；（二）方法。", ["第一条", "第一条第（一）项", "第一条第（二）项"]),
        ("제1조(목적) ① 이 법은 정한다. ② 판매자는 알린다.", ["제1조", "제1조제1항", "제1조제2항"]),
    ],
)
def test_the_contents_and_inline_lists_of_other_countries(text, cited):
    assert citations(read(text)) == cited
