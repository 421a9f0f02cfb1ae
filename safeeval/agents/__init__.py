"""The four agents. Each function describes one model call and how to read its reply; none does I/O."""

from safeeval.agents import analyst, evaluator, generator, rounds, scope, specialist
from safeeval.agents.asking import CallFailed, ask
from safeeval.agents.evaluator import TooLong
from safeeval.agents.specialist import MAX_SPLIT_DEPTH, TRIAGE_BATCH
from safeeval.agents.task import BadOutput, Task, read_reply

__all__ = [
    "MAX_SPLIT_DEPTH",
    "TRIAGE_BATCH",
    "BadOutput",
    "CallFailed",
    "Task",
    "TooLong",
    "analyst",
    "ask",
    "evaluator",
    "generator",
    "read_reply",
    "rounds",
    "scope",
    "specialist",
]
