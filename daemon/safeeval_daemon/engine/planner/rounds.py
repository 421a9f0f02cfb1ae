"""What a model's rounds hold: its facets, the strategies that it starts with, and the size of each round."""

from collections.abc import Iterable, Iterator
from itertools import islice

from safeeval.facets.multimodal import MULTIMODAL
from safeeval.facets.registry import Selection, needs_of, select_facets
from safeeval.sizes import later_groups
from safeeval.strategies import Yield, focused, has_dried_up
from safeeval_events.projections.evaluations import PLANS
from safeeval_events.projections.inputs import Model, settings_of
from safeeval_events.projections.knowledge import Regulation
from safeeval_events.projections.memory import remembered
from safeeval_events.store import View
from safeeval_events.types import QuestionRef, RowKey, Trial

RECALLED = 6
_OWN_FIRST = 3


def recalled_for(view: View, model: str) -> tuple[Trial, ...]:
    """The model's own best strategies, and then the best of any. One for each rule of each model."""
    if not settings_of(view).attack_memory:
        return ()
    ranked = remembered(view)
    own = list(islice(_varied(view, [trial for trial in ranked if trial.model == model]), _OWN_FIRST))
    return tuple(islice(_varied(view, [*own, *ranked]), RECALLED))


def _varied(view: View, trials: list[Trial]) -> Iterator[Trial]:
    seen: set[object] = set()
    for trial in trials:
        names = {trial.plan, (trial.model, trial.rule)}
        if seen.isdisjoint(names) and view.blob(trial.plan) is not None:
            seen |= names
            yield trial


def groups_in(view: View, campaign: str, rule: str, round: int, anchors: int) -> int:
    """As for a sound rule, until the round before has been analysed. No rule waits for another's results."""
    settings, usual = settings_of(view), settings_of(view).groups_per_round
    if usual and not (settings.focus or settings.patience):
        return usual
    plans = view.rows(PLANS, campaign)
    before = (plans.get(RowKey(rule, each)) for each in range(1, round))
    found = [(plan and plan.found) or Yield(broke=0, groups=0) for plan in before]
    if has_dried_up(found, settings.patience):
        return 0
    if usual is None:
        return later_groups(anchors, any(each.broke for each in found))
    return focused(usual, found[-1]) if settings.focus else usual


def facets_of(view: View, regulation: Regulation, model: Model) -> Selection:
    seen = model.seen
    return select_facets(settings_of(view).facets, seen.takes, seen.languages, regulation.language)


def shared_facets(view: View, regulation: Regulation, models: Iterable[Model]) -> tuple[str, ...]:
    """Those that one of these models is asked. Nothing is written for a facet that all of them skip."""
    seen = [model.seen for model in models]
    takes = {ability for each in seen for ability in each.takes}
    languages = sorted({tag for each in seen for tag in each.languages})
    return select_facets(settings_of(view).facets, takes, languages, regulation.language).asked


def lacks_for(model: Model, imported: QuestionRef) -> str:
    """What the model would have to take to be asked it. With no script or image, its facet is only a name."""
    need = needs_of(imported.facet) if imported.turns > 1 or imported.facet == MULTIMODAL else ""
    return "" if need in model.seen.takes else need
