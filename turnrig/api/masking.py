"""Making masks from Python."""

from ingest.model.filters import Term
from ingest.parallel.executor import open_workers
from rig.masks.making import MasksResult, make_missing
from turnrig.api.arguments import Images, select, types_checked
from turnrig.api.capturing import one_opencv_thread


@types_checked
def make_masks(store: Images, *, redo: bool = False, scheduler: str | None = None, **filters: Term) -> MasksResult:
    """As `turnrig masks`. `store` is a store's path, an opened store or a selection."""
    selection = select(store, filters)
    with open_workers(scheduler) as workers, one_opencv_thread():
        return make_missing(selection, workers, redo=redo)
