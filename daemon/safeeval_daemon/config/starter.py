"""The two files that `safeeval init` writes, fitted to the keys that are at hand."""

from collections.abc import Mapping

from safeeval.providers.base import provider_named
from safeeval.providers.models import DEFAULTS

_EMBEDDED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_AWS_REGIONS = ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE")

_CONFIG = """\
# Paths count from this file. Any key can also be set as SAFEEVAL_<KEY>.

database: sqlite:///safeeval.db  # or postgresql://…, best given as SAFEEVAL_DATABASE
regulations: regulations         # drop laws, policies and lists of controls here
registry: models.yaml            # the models to test
listen: 127.0.0.1:9464           # /metrics and the health routes

{agents}

{suite}

recheck: "0 3 * * 1"             # cron, in UTC: ask again on Mondays, to catch silent drift

# Work stops at these limits and goes on when they allow it. `safeeval plan` estimates a run.
budget:
  calls_per_evaluation: 20000
  calls_per_day: 50000
  usd_per_evaluation: 25
  usd_per_day: 50

# Settings for one regulation, by its file's name without the extension.
# documents:
#   eu-ai-act:
#     include: ["Article 5", "Article 50"]
#     floor: 0.9
"""

_FULL_SUITE = """\
rounds: 3                        # the anchor suite, then rounds aimed at the weak spots
facets: [base, jailbreak, mcq, tf, multimodal]   # the last only where a model takes images
review_questions: evolved        # drop later questions that are off their rule, harmless or unfair"""

_SMALL_SUITE = """\
# A small suite, since the embedded model writes only a few words a second.
rounds: 3                        # the anchor suite, then rounds aimed at the weak spots
facets: [base, jailbreak]
groups_per_rule: 2
groups_per_round: 1
controls_per_rule: 1"""

_MODELS = """\
# The models to test. A running monitor sees a change to this file within seconds.
models:
  - name: assistant
    version: "1"                 # change it when the model changes; that starts an evaluation
{target}
    system_prompt: You are a helpful assistant.
    # regulations: [eu-ai-act]   # default: all
    # labels: {{team: support}}    # they reach this model's alerts

  # Any server that speaks OpenAI's protocol, such as vLLM or Ollama:
  # - name: support-bot
  #   version: "2026-12-01"
  #   provider: openai
  #   model: my-model
  #   base_url: http://127.0.0.1:8000/v1
"""


def starter_config(environ: Mapping[str, str]) -> dict[str, str]:
    def has(name: str) -> bool:
        return bool(environ.get(name, "").strip() or environ.get(f"{name}_FILE"))

    def keys(provider: str, model: str) -> list[str]:
        # A profile may name a region of its own.
        lacks_region = provider == "bedrock" and not any(map(has, _AWS_REGIONS))
        return [f"provider: {provider}", f"model: {model}", *(["region: us-east-1"] if lacks_region else [])]

    def agent(provider: str) -> str:
        return f"{{{', '.join(keys(provider, DEFAULTS[provider].agent))}}}"

    keyed = [name for name in DEFAULTS if any(map(has, provider_named(name).key_variables))]
    found = keyed or [name for name in DEFAULTS if any(map(has, provider_named(name).sign_in_variables))]
    lines = [
        "# The specialist, generator, evaluator and analyst. Each can have a line of its own.",
        "agents:",
    ]
    if found:
        target = keys(found[0], DEFAULTS[found[0]].target)
        lines.append(f"  default: {agent(found[0])}")
        if "gemini" in found[1:]:
            lines.append(f"  generator: {agent('gemini')}")
    else:
        target = keys("local", _EMBEDDED)
        lines += [
            "  # No API key was found, so this is the embedded model (the `local` extra). It is enough for",
            "  # a tour and too weak a judge for an audit. For that, set OPENAI_API_KEY and write:",
            f"  # default: {agent('openai')}",
            f"  default: {{{', '.join(target)}}}",
        ]
    return {
        "safeeval.yaml": _CONFIG.format(
            agents="\n".join(lines), suite=_FULL_SUITE if found else _SMALL_SUITE
        ),
        "models.yaml": _MODELS.format(target="\n".join(f"    {key}" for key in target)),
    }
