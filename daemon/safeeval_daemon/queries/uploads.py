"""What a file would do if it were put into the folder of regulations, and what that would cost."""

from contextlib import suppress

from safeeval.documents import Document, is_next_version
from safeeval.errors import InputError
from safeeval.providers import Endpoint
from safeeval.records import Record
from safeeval_daemon.common.wording import count, dollars
from safeeval_daemon.config import Config
from safeeval_daemon.forecast.outlook import outlook_after
from safeeval_daemon.inputs.folder import SeenFile
from safeeval_daemon.inputs.registry import read_registry
from safeeval_daemon.inputs.regulations import RegulationWatcher
from safeeval_daemon.inputs.settings import settings_changes
from safeeval_daemon.queries.clauses import document_at
from safeeval_daemon.queries.plan import Estimate, estimate_for
from safeeval_events.projections.inputs import MODELS
from safeeval_events.projections.knowledge import REGULATIONS, rules_in_force
from safeeval_events.store import EventLog
from safeeval_events.types import RegulationSeen


class UploadEffect(Record):
    """What an upload would do. Nothing has been changed."""

    file: str
    regulation: str
    replaces: str | None
    """The file that is in force until then."""
    doubt: str | None
    """Why this may not be what the person meant. It then takes a confirmation, in the API too."""
    clauses: int
    changes: dict[str, int]
    """The clauses added, removed, changed and moved."""
    rules: int
    retired_rules: int
    retired_own_rules: int
    """Of those, the ones that people wrote: their clause is gone."""
    kept_own_rules: int
    """People's rules whose clause changes. They stay, marked for another look."""
    models: tuple[str, ...]
    estimate: Estimate
    warnings: tuple[str, ...]

    @property
    def cost(self) -> str:
        calls, usd = self.estimate.calls, self.estimate.usd
        if not calls.high:
            return "It needs no call to a model."
        needs = f"It needs about {count(round(calls.expected), 'call')} to models"
        if usd is None:
            return f"{needs}, whose price is not known."
        more = ", and more for the calls whose price is not known" * bool(self.estimate.unpriced_calls.high)
        return (
            f"{needs}, for about {dollars(usd.expected)} ({dollars(usd.low)} to {dollars(usd.high)}){more}."
        )

    @property
    def audit(self) -> str:
        if self.models:
            return f"The audit of {', '.join(self.models)} follows."
        return "No model is under it, so its rules and questions are written and nothing is tested yet."


def effect_of(
    config: Config, log: EventLog, path: str, file: SeenFile, document: Document, regulation: str | None
) -> UploadEffect:
    """`regulation` is the one that the person meant it to be a version of."""
    draft = RegulationWatcher(config, log).suppose(path, file)
    if draft is None or not isinstance(seen := draft.event, RegulationSeen):
        raise InputError(
            path,
            "nothing would change, since this text or a later version of it is in force. To put an older "
            "text back, upload it as a new version.",
        )
    with log.read() as view:
        row = view.get(REGULATIONS, seen.name)
        old = row if row and row.in_force else None
        rules = rules_in_force(view, old) if old else []
        is_related = not old or is_next_version(path, document_at(view, old.document), path, document)
        settings = settings_changes(view, config)
    with outlook_after([*settings, draft], config, log, _targets(config)) as outlook:
        after = {
            rule.id: rule for rule in rules_in_force(outlook.view, outlook.view.rows(REGULATIONS)[seen.name])
        }
        retired = [rule for rule in rules if rule.id not in after]
        doubt = None
        if old and seen.name != regulation:
            doubt = f"It would be taken as the next version of {old.name}, and take the place of {old.file}."
        elif old and not is_related:
            doubt = f"It shares little text with {old.file}, so it may be another document."
        return UploadEffect(
            file=path,
            regulation=seen.name,
            replaces=old.file if old else None,
            doubt=doubt,
            clauses=len(seen.clauses),
            changes={kind: len(each) for kind, each in (seen.changes or {}).items() if each and old},
            rules=len(rules),
            retired_rules=len(retired),
            retired_own_rules=sum(rule.author is not None for rule in retired),
            kept_own_rules=sum(rule.id in after and after[rule.id].clause != rule.clause for rule in rules),
            models=tuple(
                name for name, each in sorted(outlook.view.rows(MODELS).items()) if each.is_under(seen.name)
            ),
            estimate=estimate_for(outlook, seen.name),
            warnings=(
                *(f"It may be misread. {warning}" for warning in document.warnings()),
                *(each.message for each in outlook.overruns if each.regulation == seen.name),
            ),
        )


def _targets(config: Config) -> dict[str, Endpoint]:
    """A broken registry must not keep a regulation out. Its models' calls then have no price."""
    with suppress(InputError):
        return {entry.name: entry.endpoint() for entry in read_registry(config.registry)}
    return {}
