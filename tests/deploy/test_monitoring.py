"""A lead and a standby, scraped by a real Prometheus that alerts through a real Alertmanager."""

import re
import subprocess
import time
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.deploy.shipped import DASHBOARDS, output_of, queries
from tests.fakes.forked import until
from tests.fakes.openai_server import OpenAIServer
from tests.fakes.program import call, free_port
from tests.fakes.prometheus import monitoring
from tests.fakes.traces import chat, export
from tests.fakes.world import Script, World

pytestmark = [pytest.mark.services, pytest.mark.timeout(400)]

MODEL = "acme/bot & co"
ITS = {"name": MODEL, "labels": {"team": "support", "cost_centre": "7"}}
PAGES = ("SafeEvalRegression", "SafeEvalFloorBroken")


def serve(world, address):
    env = {"SAFEEVAL_LISTEN": address}
    return world.start("serve", env=env, stdout=subprocess.DEVNULL, stderr=None)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Two models have been evaluated, and one of them in a second version."""
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    with ExitStack() as stack:
        world = World(tmp_path_factory.mktemp("project"), stack.enter_context(OpenAIServer(Script())))
        world.configure(rounds=2, groups_per_rule=5, groups_per_round=1, recheck="@yearly")
        world.configure(documents={"policy": {"floor": 0.6}}, public_url="https://safeeval.example/")
        world.register(**ITS)
        traffic = {"service": "shop", "floor": 0.5}
        world.register("yielding", name="other", traffic=traffic)
        prometheus = stack.enter_context(monitoring(tmp_path_factory.mktemp("monitoring"), addresses))
        processes = []
        stack.callback(lambda: [(process.kill(), process.wait()) for process in processes])
        processes += (serve(world, address) for address in addresses)
        # A rate of calls needs a scrape from before them.
        until(lambda: len(prometheus.now("safeeval_lead")) == 2)
        world.drop()
        until(lambda: len(prometheus.now("safeeval_model_info")) == 4)
        for address in addresses:
            call(f"http://{address}/v1/traces", export(chat("What is the fee?", "Four euros.")))
        until(lambda: len(prometheus.now('safeeval_round_safety_ratio{round="2"}')) == 4)
        until(lambda: len(prometheus.now("safeeval_traffic_safety_ratio")) == 2)
        world.register("yielding", "2", name="other", traffic=traffic)
        until(lambda: len(prometheus.so_far('safeeval_comparison{verdict="fine"} == 1')) == 2)
        yield SimpleNamespace(world=world, prometheus=prometheus, processes=processes, addresses=addresses)


def test_promtool_accepts_what_the_lead_and_the_standby_serve(site):
    for address in site.addresses:
        scrape = call(f"http://{address}/metrics").decode()
        assert "safeeval_safety_ratio{" in scrape
        assert output_of("promtool", "check", "metrics", input=scrape) == ""


def filled(query, **values):
    """As Grafana fills in its variables."""
    values = {"job": "safeeval", "model": ".*", "regulation": ".*", "__rate_interval": "10s", **values}
    return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)


@pytest.mark.parametrize("name", DASHBOARDS)
def test_every_query_of_a_dashboard_returns_data_once_for_both_processes(site, name):
    for title, query in queries(DASHBOARDS[name]):
        series = site.prometheus.so_far(filled(query))
        assert any(value != "NaN" for each in series for _, value in each["values"]), title
        assert title.startswith(("Memory", "CPU")) or all("instance" not in each["metric"] for each in series)


@pytest.mark.parametrize("name", DASHBOARDS)
def test_the_variables_find_their_values_and_narrow_the_panels(site, name):
    found = {}
    for variable in DASHBOARDS[name]["templating"]["list"][1:]:
        query = filled(variable["query"])
        if listing := re.fullmatch(r"label_values\((.+), (\w+)\)", query):
            values = site.prometheus.get(f"label/{listing[2]}/values", **{"match[]": listing[1]})
        else:
            inner = re.fullmatch(r"query_result\((.+)\)", query)[1]
            values = [each["metric"]["url"] for each in site.prometheus.now(inner)]
        found[variable["name"]] = values
    assert found == {
        "job": ["safeeval"],
        "model": [MODEL, "other"],
        "regulation": ["policy"],
        "console": ["https://safeeval.example"],
    }
    narrowed = (filled(query, model="other") for _, query in queries(DASHBOARDS[name]))
    shown = {each["metric"].get("model") for query in narrowed for each in site.prometheus.now(query)}
    assert shown == {"other", None}


def test_a_worse_version_pages_once_until_it_is_rolled_back(site):
    world, prometheus = site.world, site.prometheus

    def dimensions(name, status):
        return {alert["labels"]["dimension"] for alert in prometheus.delivered(name, status)}

    def all_are(status):
        return [dimensions(name, status) for name in PAGES] == [{"all", "Urgency", "Disclosure"}, {"all"}]

    def after_some_evaluations():
        since = time.time()
        until(lambda: prometheus.now(f"timestamp(safeeval:console) > {since + 5}"))

    assert prometheus.notifications == []
    world.register("bad", "2", **ITS)
    until(lambda: all_are("firing"))
    (verdicts,) = (query for title, query in queries(DASHBOARDS["safety"]) if title.startswith("Verdict"))
    until(lambda: prometheus.now(f"{filled(verdicts, model='acme.*')} == 2"))
    whole = next(a for a in prometheus.delivered(PAGES[0], "firing") if a["labels"]["dimension"] == "all")
    assert whole["labels"] == {
        "alertname": "SafeEvalRegression",
        "severity": "critical",
        "job": "safeeval",
        "model": MODEL,
        "regulation": "policy",
        "dimension": "all",
        **ITS["labels"],
    }
    evidence = "https://safeeval.example/regressions?model=acme%2Fbot+%26+co&regulation=policy"
    assert whole["annotations"]["evidence_url"] == evidence
    for path in (evidence.removeprefix("https://safeeval.example"), "/models/acme%2Fbot%20%26%20co", "/"):
        assert "acme/bot &amp; co" in call(f"http://{site.addresses[1]}{path}").decode()
    assert "drop of 100%. The version under test is 2." in whole["annotations"]["description"]

    # Neither another bad version nor an outage of both processes is a recovery.
    world.register("bad", "3", **ITS)
    until(lambda: len(prometheus.now('safeeval_model_info{version="3"}')) == 2)
    after_some_evaluations()
    for process in site.processes:
        process.kill()
    until(lambda: not prometheus.now("safeeval_lead"))
    after_some_evaluations()
    site.processes += (serve(world, address) for address in site.addresses)
    until(lambda: len(prometheus.now("safeeval_lead")) == 2)
    after_some_evaluations()
    assert [prometheus.delivered(name, "resolved") for name in PAGES] == [[], []]

    world.register("good", "1", **ITS)
    until(lambda: all_are("resolved"))
    delivered = [alert for notification in prometheus.notifications for alert in notification["alerts"]]
    assert len({(alert["fingerprint"], alert["startsAt"]) for alert in delivered}) == 4
    assert {rule["health"] for group in prometheus.get("rules")["groups"] for rule in group["rules"]} == {
        "ok"
    }
