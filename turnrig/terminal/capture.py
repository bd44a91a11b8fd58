"""The person at the terminal: prompts, and a capture's progress. All of it goes to stderr."""

import sys
from typing import TYPE_CHECKING

from ingest.errors import InputError, Part
from rig.control.events import Event, Progress, Restart, Retrying, RigFree
from rig.seams import LayOut, Place, PlaceSheet, Prompt, SwitchByHand, TurnByHand
from turnrig.terminal.wording import worded

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

_SHEETS = {
    "page": "Clear the table, and lay a page of black print on white paper flat across its centre.",
    "board": "Clear the table, and lay the calibration board flat across its centre.",
    "tilted board": "Raise one edge of the board by about 5 cm, on something that turns with the table.",
}


def at_terminal() -> bool:
    """Whether a person can type an answer."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    if sys.platform == "win32" and sys.stdin is sys.__stdin__:  # where NUL passes for a terminal too
        import ctypes
        import msvcrt

        handle = ctypes.c_void_p(msvcrt.get_osfhandle(sys.stdin.fileno()))
        return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True


class Terminal:
    """Asks the operator, and shows progress. `yes` confirms each placement."""

    def __init__(self, *, yes: bool = False) -> None:
        self._yes = yes
        self._bar: Bar | None = None
        self._tenths = 0

    def ask(self, prompt: Prompt) -> None:
        placing = isinstance(prompt, Place | LayOut | PlaceSheet) and prompt != PlaceSheet("tilted board")
        if not (placing and self._yes):
            remedy = "Add --yes to confirm that it is in place." if placing else "Run the same command in a terminal."
            self.input(f"{wording(prompt)} Then press Enter.", remedy)

    def decide(self, question: Restart) -> bool:
        text = (
            f"The table is not known to show the setup of the stored images of {question.key}. {question.why}\n"
            "Shoot that grid again from its start? Its images stay until the new grid is whole. [y/N]"
        )
        remedy = "If this is another object, give it its own --instance number. If it is the same, add --redo."
        return self.input(text, remedy).strip().lower() in ("y", "yes")

    def input(self, text: str, *remedy: Part) -> str:
        """`remedy` says what to do where there is no terminal."""
        if not at_terminal():
            raise InputError(f"{text.removesuffix(' [y/N]')}\nThere is no terminal to ask at.", *remedy)
        self.end_progress()
        print(f"\a{text} ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        if not answer:
            raise KeyboardInterrupt
        return answer

    def show(self, event: Event) -> None:
        if isinstance(event, RigFree):
            self.end_progress()
        elif isinstance(event, Retrying):
            print(f"{worded(event.message)} Trying again.", file=sys.stderr)
        elif isinstance(event, Progress):
            self._show_progress(event)

    def _show_progress(self, event: Progress) -> None:
        if sys.stderr.isatty():
            bar = self._bar or self._start_bar(event)
            bar.update(bar.task_ids[0], completed=event.shot)
        elif (tenths := 10 * event.shot // event.planned) != self._tenths:  # a log gets a line for each tenth
            self._tenths = tenths
            print(f"{event.key} [{'#' * tenths:.<10}] {event.shot}/{event.planned}", file=sys.stderr)

    def _start_bar(self, event: Progress) -> "Bar":
        from rich import progress
        from rich.console import Console

        columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
        self._bar = progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=5)
        self._bar.add_task(str(event.key), total=event.planned, completed=event.shot)
        self._bar.start()
        return self._bar

    def end_progress(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar, self._tenths = None, 0


def wording(prompt: Prompt) -> str:
    match prompt:
        case PlaceSheet(sheet):
            return _SHEETS[sheet]
        case LayOut():
            return _lay_out(prompt)
        case SwitchByHand(lamps):
            on = ", ".join(map(str, sorted(lamps)))
            return f"Switch on only lamp{'s' * (len(lamps) > 1)} {on}." if on else "Switch all lamps off."
        case TurnByHand(angle_deg):
            where = "that far clockwise of facing camera 0" if angle_deg else "the object faces camera 0"
            return f"Turn the plate by hand to {angle_deg:g} degrees: {where}."
    what = f"{prompt.category} {prompt.instance} on background {prompt.background}"
    if prompt.again:
        return f"This grid is unfinished. Check that {what} is still on the table, and do not touch it."
    if prompt.category == "calibration":
        return _SHEETS["board"]
    return f"Put {what}, at the table's centre and facing camera 0."


def _lay_out(prompt: LayOut) -> str:
    sheet = f"background {prompt.background}, {prompt.map_mm[0]:g} x {prompt.map_mm[1]:g} mm"
    first = "Check that all is still as it was, on" if prompt.again else "Lay out these objects on"
    lines = [
        f"  {one.name} at ({one.x_mm:g}, {one.y_mm:g}), facing {one.heading_deg:g} degrees" for one in prompt.objects
    ]
    how = "Places are millimetres from its middle; headings are clockwise from its top."
    return "\n".join([f"{first} the map of {sheet}. {how}", *lines, "Keep clear of the arm: it will move."])
