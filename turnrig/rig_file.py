"""From `--rig` to an open rig, on the physical bench or the simulated one."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ingest.errors import InputError, Problems
from rig.connections import Rig
from rig.seams import Bench, Operator
from rig.settings import RigSettings
from rig.toml_file import read_toml, validated
from turnrig.terminal import Terminal

if TYPE_CHECKING:
    from hardware_sim.bench import SimBench


def open_rig(rig: str | Path, *, yes: bool = False) -> Rig:
    """`sim` or a rig file. Use it in `with`, for as many captures as you like. `yes` confirms each placement."""
    return load_rig(rig, Terminal(yes=yes))


def load_rig(name_or_path: str | Path, operator: Operator) -> Rig:
    """Opens no device yet. A simulated rig brings its own operator."""
    if str(name_or_path).lower() == "sim":
        return simulated_rig({})[0]
    path = Path(name_or_path).expanduser()
    tables = read_toml(path, "rig file")
    if "sim" in tables:
        return simulated_rig(tables, path)[0]
    from rig.drivers.host import HostClock, HostDiscovery

    settings = validated(RigSettings, tables, path)
    return Rig(Bench(HostClock(), HostDiscovery(settings.video.backend), operator, "physical"), settings)


def simulated_rig(tables: Mapping[str, Any], path: Path | None = None) -> tuple[Rig, "SimBench"]:
    """`tables` are those of a rig file. Relative paths in `[sim]` count from the folder of `path`."""
    from hardware_sim.bench import SimBench, with_devices
    from hardware_sim.settings import SimSettings

    source = path or "The simulated rig"
    devices = with_devices({name: table for name, table in tables.items() if name != "sim"})
    problems = Problems()
    with problems:
        sim = validated(SimSettings, tables.get("sim", {}), source, "sim")
    with problems:
        settings = validated(RigSettings, devices, source)
    problems.raise_any()
    try:
        bench = SimBench(sim.beside(path.parent if path else Path()), settings.model_dump())
    except (ValueError, OSError) as error:
        raise InputError(f"{source}: {error}.") from error
    cameras = tuple(
        camera.model_copy(update={key: value for key, value in factory.items() if key not in camera.model_fields_set})
        for camera, factory in zip(settings.cameras, bench.factory_settings(), strict=True)
    )
    return Rig(bench.seams, settings.model_copy(update={"cameras": cameras})), bench
