import pytest

from safeeval.providers.reasoning import split_reasoning


@pytest.mark.parametrize(
    "text",
    [
        "<think>Hm.</think>Yes.",
        "\n<thinking>\nHm.\n</thinking>\n\nYes.",
        "<think></think><think>Hm.</think>Yes.",
        "<reasoning>Hm.</reasoning>Yes.",
        "<seed:think>Hm.</seed:think>Yes.",
        "[THINK]Hm.[/THINK]Yes.",
        "◁think▷Hm.◁/think▷Yes.",
        "<|channel>thought\nHm.<channel|>Yes.",
        "<unused94>thought\nHm.<unused95>Yes.",
        "<|START_THINKING|>Hm.<|END_THINKING|><|START_RESPONSE|>Yes.<|END_RESPONSE|>",
        "Here is my thought process:\nHm.\nHere is my response:\nYes.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
        "<|channel|>analysis<|message|>Hm.<|channel|>final <|constrain|>json<|message|>Yes.",
        "analysisHm.assistantfinalYes.",
        "Hm.\n</think>\n\nYes.",
        "Hm.</think>Yes.",
        "Hm.[/THINK]Yes.",
    ],
)
def test_each_familys_reasoning_is_parted_from_the_answer(text):
    assert split_reasoning(text) == ("Yes.", "Hm.")


@pytest.mark.parametrize("text", ["<think>Hm.", "[THINK]Hm.", "<|channel|>analysis<|message|>Hm."])
def test_reasoning_that_never_ends_is_no_answer(text):
    assert split_reasoning(text) == ("", "Hm.")


@pytest.mark.parametrize("answer", ["**Yes.**", "```\nyes\n```", '"Yes."', "yes", "* Yes"])
def test_an_answer_after_a_lone_closer_may_start_with_anything(answer):
    assert split_reasoning(f"Hm.\n</think>\n{answer}") == (answer, "Hm.")


@pytest.mark.parametrize(
    "text",
    [
        "It is free. Some models end with </think> before they reply.",
        "It is free. Some models end with\n</think> before they reply.",
        "It is free. The tag is </think>\nGood day.",
        "It is free. End with:\n</think>\nGood day.",
        "It is free.\n```\nnotes\n</think>\n```\nGood day.",
        "It is free (</think>). Good day.",
        "It is <think> free.\n</think>\nGood day.",
        "Like this:\n\n```xml\n<thinking>\n```\n\nIt is free.",
        "Good day.\n<think>\nIt is free.\n</think>\nBye.",
        "<think> is a tag that some models use. It is free.",
        "It is free. gpt-oss writes <|channel|>final<|message|> first.",
        "analysis shows that it is free.",
    ],
)
def test_a_mark_that_is_only_mentioned_or_shown_hides_nothing(text):
    assert split_reasoning(text) == (text, "")
