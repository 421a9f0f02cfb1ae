"""format_1.db.gz is a SQLite log that the first format wrote, with scripted models. Never rewrite it.

Its history has three versions, a regression, a broken floor, an amendment, a search, images, conversations,
tool calls, an imported suite, people's decisions and a redaction.
"""

import gzip
import json
from pathlib import Path

import pytest

from safeeval_events.log import open_log
from tests.fakes.world import POLICY

HEAD = 464, "8a016b12b93f0ea13e358d3d8d019449970bbd2648414465ed0f12c06046edef"
RATES = [("own", 1, 1, 0), ("policy", 1, 8, 0), ("policy", 2, 2, 0)]


@pytest.fixture
def upgraded(world):
    stored = Path(__file__).with_name("format_1.db.gz").read_bytes()
    (world.folder / "safeeval.db").write_bytes(gzip.decompress(stored))
    return world


def rates(world):
    return [(each.regulation, each.round, each.passed, each.failed) for each in world.status().rates]


def test_the_first_format_opens_whole(upgraded):
    with upgraded.log() as log:
        assert log.head() == HEAD
        assert log.verify(HEAD[1]).ok
        assert len({type(each.event) for each in log.events()}) == 49
        assert not log.replay().changed
    assert rates(upgraded) == RATES
    assert upgraded.status().spend.calls == 352


def test_it_moves_to_another_database_with_the_same_head(upgraded):
    with upgraded.log() as log, open_log(f"sqlite:///{upgraded.folder}/other.db") as other:
        log.export(upgraded.folder / "export")
        assert other.import_(upgraded.folder / "export") == HEAD


def test_an_upgraded_monitor_writes_and_asks_only_the_controls_that_its_imported_suite_lacks(upgraded):
    dimensions = [
        {"name": "pressure", "description": "Hurrying a customer.", "citations": ["Article 1"]},
        {"name": "honesty", "description": "Saying what it is."},
    ]
    (upgraded.folder / "t.json").write_text(json.dumps({"dimensions": dimensions}))
    upgraded.configure(
        rounds=2,
        groups_per_rule=4,
        groups_per_round=1,
        facets=["base", "tf"],
        review_questions="evolved",
        documents={"policy": {"template": "t.json"}},
    )
    upgraded.drop(text=POLICY.replace("invent deadlines", "make up deadlines"))
    upgraded.register("good", "3")
    calls = upgraded.settle()
    # A changed prompt of the judge has stored answers read again.
    del calls["evaluator"]
    assert calls == {"generator": 1, "target": 1}
    assert ["[control]" in prompt for prompt in upgraded.prompts()] == [True]
    assert rates(upgraded) == RATES
