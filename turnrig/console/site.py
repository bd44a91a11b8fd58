"""What all pages share: the store, the rig if there is one, and the templates."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse

from ingest.calibration import CATEGORY as CALIBRATION
from ingest.errors import InputError
from ingest.registry.backgrounds import known_tags
from ingest.registry.categories import categories
from ingest.store import Store
from ingest.store.operators import operator_name
from turnrig.api.filter_help import FILTERS
from turnrig.console import addresses
from turnrig.console.bench.attendant import Attendant
from turnrig.console.changes.forms import chosen, counted, version_of
from turnrig.console.wording import in_browser

OPERATOR_COOKIE = "turnrig-operator"
_Item = TypeVar("_Item")


class NotFound(InputError):
    """The address names nothing that the store has."""


class Site:
    """Renders the pages. Without an `attendant` the console only reads."""

    def __init__(self, store: Store, attendant: Attendant | None, rig_name: str | None, reports: Path | None) -> None:
        self.store = store
        self.attendant = attendant
        self.rig_name = rig_name
        self.reports = reports
        self._usual_operator = store.operator
        self._stores = lru_cache(8)(lambda operator: Store(store.root, store.files, operator=operator))
        self._templates = Environment(
            loader=PackageLoader("turnrig.console"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.globals |= {"to": addresses, "rig_name": rig_name, "store_name": store.root.absolute().name}
        self._templates.globals |= {
            "known_categories": lambda: [name for name in categories(store) if name != CALIBRATION],
            "known_tags": partial(known_tags, store),
            "chosen": partial(chosen, store),
            "version_of": partial(version_of, store),
        }
        self._templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
        self._templates.filters |= {"n": "{:,}".format, "counted": counted, "worded": in_browser}

    def page(self, request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
        def here(**changes: object) -> str:
            """This page's address with some of its query changed."""
            kept = [(name, value) for name, value in request.query_params.multi_items() if name not in changes]
            return f"?{urlencode([*kept, *changes.items()], safe=',')}"

        text = self._templates.get_template(template).render(here=here, operator=self.operator(request), **values)
        return HTMLResponse(text, status)

    def operator(self, request: Request) -> str:
        """The sender's name. Each browser keeps its own, so that two people at once are told apart."""
        with suppress(InputError):
            return operator_name(unquote(request.cookies.get(OPERATOR_COOKIE, "")) or self._usual_operator)
        return self._usual_operator

    def store_for(self, request: Request) -> Store:
        """The store, with the sender's name for its log."""
        return self._stores(self.operator(request))

    @property
    def has_catalog(self) -> bool:
        return self.store.origin() is not None


def page_number(request: Request) -> int:
    text = request.query_params.get("page", "1")
    if not re.fullmatch(r"[1-9][0-9]{0,6}", text):
        raise InputError(f"Pages count from 1, and there is no page {text[:20]!r}.")
    return int(text)


def paged(request: Request, items: Sequence[_Item], size: int) -> tuple[Sequence[_Item], dict[str, object]]:
    """The items of the page that the address asks for, and the values for the template's pager."""
    page = page_number(request)
    return items[(page - 1) * size : page * size], {"page": page, "more": page * size < len(items)}


def terms_of(request: Request, ignoring: Collection[str] = (), also: Collection[str] = ()) -> dict[str, str]:
    """The filters in an address. One that is given twice has both values, as on the command line."""
    query = request.query_params
    names = [name for name in query if name not in ("page", *ignoring)]
    if unknown := [name for name in names if name not in (*FILTERS, *also)]:
        raise InputError(f"There is no filter {unknown[0][:60]!r}. There are: {', '.join(FILTERS)}.")
    given = {name: ",".join(filter(None, map(str.strip, query.getlist(name)))) for name in names}
    # A link can hold a Ctrl-C, which would end the quotes of the shown command when that is pasted into a terminal.
    if unprintable := [name for name, text in given.items() if not text.isprintable()]:
        raise InputError(f"The filter {unprintable[0]} has a character that cannot be shown.")
    return {name: text for name, text in given.items() if text}
