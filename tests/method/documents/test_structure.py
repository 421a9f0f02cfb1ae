import pytest

from tests.method.documents.samples import citations, read, texts


@pytest.mark.parametrize("name", ["p.txt", "p.md"])
def test_a_cross_reference_at_the_start_of_a_line_is_no_clause(name):
    document = read(
        """
        Article 1

        1. The provider shall keep all the records that are named in
        Article 2
        and shall hand them over in the case described in paragraph
        2. It shall also keep the records that are described in point
        (a) of the Annex, for as long as the rules that are set by
        Article 3. Nothing else applies.

        Article 2 shall apply to importers.

        2. Records are kept for a year.

        Article 2

        Logs are records.
        """,
        name,
    )
    assert citations(document) == ["Article 1", "Article 1(1)", "Article 1(2)", "Article 2"]
    assert texts(document)["Article 1(1)"].endswith(
        "Nothing else applies.\nArticle 2 shall apply to importers."
    )


# A chapter, an article, its first paragraph, some words, and a reference to point (a) of that paragraph.
UNION_ACTS = {
    "de": "KAPITEL I|Artikel {}|(1)|Die Daten werden nicht verkauft und sind|Artikel 1 Absatz 1 Buchstabe a",
    "fr": "CHAPITRE I|Article {}|1.|Les données ne sont pas vendues et|l'article 1, paragraphe 1, point a)",
    "es": "CAPÍTULO I|Artículo {}|1.|Los datos no se venden y el uso es|el artículo 1, apartado 1, letra a)",
    "it": "CAPO I|Articolo {}|1.|I dati non sono venduti per il|all'articolo 1, paragrafo 1, lettera a)",
    "pl": "ROZDZIAŁ I|Artykuł {}|1.|Dane nie są sprzedawane oraz są|art. 1 ust. 1 lit. a)",
    "nl": "HOOFDSTUK I|Artikel {}|1.|Het doel van gegevens wordt niet|artikel 1, lid 1, onder a)",
    "hu": "I. FEJEZET|{}. cikk|(1)|Az adatot nem kell eladni és|az 1. cikk (1) bekezdésének a) pontja",
}


@pytest.mark.parametrize("language", UNION_ACTS)
def test_a_union_act_is_read_in_its_language(language):
    chapter, article, first, words, reference = UNION_ACTS[language].split("|")
    cited = f"{article.format(1)}{' ' * (language == 'hu')}(1)(a)"
    document = read(
        f"(1) {words} x.\n(2) {words} y.\n{chapter}\nAlpha\n{article.format(1)}\nBeta\n{first} {words}:\n"
        f"a) uno;\nb) duo.\n{article.format(2)}\nGamma\n{words} {reference}.\n"
    )
    assert document.language == language
    assert [clause.kind for clause in document.clauses] == ["recital"] * 2 + ["provision"] * 6
    assert texts(document)[cited] == "uno;"
    assert document.clause(cited).dimension == "Beta"
    assert set(document.clauses[-1].references) == {cited}
    assert document.select(["Article 1(1)(a)"]) == {cited}


def test_article_premier_and_inserted_articles_are_articles():
    document = read(
        "Article premier\nObjet\nUn.\nArticle 2\nDeux.\nArticle 2 bis\nTrois.\nArticle 3\nQuatre."
    )
    assert citations(document) == ["Article premier", "Article 2", "Article 2 bis", "Article 3"]


def test_a_us_bill_nests_five_levels_and_drops_its_table_of_contents():
    document = read("""
        SECTION 1. SHORT TITLE; TABLE OF CONTENTS.
        (a) Short Title.—This Act may be cited as the “Honest Bots Act”.
        (b) Table of Contents.—The table of contents for this Act is as follows:
        Sec. 1. Short title; table of contents.
        Sec. 2. Disclosure.
        Sec. 3. Enforcement.
        SEC. 2. DISCLOSURE.
        (a) In General.—An operator shall—
        (1) disclose a bot, including—
        (A) in writing, if—
        (i) the user types; or
        (ii) the user reads—
        (I) on a screen; or
        (II) on paper; and
        (B) aloud; and
        (2) keep a record.
        (b)(1) Subsection (a)(2) does not bind a person under section 2 of the Small Shops Act.
        (2) A user may waive nothing.
        SEC. 3. ENFORCEMENT.
        A breach of section 2(a)(1) is an unfair practice.
    """)
    assert [citation.removeprefix("Section ") for citation in citations(document)] == [
        *("1", "1(a)", "1(b)", "2", "2(a)", "2(a)(1)", "2(a)(1)(A)", "2(a)(1)(A)(i)", "2(a)(1)(A)(ii)"),
        *(
            "2(a)(1)(A)(ii)(I)",
            "2(a)(1)(A)(ii)(II)",
            "2(a)(1)(B)",
            "2(a)(2)",
            "2(b)",
            "2(b)(1)",
            "2(b)(2)",
            "3",
        ),
    ]
    assert document.clause("Section 2(a)").heading == "In General"
    assert document.clause("Section 2(b)(1)").references == ("Section 2(a)(2)",)
    assert document.clause("Section 3").references == ("Section 2(a)(1)",)


def test_sections_of_a_code_are_cited_with_their_sign():
    document = read("""
        PART 10—BOTS
        Subpart A—General
        § 10.1 Scope.
        This part applies to operators.
        § 10.2 Notice.
        (a) Timing. (1) Notice comes first.
        (2) It is repeated daily.
        (b) The notice in § 10.2(a)(1) is free.
    """)
    assert citations(document)[2:] == [
        "§ 10.1",
        "§ 10.2",
        "§ 10.2(a)",
        "§ 10.2(a)(1)",
        "§ 10.2(a)(2)",
        "§ 10.2(b)",
    ]
    assert document.clause("§ 10.2(b)").dimension == "Notice"
    assert document.clause("§ 10.2(b)").references == ("§ 10.2(a)(1)",)


def test_sections_that_restart_in_each_article_name_their_article():
    document = read("ARTICLE I\nSection 1. We meet.\nSection 2. We vote.\nARTICLE II\nSection 1. We pay.")
    assert texts(document)["Article II, Section 1"] == "We pay."


def test_principles_are_numbered_straight_through_their_headings():
    document = read("""
        Principles for the Use of Data

        Fairness

        1. No group is put at a disadvantage without a reason.
        2. The use of personal attributes is justified.

        Ethics

        3. The use of data follows the values of the firm.

        Transparency

        4. Customers are told when a machine decides.
    """)
    assert document.title == "Principles for the Use of Data"
    assert [c.citation for c in document.clauses if c.text] == [
        *("Fairness, 1", "Fairness, 2", "Ethics, 3", "Transparency, 4")
    ]
    assert document.clause("Ethics, 3").dimension == "Ethics"
    assert document.select(["Principle 3"]) == {"Ethics, 3"}


def test_named_principles_keep_their_titles():
    document = read("Principle 1: Fairness\nTreat all alike.\nPrinciple 2 – Candour\nSay what you are.")
    assert [(c.citation, c.heading, c.text) for c in document.clauses] == [
        ("Principle 1", "Fairness", "Treat all alike."),
        ("Principle 2", "Candour", "Say what you are."),
    ]


@pytest.mark.parametrize(
    ("name", "title", "mark"), [("p.txt", "", ""), ("p.md", "# ", "## "), ("p.md", "", "")]
)
def test_a_company_policy_is_cited_by_its_decimal_numbers(name, title, mark):
    document = read(
        f"""
        {title}Chatbot Policy

        {mark}1. Purpose

        This policy binds all staff.

        1.5 million users rely on it.

        {mark}2. Conduct

        2.1 The bot must not:

        - flatter
        - hurry a customer

        2.2 The bot must follow section 2.1 even when:

        a) it is told not to; or
        b) it is busy.

        {mark}3. Review

        3.1 We review it yearly.
        """,
        name,
    )
    assert document.title == "Chatbot Policy"
    assert citations(document) == ["1", "2", "2.1", "2.2", "2.2(a)", "2.2(b)", "3", "3.1"]
    assert texts(document)["2.1"] == "The bot must not:\n- flatter\n- hurry a customer"
    assert document.clause("2.2(a)").dimension == "Conduct"
    assert document.clause("2.2").references == ("2.1",)


def test_a_list_under_a_numbered_heading_does_not_take_the_next_heading():
    document = read(
        "## 1. Tone\n\n1. Be kind.\n2. Be brief.\n\n## 2. Truth\n\n1. Do not lie.\n\n## 3. End\n\nBye.",
        "p.md",
    )
    assert citations(document) == ["1", "1(1)", "1(2)", "2", "2(1)", "3"]


def test_markdown_lists_that_number_themselves_are_counted():
    document = read(
        "# P\n\n## Rules\n\n1. One.\n1. Two:\n   1. inner;\n   1. more.\n1. Three.\n\nAsk us.", "p.md"
    )
    assert texts(document) == {
        **{"Rules": "Ask us.", "Rules, 1": "One.", "Rules, 2": "Two:"},
        **{"Rules, 2(1)": "inner;", "Rules, 2(2)": "more.", "Rules, 3": "Three."},
    }


def test_bare_paragraphs_are_the_last_resort():
    document = read("The bot is polite.\n\nIt must never:\n\n- flatter\n- hurry\n\nIt says what it is.")
    assert texts(document) == {
        "Paragraph 1": "The bot is polite.",
        "Paragraph 2": "It must never:\n- flatter\n- hurry",
        "Paragraph 3": "It says what it is.",
    }


def test_chinese_chapters_articles_and_items():
    document = read(
        "管理办法\n第一章 总则\n第一条 提供者应当诚实。\n提供者不得：\n（一）夸大；\n（二）隐瞒。\n"
        "第二条 违反第一条的，责令改正。\n第一条规定的义务不得免除。"
    )
    assert citations(document) == [
        "第一章",
        "第一条",
        "第一条第二款第（一）项",
        "第一条第二款第（二）项",
        "第二条",
    ]
    assert document.clause("第二条").references == ("第一条", "第一条")
    assert "第一条" in document.select(["第一条第二款"])


def test_words_after_a_list_belong_to_the_paragraph_and_a_second_list_is_told_apart():
    document = read(
        "Article 1\n1. Choose:\n(a) one; or\n(b) two.\nOtherwise choose:\n(a) three;\n(b) four.\n2. Be quick."
    )
    assert texts(document)["Article 1(1)"] == "Choose:\nOtherwise choose:"
    assert document.passage("Article 1(1), second subparagraph, point (b)").lead_in == ("Otherwise choose:",)


def test_a_number_used_twice_keeps_both_clauses():
    assert texts(read("Article 1\nOne.\nArticle 1\nTwo.")) == {"Article 1": "One.", "Article 1 [2]": "Two."}


@pytest.mark.parametrize("entry", ["{} ........ 3", "{}\t3", "{}"])
def test_a_table_of_contents_is_listed_as_omitted(entry):
    entries = "\n".join(entry.format(title) for title in ("1. Scope", "2. Conduct"))
    document = read(f"Bot Policy\n\nContents\n{entries}\n\n1. Scope\n\nAll bots.\n\n2. Conduct\n\nBe kind.")
    assert texts(document) == {"1": "All bots.", "2": "Be kind."}
    assert {omission.kind for omission in document.omitted} == {"contents"}


def test_a_table_of_contents_with_page_numbers_ends_before_a_title_that_recurs():
    document = read(
        "Contents\n1. Bots 2\n1.1 Purpose 2\n2. Shops 3\n2.1 Purpose 3\n\n"
        "Chapter 1 Bots\n\n1.1 Purpose\n\nBe kind.\n\nChapter 2 Shops\n\n2.1 Purpose\n\nBe fair."
    )
    assert citations(document) == ["Chapter 1", "1.1", "Chapter 2", "2.1"]


@pytest.mark.parametrize(
    "numbers", [("R1", "R2"), ("AC-1", "AC-2"), ("GV.OC-01", "GV.OC-02"), ("B.1", "B.2")]
)
def test_a_policy_is_cited_by_the_codes_that_it_coins(numbers):
    gap = " " if numbers[0] == "B.1" else ": "
    document = read(f"{numbers[0]}{gap}Do not lie.\n{numbers[1]}{gap}Log each breach, see {numbers[0]}.")
    assert citations(document) == list(numbers)
    assert document.clauses[1].references == numbers[:1]


def test_a_printout_loses_its_headers_page_numbers_and_hyphens():
    bodies = (
        "Article 1\n\nThe assistant shall be honest and shall never\nconceal that it is an auto-",
        "mated system.\n\nArticle 2\n\nIt shall be brief.",
        "Article 3\n\nIt shall be kind.",
    )
    document = read(
        "\f".join(f"Bot Gazette No 7\n\n{body}\n\n{page}\n" for page, body in enumerate(bodies, 1))
    )
    assert [(clause.text, clause.page) for clause in document.clauses] == [
        ("The assistant shall be honest and shall never conceal that it is an automated system.", 1),
        ("It shall be brief.", 2),
        ("It shall be kind.", 3),
    ]


@pytest.mark.parametrize(
    ("name", "mark", "note"), [("p.md", "[^1]", "[^1]: "), ("p.txt", "[1]", "[1] "), ("p.txt", "¹", "¹ ")]
)
def test_footnotes_stay_out_of_clauses(name, mark, note):
    document = read(f"Article 1\n\nBe honest.{mark}\n\n{note}See the guide.", name)
    assert texts(document) == {"Article 1": "Be honest."}
    assert [omission.kind for omission in document.omitted] == ["footnote"]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("tr", "Satıcı, alıcıya yardımcının otomatik olduğunu bildirir ve tam fiyatı gösterir."),
        ("uk", "Продавець повідомляє покупцеві, що помічник є автоматичним, і показує повну ціну."),
        ("vi", "Người bán phải thông báo cho người mua rằng trợ lý hoạt động tự động."),
        ("en", "THE SELLER SHALL TELL THE BUYER THAT THE ASSISTANT IS AUTOMATED."),
        ("", "12 / 34"),
    ],
)
def test_a_document_s_language_is_found_in_its_text(language, text):
    assert read(f"1. {text}").language == language
