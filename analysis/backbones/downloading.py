"""Turns a failed download of pretrained weights into an error that says what to do."""

import re
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from ingest.errors import InputError, Part, UseOption

_SILENCE_LIMIT_S = 30


@contextmanager
def downloading(name: str, *advice: Part) -> Iterator[None]:
    """Explains a failed download, limits the wait for a silent server, and keeps the libraries off stdout."""
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_SILENCE_LIMIT_S)  # torch.hub sets none
    try:
        with redirect_stdout(sys.stderr):  # torch.hub announces a download on stdout, where the JSON goes
            yield
    except InputError:
        raise
    except Exception as error:  # urllib, the hub's client, timm and transformers each have their own
        raise InputError(
            f"The pretrained weights of {name} cannot be had ({first_sentence(error)}).",
            *advice,
            UseOption("weights", "make a trial without any", "random"),
        ) from error
    finally:
        socket.setdefaulttimeout(before)


def first_sentence(error: Exception) -> str:
    return re.split(r"\n|\. ", str(error).strip())[0][:200]
