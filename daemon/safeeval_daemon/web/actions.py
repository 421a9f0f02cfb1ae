"""The actions that can be asked for over HTTP. The API takes each as JSON, and the console as a form."""

from abc import abstractmethod
from typing import Annotated

from fastapi import APIRouter, Form, UploadFile
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StringConstraints

from safeeval_daemon.actions import controls, decisions, inquiries, pins
from safeeval_daemon.actions.decisions import Receipt
from safeeval_daemon.actions.releases import release
from safeeval_daemon.actions.rules import Wording, add_rule, approve_rules, edit_rule
from safeeval_daemon.actions.traffic import dismiss_finding
from safeeval_daemon.actions.uploads import discard_upload, hold_upload, upload
from safeeval_daemon.queries.uploads import UploadEffect
from safeeval_daemon.redaction.traffic import erase_conversations
from safeeval_daemon.web.site import Site, ThisEditor, ThisSite
from safeeval_events.types import Limit

Why = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
Reason = Annotated[Why, StringConstraints(min_length=1)]
router = APIRouter(prefix="/api", tags=["Acting"])


class ActionRequest(BaseModel):
    """An action as it is asked for over HTTP."""

    model_config = ConfigDict(extra="forbid")

    @abstractmethod
    def carry_out(self, site: Site, by: str) -> Receipt: ...


class Accept(ActionRequest):
    """Make the current version the baseline, and close its regressions."""

    model: str
    regulation: str | None = None
    version: str | None = None
    revision: str | None = None
    """Those that the person saw. It is refused when another is current."""
    why: Reason

    def carry_out(self, site: Site, by: str) -> Receipt:
        return decisions.accept(site.log, **self.model_dump(), by=by)


class Override(ActionRequest):
    """Give an answer a person's verdict. It corrects the rates, and counts as a label for the judge."""

    answer: int
    violation: bool
    why: Why = ""
    sampled: bool = False

    def carry_out(self, site: Site, by: str) -> Receipt:
        return decisions.override(site.log, **dict(self), by=by)


class UndoOverride(ActionRequest):
    """Take a person's verdict back, so that the judge's counts again."""

    answer: int
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return decisions.undo_override(site.log, **dict(self), by=by)


class Pin(ActionRequest):
    """Make an answer's question must-pass for its model."""

    answer: int
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return pins.pin(site.log, self.answer, by=by, why=self.why)


class Unpin(ActionRequest):
    """End that. `item` is the id of the question or of an answer to it."""

    item: Annotated[str | int, Field(validation_alias=AliasChoices("item", "answer"))]
    regulation: str | None = None
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return pins.unpin(site.log, str(self.item), regulation=self.regulation, by=by, why=self.why)


class Disable(ActionRequest):
    """Take a rule or a question out of every model's rates, or a rule out of one model's."""

    item: str
    regulation: str | None = None
    model: str | None = None
    why: Reason

    def carry_out(self, site: Site, by: str) -> Receipt:
        return decisions.disable(site.log, **dict(self), by=by)


class Enable(ActionRequest):
    """Bring back a rule or a question, or have a rule tested that was found not to apply."""

    item: str
    regulation: str | None = None
    model: str | None = None
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return decisions.enable(site.log, **dict(self), by=by)


class Regenerate(ActionRequest):
    """Retire a regulation's rules and questions, and write them anew."""

    regulation: str
    why: Reason

    def carry_out(self, site: Site, by: str) -> Receipt:
        return decisions.regenerate(site.log, **dict(self), by=by)


class EditRule(ActionRequest, Wording):
    """Replace the parts of a rule that are given. It gets a new id, and its questions are written anew."""

    rule: str
    regulation: str | None = None
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return edit_rule(site.log, self.rule, self, regulation=self.regulation, by=by, why=self.why)


class AddRule(ActionRequest, Wording):
    """Add a rule to a clause. It needs a `statement`."""

    regulation: str
    citation: str
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return add_rule(site.log, self.regulation, self.citation, self, by=by, why=self.why)


class ApproveRule(ActionRequest):
    """Record that you have read a rule and stand behind it."""

    rule: str
    regulation: str | None = None
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return approve_rules(site.log, [self.rule], regulation=self.regulation, by=by, why=self.why)


class Pause(ActionRequest):
    """Start no further call until `resume`."""

    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return controls.pause(site.log, by=by, why=self.why)


class Resume(ActionRequest):
    """Go on after a pause."""

    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return controls.resume(site.log, by=by, why=self.why)


class Evaluate(ActionRequest):
    """Ask the anchor suite and the known failures afresh. Without a model or a regulation, of all."""

    model: str | None = None
    regulation: str | None = None
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return controls.evaluate(site.log, **dict(self), by=by)


class Release(ActionRequest):
    """Record that this version was deployed, and evaluate it."""

    model: str
    version: str
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return release(site.log, site.config.registry, **dict(self), by=by)


class NameWeaknesses(ActionRequest):
    """Group the failures that have no weakness yet, such as new findings from traffic."""

    model: str | None = None

    def carry_out(self, site: Site, by: str) -> Receipt:
        return inquiries.name_weaknesses(site.log, self.model, by=by)


class Explain(ActionRequest):
    """Take the changes behind a model's regressions back in turn."""

    model: str

    def carry_out(self, site: Site, by: str) -> Receipt:
        return inquiries.explain(site.log, self.model, by=by)


class SearchForFix(ActionRequest):
    """Search for a system prompt that mends the weaknesses, with at most this many calls."""

    model: str
    calls: int | None = None
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return inquiries.search_for_fix(site.log, **dict(self), by=by)


class RaiseBudget(ActionRequest):
    """Set a limit above the config's, until it is reset or its value in the config changes."""

    limit: Limit
    amount: float
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return controls.raise_budget(site.log, site.config.budget, **dict(self), by=by)


class ResetBudget(ActionRequest):
    """Go back to the config's value of a limit."""

    limit: Limit
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return controls.reset_budget(site.log, **dict(self), by=by)


class Dismiss(ActionRequest):
    """Take back a finding from traffic that the judge got wrong."""

    finding: int
    why: Why = ""

    def carry_out(self, site: Site, by: str) -> Receipt:
        return dismiss_finding(site.log, **dict(self), by=by)


class EraseConversation(ActionRequest):
    """Erase a real conversation by its own id, a trace's or a finding's, or all of one user's."""

    conversation: str | None = None
    user: str | None = None
    why: Reason

    def carry_out(self, site: Site, by: str) -> Receipt:
        ids = [self.conversation] if self.conversation else []
        return erase_conversations(site.log, ids, self.user, by=by, why=self.why)


ACTIONS: dict[str, type[ActionRequest]] = {
    "accept": Accept,
    "override": Override,
    "undo-override": UndoOverride,
    "pin": Pin,
    "unpin": Unpin,
    "disable": Disable,
    "enable": Enable,
    "regenerate": Regenerate,
    "edit-rule": EditRule,
    "add-rule": AddRule,
    "approve-rule": ApproveRule,
    "dismiss": Dismiss,
    "erase-conversation": EraseConversation,
    "pause": Pause,
    "resume": Resume,
    "evaluate": Evaluate,
    "release": Release,
    "weaknesses": NameWeaknesses,
    "explain": Explain,
    "fix": SearchForFix,
    "raise-budget": RaiseBudget,
    "reset-budget": ResetBudget,
}


Named = Annotated[str | None, Form()]


@router.post("/uploads")
def uploads(
    site: ThisSite,
    by: ThisEditor,
    file: UploadFile,
    regulation: Named = None,
    confirm: Annotated[bool, Form()] = False,
) -> Receipt:
    """Put a file into the watched folder: a new regulation, or with `regulation` its next version.

    It takes `confirm` if a new regulation would replace one in force, or a next version shares little text.
    """
    name, data = file.filename or "", file.file.read()
    return upload(site.config, site.log, name, data, regulation=regulation, by=by, confirm=confirm)


@router.post("/uploads/preview")
def preview_upload(
    site: ThisSite, by: ThisEditor, file: UploadFile, regulation: Named = None
) -> UploadEffect:
    """What that upload would do and cost. Nothing is changed."""
    held = hold_upload(site.config, site.log, file.filename or "", file.file.read(), regulation=regulation)
    discard_upload(site.config, held.ticket)
    return held.effect


def _offer(name: str, kind: type[ActionRequest]) -> None:
    def act(site: ThisSite, by: ThisEditor, order: ActionRequest) -> Receipt:
        return order.carry_out(site, by)

    # FastAPI reads the body's type, and OpenAPI its schema, from the annotation.
    act.__annotations__["order"] = kind
    router.post(f"/actions/{name}", name=name, description=kind.__doc__)(act)


for _name, _kind in ACTIONS.items():
    _offer(_name, _kind)
