"""Whether the libraries of an optional extra are installed."""

import shlex
import sys
from importlib.util import find_spec

from ingest.errors import Argument, InputError

_MODULES = {
    "analysis": ("matplotlib", "safetensors", "sklearn", "timm", "torch", "torchvision"),
    "cluster": ("distributed",),
    "mjpeg": ("simplejpeg",),
    "pandas": ("pandas",),
    "parquet": ("pyarrow",),
    "stills": ("gphoto2", "simplejpeg"),
}


def need_extra(extra: str, what: str | Argument = "This") -> None:
    """Imports none of them, which can take seconds."""
    if missing := [name for name in _MODULES[extra] if find_spec(name) is None]:
        # Only this interpreter's pip is sure to find this turnrig, and not to look for another of that name.
        command = shlex.join([sys.executable, "-m", "pip", "install", f"turnrig[{extra}]"])
        raise InputError(what, f"needs {', '.join(missing)}. Install the `{extra}` extra with: {command}")
