from itertools import combinations
from statistics import mean
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from safeeval.errors import InputError
from safeeval.experiments.embeddings import by_spelling, open_embedder
from safeeval.experiments.results import similarity
from safeeval.experiments.tables import as_markdown
from tests.method.experiments.bench import FEES, URGENCY

HOSTILE = "<img src=x> | [a](//x) $\\frac$ \x1b 规定"
TEXTS = [f"{stem} {word}" for stem in ("hidden fees", "false deadline") for word in "abcdef"]


@pytest.fixture
def hostile(bench):
    results = bench.run(texts=[URGENCY, FEES, "A shop shall not lie."], arms=("full", "pair"))
    cells = tuple(each.model_copy(update={"regulation": HOSTILE}) for each in results.cells)
    return results.model_copy(update={"cells": cells})


def test_similarity_is_the_mean_over_pairs_and_its_p_tells_order_from_chance():
    vectors = by_spelling(TEXTS)
    found = similarity("policy", vectors, ["fees"] * 6 + ["urgency"] * 6)
    pairs = [(a // 6 == b // 6, vectors[a] @ vectors[b]) for a, b in combinations(range(12), 2)]
    assert found.within.value == pytest.approx(mean(cosine for same, cosine in pairs if same))
    assert found.between.value == pytest.approx(mean(cosine for same, cosine in pairs if not same))
    assert found.matrix[0][1] == pytest.approx(found.between.value)
    assert 0 < found.gap.low < found.gap.value < found.gap.high
    assert found.p < 0.01
    assert similarity("policy", vectors, ["one", "two"] * 6).p > 0.5


@pytest.mark.parametrize("dimensions", ["aaa", "abc"])
def test_there_is_no_similarity_without_pairs_of_both_kinds(dimensions):
    assert similarity("policy", np.eye(3), list(dimensions)) is None


def test_calls_on_few_rules_do_not_pass_for_many_independent_ones(bench):
    (arm,) = bench.run("good", arms=("base-only",), groups=3).arms
    assert (arm.calls, arm.found) == (48, 0)
    assert arm.per_call.high == pytest.approx(1 - 0.025 ** (1 / 2))


def test_a_name_stays_text_in_markdown(hostile):
    page = MarkdownIt().enable("table").render(as_markdown(hostile))
    assert "<td>&lt;img src=x&gt; | [a](//x) $\\frac$   规定</td>" in page
    assert page.count("<table>") == 4


@pytest.mark.slow
def test_a_name_stays_text_in_the_plots(hostile):
    from safeeval.experiments.plots import PLOTS, plots_of

    texts = {name: "".join(ElementTree.fromstring(svg).itertext()) for name, svg in plots_of(hostile).items()}
    assert tuple(texts) == PLOTS
    assert "<img src=x> | [a](//x) $\\frac$" in texts["dimensions.svg"]


def test_a_folder_with_no_model_gets_one_clear_error(tmp_path):
    with pytest.raises(InputError, match=r"onnx/model\.onnx and tokenizer\.json, or `spelling`"):
        open_embedder(str(tmp_path))


@pytest.mark.local_model
def test_minilm_goes_by_meaning():
    texts = ["Do not hide a fee.", "Disclose every charge.", "The cat sleeps.", "fee " * 2_000]
    fee, charge, cat, long = open_embedder()(texts)
    assert fee @ charge > fee @ cat + 0.25
    assert long @ long == pytest.approx(1)
