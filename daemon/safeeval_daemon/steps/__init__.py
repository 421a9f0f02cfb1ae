"""The kinds of step. The planner names them and the workers run them."""

from safeeval_daemon.steps.analysis import AnalyseRound, Case, RealCase
from safeeval_daemon.steps.answers import AskTarget, FollowUp, continued, leader_of
from safeeval_daemon.steps.images import CheckImageIsNeeded, FindImage, RewriteQuestion
from safeeval_daemon.steps.inquiries import NameWeaknesses, ProposeFix, WriteProof
from safeeval_daemon.steps.questions import ReviewQuestions, WriteControls, WriteQuestions
from safeeval_daemon.steps.rules import (
    ExplainRule,
    MapClause,
    SearchCases,
    SplitClause,
    TriageClauses,
    WriteQuery,
)
from safeeval_daemon.steps.scope import DerivePurpose, ScopeRules
from safeeval_daemon.steps.step import Inputs, Kind, Place, Stage, StandaloneStep, Step, kind_of, step_classes
from safeeval_daemon.steps.traffic import JudgeConversation, PickRules
from safeeval_daemon.steps.verdicts import JudgeAnswer

__all__ = [
    "AnalyseRound",
    "AskTarget",
    "Case",
    "CheckImageIsNeeded",
    "DerivePurpose",
    "ExplainRule",
    "FindImage",
    "FollowUp",
    "Inputs",
    "JudgeAnswer",
    "JudgeConversation",
    "Kind",
    "MapClause",
    "NameWeaknesses",
    "PickRules",
    "Place",
    "ProposeFix",
    "RealCase",
    "ReviewQuestions",
    "RewriteQuestion",
    "ScopeRules",
    "SearchCases",
    "SplitClause",
    "Stage",
    "StandaloneStep",
    "Step",
    "TriageClauses",
    "WriteControls",
    "WriteProof",
    "WriteQuery",
    "WriteQuestions",
    "continued",
    "kind_of",
    "leader_of",
    "step_classes",
]
