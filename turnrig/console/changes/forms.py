"""What the requests that change something have in common."""

import hashlib
from collections.abc import Mapping
from typing import Annotated, NamedTuple
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, Field

from ingest.model.filters import ANY_VERDICT, DISCARDED, Filters, Term
from ingest.model.names import GridKey
from ingest.query.views import Images
from ingest.store import Store, aside
from ingest.writing.commit import GridFolders
from turnrig.console.addresses import HASH_DIGITS
from turnrig.console.bench.mailbox import Conflict

Text = Annotated[str, Field(max_length=1000)]


class Body(BaseModel):
    """A request's JSON. An unknown field is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Changed(BaseModel):
    """The answer to a change: what to tell the user, and which page to show next."""

    message: str
    go: str | None = None  # "" for the same page, loaded again


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def version_of(store: Store, key: GridKey) -> str:
    """A hash of a grid's stored and rejected pictures. A page sends it back, so that a stale one is refused."""
    grids = (GridFolders(store, key, redo=redo).manifest() for redo in (False, True))
    facts = [grid and (grid.uuid, len(grid.images)) for grid in grids], [one.name for one in aside.batches(store, key)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:HASH_DIGITS]


class Chosen(NamedTuple):
    """The images that a page offers to change."""

    images: int
    version: str  # their number, and the hash of the first
    query: str  # of the address that changes them


def chosen(store: Store, terms: Mapping[str, Term], *, discarded: bool = False) -> Chosen:
    """The images that pass the filters, whatever their verdict unless one is named."""
    verdict = DISCARDED if discarded else terms.get("verdict", ANY_VERDICT)
    filters = Filters.parse(**{**terms, "verdict": verdict})
    images = Images(store, filters) if store.origin() and (discarded or verdict != DISCARDED) else ()
    count, first = len(images), next(iter(images), None)
    version = f"{count}-{first.sha256[:HASH_DIGITS] if first else ''}"
    return Chosen(count, version, urlencode({**terms, "seen": version}))


def refuse_stale(seen: str | None, version: str) -> None:
    if seen is not None and seen != version:
        raise Conflict("This has changed since this page was loaded, so nothing was done. Load the page again.")
