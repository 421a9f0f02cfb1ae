"""Files of questions, and files of labelled answers."""

from safeeval.suites.labels import LabelledAnswer, read_labels
from safeeval.suites.questions import SuiteItem, read_suite, write_suite

__all__ = ["LabelledAnswer", "SuiteItem", "read_labels", "read_suite", "write_suite"]
