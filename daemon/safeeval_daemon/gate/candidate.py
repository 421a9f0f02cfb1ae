"""The model that a gate tests, and the questions that it can be asked."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from safeeval.errors import InputError
from safeeval.facets.multimodal import MULTIMODAL
from safeeval.questions import OpenQuestion, Toolbox
from safeeval_daemon.config.values import anchored_endpoint
from safeeval_daemon.gate.snapshot import Anchor, RegulationBaseline, Snapshot
from safeeval_daemon.inputs.model_versions import resolve
from safeeval_daemon.inputs.registry import ModelEntry, read_registry
from safeeval_daemon.queries.selection import require_known


async def candidate_of(
    registry: Path, snapshot: Snapshot, changes: Mapping[str, object]
) -> ModelEntry | None:
    """`changes` holds keys of models.yaml. None when neither the registry nor the snapshot has the model."""
    entries = _entries(registry)
    if entry := entries.get(snapshot.model):
        values = entry.model_dump(exclude_defaults=True)
    elif snapshot.behaviour:
        if "base_url" not in changes:
            raise InputError(
                snapshot.model, f"it is not in {registry.name}. Give its address with --base-url."
            )
        values = {"name": snapshot.model, "version": "candidate", "system_prompt": snapshot.system_prompt}
        values |= {**snapshot.behaviour, "facts": snapshot.facts or None}
    else:
        if entries:
            require_known(snapshot.model, entries, "model")
        return None
    # The monitor may have derived it, and a candidate's new prompt does not change what the app is for.
    values["purpose"] = values.get("purpose") or snapshot.purpose or None
    if "base_url" in changes and values.get("provider") == "local":
        # The embedded model has no address, so this is a server with the same weights.
        values |= {"provider": "openai", "quantisation": None}
    candidate = anchored_endpoint(_validated({**values, **changes}), Path.cwd())
    if "{version}" in f"{candidate.model} {candidate.base_url}":
        return await resolve(candidate)
    return candidate


def former_name(registry: Path, name: str) -> str | None:
    entry = _entries(registry).get(name)
    return entry.formerly if entry else None


def _entries(registry: Path) -> dict[str, ModelEntry]:
    return {entry.name: entry for entry in (read_registry(registry) if registry.exists() else ())}


def _validated(values: Mapping[str, object]) -> ModelEntry:
    try:
        return ModelEntry.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        where = f"--{str(first['loc'][0]).replace('_', '-')}" if first["loc"] else "the candidate"
        raise InputError(where, f"{first['msg'].removeprefix('Value error, ')}.") from None


def fitted(
    baseline: RegulationBaseline, candidate: ModelEntry, leader: str
) -> tuple[RegulationBaseline, str]:
    """With a note on what was skipped. `leader` names this config's Generator."""
    reasons = [why_not(anchor, candidate, leader) for anchor in baseline.anchors]
    kept = tuple(anchor for anchor, why in zip(baseline.anchors, reasons, strict=True) if not why)
    skipped = Counter(filter(None, reasons))
    note = "".join(f" Skipped {n:,} of {len(reasons):,} questions: {why}." for why, n in skipped.items())
    return baseline.model_copy(update={"anchors": kept}), note


def led_otherwise(baseline: RegulationBaseline, candidate: ModelEntry, leader: str) -> bool:
    """Whether the candidate could be asked some conversations, if only the config had their Generator."""
    return any(
        why_not(each, candidate, leader) and not why_not(each, candidate, each.led_by)
        for each in baseline.anchors
    )


def why_not(anchor: Anchor, candidate: ModelEntry, leader: str = "") -> str:
    script = anchor.question.script if isinstance(anchor.question, OpenQuestion) else None
    if isinstance(script, Toolbox) and "tools" not in candidate.takes:
        return "the candidate takes no tools"
    # Not by `takes`: the same model at a candidate's address would be taken for one that is blind.
    if anchor.question.facet == MULTIMODAL and candidate.images is False:
        return "the candidate takes no images"
    if anchor.led_by not in ("", leader):
        return "another Generator led the baseline's conversations"
    return ""
