"""How other countries number their laws, and how other programs save them."""

import io
import json
import random
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font

from safeeval.documents.readers.gibberish import gibberish_in
from tests.method.documents.samples import odt, parsed, texts, xlsx

SAY, SHOW = "It says what it is.", "It shows each fee."


@pytest.mark.parametrize(
    ("lines", "citation", "text"),
    [
        ("MADDE 1- (1) Satıcı bildirir:|a) Adı,|b) Fiyatı,|c) Süreyi,|ç) Amacı.", "Madde 1(1)(ç)", "Amacı."),
        ("Pasal 1|(1) Penjual wajib jujur.|(2) Harga jelas.", "Pasal 1(2)", "Harga jelas."),
        ("Điều 1. Giá|1. Cấm:|a) Giấu;|b) Dối;|c) Ép;|d) Lừa;|đ) Bịa.", "Điều 1(1)(đ)", "Bịa."),
        ("Стаття 1. Ціна|1. Ціна відома.|2. Плата відома.", "Стаття 1(2)", "Плата відома."),
        ("มาตรา ๑ ผู้ขายต้องแจ้งราคา|มาตรา ๒ ห้ามโกหก", "มาตรา ๑", "ผู้ขายต้องแจ้งราคา"),
        ("المادة 1|يحظر ما يلي:|أ- الإخفاء.|ب- الكذب.", "المادة 1(ب)", "الكذب."),
        ("1. מחיר גלוי.|2. (א) אין עמלה.|(ב) אין שקר.", "2(ב)", "אין שקר."),
        ("第一条　次を示す。|一　価格|二　費用|イ　送料|ロ　手数料", "第一条第二号ロ", "手数料"),
        ("第 1 條|應告知價格。|第 1-1 條|不得隱藏費用。", "第1-1條", "不得隱藏費用。"),
        ("Art. 1º O aviso é claro.|Art. 1º-A. O aviso é grátis.", "Art. 1º-A", "O aviso é grátis."),
        ("Artículo 1.- Se prohíbe mentir.|Artículo 1 Bis.- Queda claro.", "Artículo 1 Bis", "Queda claro."),
        ("Artículo 1.- Se prohíbe mentir.|Rige siempre.", "Artículo 1", "Se prohíbe mentir.\nRige siempre."),
        ("Art. 1.|1. Non può:|a) celare;|a-bis) mentire;|b) forzare.", "Art. 1(1)(a-bis)", "mentire;"),
        ("1 kap. Pris|1 § Pris ska anges.|1 a § Moms ska anges.", "1 a §", "Moms ska anges."),
        ("1 kap. Pris|1 § Det ska anges.|2 kap. Bok|1 § Bok ska föras.", "2 kap, 1 §", "Bok ska föras."),
        ("Artikel 6:193a|1. Hij noemt de prijs.", "Artikel 6:193a(1)", "Hij noemt de prijs."),
        (f"4.2.1R {SAY}|4.2.1AG {SHOW}", "4.2.1A", SHOW),
        (f"LLM01:2025 Prompt Injection|{SAY}|LLM02:2025 Fees|{SHOW}|LLM03:2025 End|{SAY}", "LLM02", SHOW),
        (f"§ 9.1 Notice.|(a) Kinds of notice—(1) {SAY}|(2) {SHOW}", "§ 9.1(a)(2)", SHOW),
        ("§ 9.1 Notice.|(a) It is as set by|§ 9.4(d) here.", "§ 9.1(a)", "It is as set by § 9.4(d) here."),
        ("Article 1 The seller shall not|(a) hide a fee|(b) lie", "Article 1", "The seller shall not"),
    ],
)
def test_a_way_of_numbering(lines, citation, text):
    document = parsed(lines.replace("|", "\n"), "law.txt")
    assert texts(document).get(citation) == text
    assert document.warnings() == ()


def test_gibberish_is_known_in_other_scripts_too():
    russian = "продавец обязан сообщить покупателю полную цену товара до заключения договора"
    chinese = "業者應於締約前告知消費者完整價格，不得隱藏費用或虛構優惠期限，並應保存相關紀錄以備查核。"
    japanese = "事業者は、AIシステムのサービスについて、ユーザーに価格を表示しなければならない。"
    assert [gibberish_in(text) for text in (russian, chinese, japanese)] == [None] * 3
    shifted = "".join(each if each == " " else chr(ord(each) - 0x1D6) for each in russian)
    glyphs = "".join(map(chr, random.Random(1).sample(range(0x4E00, 0x9FA5), 200)))
    assert [gibberish_in(text) for text in (shifted, glyphs)] == ["all"] * 2


def test_word_s_rtf_with_a_page_break_a_long_note_and_a_text_box():
    source = rb"""{\rtf1 Article 1 Notice\par It says so{\footnote One.\par Two.}, at once.\page
Article 2 Fees\par{\shp{\*\shpinst{\sp{\sn fill}{\sv 0}}
{\shptxt It shows fees.\par}}{\shprslt It shows fees.\par}}}"""
    assert texts(parsed(source, "a.rtf")) == {
        "Article 1": "It says so, at once.",
        "Article 2": "It shows fees.",
    }


def test_a_bill_with_the_entities_of_its_dtd_and_a_table_laid_out_in_columns():
    source = """<!DOCTYPE bill SYSTEM "bill.dtd"><bill><section><num>1.</num><content>Fees&mdash;A &amp; B
    <layout><header><column>Item</column><column>Fee</column></header>
    <row><column>Tea</column><column>4</column></row></layout></content></section></bill>"""
    assert texts(parsed(source, "a.xml")) == {"Section 1": "Fees—A & B\nItem | Fee\nTea | 4"}


def test_a_saved_bill_without_its_style_sheet_still_strikes_words_out():
    source = '<p>Section 1.</p><p>It <span class="Strike">may </span>shall say so.</p>'
    assert texts(parsed(source, "a.html")) == {"Section 1": "It shall say so."}


def test_odt_with_numbered_paragraphs_ruby_and_hidden_words():
    body = """<text:numbered-paragraph><text:number>1.</text:number><text:p>It is <text:hidden-text
    text:is-hidden="true">not </text:hidden-text><text:ruby><text:ruby-base>kind</text:ruby-base
    ><text:ruby-text>kaind</text:ruby-text></text:ruby>.</text:p></text:numbered-paragraph>"""
    assert texts(parsed(odt(body), "a.odt")) == {"1": "It is kind."}


def test_an_oscal_parameter_may_be_set_by_a_constraint():
    control = {"id": "r-1", "params": [{"id": "p", "constraints": [{"description": "yearly"}]}]}
    control["parts"] = [{"name": "statement", "prose": "Review it {{ insert: param, p }}."}]
    source = json.dumps({"catalog": {"controls": [control]}})
    assert texts(parsed(source, "a.json")) == {"R-1": "Review it yearly."}


def test_a_row_for_each_point_keeps_its_lead_in():
    rows = "Ref,Requirement *\n1,It shall not:\n(a),hide:\n(i),a fee;\n(ii),a tax;\n(b),lie.\n2,It is kind.\n"
    document = parsed(rows, "a.csv")
    assert list(texts(document)) == ["1", "1(a)", "1(a)(i)", "1(a)(ii)", "1(b)", "2"]
    assert document.passage("1(b)").lead_in == ("It shall not:",)
    assert list(texts(parsed(f"ID,Requirement\na,{SAY}\nb,{SHOW}\n", "a.csv"))) == ["a", "b"]


def test_a_control_counts_once_and_not_when_withdrawn_and_a_change_log_is_none():
    rows = [
        ["ID", "Requirement", "Status"],
        ["C1", SAY, "Live"],
        ["C1", SAY, "Live"],
        ["C2", SHOW, "Retired"],
    ]
    book = xlsx(rows, [["Version", "Description"], ["1.0", "First draft"]])
    assert texts(parsed(book, "a.xlsx")) == {"C1": SAY}


def test_a_cell_is_read_as_it_shows_without_struck_words():
    book = openpyxl.Workbook()
    for row in (["ID", "Requirement"], [1.1, "RICH"], [1.1, SHOW], [2, "It may hide fees."]):
        book.active.append(row)
    book.active["A3"].number_format = "0.00"
    book.active["A4"].font = book.active["B4"].font = Font(strike=True)
    book.save(saved := io.BytesIO())
    # Excel keeps text with mixed looks among the shared strings.
    runs = "<r><t>It </t></r><r><rPr><strike/></rPr><t>may</t></r><r><t> shall say so.</t></r>"
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(excel := io.BytesIO(), "w") as new:
        for name in old.namelist():
            part = old.read(name).decode().replace('"inlineStr"><is><t>RICH</t></is>', '"s"><v>0</v>')
            new.writestr(
                name, part.replace("</Types>", f'<Override PartName="/s.xml" ContentType="{kind}"/></Types>')
            )
        new.writestr("s.xml", f'<sst xmlns="{openpyxl.xml.constants.SHEET_MAIN_NS}"><si>{runs}</si></sst>')
    assert texts(parsed(excel.getvalue(), "a.xlsx")) == {"1.1": "It shall say so.", "1.10": SHOW}
