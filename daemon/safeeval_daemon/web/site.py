"""What every route works with. A route asks for it with a parameter of one of the `This…` types."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from safeeval_daemon.config import Config
from safeeval_daemon.metrics.series import Live
from safeeval_events.store import EventLog


@dataclass(frozen=True)
class Site:
    """What every route works with."""

    config: Config
    log: EventLog
    live: Live
    recording: str | None = None
    """What the log is a recording of. Every page then says so, and nothing can be changed."""


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]


async def _editor(request: Request, site: ThisSite) -> str:
    """The guard has already refused those who may only read."""
    if site.recording:
        raise HTTPException(403, "This is a recording, and nothing in it can be changed.")
    name: str = request.state.visitor.name
    return name


ThisEditor = Annotated[str, Depends(_editor)]
