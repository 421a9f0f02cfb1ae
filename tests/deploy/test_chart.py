import json
import os
import re
import tomllib
from pathlib import Path

import pytest
import yaml

from safeeval_daemon.config import load_config
from safeeval_daemon.inputs.registry import read_registry
from tests.deploy.shipped import CHART, DASHBOARDS, ROOT, RULES, attempt, output_of

pytestmark = pytest.mark.services

SECRETS = {"url": "postgresql://u:p@db/log", "token": "t" * 24, "metrics": "m" * 24, "traffic": "s" * 24}
SECRETS |= {"openai": "k", "aws": "a", "google": "{}"}
FULL = {
    "replicas": 2,
    "config": {"public_url": "https://safeeval.example", "budget": {"calls_per_day": 5_000_000}},
    "models": [
        {"name": "bot", "version": "1.10", "provider": "openai", "model": "m", "labels": {"team": "a"}}
        | {"system_prompt_file": "bot.md", "facts_file": "facts.txt", "traffic": {"service": "bot"}}
    ],
    "modelFiles": {"bot.md": "Be kind.\n\n{{ not a template }}\n", "facts.txt": "The fee: 4 €."},
    "regulations": {"files": {"policy.md": "# Policy\n\n{{ not a template }}\n"}},
    "secrets": {
        "database": {"name": "db", "key": "url"},
        "token": {"name": "access", "key": "token"},
        "metricsToken": {"name": "access", "key": "metrics"},
        "trafficToken": {"name": "access", "key": "traffic"},
        "variables": {
            "OPENAI_API_KEY": {"name": "keys", "key": "openai"},
            "AWS_SECRET_ACCESS_KEY": {"name": "keys", "key": "aws"},
            "GOOGLE_APPLICATION_CREDENTIALS": {"name": "keys", "key": "google"},
        },
    },
    "workers": {"replicas": 3},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True, "runbookUrl": "https://wiki.example/runbook"},
    "dashboards": {"enabled": True},
    "image": {"pullSecrets": ["registry"]},
    "env": [{"name": "NO_PROXY", "value": "localhost"}],
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/ca"}],
    "serviceAccountName": "safeeval",
    "podLabels": {"team": "platform"},
    "podAnnotations": {"note": "one"},
    "nodeSelector": {"disk": "ssd"},
    "tolerations": [{"operator": "Exists"}],
}
OWN_SOURCES = {
    "modelsConfigMap": "released",
    "regulations": {"volume": {"persistentVolumeClaim": {"claimName": "laws"}}},
    "persistence": {"existingClaim": "log"},
}


def template(values, release="safeeval"):
    return ("template", release, CHART, "--namespace=audit", "--values=-"), {"input": json.dumps(values)}


def render(values, release="safeeval"):
    arguments, options = template(values, release)
    resources = filter(None, yaml.safe_load_all(output_of("helm", *arguments, **options)))
    return {f"{each['kind']}/{each['metadata']['name']}": each for each in resources}


def pod(deployment):
    return deployment["spec"]["template"]["spec"]


def volumes(deployment):
    return {volume["name"]: volume for volume in pod(deployment)["volumes"]}


@pytest.fixture(scope="module")
def full():
    return render(FULL)


def test_the_chart_passes_lint_and_has_the_version_of_the_package():
    assert "0 chart(s) failed" in output_of("helm", "lint", "--strict", CHART)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize("values", [{}, FULL, OWN_SOURCES], ids=["defaults", "full", "own sources"])
def test_its_resources_fit_the_schemas_of_kubernetes(values):
    from kubernetes_validate import validate

    resources = render(values, release="a-release-with-a-name-as-long-as-helm-allows-it-to-be").values()
    for resource in resources:
        assert len(resource["metadata"]["name"]) <= 63
        if resource["apiVersion"] != "monitoring.coreos.com/v1":
            validate(resource, "1.33", strict=True)
    assert {"Deployment", "Service", "ConfigMap"} <= {resource["kind"] for resource in resources}


@pytest.mark.parametrize("name", ["Deployment/safeeval", "Deployment/safeeval-workers"])
def test_the_product_accepts_the_files_and_variables_that_a_pod_gets(full, name, tmp_path, monkeypatch):
    (container,) = pod(full[name])["containers"]
    for mount in container["volumeMounts"]:
        volume = volumes(full[name])[mount["name"]]
        files = full.get(f"ConfigMap/{volume.get('configMap', {}).get('name')}", {}).get("data", {})
        for source in volume.get("projected", {}).get("sources", ()):
            files = files | {item["path"]: SECRETS[item["key"]] for item in source["secret"]["items"]}
        for file, text in files.items():
            path = Path(f"{tmp_path}{mount['mountPath']}", file)
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
    for variable in container["env"]:
        value = variable.get("value") or SECRETS[variable["valueFrom"]["secretKeyRef"]["key"]]
        monkeypatch.setenv(variable["name"], re.sub("^/", f"{tmp_path}/", value))
    assert os.environ["AWS_SECRET_ACCESS_KEY"] == SECRETS["aws"]
    assert Path(os.environ["GOOGLE_APPLICATION_CREDENTIALS"]).read_text() == SECRETS["google"]
    config = load_config()
    assert (config.database, config.workers, config.budget.calls_per_day) == (SECRETS["url"], True, 5_000_000)
    assert (config.token.get_secret_value(), config.metrics_token.get_secret_value()) == ("t" * 24, "m" * 24)
    assert config.traffic_token.get_secret_value() == SECRETS["traffic"]
    (entry,) = read_registry(Path(f"{tmp_path}{config.registry}"))
    assert (entry.version, entry.traffic.service) == ("1.10", "bot")
    assert [entry.system_prompt, entry.facts] == [text.strip() for text in FULL["modelFiles"].values()]
    if container["args"] == ["serve"]:
        policy = Path(f"{tmp_path}{config.regulations}", "policy.md")
        assert policy.read_text() == FULL["regulations"]["files"]["policy.md"]


def test_the_values_in_the_manual_install_everything():
    manual = (ROOT / "docs/deployment.md").read_text()
    values = yaml.safe_load(re.search(r"```yaml\n(# my-values.yaml.*?)```", manual, re.DOTALL)[1])
    expected = {"ServiceMonitor/safeeval", "PrometheusRule/safeeval", "ConfigMap/safeeval-dashboards"}
    assert expected < render(values).keys()


def test_the_service_reaches_the_monitors_and_no_worker(full):
    selector = full["Service/safeeval"]["spec"]["selector"].items()
    deployments = [each["spec"] for each in full.values() if each["kind"] == "Deployment"]
    reached = {
        each["replicas"]: selector <= each["template"]["metadata"]["labels"].items() for each in deployments
    }
    assert reached == {2: True, 3: False}
    scraping = full["ServiceMonitor/safeeval"]["spec"]
    assert (
        scraping["selector"]["matchLabels"].items() <= full["Service/safeeval"]["metadata"]["labels"].items()
    )
    assert scraping["endpoints"][0]["authorization"] == {"credentials": FULL["secrets"]["metricsToken"]}


def test_only_a_setting_that_needs_it_restarts_the_pods(full):
    def restarts(**change):
        return render(FULL | change)["Deployment/safeeval"] != full["Deployment/safeeval"]

    assert restarts(workers={"replicas": 0})
    assert not restarts(config={"rounds": 2}, workers={"replicas": 5}, modelFiles={"bot.md": "Be brief."})
    assert not restarts(models=[FULL["models"][0] | {"version": "2"}], regulations={"files": {"a.md": "A"}})


def test_sqlite_gets_a_volume_that_outlives_the_release():
    resources = render({})
    assert volumes(resources["Deployment/safeeval"])["data"]["persistentVolumeClaim"] == {
        "claimName": "safeeval"
    }
    assert resources["PersistentVolumeClaim/safeeval"]["metadata"]["annotations"] == {
        "helm.sh/resource-policy": "keep"
    }


def test_regulations_and_models_can_come_from_the_users_own_sources():
    resources = render(OWN_SOURCES)
    assert resources.keys() == {"Deployment/safeeval", "Service/safeeval", "ConfigMap/safeeval-config"}
    mounted = volumes(resources["Deployment/safeeval"])
    assert mounted["regulations"]["persistentVolumeClaim"] == {"claimName": "laws"}
    assert mounted["registry"]["configMap"] == {"name": "released"}
    from_a_map = render({"regulations": {"configMap": "laws"}})["Deployment/safeeval"]
    assert volumes(from_a_map)["regulations"]["configMap"] == {"name": "laws"}


def test_the_dashboards_are_the_shipped_ones(full):
    data = full["ConfigMap/safeeval-dashboards"]["data"]
    assert {name: json.loads(text) for name, text in data.items()} == {
        f"safeeval-{name}.json": dashboard for name, dashboard in DASHBOARDS.items()
    }


def test_the_rules_pass_the_shipped_cases_beside_another_release_that_is_in_trouble(full, tmp_path):
    job = full["ServiceMonitor/safeeval"]["spec"]["endpoints"][0]["relabelings"][0]["replacement"]
    rules = tmp_path / "rules.yaml"
    rules.write_text(yaml.safe_dump(full["PrometheusRule/safeeval"]["spec"]))
    cases = (
        Path(__file__)
        .with_name("rule_cases.yaml")
        .read_text()
        .replace(f"../../{RULES.relative_to(ROOT)}", str(rules))
        .replace("docs/runbook.md", "https://wiki.example/runbook")
        .replace('job="s"', f'job="{job}", namespace="audit"')
        .replace("job: s,", f"job: {job}, namespace: audit,")
        .replace("without (job,", "without (job, namespace,")
    )
    suite = yaml.safe_load(cases)
    for case in suite["tests"]:
        for name in ("lead", "regression", "input_errors", "console_info"):
            other = f'safeeval_{name}{{job="audit/other", namespace="audit", model="m", url="https://other"}}'
            case["input_series"].append({"series": other, "values": "1x400"})
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump(suite))
    assert "SUCCESS" in output_of("promtool", "test", "rules", tmp_path / "cases.yaml")


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"replicas": 2}, "need Postgres"),
        ({"workers": {"replicas": 1}}, "need Postgres"),
        ({"config": {"token": "in the clear"}}, "Use secrets.token"),
        ({"regulations": {"configMap": "a", "files": {"a.md": "A"}}}, "only one of regulations"),
        ({"models": FULL["models"], "modelsConfigMap": "a"}, "only one of models"),
        ({"modelFiles": {"a.md": "A"}, "modelsConfigMap": "a"}, "with its modelFiles"),
        ({"modelFiles": {"prompts/a.md": "A"}}, "prompts/a.md"),
        ({"models": [{"name": "bot", "version": 1.1}]}, "version"),
        ({"secrets": {"database": {"name": "db"}}}, "key"),
        ({"serviceMonitor": {"enable": True}}, "enable"),
    ],
)
def test_values_that_cannot_work_are_refused(values, said):
    arguments, options = template(values)
    refused = attempt("helm", *arguments, **options)
    assert refused.returncode != 0
    assert said in refused.stderr
