"""Marks the audit's calls to an app, so that their traces are known when they come back as traffic."""

import secrets

_PREFIX = "5afee7a1"
"""The start of the trace's id. Samplers go by its end, which stays random."""


def audit_headers() -> dict[str, str]:
    """W3C trace context, which an instrumented server continues."""
    return {"traceparent": f"00-{_PREFIX}{secrets.token_hex(12)}-{secrets.token_hex(8)}-01"}


def is_audit_trace(trace: str) -> bool:
    return trace.startswith(_PREFIX)
