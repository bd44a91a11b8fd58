"""Which grids a store has, also before its first capture."""

from ingest.filters import Filters, Term
from ingest.query import Selection, SeriesRow
from ingest.store import Store


def grids_shot(store: Store, **filters: Term) -> list[SeriesRow]:
    if store.origin() is None:
        return []
    return [row for row in Selection(store.open(), Filters.parse(**filters)).series() if row.instance is not None]
