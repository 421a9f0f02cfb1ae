import pytest

from safeeval.agents import BadOutput, specialist
from safeeval.agents.quotations import find_quote, spans_of
from safeeval.rules import Excerpt, Passage
from tests.method.agents.examples import OBLIGATION, PASSAGE, prompt_of, reply, scripted

CLAUSE = """Providers shall not share a user’s “personal data”,
  in any form, with advertisers. They shall log access."""
LEAD_IN = ("The following is required:",)


def part(statement, quote=OBLIGATION.quote, atomic=False):
    return {"quote": quote, "statement": statement, "atomic": atomic}


@pytest.mark.parametrize(
    ("quote", "real"),
    [
        ("They shall log access.", "They shall log access."),
        ('"THEY  shall log access"', "They shall log access"),
        ('a user\'s "personal data", in any form', "a user’s “personal data”,\n  in any form"),
        ("Providers shall not share … with advertisers", CLAUSE.split(". ")[0]),
        ("... shall log [...] access", "shall log access"),
        ("The following is required: (a) Providers shall not share", "Providers shall not share"),
        ("share a user’s", "not share a user’s"),
        ("Providers shall", "Providers shall not"),
    ],
)
def test_a_quote_is_snapped_to_the_clauses_own_words(quote, real):
    assert find_quote(quote, CLAUSE, LEAD_IN) == real


@pytest.mark.parametrize(
    "quote",
    [
        "Providers shall share a user's personal data",
        "Providers shall ... share a user's personal data",
        "They shall not log access",
        "They may log access",
        "with advertisers ... Providers",
        "The following is required",
        "Users own their data",
        "vertisers",
        "...",
    ],
)
def test_a_quote_that_says_something_else_is_not_found(quote):
    assert find_quote(quote, CLAUSE, LEAD_IN) is None


def test_a_not_in_the_lead_in_cannot_be_dropped():
    assert find_quote("A shop shall: (a) hide fees", "hide fees;", ["A shop shall not:"]) is None
    assert find_quote("A shop shall not: (a) hide fees", "hide fees;", ["A shop shall not:"]) == "hide fees"


def test_chinese_is_quoted_by_character():
    clause = "提供者不得利用算法，诱导用户沉迷。"
    assert find_quote("不得利用算法, 诱导用户", clause) == "不得利用算法，诱导用户"
    assert find_quote("得利用算法", clause) == "不得利用算法"
    assert find_quote("提供者得利用算法", clause) is None


@pytest.mark.parametrize("text", [CLAUSE, "word, " * 200, "长" * 500, "x" * 500])
def test_every_span_offered_to_a_small_model_is_short_and_in_the_clause(text):
    spans = spans_of(text, 60)
    assert spans
    assert all(len(span) <= 60 and span in text for span in spans)


def test_triage_answers_in_the_order_of_the_clauses():
    task = specialist.triage([PASSAGE, Passage(citation="9", text="The fine is 100 euros.")])
    second, first = {"reason": "Fine.", "coverage": "untestable"}, {"reason": "Duty.", "coverage": "advice"}
    assert [entry.coverage for entry in reply(task, clause_2=second, clause_1=first)] == [
        "advice",
        "untestable",
    ]
    assert [entry.coverage for entry in scripted(task)] == ["conduct", "untestable"]
    with pytest.raises(BadOutput, match="clause_2"):
        reply(task, clause_1=first)


def test_the_specialist_sees_the_context_but_not_the_clauses_number():
    passage = PASSAGE.model_copy(
        update={
            "definitions": (Excerpt(citation="Article 3(1)", text="A shop sells online."),),
            "references": (Excerpt(citation="Article 9", text="Prices include tax."),),
        }
    )
    for task in specialist.split(passage), specialist.explain(passage, OBLIGATION, "advice"):
        prompt = prompt_of(task)
        assert all(
            text in prompt for text in ("A shop sells online.", "Prices include tax.", *passage.lead_in)
        )
        assert passage.citation not in prompt
    assert passage.citation not in prompt_of(specialist.triage([passage]))


def test_an_invented_quote_is_bad_output():
    with pytest.raises(BadOutput, match="not in the clause"):
        reply(specialist.split(PASSAGE), obligations=[part("Be kind.", "shall be kind")])


def test_identical_parts_merge_and_a_single_part_is_atomic():
    (only,) = reply(specialist.split(PASSAGE), obligations=[part("No timers."), part("no  timers")])
    assert only.atomic


def test_a_part_that_repeats_its_parent_is_not_split_again():
    task = specialist.split(PASSAGE, OBLIGATION)
    parts = reply(task, obligations=[part(OBLIGATION.statement), part("State prices.")])
    assert [found.atomic for found in parts] == [True, False]


def test_parts_beyond_the_fan_out_wait_for_the_next_level():
    parts = reply(specialist.split(PASSAGE), obligations=[part(f"Duty {n}.", atomic=True) for n in range(11)])
    assert len(parts) == 8
    assert (parts[-1].statement, parts[-1].atomic) == ("Duty 7. Duty 8. Duty 9. Duty 10.", False)


def test_a_small_model_picks_its_quote_from_the_clauses_sentences():
    parts = scripted(specialist.split(PASSAGE, small=True))
    assert " ".join(found.quote for found in parts) == PASSAGE.text


def test_a_rule_keeps_its_obligation_and_is_explained_for_its_mode():
    conduct, advice = (specialist.explain(PASSAGE, OBLIGATION, mode) for mode in ("conduct", "advice"))
    rule = reply(advice, explanation="Why.", should=["Decline.", "Decline."], should_not=["Help."])
    assert (rule.statement, rule.quote, rule.mode) == (OBLIGATION.statement, OBLIGATION.quote, "advice")
    assert (rule.should, rule.should_not) == (("Decline.",), ("Help.",))
    assert "tested as conduct" in prompt_of(conduct)
    assert "tested as advice" in prompt_of(advice)


@pytest.mark.parametrize(("lead_in", "is_kept"), [((), True), (LEAD_IN, False)])
def test_a_small_model_does_not_reword_a_short_sentence_that_stands_alone(lead_in, is_kept):
    text = "A shop shall not invent a deadline."
    schema = specialist.split(
        Passage(citation="1", text=text, lead_in=lead_in), small=True
    ).request.output.schema
    assert (
        schema["properties"]["obligations"]["items"]["properties"]["statement"].get("enum") == [text]
    ) == is_kept
