"""Which grids a store has, also before its first capture."""

from collections.abc import Iterator

from ingest.filters import Filters, Term
from ingest.query import Selection, SeriesRow
from ingest.store import Store


def grids_shot(store: Store, **filters: Term) -> Iterator[SeriesRow]:
    """In the order of their labels."""
    if store.origin():
        rows = Selection(store.open(), Filters.parse(**filters)).series()
        yield from (row for row in rows if row.instance is not None)
