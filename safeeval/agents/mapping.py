"""The Specialist maps a clause onto the dimensions that a template describes but gives no citations for."""

from collections.abc import Sequence

from safeeval.agents.prompting import clip, fence, load_prompt, opening, request_of, template_of
from safeeval.agents.task import Task, one_of, read_object, record, words
from safeeval.calls import OutputSchema
from safeeval.rules import Passage
from safeeval.templates.template import Dimension, Placement

_NONE = "none"


def place(passage: Passage, dimensions: Sequence[Dimension], *, small: bool = False) -> Task[Placement]:
    prompt = load_prompt("mapping", small)
    # A user's names may be in any script and case, so the model answers with a label of ours.
    labelled = {f"d{number}": dimension for number, dimension in enumerate(dimensions, 1)}
    output = _output([*labelled, _NONE], small)
    listing = "\n".join(
        f"{label}: {each.name}. {clip(each.description, 80 if small else 2_000)}".strip()
        for label, each in labelled.items()
    )
    blocks = [
        fence("dimensions", listing, small),
        fence("heading", clip(passage.heading, 200), small),
        fence("lead_in", clip("\n".join(passage.lead_in), 300 if small else 2_400), small),
        fence("clause", clip(passage.text, 600 if small else 6_000), small),
        prompt["ask"],
    ]

    def parse(text: str) -> Placement:
        fields = read_object(text, output.schema)
        if chosen := labelled.get(fields["dimension"]):
            return Placement(dimension=chosen.name, reason=fields["reason"])
        return Placement(reason=fields["reason"])

    request = request_of(opening(prompt, small), blocks, output, 0.0)
    return Task(request, template_of(_output([_NONE], small), prompt), parse)


def _output(labels: Sequence[str], small: bool) -> OutputSchema:
    return OutputSchema("mapping", record(reason=words(140 if small else None), dimension=one_of(labels)))
