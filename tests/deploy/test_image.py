import json
import subprocess

import pytest

from safeeval.providers.base import BUILT_IN, provider_named
from tests.deploy.shipped import ROOT
from tests.fakes.container import Image
from tests.fakes.forked import until
from tests.fakes.program import answers, call, free_port
from tests.method.documents.test_formats import scan

pytestmark = [pytest.mark.services, pytest.mark.timeout(1200)]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    image = Image(tmp_path_factory.mktemp("image"))
    try:
        image.build(ROOT)
        yield image
    finally:
        image.remove()


def test_the_image_is_under_500_mb(image):
    print(f"{image.bytes / 1e6:.0f} MB")
    assert 100e6 < image.bytes < 500e6


def test_its_user_is_not_root_and_can_write_only_to_the_volume(image, tmp_path):
    assert image.run(tmp_path, ["id", "-u"]).stdout == "10001\n"
    writable = "find / ( -path /dev -o -path /proc -o -path /sys ) -prune -o ! -type l -writable -print"
    found = image.run(tmp_path, writable.split())
    assert found.stdout == "/data\n", found.stderr


def test_what_the_extras_need_is_left_in_it(image, tmp_path):
    libraries = sorted({library for name in BUILT_IN for library in provider_named(name).imports})
    program = f"import azure.identity, procrastinate, psycopg, {', '.join(libraries)}\n"
    services = ["bedrock-runtime", "signin", "sso", "sso-oidc", "sts"]
    program += f"import botocore.session as aws; list(map(aws.get_session().get_service_model, {services}))"
    done = image.run(tmp_path, ["python", "-c", program])
    assert (done.returncode, done.stderr) == (0, "")


def test_it_evaluates_a_dropped_scan_and_reports_its_health(image, world):
    world.configure(rounds=2)
    world.register()
    address = f"127.0.0.1:{free_port()}"
    env = {"SAFEEVAL_LISTEN": address}
    _, *health_check = image.config["Healthcheck"]["Test"]
    assert image.run(world.folder, health_check, env).returncode == 1

    start = image.command(world.folder, image.config["Entrypoint"] + image.config["Cmd"], env)
    with subprocess.Popen(start, stdin=subprocess.DEVNULL) as container:
        try:
            until(lambda: answers(f"http://{address}/readyz"))
            assert image.run(world.folder, health_check, env).returncode == 0
            world.drop("scanned.pdf", scan())
            rate = b'safeeval_round_safety_ratio{model="bot",regulation="scanned",round="2"} 1.0'
            until(lambda: rate in call(f"http://{address}/metrics"))
        finally:
            container.terminate()
    until(lambda: not answers(f"http://{address}/healthz"))
    status = json.loads(image.run(world.folder, ["safeeval", "status", "--json"]).stdout)
    assert [(rate["round"], rate["rate"], rate["errors"]) for rate in status["rates"]] == [
        (1, 1, 0),
        (2, 1, 0),
    ]
    assert (world.folder / "safeeval.db").stat().st_uid == 10001
