"""Reports Ctrl-C in a command that can simply be run again."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from typer import Exit

from turnrig.cli.options import report


@contextmanager
def resumable(as_json: bool, advice: str = "Run the same command to continue.") -> Iterator[None]:
    """Turns Ctrl-C into a line of advice and exit status 130."""
    try:
        yield
    except KeyboardInterrupt:
        if as_json:
            report(as_json, {"complete": False, "error": "Interrupted."}, "")
        print(f"Interrupted. {advice}", file=sys.stderr)
        raise Exit(130) from None
