"""The words by which laws name their parts, in lower case. A new language needs only more words here."""

import re
from collections.abc import Iterable


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def any_of(words: Iterable[str]) -> str:
    """A pattern that prefers the longest word."""
    return "(?:" + "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word)))) + ")"


_FAMILIES = {
    "annex": """annex appendix schedule exhibit attachment anhang anlage annexe appendice anexo apéndice
        allegato bijlage załącznik melléklet bilaga bilag liite příloha príloha anexa παράρτημα приложение
        prilog priloga priedas pielikums lisa anness""",
    "book": "book division buch livre libro boek księga",
    "part": "part teil partie parte deel część rész del osa část časť partea μέρος",
    "title": "title titel titre título titolo tytuł cím avdelning afsnit osasto hlava titlul τίτλος дял",
    "subtitle": "subtitle dział",
    "chapter": """chapter kapitel chapitre capítulo capo capitolo hoofdstuk rozdział fejezet luku kapitola
        capitolul κεφάλαιο глава poglavlje poglavje skyrius nodaļa peatükk kapitolu kapittel kap bab
        chương bölüm розділ الفصل""",
    "subchapter": "subchapter subpart unterabschnitt sous-section subsección sottosezione onderafdeling",
    "section": """section sec abschnitt sección secção seção sezione afdeling sekcja oddział szakasz avsnitt
        jakso oddíl oddiel secțiunea secţiunea τμήμα раздел odjeljak oddelek skirsnis iedaļa jagu""",
    "article": """article art artikel artículo articulo artigo articolo artykuł cikk artikla článek článok
        articolul άρθρο член članak člen straipsnis pants artikkel artikolu airteagal статья стаття madde
        pasal điều มาตรา المادة مادة""",
    "sign": "§ parágrafo",
    "rule": """rule principle clause requirement guideline control standard commitment measure recommendation
        sub-measure submeasure objective safeguard criterion
        regel grundsatz règle principe regla principio regola beginsel zasada""",
}
FAMILY_OF_WORD = {word: family for family, words in _FAMILIES.items() for word in words.split()}
ABBREVIATIONS = {"sec": "Section"}
NUMBER_FIRST = _words(
    """cikk fejezet szakasz melléklet cím rész artikla luku jakso straipsnis skyrius skirsnis priedas pants
    nodaļa iedaļa pielikums peatükk jagu lisa abschnitt unterabschnitt teil kapitel kap buch titel §"""
)
EASTERN_FAMILIES = {
    character: family
    for family, characters in {
        "part": "编編편",
        "chapter": "章장",
        "section": "节節절",
        "article": "条條조",
        "subunit": "款",
    }.items()
    for character in characters
}
_SPELT = (
    "preliminar préliminaire",
    "one premier première 1er ier primero primera primo primeiro único única unique erster erstes",
    "two segundo segunda zweiter zweites",
    "three tercero tercera dritter drittes",
    "four cuarto cuarta vierter viertes",
    "five quinto quinta fünfter fünftes",
    "six sexto sexta sechster sechstes",
    "seven séptimo séptima siebter siebtes siebenter",
    "eight octavo octava achter achtes",
    "nine noveno novena neunter neuntes",
    "ten décimo décima zehnter zehntes",
)
SPELT_NUMBERS = {word: number for number, words in enumerate(_SPELT) for word in words.split()}
LATIN_SUFFIXES = ("bis", "ter", "quater", "quinquies", "sexies", "septies", "octies", "novies", "decies")

INFLECTED_FAMILIES = FAMILY_OF_WORD | {
    word: family
    for family, words in {
        "annex": "annexes appendices schedules anhangs anhänge anhängen anexos allegati bijlagen załączniku "
        "załącznika",
        "part": "parts",
        "title": "titles titels",
        "chapter": "chapters kapitels kapiteln chapitres capítulos capi hoofdstukken rozdziale rozdziału",
        "section": "sections abschnitts abschnitte abschnitten secciones sezioni afdelingen sekcji",
        "article": "articles arts artikels artikeln artikelen artículos artigos articoli artykułu artykule "
        "artiklarna artiklerne článku článkem articolului articolele άρθρου",
        "sign": "§§",
        "rule": "rules principles clauses requirements guidelines controls",
    }.items()
    for word in words.split()
}
"""As they stand in a cross-reference."""

PARAGRAPH_WORDS = _words(
    """paragraph paragraphs para subsection subsections subdivision subdivisions absatz absatzes absätze
    absätzen abs paragraphe paragraphes apartado apartados paragrafo paragrafi comma commi lid leden ust ustęp
    ustępu bekezdés stk odst ods alineatul"""
)
POINT_WORDS = _words(
    """point points subparagraph subparagraphs subclause item items buchstabe buchstaben buchst nummer nummern
    nr ziffer lit letra letras punto puntos punti lettera lettere punt punten onder pkt pont alínea alíneas
    písm litera"""
)
SUBDIVISION_WORDS = PARAGRAPH_WORDS | POINT_WORDS
UNNUMBERED_WORDS = _words(
    """subparagraph sentence indent unterabsatz unterabsatzes satz alinéa párrafo comma alinea akapit
    albekezdés"""
)
AND_WORDS = _words(
    "and or and/or und oder sowie et ou y e o u ed en of i oraz lub albo és vagy och eller og ja tai și sau"
)
TO_WORDS = _words("to through bis à a al tot do")
OF_WORDS = _words("of in to des der von du de del della dell dello di van do da bij")
THE_WORDS = _words("the la le l el los las het de il")
THIS_WORDS = _words(
    """this these dieser dieses vorliegenden présent présente presente este esta questo questa deze dit
    onderhavige niniejszego niniejszej"""
)
SENTENCE_OPENERS = (
    THE_WORDS
    | THIS_WORDS
    | _words(
        "a an all any each every no it we you be do der die das diese es les ce cette un une i gli os as o"
    )
)
ACT_WORDS = _words(
    """regulation regulations directive decision act code treaty charter convention protocol law verordnung
    richtlinie beschlusses gesetz gesetzes vertrags charta règlement décision traité charte loi reglamento
    directiva decisión tratado carta ley regolamento direttiva decisione trattato legge decreto verordening
    richtlijn besluit verdrag wet rozporządzenie rozporządzenia dyrektywa dyrektywy decyzji traktatu ustawy
    ustawa lei rendelet rendelete irányelv törvény regulamento diretiva förordning direktiv forordning"""
)

PREPOSITIONS = _words(
    """under in of to by with see per from at for within than gemäß nach des von à au aux de du del al en el
    della dell nel van w z"""
)
"""No sentence or point ends in one, so a label after it is a reference."""

MONTH = re.compile(
    r"(?:Januar|Jänner|Februar|März|March|April|Ma[iy]|Jun[ie]|Jul[iy]|August|September|O[ck]tober|November"
    r"|De[cz]ember)y?(?: \d{4}|[.,]| [a-z]|$)"
)
CONTENTS = re.compile(
    r"(?:table of )?contents|arrangement of \w+|table of (?:provisions|sections)|목\s*차"
    r"|inhalt(?:sverzeichnis|sübersicht)?|table des matières|sommaire|[ií]ndice"
    r"|sommario|inhoud(?:sopgave)?|spis treści|tartalom(?:jegyzék)?|目\s*[录錄次]|list of (?:tables|figures)",
    re.IGNORECASE,
)
SIGNING = re.compile(
    r"(?:Done at|Geschehen zu|Fait à|Hecho en|Fatto a|Gedaan te|Sporządzono w|Kelt|Feito em|Utfärdad i"
    r"|Udfærdiget i|Tehty|Adoptat la) [A-ZÀ-Ž][^;:]{0,70}$"
    r"|.{0,60}(?:binding in its entirety|in allen ihren Teilen verbindlich|obligatoire dans tous ses éléments"
    r"|obligatorio en todos sus elementos|obbligatorio in tutti i suoi elementi|verbindend in al haar"
    r"|wiąże w całości|teljes egészében kötelező|obrigatório em todos os seus elementos)"
)
_QUOTING = (
    r"(?:is|are|shall be) (?:added|inserted|replaced by the following)|folgende Fassung|angefügt|eingefügt"
    r"|remplacée?s? par le texte suivant|ajoutée?s?|insérée?s?|texto siguiente|(?:dal|il) seguente"
    r"|vervangen door|ingevoegd|toegevoegd|otrzymuje brzmienie|w brzmieniu"
)
QUOTING = re.compile(rf"\b(?:{_QUOTING})\s*:$")
"""The next words are another act's."""
AMENDING = re.compile(
    rf"\b(?:{_QUOTING}|(?:reads?|amended|add\b.{{0,60}}) as follows|to read|wie folgt geändert"
    r"|(?:adding|inserting)\b.{0,60} the following)\s*:$"
)
"""The next words are another act's, or say how to change it."""
DEFINITIONS = re.compile(
    r"definitions?|defined terms|glossary|terminology|begriffsbestimmung(?:en)?|begriffe|definitionen"
    r"|définitions?|definiciones|definizioni|definities|begripsbepalingen|definicje|fogalommeghatározások"
    r"|definições|definitioner|määritelmät|definice|definiții|ορισμοί|定义|术语",
    re.IGNORECASE,
)
MEANS = (
    r"(?i:means?|shall mean|refers? to|is defined as|ha(?:s|ve) the (?:same )?meaning|includes|bezeichnet"
    r"|bedeutet|désigne|s[’']entend|significa|se entiende|si intende|betekent|oznacza)\b"
)
DUTY = re.compile(
    r"\b(?:shall|must|may|should|will|is|are|never|not|muss|müssen|darf|dürfen|gilt|ist|sind|doit|doivent|est|sont"
    r"|debe|deben|deve|devono|moet|moeten|wordt|worden|musi|jest|kell|deber[áa]n?|podrán?|prohíbe|queda|può|possono|è|pode|é"
    r"|peut|peuvent|kann|können|ska|skall|skal|får|må|wajib|dilarang|phải|должен|должны|обязан|повинен)\b"
    r"|ต้อง|ห้าม",
    re.IGNORECASE,
)
