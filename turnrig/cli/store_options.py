"""What the commands on a store's records share: opening a store without captures, and groups of subcommands."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from ingest.errors import InputError

if TYPE_CHECKING:
    from ingest.store import Store

NotesOption = Annotated[str | None, Option(metavar="TEXT", help="How to know it. A session shows this.")]


def lab_store(path: Path, *, make: bool = False, operator: str | None = None) -> "Store":
    """Opens a store that need not have had a capture yet. With `make`, its folder need not exist either."""
    from ingest.store import Store

    store = Store(path, operator=operator)
    store.admit(store.origin() or "physical")
    if not make and not (store.root / "meta").is_dir():
        raise InputError(f"There is no store at {store.root}. `turnrig instance add` starts one.")
    return store


def group(app: Typer, name: str, purpose: str, example: str, /, **commands: Callable[..., None]) -> None:
    """Adds `turnrig NAME`, with a subcommand for each keyword. A trailing underscore is dropped: `import_`."""
    inner = Typer(help=f"{purpose}\n\nExample: turnrig {name} {example}", no_args_is_help=True, rich_markup_mode=None)
    for word, command in commands.items():
        inner.command(word.rstrip("_"))(command)
    app.add_typer(inner, name=name)
