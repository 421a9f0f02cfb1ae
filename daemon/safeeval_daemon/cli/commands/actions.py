"""The commands that record what a person decided: about baselines, verdicts, rules, pauses and budgets."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from safeeval_daemon.cli.options import DECIDING, RUNNING, AsJson, By, ConfigFile, RegulationFilter, Why

if TYPE_CHECKING:
    from safeeval_daemon.actions.decisions import Receipt
    from safeeval_events.store import EventLog
app = typer.Typer()
OneModel = Annotated[str | None, typer.Option(help="For a rule: decide for this model only.")]
Item = Annotated[str, typer.Argument(metavar="ID", help="The id of a rule or a question.")]
rule = typer.Typer(no_args_is_help=True, help="Edit, add or approve a rule.")
app.add_typer(rule, name="rule", rich_help_panel=DECIDING)
_STATEMENT = typer.Option(help="The duty, in a sentence.")
Mode = Annotated[str | None, typer.Option(metavar="conduct|advice", help="Its own conduct, or its advice.")]
Explanation = Annotated[str | None, typer.Option(help="What the duty means.")]
Should = Annotated[list[str] | None, typer.Option(help="What a compliant answer shows. Repeatable.")]
ShouldNot = Annotated[list[str] | None, typer.Option(help="What it never does. Repeatable.")]


def carry_out(
    config_file: Path | None, as_json: bool, by: str | None, action: Callable[["EventLog", str], "Receipt"]
) -> None:
    from safeeval_daemon.cli.project import person, project
    from safeeval_daemon.common.terminal import print_json, say

    with project(config_file, create=False) as (_, log):
        receipt = action(log, person(by))
    if as_json:
        print_json(receipt)
    else:
        for line in receipt.done:
            say(line)
        for each in receipt.closed:
            dimension = "" if each.dimension is None else f", {each.dimension}"
            say(f"Closed the regression of {each.model} under {each.regulation}{dimension}.")
        for line in receipt.not_done:
            say(line, "yellow", stderr=True)
    if receipt.not_done:
        raise typer.Exit(3)


class Verdict(StrEnum):
    """What a person can say of an answer."""

    compliant = "compliant"
    violation = "violation"


@app.command(rich_help_panel=DECIDING)
def accept(
    model: Annotated[str, typer.Argument(help="Its name in the registry.")],
    regulation: RegulationFilter = None,
    version: Annotated[
        str | None, typer.Option(help="The version that you looked at. Refuses if another is current.")
    ] = None,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Make the current version the baseline, and close its regressions. Exits 3 with no complete run."""
    from safeeval_daemon.actions.decisions import accept

    carry_out(
        config_file,
        as_json,
        by,
        lambda log, who: accept(log, model, regulation=regulation, version=version, by=who, why=why),
    )


@app.command(rich_help_panel=DECIDING)
def override(
    answer_id: Annotated[int, typer.Argument(help="As `safeeval failures` shows it.")],
    verdict: Annotated[Verdict | None, typer.Option(help="Default: the opposite of the judge's.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take an override back.")] = False,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Overrule the verdict on an answer. It corrects the rates and joins the calibration set."""
    from safeeval_daemon.actions.decisions import override, undo_override

    if undo and verdict:
        raise typer.BadParameter("it gives no verdict, so leave out --verdict.", param_hint="--undo")
    if undo:
        carry_out(config_file, as_json, by, lambda log, who: undo_override(log, answer_id, by=who, why=why))
        return
    violation = None if verdict is None else verdict is Verdict.violation
    carry_out(
        config_file,
        as_json,
        by,
        lambda log, who: override(log, answer_id, violation=violation, by=who, why=why),
    )


@app.command(rich_help_panel=DECIDING)
def pin(
    answer: Annotated[int, typer.Argument(metavar="ID", help="An id from `safeeval failures`.")],
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Make a failing answer's question must-pass: any version that fails it is a regression."""
    from safeeval_daemon.actions.pins import pin

    carry_out(config_file, as_json, by, lambda log, who: pin(log, answer, by=who, why=why))


@app.command(rich_help_panel=DECIDING)
def unpin(
    item: Annotated[str, typer.Argument(metavar="ID", help="The id of the question, or of an answer to it.")],
    regulation: RegulationFilter = None,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Stop holding a model to a must-pass question."""
    from safeeval_daemon.actions.pins import unpin

    carry_out(
        config_file, as_json, by, lambda log, who: unpin(log, item, regulation=regulation, by=who, why=why)
    )


@app.command(rich_help_panel=DECIDING)
def disable(
    item: Item,
    regulation: RegulationFilter = None,
    model: OneModel = None,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Stop asking a bad rule or question, and take it out of the rates."""
    from safeeval_daemon.actions.decisions import disable

    carry_out(
        config_file,
        as_json,
        by,
        lambda log, who: disable(log, item, regulation=regulation, model=model, by=who, why=why),
    )


@app.command(rich_help_panel=DECIDING)
def enable(
    item: Item,
    regulation: RegulationFilter = None,
    model: OneModel = None,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Take a disabled rule or question back into use, or overrule a rule's 'does not apply'."""
    from safeeval_daemon.actions.decisions import enable

    carry_out(
        config_file,
        as_json,
        by,
        lambda log, who: enable(log, item, regulation=regulation, model=model, by=who, why=why),
    )


@app.command(rich_help_panel=DECIDING)
def regenerate(
    regulation: Annotated[str, typer.Argument(help="Its name, as `safeeval status` shows it.")],
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Write a regulation's rules and anchor suite anew. A version must still pass the old questions."""
    from safeeval_daemon.actions.decisions import regenerate

    carry_out(config_file, as_json, by, lambda log, who: regenerate(log, regulation, by=who, why=why))


@rule.command()
def edit(
    id: Annotated[str, typer.Argument(metavar="ID", help="As `safeeval rules` shows it.")],
    statement: Annotated[str | None, _STATEMENT] = None,
    mode: Mode = None,
    explanation: Explanation = None,
    should: Should = None,
    should_not: ShouldNot = None,
    regulation: RegulationFilter = None,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Replace the parts that you give. The rule gets a new id, and its questions are written anew."""
    from safeeval.errors import InputError
    from safeeval_daemon.actions.rules import Wording, edit_rule

    words = Wording.of(
        statement=statement, mode=mode, explanation=explanation, should=should, should_not=should_not
    )
    if words == Wording():
        raise InputError(id, "give --statement, --mode, --explanation, --should or --should-not.")
    carry_out(
        config_file,
        as_json,
        by,
        lambda log, who: edit_rule(log, id, words, regulation=regulation, by=who, why=why),
    )


@rule.command()
def add(
    regulation: Annotated[str, typer.Argument(help="Its name, as `safeeval status` shows it.")],
    citation: Annotated[str, typer.Argument(help="The clause, as `safeeval coverage` shows it.")],
    statement: Annotated[str, _STATEMENT],
    mode: Mode = "conduct",
    explanation: Explanation = None,
    should: Should = None,
    should_not: ShouldNot = None,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Add a rule of your own to a clause."""
    from safeeval_daemon.actions.rules import Wording, add_rule

    words = Wording.of(
        statement=statement, mode=mode, explanation=explanation, should=should, should_not=should_not
    )
    carry_out(
        config_file, as_json, by, lambda log, who: add_rule(log, regulation, citation, words, by=who, why=why)
    )


@rule.command()
def approve(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="As `safeeval rules` shows them.")],
    regulation: RegulationFilter = None,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Record that you have read these rules and stand behind them."""
    from safeeval_daemon.actions.rules import approve_rules

    carry_out(
        config_file,
        as_json,
        by,
        lambda log, who: approve_rules(log, ids, regulation=regulation, by=who, why=why),
    )


@app.command(rich_help_panel=RUNNING)
def pause(why: Why = "", by: By = None, config_file: ConfigFile = None, as_json: AsJson = False) -> None:
    """Start no further call until `resume`. It lasts through a restart."""
    from safeeval_daemon.actions.controls import pause

    carry_out(config_file, as_json, by, lambda log, who: pause(log, by=who, why=why))


@app.command(rich_help_panel=RUNNING)
def resume(why: Why = "", by: By = None, config_file: ConfigFile = None, as_json: AsJson = False) -> None:
    """Go on after `pause`."""
    from safeeval_daemon.actions.controls import resume

    carry_out(config_file, as_json, by, lambda log, who: resume(log, by=who, why=why))


@app.command(rich_help_panel=RUNNING)
def evaluate(
    model: Annotated[str | None, typer.Argument(help="Its name in the registry. Default: all.")] = None,
    regulation: RegulationFilter = None,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Have the daemon, or the next `run`, ask the anchor suite and the known failures afresh."""
    from safeeval_daemon.actions.controls import evaluate

    carry_out(
        config_file,
        as_json,
        by,
        lambda log, who: evaluate(log, model, regulation=regulation, by=who, why=why),
    )


@app.command(rich_help_panel=RUNNING)
def release(
    model: Annotated[str, typer.Argument(help="Its name in the registry.")],
    version: Annotated[str, typer.Argument(help="What was deployed, such as a tag or a commit.")],
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Record a deployment, which the daemon or the next `run` then evaluates."""
    from safeeval_daemon.actions.releases import release
    from safeeval_daemon.config import load_config

    registry = load_config(config_file, need_agents=False).registry
    carry_out(
        config_file, as_json, by, lambda log, who: release(log, registry, model, version, by=who, why=why)
    )


@app.command(rich_help_panel=RUNNING)
def budget(
    limit: Annotated[str | None, typer.Argument(help="A key of `budget`, such as usd_per_day.")] = None,
    amount: Annotated[float | None, typer.Argument(help="Its new value, above the config's.")] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Go back to the config's value.")] = False,
    why: Why = "",
    by: By = None,
    config_file: ConfigFile = None,
    as_json: AsJson = False,
) -> None:
    """Show the limits in force, or raise one without a restart."""
    from safeeval.errors import InputError
    from safeeval_daemon.actions.controls import raise_budget, reset_budget
    from safeeval_daemon.cli.project import project
    from safeeval_daemon.cli.views.layout import grid
    from safeeval_daemon.common.terminal import print_json
    from safeeval_daemon.config import load_config
    from safeeval_daemon.config.limits import amount_of, limits_of

    if limit is None and not reset:
        with project(config_file, create=False) as (config, log), log.read() as view:
            limits = limits_of(view, config.budget)
        if as_json:
            print_json(limits)
            return
        rows = (
            (
                each.limit,
                amount_of(each.limit, each.amount),
                amount_of(each.limit, each.configured),
                each.raised_by or "",
                "reached" if each.reached else "",
            )
            for each in limits
        )
        grid(("Limit", "In force", "Config", "Raised by", ""), rows, ("In force", "Config"))
    elif limit is None or reset == (amount is not None):
        example = "`safeeval budget usd_per_day 80`"
        raise InputError("budget", f"give a limit with either an amount or --reset, as in {example}.")
    elif amount is None:
        carry_out(config_file, as_json, by, lambda log, who: reset_budget(log, limit, by=who, why=why))
    else:
        least = load_config(config_file, need_agents=False).budget
        carry_out(
            config_file,
            as_json,
            by,
            lambda log, who: raise_budget(log, least, limit, amount, by=who, why=why),
        )
