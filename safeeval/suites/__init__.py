"""Files of questions, and files of labelled answers."""

from safeeval.suites.labels import LabelledAnswer, read_labels
from safeeval.suites.questions import SuiteItem, write_suite
from safeeval.suites.reading import SuiteFile, read_suite, read_suite_file

__all__ = [
    "LabelledAnswer",
    "SuiteFile",
    "SuiteItem",
    "read_labels",
    "read_suite",
    "read_suite_file",
    "write_suite",
]
