"""The log of the changes to the store, the newest first."""

from fastapi import FastAPI, Request
from starlette.responses import Response

from ingest.model.filters import Filters
from ingest.store.journal.log import changes
from turnrig.console.site import Site, paged

_A_PAGE = 50


def add_routes(app: FastAPI, site: Site) -> None:
    @app.get("/log")
    def listing(request: Request, operator: str = "", date: str = "") -> Response:
        wanted = Filters.parse(operator=operator or None, date=date or None)
        found = [
            change
            for change in reversed(changes(site.store))
            if wanted.allows_day(change.time[:10])
            if not wanted.operator or change.operator.lower() in wanted.operator
        ]
        shown, pager = paged(request, found, _A_PAGE)
        return site.page(request, "log.html", changes=shown, terms={"operator": operator, "date": date}, **pager)
