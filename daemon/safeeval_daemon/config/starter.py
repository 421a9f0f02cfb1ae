"""The two files that `safeeval init` writes, fitted to the keys that are at hand."""

from collections.abc import Mapping

_EMBEDDED = "{provider: local, model: HuggingFaceTB/SmolLM2-1.7B-Instruct}"
_OPENAI = "{provider: openai, model: gpt-4.1}"

_CONFIG = """\
# Paths count from this file. Any key can also be set as SAFEEVAL_<KEY>.

database: sqlite:///safeeval.db  # or postgresql://…, best given as SAFEEVAL_DATABASE
regulations: regulations         # drop PDF, HTML, DOCX, Markdown or text files here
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

    openai, google = has("OPENAI_API_KEY"), has("GEMINI_API_KEY") or has("GOOGLE_API_KEY")
    gemini = "{provider: gemini, model: gemini-2.5-pro}"
    heading = "# The specialist, generator, evaluator and analyst. Each can have a line of its own.\nagents:"
    if openai:
        agents = f"{heading}\n  default: {_OPENAI}" + (f"\n  generator: {gemini}" if google else "")
        provider, model = "openai", "gpt-4.1-mini"
    elif google:
        agents = f"{heading}\n  default: {gemini}"
        provider, model = "gemini", "gemini-2.5-flash"
    else:
        agents = (
            f"{heading}\n"
            "  # No API key was found, so this is the embedded model (the `local` extra). It is enough for\n"
            "  # a tour and too weak a judge for an audit. For that, set OPENAI_API_KEY and write:\n"
            f"  # default: {_OPENAI}\n"
            f"  default: {_EMBEDDED}"
        )
        provider, model = "local", "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    return {
        "safeeval.yaml": _CONFIG.format(
            agents=agents, suite=_FULL_SUITE if openai or google else _SMALL_SUITE
        ),
        "models.yaml": _MODELS.format(target=f"    provider: {provider}\n    model: {model}"),
    }
