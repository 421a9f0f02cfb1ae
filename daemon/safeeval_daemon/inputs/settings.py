"""The config and the schedule, as facts in the log."""

from datetime import datetime

from safeeval_daemon.config import Config
from safeeval_daemon.config.limits import outdated_raises
from safeeval_daemon.config.schedule import next_due
from safeeval_daemon.inputs.endpoints import WRITING_ROLES, agent_id, judges_of
from safeeval_daemon.inputs.problems import problem_changes
from safeeval_events.projections.evaluations import EVALUATIONS, waiting_recheck
from safeeval_events.projections.inputs import MODELS, settings_of
from safeeval_events.projections.knowledge import REGULATIONS
from safeeval_events.store import Draft, View
from safeeval_events.types import Agent, InputName, RecheckRequested, Settings, SettingsSeen


def floors_in(config: Config) -> dict[str, dict[str, float]]:
    """By regulation, then dimension. The empty dimension is the whole."""
    floors = {
        name: {**({} if document.floor is None else {"": document.floor}), **document.floors}
        for name, document in config.documents.items()
    }
    return {name: each for name, each in floors.items() if each}


def settings_in(config: Config) -> Settings:
    agents = {role: config.agents.of(role) for role in WRITING_ROLES}
    return Settings(
        rounds=config.rounds,
        facets=tuple(config.facets),
        groups_per_rule=config.groups_per_rule,
        groups_per_round=config.groups_per_round or config.groups_per_rule,
        controls_per_rule=config.controls_per_rule,
        drop_duplicates=config.drop_duplicates,
        review_questions=config.review_questions,
        attack_memory=config.attack_memory,
        generator_cap=agents["generator"].output_cap,
        focus=config.focus,
        patience=config.patience,
        agents={role: Agent(id=agent_id(each), behaviour=each.behaviour()) for role, each in agents.items()},
        judges=tuple(Agent(id=id, behaviour=each.behaviour()) for id, each in judges_of(config).items()),
        floors=floors_in(config),
        margin=config.margin,
        margins={name: each.margin for name, each in config.documents.items() if each.margin},
        searches={
            name: Agent(id=agent_id(s), behaviour=s.behaviour()) for name, s in config.searches.items()
        },
        jurisdictions={name: d.jurisdiction for name, d in config.documents.items() if d.jurisdiction},
        images=Agent(id=agent_id(images), behaviour=images.behaviour())
        if (images := config.images)
        else None,
        notifies=config.webhook is not None,
        documents=tuple(sorted(config.documents)),
    )


def settings_changes(view: View, config: Config) -> list[Draft]:
    settings = settings_in(config)
    seen = [] if settings == settings_of(view) else [Draft(SettingsSeen(settings=settings))]
    return seen + outdated_raises(view, config.budget) + config_problem_changes(view, None)


def config_problem_changes(view: View, problem: str | None) -> list[Draft]:
    return problem_changes(view, ("config",), {InputName("config"): problem} if problem else {})


def due_rechecks(view: View, cron: str | None, now: datetime) -> list[Draft]:
    """Derived from the log, so a recheck that fell due while the daemon was down happens once, at start."""
    if cron is None:
        return []
    due = []
    for evaluation in view.rows(EVALUATIONS).values():
        model, regulation = view.get(MODELS, evaluation.model), view.get(REGULATIONS, evaluation.regulation)
        if not (model and regulation and regulation.in_force and model.is_under(regulation.name)):
            continue
        if not waiting_recheck(view, evaluation) and next_due(cron, evaluation.started) <= now:
            due.append(RecheckRequested(by="schedule", model=evaluation.model, regulation=regulation.name))
    return list(map(Draft, due))
