"""The last two steps of an import or a merge, once the copies are in place: the manifests, then the catalog."""

from collections.abc import Sequence

from ingest.catalog import indexing
from ingest.model.records import ImportManifest
from ingest.store import Store

MOST_WAITING = 5000  # images, whose records are in memory until they are listed


def list_imported(store: Store, changed: Sequence[ImportManifest], unchanged: Sequence[ImportManifest] = ()) -> None:
    """Those that are `unchanged` are indexed too if the catalog is behind, as after a crash between the steps."""
    store.write_all({store.manifest_path(manifest.key): manifest for manifest in changed})
    indexing.index_all(store.catalog, [*changed, *indexing.disagreeing(store.catalog, unchanged)])
