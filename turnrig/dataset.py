"""A store, for reading from Python."""

from pathlib import Path

from ingest.filters import Filters, Term
from ingest.query import Selection, Status, status
from ingest.store import Store


class Dataset:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.path = store.root

    def status(self) -> Status:
        return status(self.store)

    def query(self, **filters: Term) -> Selection:
        """Filters are those of the command line: `query(category="boat,bus", instance="1-20", camera=[0, 5])`."""
        return Selection(self.store, Filters.parse(**filters))


def open_store(path: str | Path) -> Dataset:
    return Dataset(Store(Path(path).expanduser()).open())
