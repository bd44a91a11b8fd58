"""`accept`."""

from typer import Typer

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
    as_json: JsonOption = False,
) -> None:
    """Overrule a false alarm: fill a grid's missing cells with its newest rejected pictures, marked as accepted.

    Look at them in aside/ first. `query --verdict accepted` finds them later.

    Example: turnrig accept --store data --category car --instance 1 --background 7
    """
    from ingest import accepting
    from ingest.names import GridKey
    from turnrig.dataset import open_store

    key = GridKey.checked(collection, category, instance, background)
    accepted, manifest, reasons = accepting.accept(open_store(store).store, key)
    missing = len(manifest.missing)
    rest = f"{missing} cells are still missing; `turnrig capture` shoots them." if missing else "The grid is complete."
    facts = {"accepted": accepted, "missing": missing, "complete": manifest.complete, "reasons": reasons}
    overruled = "".join(f"From {folder}: {reason}\n" for folder, reason in reasons.items())
    report(as_json, facts, f"{overruled}Accepted {accepted} images of {key}. {rest}")


def register(app: Typer) -> None:
    app.command()(accept)
