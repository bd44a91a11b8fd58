"""Puts the console's routes together, and turns errors into pages."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from ingest.errors import InputError, TurnrigError
from ingest.store import Busy
from turnrig.console.bench import operating
from turnrig.console.bench.errands import told
from turnrig.console.bench.mailbox import Conflict
from turnrig.console.changes import curation, registers
from turnrig.console.guard import Access, Guard
from turnrig.console.pages import coverage, flagged, grids, log, pictures, reports, scenes
from turnrig.console.site import NotFound, Site
from turnrig.console.wording import in_browser


def build_app(site: Site, access: Access) -> ASGIApp:
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.mount("/static", StaticFiles(packages=[("turnrig.console", "static")]))
    for module in (coverage, grids, flagged, scenes, reports, log, pictures):
        module.add_routes(app, site)
    if site.attendant:  # without a rig no route changes anything
        operating.add_routes(app, site, site.attendant)
        registers.add_routes(app, site, site.attendant)
        curation.add_routes(app, site, site.attendant)

    @app.get("/")
    async def home() -> Response:
        return RedirectResponse("/capture" if site.attendant else "/coverage")

    def tell(request: Request, error: Exception) -> Response:
        status, why = _explained(error)
        if not site.attendant and (request.method == "POST" or request.url.path in ("/capture", "/rig")):
            status, why = 403, "This console only reads. To change anything, it must be started with a rig."
        if "text/html" in request.headers.get("accept", ""):
            return site.page(request, "error.html", status, told=why)
        return JSONResponse({"error": why}, status)

    for kind in (TurnrigError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, tell)

    def locked(request: Request) -> Response:
        return site.page(request, "locked.html", 401, wrong="token" in request.query_params)

    return Guard(app, access, locked)


def _explained(error: Exception) -> tuple[int, str]:
    match error:
        case RequestValidationError():
            return 400, " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()[:5])
        case HTTPException():
            return error.status_code, "There is no such page." if error.status_code == 404 else f"{error.detail}."
    text = in_browser(told(error))
    if isinstance(error, NotFound | Conflict | Busy):
        return 404 if isinstance(error, NotFound) else 409, text
    return 400 if isinstance(error, InputError) else 500, text
