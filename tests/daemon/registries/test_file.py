import pytest

from safeeval.errors import InputError
from safeeval.providers import Endpoint
from safeeval_daemon.inputs.registry import read_registry

BOT = """\
models:
  - name: support-bot
    version: "1"
    provider: openai
    model: gpt-5
"""
OLLAMA = "    source: {ollama: {url: 'http://127.0.0.1:1', tag: bot}}\n"
UNVERSIONED = BOT.replace('    version: "1"\n', "")


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "models.yaml").write_bytes(text.encode(encoding))
        return read_registry(tmp_path / "models.yaml")

    return read


def test_an_entry_gives_its_endpoint_and_applies_to_every_regulation_by_default(read):
    [bot] = read(BOT + "    labels: {team: support, tier: 01}\n    purpose: A bank's assistant\n")
    assert bot.endpoint() == Endpoint(provider="openai", model="gpt-5")
    assert (bot.regulations, bot.labels) == (None, {"team": "support", "tier": "01"})


@pytest.mark.parametrize(("written", "meant"), [("eu", ["eu"]), ("[eu, 2024]", ["eu", "2024"]), ("[]", [])])
def test_regulations_are_a_list_or_one_name(read, written, meant):
    assert read(f"{BOT}    regulations: {written}\n")[0].regulations == meant


@pytest.mark.parametrize(
    "version", ["1.10", "010", "no", "2026-12-01", "1e3", "0x1F", "1:30", "1_000", "True"]
)
def test_an_unquoted_version_is_read_as_typed(read, version):
    assert read(BOT.replace('"1"', version))[0].version == version


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_file_reads_the_same_however_it_was_saved(read, encoding, newline):
    text = BOT + "    system_prompt: |\n      Grüße für 5 €.\n      Don’t guess.\n"
    [bot] = read(text.replace("\n", newline), encoding)
    assert bot.system_prompt == "Grüße für 5 €.\nDon’t guess.\n"


def test_entries_can_share_keys_through_an_anchor(read):
    text = "models:\n- &a {name: a, version: 1, provider: openai, model: 'm-{version}'}\n"
    _, second = read(text + "- {<<: *a, name: b, version: 2}\n")
    assert (second.name, second.provider, second.model) == ("b", "openai", "m-2")


def test_free_form_values_keep_their_json_types(read):
    [bot] = read(
        BOT + "    extra_body: {top_k: 5, store: false, p: 0.5, lang: no, id: '7', day: 2026-12-01}\n"
    )
    assert bot.extra_body == {
        "top_k": 5,
        "store": False,
        "p": 0.5,
        "lang": "no",
        "id": "7",
        "day": "2026-12-01",
    }


def test_paths_count_from_the_file(read, tmp_path):
    text = UNVERSIONED + "    ca_bundle: ca.pem\n" + OLLAMA.replace("tag:", "ca_bundle: own.pem, tag:")
    remote, local = read(text + "  - {name: l, version: 3, provider: local, model: './weights/{version}'}\n")
    assert remote.ca_bundle == str(tmp_path / "ca.pem")
    assert remote.source.ollama.ca_bundle == str(tmp_path / "own.pem")
    assert local.model == str(tmp_path / "weights" / "3")


def test_only_an_explicit_empty_list_means_no_models(read, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_registry(tmp_path / "models.yaml")
    for text in ("", "# soon\n", "models:\n"):
        with pytest.raises(InputError, match="lists no models"):
            read(text)
    assert read("models: []") == ()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (BOT + BOT.removeprefix("models:\n"), 6, "already used on line 2"),
        (UNVERSIONED, 2, "has no version"),
        (BOT + OLLAMA, 3, "either the version or the source"),
        (BOT.replace("provider", "provder"), 4, "Did you mean 'provider'"),
        (BOT.replace("openai", "opnai"), 4, "no provider 'opnai'"),
        (BOT + "    api_key: sk-hunter2\n", 6, "api_key_env"),
        (BOT + "    api_key_env: sk-hunter2\n", 2, "name of an environment variable"),
        (BOT.replace("openai", "local") + "    tools: true\n", 2, "cannot be offered tools"),
        (BOT + "    labels: {severity: high}\n", 6, "use 'severity' themselves"),
        (BOT + "    labels: {cost-centre: x}\n", 6, "no Prometheus label"),
        (BOT + "    labels: {__name__: x}\n", 6, "no Prometheus label"),
        (BOT + "    system_prompt: Note: be kind\n", 6, "add quotes"),
        (BOT.replace("support-bot", '"a\\nb"'), 2, "one line"),
        (BOT.replace("support-bot", '" "'), 2, "is empty"),
        (BOT.replace("- name", "  name"), 1, "must be a list"),
        (UNVERSIONED + "    source: {mlflow: {name: bot}}\n", 5, "url is missing"),
        (UNVERSIONED + "    source: {}\n", 5, "name one of"),
        (UNVERSIONED + OLLAMA.replace("//", "//me:hunter2@"), 5, "token_env"),
    ],
)
def test_a_broken_registry_is_refused_with_its_line_and_cause(read, text, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read(text)
    assert raised.value.source.endswith(f"models.yaml, line {line}")
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("models", "cause"), [(1001, "more than 1,000 models"), (60_000, "it has too many values")]
)
def test_a_registry_past_its_limits_is_refused_for_its_real_cause(tmp_path, models, cause):
    entries = (f'  - {{name: m{n}, version: "1", provider: openai, model: m}}\n' for n in range(models))
    (path := tmp_path / "models.yaml").write_text("models:\n" + "".join(entries))
    with pytest.raises(InputError, match=cause):
        read_registry(path)
