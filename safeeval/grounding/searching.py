"""A search source as a provider: the query is its request, and the findings are its reply."""

from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

from safeeval.agents import ask, research
from safeeval.calls import Answered, Blocked, Provider, Reply, Request
from safeeval.errors import InputError
from safeeval.grounding.endpoint import PLUGIN_GROUP, SearchEndpoint, built_in_sources, charge
from safeeval.grounding.searcher import Searcher, tidied
from safeeval.messages import say
from safeeval.providers.attempt import Attempt
from safeeval.providers.background import IMPORTING
from safeeval.providers.cleaning import Scrubber
from safeeval.providers.credentials import secret_headers
from safeeval.providers.guarded import GuardedProvider, check_ready
from safeeval.providers.runner import reply_to
from safeeval.restrictions import SUBJECTS, Restricted, restriction_before, restriction_of_query
from safeeval.rules import Findings, Mode, Obligation, Passage, Query, Rule, Source


def check_search(endpoint: SearchEndpoint) -> None:
    """Raises InputError for a missing key, folder or CA file. Uses no network."""
    check_ready(endpoint)
    if endpoint.provider == "folder" and not Path(endpoint.path or "").is_dir():
        raise InputError(endpoint.path or "", "there is no such folder of case files. Create or mount it.")


def open_search(endpoint: SearchEndpoint) -> Provider:
    """Returns at once. Send it `search_request(query)`, and give its reply to `findings_in`."""
    return GuardedProvider(endpoint, _Backend)


def search_request(query: Query) -> Request:
    if restriction := restriction_of_query(query):
        raise Restricted("search", f"no examples are sought on {SUBJECTS[restriction]}.")
    return Request((say("user", query.model_dump_json(exclude={"restricted"})),))


def findings_in(reply: Reply) -> Findings:
    if isinstance(reply, Answered):
        return Findings.model_validate_json(reply.text)
    if isinstance(reply, Blocked):
        return Findings(outcome="blocked", problem=reply.reason)
    return Findings(outcome="failed", problem=reply.detail)


class _Backend:
    def __init__(self, endpoint: SearchEndpoint, scrubber: Scrubber) -> None:
        with IMPORTING:
            check_search(endpoint)
            if endpoint.provider in built_in_sources():
                build = import_module(f"safeeval.grounding.sources.{endpoint.provider}").Search
            else:
                build = entry_points(group=PLUGIN_GROUP)[endpoint.provider].load()
        scrubber.learn(secret_headers(endpoint).values())
        self._endpoint = endpoint
        self._scrubber = scrubber
        self._searcher: Searcher = build(endpoint, scrubber)

    async def send(self, request: Request, attempt: Attempt) -> Reply:
        query = Query.model_validate_json(request.messages[-1].text)
        attempt.sent = query.model_dump()
        found = await self._searcher.search(query, attempt)
        if not isinstance(found, Findings):
            return found
        if attempt.usd is None:
            charge(self._endpoint, attempt, 1)
        # Secrets go before anything is shortened, or half of one could stay.
        sources = tuple(Source(**self._scrubber.json(dict(source))) for source in found.sources)
        scrubbed = Findings(sources=sources, problem=self._scrubber.text(found.problem))
        return Answered(tidied(scrubbed).model_dump_json())

    async def close(self) -> None:
        await self._searcher.close()


async def search(source: Provider, query: Query) -> Findings:
    """`source` comes from `open_search`. Passing trouble is retried; what lasts is in the findings."""
    if restriction := restriction_of_query(query):
        return Findings(outcome="withheld", restricted=restriction)
    return findings_in(await reply_to(source, search_request(query)))


async def grounded_rule(
    model: Provider,
    source: Provider,
    passage: Passage,
    obligation: Obligation,
    mode: Mode,
    *,
    title: str = "",
    language: str = "",
    jurisdiction: str = "",
    small: bool = False,
) -> Rule:
    """The Specialist's `model` writes a query, `source` answers it, and the rule is written from both."""
    if restriction := restriction_before(passage, obligation):
        findings = Findings(outcome="withheld", restricted=restriction)
    else:
        query = await ask(model, research.query(obligation, title, language, jurisdiction, small=small))
        findings = await search(source, query)
    return await ask(model, research.explain(passage, obligation, mode, findings, small=small))
