"""Which serial port is the table's and which the lamps'. Only a port that was chosen is opened."""

from collections.abc import Collection

from ingest.model.axes import MOST_LAMPS
from rig.config.settings import LampSettings, RigSettings, TurntableSettings
from rig.control.connections import Rig
from rig.devices import DeviceError
from rig.seams import Bench, Listed
from rig.setup.questions import Arrange, Choose, Confirm, Interviewee, Number, Topic, ask

_MOST_RELAYS = 32
_NUMATO = "2a19"
_LOOKS_LIKE = {
    "1a86:55d3": "an arm's servo adapter",
    "2341": "an Arduino",
    "1a86": "an LCUS relay board, or an Arduino clone",
    _NUMATO: "a Numato board",
}


def choose_table(bench: Bench, person: Interviewee) -> TurntableSettings:
    while port := choose_port(bench, person, "table_port", "the turntable's GRBL board", "I turn it by hand"):
        text = "How many steps turn the plate once? 200 a motor turn, times 16 microsteps, times any gear ratio."
        steps = ask(person, Number(topic="steps_per_turn", text=text, default="3200", most=10_000_000))
        settings = TurntableSettings(port=port.name, steps_per_turn=steps)
        try:
            with Rig(bench, RigSettings(turntable=settings)) as rig:
                rig.table()
        except DeviceError as error:
            person.tell(str(error))
            continue
        index = ask(person, Confirm(topic="index", text="It answers. Has the table an index switch?", default="n"))
        return settings.model_copy(update={"index": index})
    return TurntableSettings.model_validate({"driver": "manual"})


def choose_lamps(bench: Bench, person: Interviewee, taken: Collection[str | None]) -> LampSettings:
    """Its relays are not yet in the lamps' order."""
    while port := choose_port(bench, person, "lamp_port", "the lamps' relay board", "I switch them by hand", taken):
        boards = {"lcus": "LCUS, or a look-alike with a CH340 chip", "numato": "Numato, classic series"}
        likely = "numato" if _maker(port) == _NUMATO else "lcus"
        driver = ask(person, Choose(topic="board", text="Which board is it?", options=boards, default=likely))
        text = "Which relays, counted from 1, have a lamp? Only these will be switched. Such as: 1 2 5, or 1-8"
        labels = tuple(str(relay + 1) for relay in range(_MOST_RELAYS))
        relays = ask(person, Arrange(topic="relays", text=text, labels=labels, most=MOST_LAMPS, default="1 2 3 4"))
        settings = LampSettings.model_validate({"driver": driver, "port": port.name, "relays": relays})
        try:
            with Rig(bench, RigSettings(lamps=settings)) as rig:
                rig.lamps()
        except DeviceError as error:
            person.tell(str(error))
            continue
        return settings
    text = "How many lamps are there? Number them clockwise seen from above, starting on camera 0's right."
    count = ask(person, Number(topic="lamp_count", text=text, most=MOST_LAMPS))
    return LampSettings.model_validate({"driver": "manual", "relays": range(1, count + 1)})


def choose_port(
    bench: Bench, person: Interviewee, topic: Topic, device: str, by_hand: str, taken: Collection[str | None] = ()
) -> Listed | None:
    """None for `manual`. No port is the default, so that Enter alone sends nothing anywhere."""
    while True:
        ports = {str(n): port for n, port in enumerate(bench.discovery.serial_ports(), 1) if port.name not in taken}
        options = {key: _describe(port) for key, port in ports.items()}
        options |= {"manual": f"None: {by_hand}", "again": "List the ports again. Unplug a board to see which one goes"}
        text = f"Which port is {device} on?" + ("" if ports else " There is no free serial port now.")
        chosen = ask(person, Choose(topic=topic, text=text, options=options))
        if chosen != "again":
            return ports.get(chosen)


def _describe(port: Listed) -> str:
    kind = _LOOKS_LIKE.get(port.usb_id or "") or _LOOKS_LIKE.get(_maker(port))
    return f"{port.name}\n{port.description}" + (f": looks like {kind}" if kind else "")


def _maker(port: Listed) -> str:
    return (port.usb_id or "").partition(":")[0]
