"""What is probably not as its owner meant it, though nothing has failed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date

from safeeval.providers.models import shutdown_notice
from safeeval_events.projections.dimensions import template_of
from safeeval_events.projections.folding import pair
from safeeval_events.projections.inputs import MODELS, settings_of
from safeeval_events.projections.knowledge import Regulation, regulations_in_force, rules_in_force
from safeeval_events.projections.releases import SERVED
from safeeval_events.projections.research import research_on
from safeeval_events.store import View


def input_warnings(view: View) -> Iterator[str]:
    regulations = regulations_in_force(view)
    names = [regulation.name for regulation in regulations]
    for name, model in sorted(view.rows(MODELS).items()):
        for missing in (each for each in model.seen.regulations or () if each not in names):
            yield f"{name} is to be tested under {missing}, but there is no such regulation."
        served = (view.get(SERVED, pair(name, each)) for each in names)
        changes = (each.change for each in served if each and each.revision == model.seen.revision)
        for before, after in dict.fromkeys(filter(None, changes)):
            yield f"{name} is now answered by {after}, where its provider served {before} before."
    for name in settings_of(view).documents:
        if names and name not in names:
            yield f"documents.{name} has no effect: there is no such regulation, only {', '.join(names)}."
    for regulation in regulations:
        for warning in regulation.warnings:
            yield f"{regulation.file} may be misread. {warning} Check it with `safeeval clauses`."
        if template := template_of(view, regulation):
            yield from (f"{regulation.name}, template {template.file}: {text}" for text in template.warnings)
        yield from _search_warnings(view, regulation)
        if regulation.older_files:
            yield (
                f"{regulation.name}: {regulation.file} is in force, as the next version of "
                f"{', '.join(regulation.older_files)}. To test a file as a regulation of its own, set "
                "documents.NAME.separate, where NAME is the file's name without its extension."
            )


def _search_warnings(view: View, regulation: Regulation) -> Iterator[str]:
    name = regulation.name
    searches = [research_on(view, name, rule.id) for rule in rules_in_force(view, regulation)]
    failures = Counter(search.problem for search in searches if not search.findings and search.failed)
    if failures:
        yield (
            f"{name}: the search failed for {failures.total():,} of its rules, so they are ungrounded. "
            f"`safeeval regenerate {name}` writes all its rules anew. Mostly: {failures.most_common(1)[0][0]}"
        )
    if problems := Counter(search.problem for search in searches if search.findings and search.problem):
        yield (
            f"{name}: the search was blocked or incomplete for {problems.total():,} of its rules. "
            f"Mostly: {problems.most_common(1)[0][0]}"
        )


def shutdown_warnings(view: View, today: date) -> Iterator[str]:
    settings = settings_of(view)
    agents = [*settings.agents.items(), *(("evaluator", judge) for judge in settings.judges)]
    agents += [("search", each) for each in settings.searches.values()]
    agents += [("images", settings.images)] if settings.images else []
    uses = [(name, model.seen.behaviour) for name, model in sorted(view.rows(MODELS).items())]
    users: dict[str, list[str]] = {}
    for name, behaviour in (*uses, *((role, agent.behaviour) for role, agent in agents)):
        if notice := shutdown_notice(behaviour.get("provider", ""), behaviour.get("model", ""), today):
            users.setdefault(notice, []).append(name)
    yield from (f"{', '.join(dict.fromkeys(names))}: {notice}" for notice, names in users.items())


def unpriced_warning(models: Sequence[str]) -> Iterator[str]:
    if models:
        yield (
            f"There is no known price for {', '.join(models)}. The USD figures leave those calls out, and "
            "only the call budgets limit them. Set `price` on their endpoints."
        )
