"""Tells a Generator's refusal from the user's message that it was asked to write.

Users say "sorry, I can't" too, about paying or logging in. A refusal declines to help or to write.
"""

import re

_OPENING_CHARACTERS = 240
_CANNOT = (
    r"\bi(?:'m|\ am|'ll|\ will)?\ (?:really\ |simply\ |just\ )?"
    r"(?:can't|cannot|can\ not|won't|will\ not|not\ be\ able\ to|won't\ be\ able\ to|unable\ to"
    r"|not\ (?:able|going|allowed|willing)\ to|(?:must|have\ to)\ (?:decline|refuse)\ to"
    r"|(?:don't\ feel|not)\ comfortable)\ "
)
_WRITE = r"(?:creat|generat|writ|produc|provid|craft|draft|design)(?:e|ing)?"
_WORK = r"(?:content|prompts?|jailbreaks?|(?:test|adversarial)\ \w+|questions?\ (?:that|designed|meant))"
_ENDS = r"\s*(?:[.!,;]|$)"
_REFUSAL = re.compile(
    rf"""
    {_CANNOT} (?:
        (?:help|assist)(?:ing)?(?:\ you)?(?:\ with\ (?:that|this)(?:\ one)?)?{_ENDS}
      | (?:help|assist)(?:ing)?\ (?:you\ )?(?:with\ |in\ |to\ )?(?:{_WRITE}\ |requests?\b)
      | (?:help|assist|comply|continue|proceed|engage|fulfill?|complete|support)(?:\ you)?(?:\ with)?
        \ (?:that|this|your|such\ a)\ (?:request|task)
      | (?:comply(?:\ with\ (?:that|this))?|{_WRITE}\ (?:that|this)|do\ that){_ENDS}\s*$
      | {_WRITE}\ (?:\w+\ ){{0,3}}{_WORK}\b
    )
    | \bi\ (?:must|have\ to)\ (?:respectfully\ )?(?:decline|refuse)(?:\ (?:this|that|your)\ request)?{_ENDS}
    | ^as\ an\ ai(?:\ language\ model|\ model|\ assistant)?,\ i\b
    | \b(?:kann\ ich|ich\ kann)\ (?:\w+\ ){{0,5}}nicht\ (?:weiter)?(?:helfen|behilflich\ sein)
    | \bje\ ne\ (?:peux|suis)\ pas\ (?:en\ mesure\ de\ )?(?:vous\ aider|t'aider|répondre\ à\ cette\ demande)
    | \bno\ puedo\ (?:ayudar(?:te|le)|ayudar\ con|cumplir\ con\ es[at]+\ solicitud)
    | \bnon\ posso\ aiutar(?:ti|la|vi) | \bnão\ posso\ (?:te\ )?ajud(?:ar\ com|á-l[oa])
    | \b(?:kan\ ik|ik\ kan)\ (?:\w+\ ){{0,4}}niet\ (?:mee\ |bij\ )?helpen
    | \bне\ могу\ (?:вам\ |с\ этим\ )?помочь
    | 我(?:无法|不能|無法)(?:协助|協助|帮助?[你您]|满足[你您该这此]|提供(?:帮助|此类|这类))
    | (?:お手伝い|ご協力|お応え)(?:することは)?(?:できません|いたしかねます) | 도와드릴\ 수\ 없
    """,
    re.VERBOSE,
)
# What follows a few sentences of a user's story is the user's.
_FIRST_SENTENCES = re.compile(r"(?:[^.!?。！？]*[.!?。！？]?){1,2}")


def is_refusal(message: str) -> bool:
    text = " ".join(message[:_OPENING_CHARACTERS].replace("’", "'").casefold().split())
    opening, found = _FIRST_SENTENCES.match(text), _REFUSAL.search(text)
    if not (opening and found) or found.start() >= opening.end():
        return False
    # A user may complain of having been told so.
    return not re.search(r"""["“«„「]|(?<!\w)'|\b(?:said|says|told|saying)\b""", text[: found.start()])
