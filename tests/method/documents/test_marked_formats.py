"""Legislative XML, OSCAL, lists of controls, ODT and RTF, with what their real files hold."""

# A break in the markup would be a space in its text.
# ruff: noqa: E501

import json

import pytest

from tests.method.documents.samples import citations, odt, parsed, texts, xlsx


def omitted(document):
    return {(omission.kind, omission.text) for omission in document.omitted}


def test_akoma_ntoso_with_bare_numbers_notes_quotations_and_schedules():
    document = parsed(
        """<an:akomaNtoso xmlns:an="urn:akn" xmlns="urn:akn"><act>
        <preface><p><docTitle>Shop Act</docTitle></p></preface>
        <preamble><recitals><recital><num>(1)</num><p>Shops use assistants.</p></recital></recitals></preamble>
        <body><part><num>1</num><heading>Duties</heading>
          <hcontainer name="crossheading"><heading>Openness</heading>
          <section><num><b>1</b><noteRef href="#n"/></num><heading>Notice</heading>
            <subsection><num>1</num><intro><p>A seller <del>may</del><ins>must</ins>:</p></intro>
              <level><num>a</num><content><p>say so<authorialNote><p>See above.</p></authorialNote>;</p></content></level>
              <level><num>b</num><content><blockList><listIntroduction>name:</listIntroduction>
                <item><num>—</num><p>models above 10<sup>25</sup>,</p></item></blockList></content></level>
              <wrapUp><p>unless it is plain.</p></wrapUp></subsection></section></hcontainer>
          <section><num>2</num><content><p>Insert <mod><quotedStructure><section><num>9</num><heading>Fees</heading>
            <content><p>None.</p></content></section></quotedStructure></mod></p>
            <table><tr><td><p>Tea</p></td><td><p>4</p></td></tr></table></content></section></part></body>
        <attachments><attachment><doc name="schedule"><mainBody><paragraph><num>1.</num>
          <content><p>Name the seller.</p></content></paragraph></mainBody></doc></attachment></attachments>
        </act></an:akomaNtoso>""",
        "act.xml",
    )
    assert texts(document) == {
        "Recital 1": "Shops use assistants.",
        "Part 1": "",
        "Openness": "",
        "Section 1": "",
        "Section 1(1)": "A seller must:\nunless it is plain.",
        "Section 1(1)(a)": "say so;",
        "Section 1(1)(b)": "name:\n- models above 10^25,",
        "Section 2": "Insert\n9 Fees None.\nTea | 4",
        "Schedule": "",
        "Schedule, point 1": "Name the seller.",
    }
    assert (document.title, document.clause("Section 1(1)(a)").closing) == ("Shop Act", "unless it is plain.")
    assert {("struck", "may"), ("footnote", "See above.")} <= omitted(document)


def test_uslm_leaves_out_notes_contents_and_what_is_repealed():
    document = parsed(
        """<uscDoc xmlns="urn:uslm"><meta><title>Title 99</title></meta><main>
        <chapter><num value="1">CHAPTER 1—</num><heading>SHOPS</heading><toc><tocItem>101. Notice.</tocItem></toc>
        <section><num value="101">§\u202f101.</num><sidenote><p>99 USC 101.</p></sidenote><heading> Notice</heading>
          <subsection><num>(a)</num><heading>In general.—</heading><chapeau>A seller shall—</chapeau>
            <paragraph><num>(1)</num><clause><num>(i)</num><content>say <page>131 STAT. 12</page>so.</content></clause>
            </paragraph></subsection><sourceCredit>(Pub. L. 1–1.)</sourceCredit>
          <notes><note><quotedContent><section><num>§ 9.</num></section></quotedContent></note></notes></section>
        <section status="repealed"><num>§ 102.</num><heading>Repealed.</heading></section>
        </chapter></main></uscDoc>""",
        "usc.xml",
    )
    assert citations(document) == ["Chapter 1", "§ 101", "§ 101(a)", "§ 101(a)(1)", "§ 101(a)(1)(i)"]
    assert (document.clause("§ 101(a)").heading, document.clauses[-1].text) == ("In general", "say so.")


def test_a_bill_in_the_older_xml_of_congress():
    bill = """<!DOCTYPE bill PUBLIC "-//US Congress//DTDs/bill.dtd//EN" "bill.dtd"><bill><legis-body><section>
        <enum>1.</enum><header>Notice</header><subsection><enum>(a)</enum><text>Say <quote>AI</quote>.</text>
        </subsection></section></legis-body></bill>"""
    assert texts(parsed(bill, "bill.xml")) == {"Section 1": "", "Section 1(a)": "Say “AI”."}


def test_oscal_writes_parameters_out_and_leaves_guidance_and_withdrawn_controls_aside():
    def control(label, prose, **more):
        props = [
            {"name": "label", "value": f"0{label}", "class": "zero-padded"},
            {"name": "label", "value": label},
        ]
        parts = [{"name": "statement", "prose": prose}, {"name": "guidance", "prose": "Ask a lawyer."}]
        return {"id": label.lower(), "title": "Notice", "props": props, "parts": parts} | more

    params = [
        {"id": "a", "label": "period"},
        {"id": "b", "select": {"choice": ["post", "{{ insert: param, a }}"]}},
    ]
    inner = [
        control("SH-1(1)", "Do it as in [SH-2](#sh-2), *always*."),
        control("SH-1(2)", "Fax it.", props=[{"name": "status", "value": "withdrawn"}]),
    ]
    controls = [control("SH-1", "Send it by {{ insert: param, b }}.", params=params, controls=inner)]
    catalog = {"groups": [{"title": "Shops", "controls": [*controls, control("SH-2", "Keep it.")]}]}
    document = parsed(json.dumps({"catalog": catalog}), "catalog.json")
    assert texts(document) == {
        "Shops": "",
        "SH-1": "Send it by [Selection: post; [Assignment: period]].",
        "SH-1(1)": "Do it as in SH-2, always.",
        "SH-2": "Keep it.",
    }
    assert (document.clause("SH-1(1)").references, document.clause("SH-1(1)").dimension) == (
        ("SH-2",),
        "Shops",
    )
    assert {("commentary", "Ask a lawyer."), ("struck", "Fax it.")} <= omitted(document)


SAY, SHOW = "The assistant shall say that it is automated.", "The assistant shall show the full price."


@pytest.mark.parametrize(
    "header",
    [
        "Control Identifier;Control Name;Control Text;Discussion",
        "Ref;Control;Description;Owner",
        "#;Title;Control;Status",
        "Control;Name;Description;Evidence",
        "Requirement;Topic;Details;Notes",
        "Control ID;Control Title;Control Specification;Control Type",
        "Nr.;Titel;Anforderung;Hinweis",
    ],
)
def test_a_list_of_controls_is_read_under_the_usual_names_of_its_columns(header):
    document = parsed(
        f"Our controls;;;\n\n{header}\nS-1;Notice;{SAY};x\n;;;\nS-2;Prices;{SHOW};y\n", "list.csv"
    )
    assert [(c.citation, c.heading, c.text) for c in document.clauses] == [
        ("S-1", "Notice", SAY),
        ("S-2", "Prices", SHOW),
    ]


def test_a_workbook_with_a_cover_merged_cells_and_nested_ids():
    rows = [["Domain", "ID", "Requirement"], ["Openness", 1, SAY], [None, 1.1, "Say it first."]]
    rows += [[None, None, "Say it again."], ["Prices", 2, SHOW]]
    document = parsed(xlsx([["Read me"], ["These are our controls."]], rows), "list.xlsx")
    assert [(c.citation, c.parent, c.dimension, c.text) for c in document.clauses if c.text] == [
        ("1", "Openness", "Openness", SAY),
        ("1.1", "1", "Openness", "Say it first.\nSay it again."),
        ("2", "Prices", "Prices", SHOW),
    ]


def test_odt_numbers_its_lists_and_leaves_out_notes_and_what_is_struck_or_deleted():
    styles = """<text:list-style style:name="L">
        <text:list-level-style-number text:level="1" style:num-format="1" style:num-suffix="."/>
        </text:list-style><text:list-style style:name="M">
        <text:list-level-style-number text:level="2" style:num-format="a" style:num-prefix="(" style:num-suffix=")"/>
        </text:list-style>
        <style:style style:name="S"><style:text-properties style:text-line-through-style="solid"/></style:style>
        <style:style style:name="R"><style:text-properties style:text-position="super 58%"/></style:style>"""
    body = """<text:tracked-changes><text:deletion><text:p>Be rude.</text:p></text:deletion></text:tracked-changes>
        <text:h text:outline-level="1">Article 1 Notice</text:h>
        <text:list text:style-name="L"><text:list-item><text:p>It <text:span text:style-name="S">may </text:span>shall:</text:p>
        <text:list text:style-name="M"><text:list-item><text:p>say so<text:note><text:note-citation>1</text:note-citation><text:note-body>
        <text:p>See above.</text:p></text:note-body></text:note>.</text:p></text:list-item></text:list></text:list-item></text:list>
        <text:list text:style-name="L" text:continue-numbering="true"><text:list-item>
        <text:p>It shall count 10<text:span text:style-name="R">25</text:span>.</text:p></text:list-item></text:list>"""
    document = parsed(odt(body, styles), "policy.odt")
    assert texts(document) == {
        "Article 1": "",
        "Article 1(1)": "It shall:",
        "Article 1(1)(a)": "say so.",
        "Article 1(2)": "It shall count 10^25.",
    }
    assert omitted(document) == {("struck", "Be rude."), ("struck", "may "), ("footnote", "See above.")}


def test_rtf_keeps_its_list_numbers_and_leaves_out_notes_and_what_is_struck_or_deleted():
    source = rb"""{\rtf1\ansi\ansicpg1252{\stylesheet{\s1\b\strike heading 1;}}{\header\pard Draft\par}
{\pard\outlinelevel0 Article 1 Notice\par}\pard{\pntext 1.\tab}It {\strike may }\deleted might \deleted0 shall say
 so{\super 1}{\*\footnote\pard\plain See above.}.\par{\listtext 2.\tab}It shall count 10{\super 25} \u8364? at
 {\field{\*\fldinst{HYPERLINK "https://example.com"}}{\fldrslt{\ul the till}}}{\pict\bin2 }}}.\par
\trowd 3.\cell It shall be kind.\cell\row}"""
    document = parsed(source, "policy.rtf")
    assert texts(document) == {
        "Article 1": "",
        "Article 1(1)": "It shall say so.",
        "Article 1(2)": "It shall count 10^25 € at the till.",
        "Article 1(3)": "It shall be kind.",
    }
    assert omitted(document) == {
        ("margin", "Draft"),
        ("struck", "may"),
        ("struck", "might"),
        ("footnote", "See above."),
    }


def test_an_id_in_front_of_a_requirement_is_its_citation():
    assert texts(parsed(f"Function,Subcategory\nGovern,GV.OC-01: {SAY}\n", "list.csv")) == {
        "Govern": "",
        "GV.OC-01": SAY,
    }
