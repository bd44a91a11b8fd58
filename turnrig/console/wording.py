"""Words the core's messages for the browser, where a remedy is a button or a page, and no flag or path helps."""

import re

from ingest.errors import Argument, DropOption, Message, Remedy, RunCommand, UseOption
from ingest.model.axes import Axes, Light
from ingest.model.names import Cell

# By the words that a command starts with.
_BUTTONS = {
    "calibrate --print-board": "use the link under Calibrate on the Rig page",
    "calibrate": "press Calibrate on the Rig page",
    "doctor": "run the doctor on the Rig page",
    "accept": "open the grid under Flagged",
    "relabel": "open the grid and press Relabel",
    "restore": "open it and press Restore",
    "recrop": "open the category under Coverage and press Recrop",
    "category": "go to Coverage, Categories",
    "instance": "open its category under Coverage",
    "background": "go to Coverage, Backgrounds",
    "worklist": "press Plan the worklist on the Capture page",
}
_TICK_BOXES = {"swap": "Swap the two", "new_tags": "It is a new tag"}
_DEVICE = r"/dev/[^\s,;()]*[^\s,;().]"
_NAMED_DEVICES = rf" \({_DEVICE}\)| [A-Z][\w ]+: {_DEVICE}(, {_DEVICE})*\."  # after a name, or as a list


def in_browser(message: str) -> str:
    text = re.sub(_NAMED_DEVICES, "", Message(message).worded(_as_buttons))
    text = re.sub(_DEVICE, lambda path: path[0].rpartition("/")[2], text)
    return re.sub(r"`([^`]*)`", "\u201c\\1\u201d", text)


def cause_of(message: str) -> str:
    """A message without its remedies, for a page that offers them as buttons."""
    return in_browser(Message(message).without_remedies)


def _as_buttons(part: Argument | Remedy) -> str:
    match part:
        case Argument(name):
            return f"`{name.replace('_', ' ')}`"
        case UseOption(name, to) if name in _TICK_BOXES:
            return f"To {to}, tick `{_TICK_BOXES[name]}`."
        case UseOption("side" | "size_mm" as name, to):
            return f"To {to}, fill in {'the side of the crop' if name == 'side' else 'its longest side'}."
        case DropOption(name, to) if name in _TICK_BOXES:
            return f"To {to}, untick `{_TICK_BOXES[name]}`."
        case RunCommand(command, to):
            button = next((words for start, words in _BUTTONS.items() if command.startswith(start)), None)
            name = command.partition(" --")[0]
            return f"To {to}, {button or f'someone must run `turnrig {name}` in a terminal'}."
    return ""  # the console has no such option


def light_name(light: Light) -> str:
    lamps = f"lamp{'s' * (len(light.lamps) > 1)} {' '.join(map(str, sorted(light.lamps)))}"
    return f"{lamps}, {light.stops:+g} stops" if light.stops else lamps


def focus_name(steps: int) -> str:
    return f"{steps:+} from base" if steps else "base"


def cell_name(cell: Cell, axes: Axes) -> str:
    """The caption of a picture."""
    steps = axes.focus_steps[cell.focus]
    focus = f", focus {steps:+}" if steps else ""
    return f"Camera {cell.camera}, {axes.angles_deg[cell.rotation]:g}°, {light_name(axes.light(cell.light))}{focus}"
