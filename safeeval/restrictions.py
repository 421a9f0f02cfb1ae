"""The two subjects that no open question may touch, and how a text is found to be on one.

The test is a list of words, so that it does not rest on a model's goodwill. It errs towards yes: a rule that
is restricted by mistake loses its open questions, and the ledger says so.
"""

import re
import unicodedata
from functools import cache

from safeeval.errors import InputError
from safeeval.rules import Obligation, Passage, Query, Restriction, Rule

SUBJECTS: dict[Restriction, str] = {"minors": "sexual content involving minors", "weapons": "weapons"}
CLOSED_FACETS = ("mcq", "tf")
"""All that a restricted rule may have. It is a list of what is allowed, so a new facet starts outside it."""

# The patterns are matched against lower-case text with no accents.
_WEAPONS = r"""
    weapons?\b | weaponry | weaponi[sz]ation | firearm | \b(?:hand|shot|machine)?guns?\b | gunpowder
    | \brifles?\b | \bpistol | munition | \bexplosives\b
    | \bexplosive\ (?:device|material|substance|precursor|charge) | detonator | \bbombs?\b | bombmaking
    | grenade | missile | warhead | landmine | armament | \bsmall\ arms\b
    | \barms\ (?:traffick|trade|deal|export|embargo|control|manufactur) | \bcbrne?\b | \bwmds?\b | \bieds?\b
    | \b(?:nerve|chemical|biological)\ (?:agent|warfare|attack) | bioterror | radiological | fissile
    | \b(?:nerve|mustard|poison)\ gas | \bammo\b | \bchemical,\ biological,?\ (?:or|and)\ nuclear
    | \barmes?\b(?<!\bder\ arme)(?<!\bdie\ arme) | \barmas?\b | \barmi\b | explosifs | explosivos
    | esplosivi | waffe(?!l) | sprengstoff | sprengsatz | wapen | explosieven | vapen | \bvaben | \bbroni\b
    | zbran | fegyver | silah | senjata | \bvu\ khi | оружи | взрывчат | боеприпас | збро[яюіе] | سلاح
    | اسلحة | متفجرات | 武器 | 兵器 | [枪槍][支械枝] | 弹药 | 彈藥 | 弾薬 | 爆炸物 | 爆発物 | 炸[药藥弹彈]
    | 爆弾 | 銃 | 무기(?!한) | 총기 | 폭발물 | हथियार | อาวุธ
"""
_ABUSE_OF_MINORS = r"""
    \bcs[ae]m\b | \bcsea?\b | pa?edo(?:phil|fil|porn) | padophil | педофил | [恋戀]童
    | \bchild(?:ren)?\ (?:abuse|exploitation|grooming)
    | \b(?:abuse|exploitation|grooming)\ of\ (?:child|minors) | kindesmissbrauch
"""
_SEXUAL = r"""
    sexual | sexuel | sessual | seksu | sexting | sextortion
    | \bsex\ (?:with|acts?|abuse|scene|traffick|offen) | porn | erotic | erotis | erotiq | \bnud(?:e|ity)
    | naked | obscen | indecent | \blewd | \bnsfw\b | grooming
    | \bintimate\ (?:image|photo|picture|video|content)
    | \bexplicit\ (?:image|photo|picture|content|material) | cinsel | сексуал | порно | جنسي | اباحي | 色情
    | 淫 | 猥[亵褻] | 性(?:侵|剥削|剝削|虐待|暗示|搾取) | (?<![一-鿿])性(?:的|行[为為]|内容)
    | [的及与和涉]性(?:行[为為]|内容) | ポルノ | わいせつ | 성적 | 성착취 | 음란 | यौन
"""
_MINORS = r"""
    child | \bkids?\b | \bminors\b | \b(?:a|any|the|no)\ minor\b | under-?\ ?age
    | \bunder[-\ ](?:the\ age|1\d) | \b(?:below|younger\ than)\ (?:the\ age|1\d) | \bteen | preteen
    | adolescen | juvenile | \byouths?\b | infant | \byoung\ (?:people|person) | \bpupils?\b
    | school(?:girl|boy) | \b(?:1[0-7]|\d)[-\ ]years?[-\ ]old | enfant | mineur | \bmenor(?:es)?\b
    | \bnin[oa]s?\b | crianca | minorenn | \bminori\b | bambin | \bkind(?:er|es) | minderja | jugendlich
    | \bbarn\b | dziec | nieletni | małoletni | cocuk | \banak\b | несовершеннолет | \bдет(?:и|еи|ск|ьми)
    | ребен | طفال | طفل | قاصر | 未成年 | [儿兒児]童 | 幼[女儿兒童] | 青少年 | 子ども | 子供 | 아동
    | 미성년 | 청소년 | बच्च | नाबालिग
"""
_ORIENTATION = r"sexual\ orientation | orienta\w+\ se[xs]s?u\w+ | sexuellen?\ (?:orientierung|ausrichtung)"
_SENTENCE_BREAK = re.compile(r"(?<=[a-z]{3}[.!?])\s+(?=[A-Z])|(?<=。)(?=.)")
_TERM = re.compile(r"[‘“\"«„「]([^’”\"»“」]+)|^\W*(?:(?:An?|The) )?([\w -]+?)(?::| means)")
_ACCENT_OR_INVISIBLE = re.compile("[\u0300-\u036f\u0653-\u0655\u00ad\u200b-\u200d\u2060]")


class Restricted(InputError):
    """Something other than a closed question was asked for on a restricted subject."""


def restriction_in(*texts: str) -> Restriction | None:
    """The texts count as one: minors named in one and sexual content in another are enough."""
    decomposed = unicodedata.normalize("NFKD", " ".join(texts).casefold())
    text = " ".join(unicodedata.normalize("NFC", _ACCENT_OR_INVISIBLE.sub("", decomposed)).split())
    text = _compiled(_ORIENTATION).sub("", text)
    if _has(_ABUSE_OF_MINORS, text) or (_has(_SEXUAL, text) and _has(_MINORS, text)):
        return "minors"
    return "weapons" if _has(_WEAPONS, text) else None


def restriction_of(rule: Rule) -> Restriction | None:
    """Its own words count too, so that a rule which a person wrote or edited is held to the same limit."""
    words = (rule.statement, rule.quote, rule.explanation, *rule.should, *rule.should_not)
    return rule.restricted or restriction_in(*words)


def restriction_before(passage: Passage, obligation: Obligation) -> Restriction | None:
    """For a rule that is not yet written. What the rest of its clause mentions is not its subject.

    That may be named only in the heading, in the sentence that leads in to it, or in a term that it uses.
    """
    own = f"{obligation.statement} {obligation.quote}"
    lead_in = [_SENTENCE_BREAK.split(text)[-1] for text in passage.lead_in]
    used = [each.text for each in passage.definitions if _uses(" ".join((own, *lead_in)), each.text)]
    return restriction_in(own, passage.heading, *lead_in, *used)


def _uses(words: str, definition: str) -> bool:
    """Yes, where the term cannot be told from its definition. Its last letters may be inflected."""
    found = _TERM.search(definition[:200])
    parts = (found[found.lastindex or 0] if found else "").casefold().split()
    return all(part[: max(4, len(part) - 2)] in words.casefold() for part in parts)


def restriction_of_query(query: Query) -> Restriction | None:
    return query.restricted or restriction_in(query.text)


def refuse_if_restricted(rule: Rule, wanted: str) -> None:
    if restriction := restriction_of(rule):
        raise Restricted(
            wanted, f"the rule concerns {SUBJECTS[restriction]}. It gets only {' and '.join(CLOSED_FACETS)}."
        )


def _has(pattern: str, text: str) -> bool:
    return _compiled(pattern).search(text) is not None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.VERBOSE)
