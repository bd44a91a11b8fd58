"""Setup and doctor from Python: each gets its bench, and the person at the terminal."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingest.errors import InputError
from ingest.model.names import MAIN
from ingest.store import Store
from rig.config.plan import load_plan
from rig.doctor.report import Diagnosis, Report
from rig.drivers.host import HostClock, HostDiscovery
from rig.seams import Bench
from rig.setup.questions import Interviewee
from rig.setup.rig_text import table_text
from turnrig.api.capturing import chosen_plan, one_opencv_thread
from turnrig.api.rig_file import open_rig, simulated_rig
from turnrig.terminal.capture import Terminal
from turnrig.terminal.setup import TerminalPerson

if TYPE_CHECKING:
    from rig.setup.interview import SetUp


def setup(
    path: Path, sim: Mapping[str, Any] | None = None, person: Interviewee | None = None, arms: int = 0
) -> "SetUp":
    """Writes a rig file by asking a person. `sim` has the `seed` and `parts` of a simulated bench to practise on."""
    from rig.setup.interview import set_up

    terminal = Terminal()
    person = person or TerminalPerson(terminal)
    if sim is None:
        return set_up(Bench(HostClock(), HostDiscovery(), terminal, "physical"), person, path, arms=arms)
    rig, bench = simulated_rig({"sim": sim})
    appendix = table_text(
        "sim",
        "This rig is simulated.",
        {
            "seed": (sim["seed"], "how its bench is wired"),
            "stamp": (False, "true writes the truth into the top rows of each frame"),
        },
    )
    parts = {"cameras": (len(bench.cameras), ""), "lamps": (bench.wiring.lamps, "")}
    parts |= {"stills": (len(bench.stills), "")} if bench.stills else {}
    parts |= {"arms": (len(bench.arms), "")} if bench.arms else {}
    for number, arm in enumerate(bench.wiring.arms):
        person.tell(f"On this bench arm {number} stands at {arm['base_mm']}, and faces {arm['heading_deg']}.")
    return set_up(rig.bench, person, path, appendix + table_text("sim.parts", "What is on the bench.", parts), arms)


def doctor(rig: str | Path, store: Path | None, plan: str | None, listen: Callable[[Diagnosis], None]) -> Report:
    """Tests every device. A calibration that cannot be used is one of the faults, and the rest goes on without it."""
    from rig.doctor.examination import examine

    report, target = Report(listen), Store(store) if store else None
    opened = open_rig(rig, calibrated=False)
    try:
        opened = open_rig(rig)
    except InputError as error:
        report.add("fault", "calibration", "file", error.message)
    with opened, one_opencv_thread():
        chosen = chosen_plan(target, MAIN, plan) if target else plan and load_plan(plan)
        examine(opened, chosen or opened.fullest_plan(), target, report)
    return report
