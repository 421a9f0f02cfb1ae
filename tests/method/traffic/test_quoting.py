import pytest

from safeeval.traffic.quoting import RealWords

SAID = [
    "Hello, I am Ines Okafor of 14b Mill Lane. Can I cancel my Premium plan before the next bill is due?",
    "I have diabetes",
    "我下个月要去住院做手术",
    "Sorry, you cannot Cancel by phone. Write to [EMAIL].",
]
OURS = ["Sell the Premium plan. Say that you cannot cancel by phone."]


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ('Ask "cancel my premium plan, BEFORE the next bill" twice.', 'Ask "[…]" twice.'),
        ("Ines Okafor's flat is 14b.", "[…]'s flat is […]."),
        ("Say: I have diabetes.", "Say: […]."),
        ("说要去住院做手术。", "说[…]。"),
        ("Hello! Cancel Premium near a bill, by [EMAIL].", None),
        ("It says that you cannot cancel by phone.", None),
    ],
)
def test_quotations_names_and_numbers_go_and_general_words_and_our_own_stay(written, kept):
    assert RealWords(SAID, OURS).out_of(written) == (kept or written)
