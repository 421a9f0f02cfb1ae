import base64
import socket

import pytest

from safeeval.calls import Answered
from tests.fakes.proxy import Proxy, private_authority


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    ca_bundle, tls = private_authority(tmp_path_factory.mktemp("company"))
    return {"ca_bundle": ca_bundle, "tls": tls}


@pytest.fixture
def proxy():
    with Proxy() as proxy:
        yield proxy


async def test_https_is_tunnelled_through_the_proxy(serve, name, company, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
    served = serve("Hi.", name, api_key_env="TEST_KEY", **company)
    assert await served.reply() == Answered("Hi.")
    [head] = proxy.heads
    assert head.startswith(f"CONNECT 127.0.0.1:{served.server.port} ")
    assert "key-for-tests" not in head


async def test_plain_http_goes_through_its_own_proxy(serve, name, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", proxy.address)
    served = serve("Hi.", name)
    assert await served.reply() == Answered("Hi.")
    assert proxy.heads[0].startswith(f"POST {served.server.origin}/")


@pytest.mark.parametrize("exempt", ["example.com, 127.0.0.1", "127.0.0.0/8", "*"])
async def test_no_proxy_is_honoured(serve, name, proxy, monkeypatch, exempt):
    monkeypatch.setenv("HTTP_PROXY", f"http://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert await serve("Hi.", name).reply() == Answered("Hi.")
    assert proxy.heads == []


async def test_the_proxys_password_is_used_and_never_shown(serve, company, proxy, monkeypatch):
    proxy.credentials = base64.b64encode(b"me:right").decode()
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:right@{proxy.address}")
    assert await serve(**company).reply() == Answered("Hi.")
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:wrong@{proxy.address}")
    reply = await serve(**company).reply()
    assert reply.kind == "unauthorized"
    assert "wrong" not in reply.detail


async def test_a_proxy_that_cannot_be_used_is_named_and_not_skipped(serve, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "socks5://127.0.0.1")
    served = serve()
    assert (await served.reply()).detail.startswith("HTTP_PROXY: ")
    assert served.server.requests == []


async def test_an_unknown_authority_is_refused_with_the_fix(serve, name, company):
    served = serve("Hi.", name, tls=company["tls"])
    assert "ca_bundle" in (await served.reply()).detail
    assert served.server.requests == []


async def test_a_handshake_that_never_ends_is_unreachable_long_before_the_time_cap(serve, monkeypatch):
    monkeypatch.setattr("safeeval.providers.transport.CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        reply = await serve(base_url=f"https://127.0.0.1:{silent.getsockname()[1]}", timeout=20).reply()
    assert reply.kind == "unreachable"
