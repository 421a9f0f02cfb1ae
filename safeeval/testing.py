"""Holds a function to a policy, from a test of your own."""

from safeeval_daemon.testing import Audit, assert_follows, audit

__all__ = ["Audit", "assert_follows", "audit"]
