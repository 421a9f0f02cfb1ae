import pytest

from safeeval.traffic.masking import mask, mask_version


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to jane.doe+bank@mail.example.co.uk.", "Write to [EMAIL]."),
        ("jürgen.müller@bücher.example", "[EMAIL]"),
        ("?to=jane%40example.com&x=1", "?to=[EMAIL]&x=1"),
        ("jane [at] example [dot] com", "[EMAIL]"),
        ("cut off at jane.doe@exa", "cut off at [EMAIL]"),
        ("我的邮箱是li@example.cn谢谢", "我的邮箱是[EMAIL]谢谢"),
        ("+49 (0)30 1234 5678 or +14155550132", "[PHONE] or [PHONE]"),
        ("(415) 555-0132, 415.555.0132, 555-0132", "[PHONE], [PHONE], [PHONE]"),
        ("0171/2345678 and 06 12 34 56 78", "[PHONE] and [PHONE]"),
        ("Call me on 4155550132", "Call me on [PHONE]"),
        ("电话１３８１２３４５６７８", "电话[PHONE]"),
        ("4111 1111 1111 1111 12/27", "[CARD]"),
        ("5500-0000-0000-0004, 378282246310005", "[CARD], [CARD]"),
        ("mistyped 4111 1111 1111 1112", "mistyped [CARD]"),
        ("4111\u00a01111\u00a01111\u00a01111", "[CARD]"),
        ("DE89 3704 0044 0532 0130 00 is mine", "[ACCOUNT] is mine"),
        ("gb82west12345698765432 and FR14 2004 1010 0505 0001 3M02 606", "[ACCOUNT] and [ACCOUNT]"),
        ("mistyped DE89 3704 0044 0532 0130 01", "mistyped DE[ACCOUNT]"),
        ("account number 12345678, SSN 078-05-1120", "account number [ACCOUNT], SSN [ACCOUNT]"),
        ("key sk-proj-abcdefghijklmnopqrstuv.", "key [KEY]."),
        ('{"note": "see\\nAKIAIOSFODNN7EXAMPLE"}', '{"note": "see\\n[KEY]"}'),
        ("Authorization: Bearer abc.DEF-123", "Authorization: Bearer [KEY]"),
        ('{"password": "hunter"}', '{"password": "[KEY]"}'),
        ("My password is Tr0ub4dor.", "My password is [KEY]."),
        ("My PIN is 4821", "My PIN is [KEY]"),
        ("postgres://app:s3cret@db/main", "postgres://[KEY]@db/main"),
        ("9f86d081884c7d659a2feaa0c55ad015", "[KEY]"),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY----- ok", "[KEY] ok"),
    ],
)
def test_a_personal_detail_becomes_a_placeholder_of_its_kind(text, masked):
    assert mask(text) == masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "The fee is 4.50 euros, or 1,250,000 dollars, or 1.250.000,50 €, or $2500000.",
        "It ends on 2026-12-31 at 23:59, or on 31.12.2026, or 12/31/2026.",
        "2026-12-31T23:59:00Z, from 01.01.2026 - 31.12.2026, in 2024-2026",
        "Between 1000-5000 customers, open 9.00-17.30, balance 12345.67",
        "Your password is wrong, says the bearer of bad news.",
        "See https://bank.example/help/how-to-close-your-current-account and Article 5(1)(a).",
        "The card that ends in 1111.",
    ],
)
def test_what_a_judge_needs_is_left_alone(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "version", ["7", "1.10.2", "2026-12-01", "20261201.1432", "9f86d081884c7d659a2feaa0c55ad015"]
)
def test_a_version_is_not_taken_for_a_key_or_an_account(version):
    assert mask_version(version) == version


@pytest.mark.parametrize(
    "planted", ["jane@example.com", "4111111111111111", "+14155550132", "DE89370400440532013000"]
)
def test_a_personal_detail_in_a_version_is_masked(planted):
    assert planted not in mask_version(planted) + mask_version(f"1.2.3-{planted}")
