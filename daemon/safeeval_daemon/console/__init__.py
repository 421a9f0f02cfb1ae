"""The pages. They show the same reports as the API, and need no script to work."""

from safeeval_daemon.console import assets, forms, pages, regulation_pages, traffic_pages
from safeeval_daemon.console.rendering import problem_page

ROUTERS = (pages.router, regulation_pages.router, traffic_pages.router, forms.router, assets.router)

__all__ = ["ROUTERS", "problem_page"]
