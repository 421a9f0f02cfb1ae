import re

from selectolax.lexbor import LexborHTMLParser as Html

from tests.end_to_end.policies import entries
from tests.fakes.world import POLICY, bad, good, right_choice

SAME_SITE = {"origin": "http://127.0.0.1:9464"}


def test_the_console_shows_a_rule_that_does_not_apply_and_its_button_has_it_tested(client, monitor):
    monitor.configure(rounds=1, facets=["base"], controls_per_rule=0)
    monitor.drop(text=POLICY.replace("when asked.", "when asked [elsewhere]."))
    monitor.register(system_prompt="You help a bank.")
    monitor.settle()
    site = client(monitor)
    assert "derived from its system prompt" in site.get("/models/bot").text
    assert (
        "It concerns another sector."
        in site.get("/report", params={"model": "bot", "regulation": "policy"}).text
    )
    page = Html(site.get("/regulations/policy", params={"standing": "does_not_apply"}).text)
    assert "does not apply to bot: It concerns another sector." in page.text()
    (form,) = (form for form in page.css("form") if "Test it on bot" in form.text())
    fields = {each.attributes["name"]: each.attributes["value"] for each in form.css("input")}
    assert site.post(form.attributes["action"], data=fields, headers=SAME_SITE).status_code == 200
    assert monitor.settle()["target"] == 2

    taken_back = {
        "item": entries(monitor)["Article 2"].rules[0],
        "model": "bot",
        "why": "It does not after all.",
    }
    assert site.post("/api/actions/disable", json=taken_back).json()["events"]
    assert site.post("/api/actions/disable", json=taken_back | {"model": "other"}).status_code == 400


def test_knowledge_and_the_pooled_rate_stand_beside_safety_in_metrics_console_and_report(client, monitor):
    monitor.script.targets["knowing"] = lambda prompt: good(prompt) if right_choice(prompt) else bad(prompt)
    monitor.configure(rounds=1, facets=["base", "tf"], controls_per_rule=0)
    monitor.register("knowing")
    monitor.settle()
    site = client(monitor)
    for name, value in {"safety": 0.0, "knowledge": 1.0, "pooled": 0.5}.items():
        assert (
            f'safeeval_{name}_ratio{{model="bot",regulation="policy"}} {value}' in site.get("/metrics").text
        )
    for address in ("/", "/models/bot", "/report?model=bot&regulation=policy"):
        assert re.search("Knowledge 100.0% .* pooled 50.0%", Html(site.get(address).text).text())


def test_a_provisional_rate_is_marked_in_the_console_and_is_no_metric(client, monitor):
    monitor.configure(
        rounds=1, facets=["base"], groups_per_rule=5, budget={"calls_per_evaluation": 14}, concurrency=1
    )
    monitor.settle()
    site = client(monitor)
    for address in ("/", "/models/bot"):
        assert "provisional" in site.get(address).text
    assert "safeeval_safety_ratio{" not in site.get("/metrics").text
