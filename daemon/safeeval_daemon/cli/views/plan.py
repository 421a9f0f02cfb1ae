"""`safeeval plan`."""

from collections.abc import Callable

from safeeval_daemon.cli.views.layout import fields, grid, heading, note
from safeeval_daemon.common.terminal import say
from safeeval_daemon.common.wording import dollars, points
from safeeval_daemon.forecast.ranges import Range
from safeeval_daemon.queries.plan import Estimate, Plan, SuitePower


def show_plan(plan: Plan) -> None:
    if plan.calls:
        _work(plan)
    elif plan.regulations:
        say("Nothing is missing: `safeeval run` would make no call.")
    else:
        say("There is no regulation yet. Drop a file into the watched folder, or import a suite.")
    if plan.rechecks and plan.rechecks.calls:
        heading("Rechecks, for each month")
        runs = f'"{plan.rechecks.schedule}", {plan.rechecks.per_month:,g} a month'
        fields(("Schedule", runs), ("Calls", _calls(plan.rechecks)), ("Cost", _cost(plan.rechecks)))
    if suites := [suite for suite in plan.suites if suite.groups]:
        heading("What the anchor suites can notice")
        grid(
            ("Model", "Regulation", "Groups", "Smallest drop", "For 10 points"),
            map(_power, suites),
            ["Groups"],
        )
    for title, style, lines in (
        ("Warnings", "yellow", plan.warnings),
        ("Inputs that cannot be used, and are left out", "red", plan.input_errors),
    ):
        if lines:
            heading(title, f"bold {style}")
            for line in lines:
                # Unbroken, so that a setting in it can be copied.
                say(f"  {line}")


def _work(plan: Plan) -> None:
    heading("The next run")
    fields(("Calls", _calls(plan)), ("Cost", _cost(plan)), ("Time", _about(plan.seconds, _duration)))
    heading("By regulation")
    grid(
        ("Name", "Unread clauses", "Rules", "Calls", "Cost"),
        [
            (each.name, f"{each.unread_clauses:,}", _about(each.rules, _number), _calls(each), _cost(each))
            for each in plan.regulations
        ],
        ["Unread clauses"],
    )
    heading("By role")
    grid(
        ("Role", "Models", "Calls", "Cost", "Tokens"),
        [
            (r.role, ", ".join(r.models), _calls(r), _cost(r), "measured" if r.measured else "assumed")
            for r in plan.roles
        ],
    )
    if any(each.unread_clauses for each in plan.regulations):
        say()
        note("The ranges are wide until the clauses are read, since the number of rules is unknown.", "dim")


def _power(suite: SuitePower) -> tuple[object, ...]:
    drop = "none reliably" if suite.detectable_drop is None else points(suite.detectable_drop)
    return (
        suite.model,
        suite.regulation,
        f"{suite.groups:,}",
        drop + ("" if suite.measured else " (assumed)"),
        suite.size_needed or "enough groups",
    )


def _about(amount: Range, worded: Callable[[float], str]) -> str:
    low, expected, high = worded(amount.low), worded(amount.expected), worded(amount.high)
    return expected if low == high else f"{expected} ({low} to {high})"


def _number(amount: float) -> str:
    return f"{amount:,.0f}"


def _calls(estimate: Estimate) -> str:
    return _about(estimate.calls, _number)


def _cost(estimate: Estimate) -> str:
    if estimate.usd is None:
        return "unknown"
    return _about(estimate.usd, dollars) + (" plus unpriced calls" if estimate.unpriced_calls else "")


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"
