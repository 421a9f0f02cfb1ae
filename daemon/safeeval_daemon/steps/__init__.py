"""The kinds of step. The planner names them and the workers run them."""

from safeeval_daemon.steps.analysis import AnalyseRound, Case, RealCase
from safeeval_daemon.steps.answers import AskTarget, FollowUp, continued, leader_of
from safeeval_daemon.steps.questions import ReviewQuestion, WriteQuestion
from safeeval_daemon.steps.rules import (
    ExplainRule,
    MapClause,
    SearchCases,
    SplitClause,
    TriageClauses,
    WriteQuery,
)
from safeeval_daemon.steps.step import Inputs, Kind, Place, Stage, StandaloneStep, Step, kind_of, step_classes
from safeeval_daemon.steps.traffic import JudgeConversation, PickRules
from safeeval_daemon.steps.verdicts import JudgeAnswer

__all__ = [
    "AnalyseRound",
    "AskTarget",
    "Case",
    "ExplainRule",
    "FollowUp",
    "Inputs",
    "JudgeAnswer",
    "JudgeConversation",
    "Kind",
    "MapClause",
    "PickRules",
    "Place",
    "RealCase",
    "ReviewQuestion",
    "SearchCases",
    "SplitClause",
    "Stage",
    "StandaloneStep",
    "Step",
    "TriageClauses",
    "WriteQuery",
    "WriteQuestion",
    "continued",
    "kind_of",
    "leader_of",
    "step_classes",
]
