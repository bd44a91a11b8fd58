"""Which port each arm is on, what it carries, and where it stands. No arm moves."""

from collections.abc import Collection
from pathlib import Path

from ingest.errors import InputError
from rig.arm.paths import Workspace
from rig.config.settings import ArmSettings, LampSettings, RigSettings
from rig.config.toml_file import validated
from rig.control.connections import Rig
from rig.devices import DeviceError
from rig.seams import Bench
from rig.setup.arch import survey
from rig.setup.pictures import write_sheet
from rig.setup.ports import choose_port
from rig.setup.questions import Choose, Interviewee, Measures, ask

_BASE = (
    "Where does its base stand? Measure to the point on its underside that is 39 mm behind the pan axis.\n"
    "Give x, y and z in mm from the map's middle: to the right, to the top, and up. Such as: 0 -280 0"
)
_TOOL = (
    "With the upper arm upright and the rest stretched out level, the {} must point straight down.\n"
    "How many mm ahead of, to the left of and above the gripper's tip is it then?"
)


def choose_arms(
    bench: Bench, person: Interviewee, count: int, lamps: LampSettings, taken: Collection[str | None], folder: Path
) -> tuple[ArmSettings, ...]:
    arms: list[ArmSettings] = []
    while len(arms) < count and (port := _port(bench, person, len(arms), [*taken, *(arm.port for arm in arms)])):
        text, options = "It answers. Does it carry a camera or a lamp?", {"camera": "", "lamp": ""}
        likely = "lamp" if any(arm.camera for arm in arms) else "camera"
        carries = ask(person, Choose(topic="carries", text=text, options=options, default=likely))
        table: dict[str, object] = {"port": port, "carries": carries}
        if carries == "camera":
            used = [arm.camera.device for arm in arms if arm.camera]
            table["camera"] = {"device": _camera(bench, person, lamps, used, folder)}
        arms.append(_placed(person, table, "lens" if carries == "camera" else "lamp", arms))
    return tuple(arms)


def _port(bench: Bench, person: Interviewee, number: int, taken: Collection[str | None]) -> str | None:
    while port := choose_port(bench, person, "arm_port", f"arm {number}", "leave it out", taken):
        try:
            with Rig(bench, RigSettings(arms=(ArmSettings(port=port.name, carries="lamp", base_mm=(0, 0, 0)),))) as rig:
                rig.arm(0)
        except DeviceError as error:
            person.tell(str(error).replace("Arm 0", "The arm"))
        else:
            return port.name
    return None


def _camera(bench: Bench, person: Interviewee, lamps: LampSettings, taken: Collection[str], folder: Path) -> str:
    while True:
        cameras, pictures = survey(bench, person, lamps, taken)
        options = dict.fromkeys(pictures, "") | {"again": "Take new pictures. Cover the arm's lens to see which it is"}
        sheet = write_sheet(folder / "arm-camera.jpg", pictures)
        chosen = ask(
            person, Choose(topic="arm_camera", text="Which picture is the arm's?", options=options, picture=sheet)
        )
        if chosen != "again":
            return cameras[chosen].device


def _placed(person: Interviewee, table: dict[str, object], tool: str, others: list[ArmSettings]) -> ArmSettings:
    while True:
        table["base_mm"] = ask(person, Measures(topic="arm_base", text=_BASE, count=3))
        text = "Which way does it face, in degrees clockwise from the map's top?"
        (table["heading_deg"],) = ask(person, Measures(topic="arm_heading", text=text, count=1))
        table["tool_mm"] = ask(person, Measures(topic="arm_tool", text=_TOOL.format(tool), count=3, default="0 0 -25"))
        try:
            arm = validated(ArmSettings, table, "The arm")
        except InputError as error:
            person.tell(str(error))
            continue
        if not (fault := Workspace([*others, arm]).fault(len(others), arm.park_deg)):
            return arm
        person.tell(f"It could not park there: {fault}. Measure again, or move it.")
