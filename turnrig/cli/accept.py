"""`accept`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from turnrig.cli.options import (
    BackgroundOption,
    CategoryOption,
    CollectionOption,
    InstanceOption,
    JsonOption,
    StoreOption,
    report,
)


def accept(
    store: StoreOption,
    category: CategoryOption,
    instance: InstanceOption,
    background: BackgroundOption,
    collection: CollectionOption = "main",
    learn: Annotated[
        Path | None, Option(metavar="RIG.toml", help="Also loosen this rig's limits, so that such pictures pass.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Overrule a false alarm: fill a grid's missing cells with its newest rejected pictures, marked as accepted.

    Look at them in aside/ first. `query --verdict accepted` finds them later.

    Example: turnrig accept --store data --category car --instance 1 --background 7
    """
    from ingest.curation import accepting
    from ingest.model.names import GridKey
    from turnrig.api import calibrating
    from turnrig.api.dataset import open_store

    key = GridKey.checked(collection, category, instance, background)
    learner = calibrating.LimitLearner(learn) if learn else None
    accepted, manifest, reasons = accepting.accept(open_store(store).store, key)
    learned, refused = learner.learn_from(manifest) if learner else ({}, [])
    missing = len(manifest.missing)
    rest = f"{missing} cells are still missing; `turnrig capture` shoots them." if missing else "The grid is complete."
    facts = {"accepted": accepted, "missing": missing, "complete": manifest.complete, "reasons": reasons}
    overruled = "".join(f"From {folder}: {reason}\n" for folder, reason in reasons.items())
    lessons = [
        f"\nThe limit of `{check}` is now {limit:g}, until the next calibration." for check, limit in learned.items()
    ]
    lessons += [f"\n`{check}` was not loosened: that far off, it would pass real faults too." for check in refused]
    facts |= {"learned": learned, "not_learned": refused}
    report(as_json, facts, f"{overruled}Accepted {accepted} images of {key}. {rest}{''.join(lessons)}")


def register(app: Typer) -> None:
    app.command()(accept)
