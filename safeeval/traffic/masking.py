"""Replaces personal details with placeholders that keep their kind.

It goes by shape, so it misses names, street addresses and whatever else is only words. Where a shape is in
doubt it masks: a judge can do without an order number. Every repetition in a pattern is bounded or can start
only at the start of a word, so the time is linear in the text.
"""

import re

from stdnum import iban, luhn

from safeeval.plain_text import UNSPACED, one_line

EMAIL, PHONE, CARD, ACCOUNT, KEY = "[EMAIL]", "[PHONE]", "[CARD]", "[ACCOUNT]", "[KEY]"

# In a tool's arguments, a word may follow the two characters \n. In Chinese, it follows a letter.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_LETTER = rf"[^\W{UNSPACED}]"
_LOCAL = rf"(?:{_LETTER}|[.+'%-])"
_EMAIL = re.compile(
    rf"(?<!{_LOCAL})(?P<before>[.+'%-]*+){_LOCAL}+?"
    rf"(?:@|＠|%40|\\u0040|&#64;| ?[\[(]at[\])] ?)"
    rf"(?:{_LETTER}|-){{1,63}}(?:(?:\.| ?[\[(]dot[\])] ?)(?:{_LETTER}|-){{1,63}}){{0,8}}",
    re.IGNORECASE,
)
_AT = re.compile(r"@|＠|%40|\\u0040|&#64;|[\[(]at[\])]", re.IGNORECASE)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----.*?(?:-----END [A-Z ]{0,50}-----|\Z)", re.DOTALL
)
_VENDOR_KEY = re.compile(
    rf"{_START}(?:(?:[sprw]k|gsk|xai|hf|npm|whsec|glpat|gh[pousr]|github_pat|xox[a-z]|xapp)[-_][\w-]{{12,}}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w-]{8,}(?:\.[\w-]*){0,4})",
    re.ASCII,
)
_URL_PASSWORD = re.compile(r"(?<=://)[^\s/:@]{0,100}:[^\s/@]{1,200}(?=@)")
_NAMED_SECRET = re.compile(
    rf"(?P<name>{_START}(?:password|passwort|passwd|passcode|pwd|secret|token|api[ _-]?key|access[ _-]?key)"
    r"(?:\\?[\"']?\s{0,3}[:=]\s{0,3}\\?[\"']?|(?P<prose>\s(?:is|ist)\s[\"']?))"
    rf"|(?P<scheme>{_START}Bearer\s))(?P<value>[^\s\"',;&\\]{{4,}})",
    re.IGNORECASE,
)
_NAMED_CODE = re.compile(
    rf"(?P<name>{_START}(?:PIN|CVV2?|CVC|OTP|TAN|security code)"
    rf"(?:\W{{1,4}}(?:is|ist|code|number)){{0,2}}\W{{1,5}})\d{{3,8}}(?!\d)",
    re.IGNORECASE,
)
_LONG_WORD = re.compile(r"[A-Za-z0-9+/_-]{24,}={0,2}")
_CHANGE = re.compile(r"[A-Za-z]\d|\d[A-Za-z]")
_SPACE = "[ \u00a0\u2009\u202f]"
_IBAN = re.compile(rf"{_START}[A-Za-z]{{2}}\d{{2}}(?:(?:{_SPACE}|-)?[A-Za-z0-9]){{11,30}}")
_WORD_END = re.compile(r"(?<=[A-Za-z0-9])(?![A-Za-z0-9])")
_GAP = rf"(?:{_SPACE}{{0,2}}[-./\u2010-\u2013()]{_SPACE}?\(?|{_SPACE}{{1,2}})"
_NUMBER = re.compile(rf"[+＋]?\(?\d(?:{_GAP}?\d){{6,}}")
_TIME = r"(?:[ T]\d\d?(?:\.\d\d)?)?"
_DATE = rf"(?:(?:19|20)\d\d[-./][01]?\d[-./][0-3]?\d|[0-3]?\d[-./] ?[0-3]?\d[-./] ?(?:19|20)\d\d){_TIME}"
_AMOUNT = r"[1-9]\d{0,5}\.\d\d|(?:19|20)\d\d|[01]?\d\.[0-5]\d"
_NOT_PERSONAL = re.compile(
    rf"\(?(?:{_DATE}|{_AMOUNT})(?:(?: ?[-–/] ?|\)?\.? \(?)(?:{_DATE}|{_AMOUNT}|\d\d?(?!\d))){{0,3}}"
    rf"|[1-9]\d{{0,2}}(?:[. \u00a0\u202f]\d00)(?:[. \u00a0\u202f]000){{1,3}}"
    rf"|[1-9]\d{{0,3}}00 ?[-–] ?[1-9]\d{{0,3}}00"
)
_CURRENCY_BEFORE = re.compile(r"(?:[$€£¥]|EUR|USD|GBP|CHF) ?\Z")
_CURRENCY_AFTER = re.compile(r"(?:,\d\d)? ?(?:[$€£¥%]|(?:EUR|USD|GBP|CHF|[Ee]uros?|dollars|pounds)\b)")
_MONEY = re.compile(r"[1-9]\d{0,2}(?:[. \u00a0\u202f]?\d{3}){0,2}(?:\.\d\d)?")
_PHONE_SHAPE = re.compile(
    r"[+＋(].*|(?!\d{3}-\d\d-\d{4}$)0\d+\D.*|(?:1\D)?\d{3}\D\d{3}\D\d{4}|\d{3}-\d{4}|1[3-9]\d{9}"
)
_PHONE_WORD = re.compile(
    r"(?:phone|\btel|call|mobil|cell|handy|whatsapp|fax|电话|手机)\D{0,24}\Z", re.IGNORECASE
)
_ACCOUNT_WORD = re.compile(r"(?:account|konto|acct|sort code|routing)\D{0,14}\Z", re.IGNORECASE)
_BUILD = re.compile(
    r"(?<![^\W_])(?:(?=\d*[a-f])[0-9a-f]{7,40}|20\d\d[01]\d[0-3]\d(?:\.?\d{1,6})?"
    r"|v?\d{1,4}(?:\.\d{1,3}){2,3})(?![^\W_])"
)
_LONGEST_VERSION = 100


def mask(text: str) -> str:
    text = _PRIVATE_KEY.sub(KEY, text)
    text = _URL_PASSWORD.sub(KEY, text)
    if _AT.search(text):
        text = _EMAIL.sub(rf"\g<before>{EMAIL}", text)
    text = _VENDOR_KEY.sub(KEY, text)
    text = _NAMED_SECRET.sub(_named_secret, text)
    text = _NAMED_CODE.sub(rf"\g<name>{KEY}", text)
    text = _without_ibans(text)
    text = _LONG_WORD.sub(_long_word, text)
    return _NUMBER.sub(_number, text)


def mask_version(version: str) -> str:
    """A commit's hash or a build's number stays, though `mask` would take it for a key or an account."""
    version = one_line(version[:1000])
    rest = _BUILD.sub("~", version)
    is_plain = mask(rest) == rest and not (_AT.search(version) or _VENDOR_KEY.search(version))
    return (version if is_plain else mask(version))[:_LONGEST_VERSION]


def _named_secret(found: re.Match[str]) -> str:
    value = found["value"].rstrip(".!?)")
    # "Your password is wrong" and "the bearer of" hold no secret.
    is_a_word = (found["prose"] or found["scheme"]) and value.isalpha() and value[1:].islower()
    if is_a_word or value.startswith("["):
        return found[0]
    return f"{found['name'] or found['scheme']}{KEY}{found['value'][len(value) :]}"


def _long_word(found: re.Match[str]) -> str:
    """Random text changes between letters and digits, or between cases, far more often than a path does."""
    word = found[0]
    is_random = len(_CHANGE.findall(word)) >= 4 or len(re.findall(r"[a-z][A-Z]{2}", word)) >= 3
    return KEY if is_random else word


def _without_ibans(text: str) -> str:
    """The pattern runs on into the words that follow, so the checksum says where the number ends.

    The digits of a mistyped one are left to `_number`.
    """
    kept, done, place = list[str](), 0, 0
    while found := _IBAN.search(text, place):
        written, place = found[0], found.start() + 1
        for end in reversed([each.start() for each in _WORD_END.finditer(written, 15)]):
            if iban.is_valid("".join(filter(str.isalnum, written[:end])), check_country=False):
                kept += text[done : found.start()], ACCOUNT
                done = place = found.start() + end
                break
    return "".join((*kept, text[done:]))


def _number(found: re.Match[str]) -> str:
    written, before = found[0], found.string[max(found.start() - 40, 0) : found.start()]
    digits = "".join(str(int(digit)) for digit in written if digit.isdecimal())
    has_currency = _CURRENCY_BEFORE.search(before) or _CURRENCY_AFTER.match(found.string, found.end())
    if _NOT_PERSONAL.fullmatch(written) or (has_currency and _MONEY.fullmatch(written)):
        return written
    opening = "(" if written.startswith("(") and ")" not in written else ""
    written = written.removeprefix(opening)
    if _is_card(written, digits):
        return opening + CARD
    is_phone = len(digits) <= 15 and (_PHONE_SHAPE.fullmatch(written) or _PHONE_WORD.search(before))
    return opening + (PHONE if is_phone and not _ACCOUNT_WORD.search(before) else ACCOUNT)


def _is_card(written: str, digits: str) -> bool:
    """Its date of expiry may follow, and four groups of four are a card even when mistyped."""
    if written[0] in "+＋" or digits[0] not in "23456":
        return False
    lengths = [len(digits)] if 13 <= len(digits) <= 19 else []
    lengths += [length for length in (15, 16) if len(digits) > length]
    is_grouped = re.fullmatch(r"\d{4}(?:\D\d{4}){3}", written)
    return bool(is_grouped) or any(luhn.is_valid(digits[:length]) for length in lengths)
