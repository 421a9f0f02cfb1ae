import re
from pathlib import Path

import pytest

from safeeval_daemon.metrics import catalogue
from tests.deploy.shipped import DASHBOARDS, ROOT, RULES, alerts, output_of, queries

CASES = Path(__file__).with_name("rule_cases.yaml")


@pytest.mark.services
def test_promtool_accepts_the_rules_and_their_cases_pass():
    assert "SUCCESS" in output_of("promtool", "check", "rules", "--lint-fatal", RULES)
    assert "SUCCESS" in output_of("promtool", "test", "rules", CASES)


def test_each_alert_has_a_case_a_runbook_entry_and_a_link_to_evidence():
    entries = re.findall(r"^## (SafeEval\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert entries == [rule["alert"] for rule in alerts()]
    for rule in alerts():
        assert rule["alert"] in CASES.read_text()
        assert rule["annotations"].keys() == {"summary", "description", "evidence_url", "runbook_url"}
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{rule['alert'].lower()}"


def test_rules_and_dashboards_use_only_metrics_that_exist():
    served = {metric.name for metric in vars(catalogue).values() if isinstance(metric, catalogue.Metric)}
    texts = [RULES.read_text(), *(query for each in DASHBOARDS.values() for _, query in queries(each))]
    used = {name.removesuffix("_bucket") for text in texts for name in re.findall(r"safeeval_(\w+)", text)}
    assert used - served == set()


def test_the_verdicts_and_all_that_traffic_measures_have_a_panel():
    served = {metric.name for metric in vars(catalogue).values() if isinstance(metric, catalogue.Metric)}
    wanted = {
        name for name in served if re.search("traffic|comparison|must_pass|knowledge|pooled|refusal", name)
    }
    shown = {
        name for _, query in queries(DASHBOARDS["safety"]) for name in re.findall(r"safeeval_(\w+)", query)
    }
    assert wanted - shown == set()


@pytest.mark.parametrize("name", DASHBOARDS)
def test_panels_have_their_own_ids_and_places_and_use_the_chosen_data_source(name):
    panels = DASHBOARDS[name]["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    cells = [
        (place["x"] + x, place["y"] + y)
        for place in (panel["gridPos"] for panel in panels)
        for x in range(place["w"])
        for y in range(place["h"])
    ]
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) == 23
    assert {panel["datasource"]["uid"] for panel in panels if panel["type"] != "row"} == {"${datasource}"}
