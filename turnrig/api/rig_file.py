"""From `--rig` to an open rig, on the physical bench or the simulated one."""

import platform
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingest.errors import InputError, Problems
from ingest.mounts import local_path
from rig.calibration import saved
from rig.config.settings import RigSettings
from rig.config.toml_file import read_toml, validated
from rig.control.connections import Rig
from rig.seams import Bench, Operator
from turnrig.terminal.capture import Terminal

if TYPE_CHECKING:
    from hardware_sim.bench import SimBench


def open_rig(rig: str | Path, *, yes: bool = False, calibrated: bool = True) -> Rig:
    """Opens `sim` or a rig file, for any number of captures inside `with`. `yes` confirms each placement."""
    return load_rig(rig, Terminal(yes=yes), calibrated=calibrated)


def rig_path(name_or_path: str | Path) -> Path | None:
    """The path of a rig file, or None for `sim`."""
    return None if str(name_or_path).lower() == "sim" else local_path(name_or_path)


def load_rig(name_or_path: str | Path, operator: Operator, *, calibrated: bool = True) -> Rig:
    """Reads a rig file and, if `calibrated`, its calibration. Opens no device. A simulated rig ignores `operator`."""
    if (path := rig_path(name_or_path)) is None:
        return simulated_rig({}, calibrated=calibrated)[0]
    rig = _from_file(path, operator, calibrated)
    rig.name = f"{path.stem}@{platform.node().partition('.')[0]}".replace(",", "")
    return rig


def _from_file(path: Path, operator: Operator, calibrated: bool) -> Rig:
    tables = read_toml(path, "rig file")
    if "sim" in tables:
        return simulated_rig(tables, path, calibrated=calibrated)[0]
    from rig.drivers.host import HostClock, HostDiscovery

    settings = validated(RigSettings, tables, path).beside(path.parent)
    bench = Bench(HostClock(), HostDiscovery(settings.video), operator, "physical")
    return Rig(bench, *saved.calibrated(path, settings, bench.origin)) if calibrated else Rig(bench, settings)


def simulated_rig(
    tables: Mapping[str, Any], path: Path | None = None, *, calibrated: bool = True
) -> tuple[Rig, "SimBench"]:
    """A rig on emulators, and their bench, from a rig file's tables. Relative paths count from `path`'s folder."""
    from hardware_sim.bench import SimBench, with_devices
    from hardware_sim.settings import SimSettings

    source, folder = path or "The simulated rig", path.parent if path else Path()
    devices = with_devices({name: table for name, table in tables.items() if name != "sim"}, tables.get("sim"))
    problems = Problems()
    with problems:
        sim = validated(SimSettings, tables.get("sim", {}), source, "sim")
    with problems:
        settings = validated(RigSettings, devices, source).beside(folder)
    problems.raise_any()
    try:
        bench = SimBench(sim.beside(folder), settings.model_dump())
    except (ValueError, OSError) as error:
        raise InputError(f"{source}: {error}.") from error
    if not calibrated:
        return Rig(bench.seams, settings), bench
    settings, calibration = saved.calibrated(path, settings, "simulated") if path else (settings, None)
    if calibration is None:  # so that the simulator works out of the box
        settings = saved.filled(settings, bench.factory_settings(), bench.factory_timing())
    # `turnrig calibrate` measures the arch alone.
    arms = tuple(
        arm.model_copy(update={"camera": arm.camera.model_copy(update={"focus": bench.arm_focus(number)})})
        if arm.camera and arm.camera.focus is None
        else arm
        for number, arm in enumerate(settings.arms)
    )
    return Rig(bench.seams, settings.model_copy(update={"arms": arms}), calibration), bench
