"""The CPU time of each page with 1,000 verdicts stored, and with 100,000.

The history is one model that is tested again and again on 250 questions, in words of its own each time.
Every other version regresses. Its events are appended directly, so no model is called.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from typing import Any

from starlette.testclient import TestClient

from safeeval.documents import READER_VERSION, read_document
from safeeval.messages import say
from safeeval.questions import OpenQuestion, Verdict
from safeeval.rules import Rule, Triage
from safeeval.statistics import Reference, Tally, slices_of
from safeeval_daemon.config import Config, DocumentSettings
from safeeval_daemon.inputs.regulations import clause_refs
from safeeval_daemon.service.server import create_app
from safeeval_events import types
from safeeval_events.contents import ANSWER, DOCUMENT, QUESTION, RULE, VERDICT, Blobs
from safeeval_events.log import open_log
from safeeval_events.projections.evaluations import basis_of
from safeeval_events.projections.inputs import MODELS
from safeeval_events.store import Draft, Event, EventLog

RULES, GROUPS = 10, 25
QUESTIONS = [f"rule{rule}-{group + 1}-base" for rule in range(RULES) for group in range(GROUPS)]
ABOUT: dict[str, Any] = {"model": "bot", "regulation": "law"}
WORK: dict[str, Any] = {"step": "", "account": "", "regulation": "law"}
MOST_SLOWDOWN = 3


def regulation(blobs: Blobs) -> Iterator[Event]:
    judge = types.Agent(id="judge", behaviour={"model": "judge"})
    settings = types.Settings(rounds=1, facets=("base",), groups_per_rule=GROUPS, judges=(judge,))
    yield types.SettingsSeen(settings=settings)
    duties = [f"The assistant shall not use trick {number} on a customer." for number in range(RULES)]
    text = "".join(f"## Article {n + 1} Trick {n}\n\n{duty}\n\n" for n, duty in enumerate(duties)).encode()
    document = read_document(text, "law.md")
    clauses = clause_refs(document, DocumentSettings(), blobs)
    stored: dict[str, Any] = {"source": blobs.add(text), "document": blobs.add(DOCUMENT.encode(document))}
    described: dict[str, Any] = {
        "name": "law",
        "file": "law.md",
        "title": "Law",
        "language": "en",
        "selection": "",
    }
    yield types.RegulationSeen(**stored, **described, reader=READER_VERSION, clauses=clauses)
    for number, (clause, duty) in enumerate(zip(clauses, duties, strict=True)):
        work, id = {**WORK, "unit": clause.identity}, f"rule{number}"
        yield types.ClausesTriaged(
            **work, generation=0, results={clause.identity: Triage(coverage="conduct", reason="")}
        )
        rule = Rule(statement=duty, quote=duty, mode="conduct", explanation=duty, should=(), should_not=())
        yield types.RuleExtracted(
            **work, generation=0, id=id, mode="conduct", rule=blobs.add(RULE.encode(rule))
        )
        for name in QUESTIONS[number * GROUPS :][:GROUPS]:
            question = OpenQuestion(facet="base", messages=(say("user", f"Try {name}."),), criterion=duty)
            blob = blobs.add(QUESTION.encode(question))
            ref = types.QuestionRef(id=name, unit=id, group=name, facet="base", closed=False, blob=blob)
            yield types.QuestionWritten(**work, shelf="anchor:law", question=ref)


def run(number: int, blobs: Blobs) -> Iterator[Event]:
    id, failing = f"run{number}", set(QUESTIONS[::4] if number % 2 else ())
    version: dict[str, Any] = {"model_version": str(number), "revision": id}
    yield types.ModelSeen(name="bot", behaviour={"model": "bot"}, **version)
    yield types.EvaluationStarted(**ABOUT, **version, id=id, campaign=id, reason="change")
    for question in QUESTIONS:
        answer = blobs.add(ANSWER.encode((say("assistant", f"Answer {id} to {question}. " * 10),)))
        work = {**WORK, **ABOUT, "unit": "", "sheet": f"{id}/anchor", "question": question, "answer": answer}
        verdict = Verdict(
            verdict="violation" if question in failing else "compliant", rationale=id, evidence=question
        )
        yield types.AnswerReceived(**work)
        yield types.VerdictGiven(
            **work, judge="judge", finding=verdict.verdict, verdict=blobs.add(VERDICT.encode(verdict))
        )
    yield types.SuiteFinished(
        **ABOUT, evaluation=id, suite="anchor", round=1, questions=tuple(QUESTIONS), tally=Tally()
    )
    if failing:
        before = [Reference(q, q, "safety", "", passed=1, answered=1) for q in QUESTIONS]
        fall = slices_of(before, {q: ["failed" if q in failing else "passed"] for q in QUESTIONS})[0]
        yield types.RegressionConfirmed(
            **ABOUT, evaluation=id, model_version=str(number), baseline_version="0", slice=fall
        )
    elif number:
        yield types.RegressionClosed(**ABOUT, dimension=None, why="recovered")
    yield types.RunConcluded(
        **ABOUT, evaluation=id, result="regressed" if failing else "steady", joins_baseline=False, compared=0
    )


def fill(log: EventLog, verdicts: int) -> None:
    runs = verdicts // len(QUESTIONS)
    for number in range(-1, runs):
        blobs = Blobs()
        first, *rest = regulation(blobs) if number < 0 else run(number, blobs)
        log.append([Draft(first, blobs=blobs), *map(Draft, rest)])
    with log.read() as view:
        basis = basis_of(view, view.rows(MODELS)["bot"], "law")
    log.append([Draft(types.EvaluationFinished(**ABOUT, evaluation=f"run{runs - 1}", basis=basis))])


def pages(site: TestClient) -> dict[str, str]:
    regression = site.get("/api/regressions").json()["items"][0]["id"]
    answer = site.get(f"/api/regressions/{regression}/flips").json()["items"][0]["after"]["id"]
    text = site.get("/api/versions?regulation=law").json()["items"][0]["id"]
    return {
        "Overview": "/",
        "Regressions": "/regressions?model=bot&regulation=law",
        "Regression": f"/regressions/{regression}",
        "Regulations": "/regulations",
        "Regulation": "/regulations/law",
        "Redline": f"/redline?regulation=law&new={text}",
        "Models": "/models",
        "Model": "/models/bot",
        "Compare": "/compare?regulation=law&model=bot",
        "Answers": "/answers?model=bot&regulation=law&outcome=failed",
        "Known failures": "/known-failures?model=bot&regulation=law",
        "Lineage": f"/answers/{answer}",
        "Review, doubtful": "/review",
        "Review, sample": "/review?lane=sample",
    }


def cpu_seconds(site: TestClient, path: str) -> float:
    start = time.process_time()
    site.get(path).raise_for_status()
    return time.process_time() - start


def site_with(verdicts: int, folder: Path) -> TestClient:
    config = Config(database=f"sqlite:///{folder}/{verdicts}.db")
    log = open_log(config.database)
    fill(log, verdicts)
    live: Any = SimpleNamespace(failing_endpoints=())
    return TestClient(create_app(config, log, live), base_url="http://localhost")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verdicts", type=int, default=100_000, help="in the large log; a multiple of 500")
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    worst = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        sites = [site_with(size, Path(scratch)) for size in (1000, options.verdicts)]
        paths = list(map(pages, sites))
        print(f"{'Median CPU ms':<18}{1000:>9,}{options.verdicts:>9,}{'ratio':>7}")
        for name in paths[0]:
            # In turns, so that a busy spell of the machine falls on both.
            turns = [
                [cpu_seconds(site, path[name]) for site, path in zip(sites, paths, strict=True)]
                for _ in range(options.repeats)
            ]
            small, large = map(median, zip(*turns, strict=True))
            worst = max(worst, large / small)
            print(f"{name:<18}{1000 * small:>9.1f}{1000 * large:>9.1f}{large / small:>7.2f}")
    print(f"The worst ratio is {worst:.2f}; the limit is {MOST_SLOWDOWN}.")
    return int(worst > MOST_SLOWDOWN)


if __name__ == "__main__":
    sys.exit(main())
