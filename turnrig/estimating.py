"""A capture's dry run from Python."""

from collections.abc import Iterable
from pathlib import Path

from ingest.claim import require_shootable
from ingest.errors import Problems
from ingest.filters import choose
from ingest.names import GridKey
from ingest.store import Store
from ingest.verdicts import CHECKS
from rig.capture import Request
from rig.dry_run import dry_run
from rig.estimate import Estimate
from turnrig.capturing import _number, plan_for
from turnrig.rig_file import open_rig


def estimate_capture(
    rig: str | Path,
    store: Path,
    collection: str,
    category: str,
    instance: str,
    background: int,
    plan: str | None,
    redo: bool,
    waive: Iterable[str] | None,
) -> Estimate:
    target, new = Store(store.expanduser()), instance.strip().lower() == "new"
    problems = Problems()
    number = 1 if new else _number(instance, problems)
    problems.raise_any()
    key = GridKey.checked(collection, category, number, background)
    require_shootable(target, key, new=new)
    with open_rig(rig) as opened:
        request = Request(key, plan_for(target, collection, plan, opened), new, redo, choose("--waive", waive, CHECKS))
        return dry_run(opened, target, request)
