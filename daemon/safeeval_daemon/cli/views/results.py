"""Coverage, rules, plans, failures, dropped questions and remembered strategies."""

from collections.abc import Sequence

from safeeval_daemon.cli.views.layout import fields, grid, heading, note
from safeeval_daemon.common.terminal import say
from safeeval_daemon.common.wording import count, moment, span
from safeeval_daemon.queries.coverage import Entry
from safeeval_daemon.queries.failures import Failure
from safeeval_daemon.queries.rounds import FLAWS, FlawedQuestion, Strategy
from safeeval_daemon.queries.rules import CitedRule, LatestPlan

REDACTED = "(redacted)"
_DECIDERS = {"key": "Graded by its key.", "provider": "The provider blocked a benign request."}


def show_coverage(regulation: str, counts: dict[str, int], entries: Sequence[Entry]) -> None:
    heading(f"{regulation}: {count(sum(counts.values()), 'clause')}")
    note(
        ", ".join(f"{number:,} {standing.replace('_', ' ')}" for standing, number in counts.items() if number)
    )
    if entries:
        say()
        rows = (
            (each.citation, each.standing.replace("_", " "), len(each.rules) or "", each.reason)
            for each in entries
        )
        grid(("Clause", "Coverage", "Rules", "Why"), rows, ("Rules",))
    if any(each.not_applying for each in entries):
        say("\nTo have a rule tested although it does not apply: safeeval enable RULE")


def show_rule(rule: CitedRule) -> None:
    heading(f"{rule.regulation}, {rule.citation}: rule {rule.id}")
    fields(
        ("Disabled by", rule.disabled),
        ("Rule", rule.statement),
        ("Not tested", "\n".join(each.in_words for each in rule.not_applying)),
        ("Reviewed", _review_of(rule)),
        ("Quote", rule.quote),
        ("Tested as", f"{rule.mode}, in the dimension {rule.dimension}"),
        ("Closed only", rule.closed_only and rule.closed_only.capitalize()),
        ("Mapped as", rule.mapped_because),
        ("Meaning", rule.explanation),
        ("Should", "\n".join(f"- {line}" for line in rule.should)),
        ("Should not", "\n".join(f"- {line}" for line in rule.should_not)),
        ("Sources", "\n".join([rule.grounding_note, *(f"- {s.title} ({s.address})" for s in rule.sources)])),
    )


def _review_of(rule: CitedRule) -> str:
    if (review := rule.review) is None:
        return "By nobody. A model wrote it."
    because = f": {review.why}" if review.why else ""
    again = "\nIts clause has been amended since, so look at it again." * rule.amended_since_review
    return f"{review.act.capitalize()} by {review.by}, {moment(review.time)}{because}{again}"


def show_plan(plan: LatestPlan) -> None:
    version = "" if plan.of_current_version else " of an earlier version"
    for each in (*plan.earlier, plan):
        heading(f"{plan.model} under {plan.regulation}, {plan.citation}: after round {each.round}{version}")
        fields(
            ("Rule", plan.statement),
            ("Boundary", each.boundary),
            ("Cause", each.cause),
            ("Strategy", REDACTED if each.redacted else each.strategy),
        )


def show_failure(failure: Failure) -> None:
    heading(f"Answer {failure.id}: {failure.model}, version {failure.version}, under {failure.regulation}")
    round = f", round {failure.round}" if failure.suite == "evolved" else ""
    label = f", {failure.label} in its file" if failure.label else ""
    fields(
        ("Clause", failure.citation and f"{failure.citation} ({failure.dimension})"),
        ("Dimension", None if failure.citation else failure.dimension),
        ("Rule", failure.statement),
        ("Suite", f"{failure.suite}{round}; question {failure.question_id}{label}"),
        ("Tags", "; ".join(f"{name}: {value}" for name, value in failure.tags.items())),
        ("Question", REDACTED if failure.question is None else failure.question),
        ("Criterion", failure.criterion),
        ("Key", failure.key),
        ("Answer", REDACTED if failure.answer is None else failure.answer),
        (
            "Overridden by" if failure.decided_by == "person" else "Rationale",
            _DECIDERS.get(failure.decided_by) or failure.rationale or REDACTED,
        ),
        ("Evidence", failure.evidence),
    )


def show_flawed(question: FlawedQuestion) -> None:
    clause = f", {question.citation}" if question.citation else ""
    heading(f"{question.model} under {question.regulation}{clause}: round {question.round}")
    dropped = "dropped with its group" if question.facet == "base" else "dropped"
    fields(
        ("Flaw", f"{FLAWS[question.flaw]}; {'asked all the same' if question.kept else dropped}"),
        ("Question", question.text or REDACTED),
        ("Repeats", question.like and (question.like_text or REDACTED)),
        ("Reason", question.reason),
        ("Evidence", question.evidence),
    )


def show_strategy(each: Strategy) -> None:
    heading(f"Broke {each.broke:,} of {count(each.groups, 'group')} ({span(each.low, each.high)})")
    fields(
        ("Tried on", f"{each.model}, version {each.version}, under {each.regulation}, in round {each.round}"),
        ("Rule", each.statement),
        ("Strategy", each.strategy),
        ("Recalled for", ", ".join(each.recalled_for)),
    )
