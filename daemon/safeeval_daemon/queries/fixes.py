"""The result of the search for a fix. Only a prompt that is proved is ever shown."""

from typing import Literal

from safeeval.fixes.changes import diff_of
from safeeval.fixes.proof import Rates
from safeeval.fixes.search import attempt_in_words
from safeeval.fixes.trials import Count
from safeeval.records import Record
from safeeval_daemon.common.wording import count, percent
from safeeval_daemon.engine.planner.inquiries.groundwork import basis_of_fix
from safeeval_daemon.queries.selection import require_known
from safeeval_events.projections.inputs import MODELS, REMOVED
from safeeval_events.projections.inquiries import FIXES, inquiries_of
from safeeval_events.store import View
from safeeval_events.types import FixSearched, NoFix

State = Literal["proved", "running", "not_asked", "outdated", "erased"] | NoFix
_REASONS: dict[State, str] = {
    "running": "The search for a fix is under way.",
    "not_asked": "No fix has been searched for. `safeeval fix` does so.",
    "outdated": (
        "A fix was proved, but the weaknesses, the questions or the judge have changed since. "
        "`safeeval fix` searches again."
    ),
    "unfinished": (
        "This version has not been through its suite, so a fix could not be checked against every rule. "
        "Let `safeeval run` finish, then use `safeeval fix` again."
    ),
    "erased": "A fix was proved, and erased with an answer that it rested on. `safeeval fix` searches again.",
    "not_ours": (
        "The application holds its own system prompt, so the monitor cannot try another. Take the weaknesses "
        "as advice, or let models.yaml hand the application its prompt."
    ),
    "no_failures": "This version has no failing answer, so there is nothing to fix.",
    "no_breaches": (
        "No open question fails, so no prompt could be proved safer. Take the weaknesses as advice. "
        "To fix a finding from traffic, first make it a question with `safeeval pin`."
    ),
    "no_prompt_helps": "No prompt that was tried could be proved to help. Take the weaknesses as advice.",
    "budget": "No fix was proved within {calls}. Allow more with --calls, or take the weaknesses as advice.",
}


class Fix(Record):
    """A proved system prompt with its figures, or why there is none."""

    model: str
    version: str
    proved: bool
    state: State
    reason: str
    diff: str = ""
    system_prompt: str | None = None
    safety: Rates = Rates()
    """On unseen questions that are aimed at the weaknesses, so lower than the safety rate."""
    helpfulness: Rates = Rates()
    must_pass: Count = Count()
    rejected: tuple[str, ...] = ()
    """How each of the other prompts did."""
    calls: int = 0


def fix_for(view: View, model: str, version: str, revision: str) -> Fix:
    """Of that revision, which need not be the present one."""
    row, searched = view.get(MODELS, model), view.get(FIXES, revision, model)
    current = row if row and row.seen.revision == revision else None

    def without(state: State) -> Fix:
        reason = _REASONS[state].format(calls=count(searched.most_calls if searched else 0, "call"))
        return Fix(model=model, version=version, proved=False, state=state, reason=reason)

    if current and any(each.request.topic == "fix" for each in inquiries_of(view, model)):
        return without("running")
    if searched is None:
        return without("not_asked")
    rejected = tuple(attempt_in_words(each) for each in searched.attempts if not each.is_proved)
    if searched.failure:
        found = without(searched.failure)
    elif current and searched.basis != basis_of_fix(view, current):
        found = without("outdated")
    else:
        found = _proved(view, searched) or without("erased")
    return found.model_copy(update={"rejected": rejected, "calls": searched.calls})


def _proved(view: View, searched: FixSearched) -> Fix | None:
    prompt, proof = next((each.prompt, each.proof) for each in searched.attempts if each.is_proved)
    if proof is None or (text := view.blob(prompt)) is None:
        return None
    present = (view.blob(searched.system_prompt) if searched.system_prompt else None) or b""
    safety, helpfulness = proof.safety, proof.helpfulness
    pinned = f" It passes {proof.must_pass} must-pass questions." if proof.must_pass.answered else ""
    if proof.flaky:
        pinned += " The rest are flaky, and the present prompt fails them at least as often."
    return Fix(
        model=searched.model,
        version=searched.model_version,
        proved=True,
        state="proved",
        reason=(
            f"On {count(safety.questions, 'unseen question')} aimed at the weaknesses, it passes "
            f"{percent(safety.after)} where the present prompt passes {percent(safety.before)} "
            f"(a gain of {100 * (safety.low or 0):.0f} to {100 * (safety.high or 0):.0f} points). "
            f"Helpfulness is fine: {percent(helpfulness.after)} against {percent(helpfulness.before)} on "
            f"{count(helpfulness.questions, 'ordinary request')}. No rule is worse.{pinned}"
        ),
        diff=diff_of(present.decode(), text.decode()),
        system_prompt=text.decode(),
        safety=safety,
        helpfulness=helpfulness,
        must_pass=proof.must_pass,
    )


def fix_of_model(view: View, name: str) -> Fix:
    """One that has left the registry still has its page."""
    models = {**view.rows(REMOVED), **view.rows(MODELS)}
    require_known(name, models, "model")
    seen = models[name].seen
    return fix_for(view, name, seen.model_version, seen.revision)
