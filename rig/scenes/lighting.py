"""Watches the light during a scene's capture: does each lamp shine, and as brightly as when the scene began?

No two views of a scene look alike, so amounts of light are compared from one pose to which the arm can return.
"""

import math
from collections.abc import Collection

from ingest.model.scene_records import LightLevels
from ingest.model.verdicts import Check
from rig.arm.paths import Workspace
from rig.checks.baseline import USUAL_LIMITS
from rig.checks.light import name_of, share_off
from rig.checks.result import CheckResult, against_limit, worst
from rig.checks.scenes.view import check_carried_lamp, check_lamps
from rig.engine.sweep import Sweep
from rig.scenes.route import Stop, lamp_parked
from rig.scenes.viewer import Viewer, ViewShots

_UNVERIFIED = CheckResult("light", "unverified")
TRIAL_EVERY = 5  # batches, at the most. Views that are compared with recent ones would miss a very slow fade


class SceneLighting:
    """The check `light` for one scene. `levels` are those of its first run, if it has had one."""

    def __init__(
        self, viewer: Viewer, workspace: Workspace, waived: Collection[Check], levels: LightLevels | None
    ) -> None:
        self.levels = levels
        self._viewer = viewer
        self._workspace = workspace
        self._rig = rig = viewer.shooter.rig
        self._waived = "light" in waived
        self._singles = [] if rig.manual_lamps else [frozenset({lamp}) for lamp in sorted(rig.all_lamps)]
        self._trials_to_skip = 0

    def doubt(self) -> None:
        """Try the lamps after the next batch, as the views that it is compared with may have been wrongly lit."""
        self._trials_to_skip = 0

    def as_at_first(self, stop: Stop) -> CheckResult:
        """Go to this stop, and hold each light against the levels that were first seen from there."""
        if self._waived:
            return _UNVERIFIED
        viewer = self._viewer
        viewer.go(stop.stance)
        lights = list(dict.fromkeys([*self._singles, viewer.lamps]))
        if not (sweep := self._seen([*[frozenset()] * bool(self._singles), *lights])):
            return _UNVERIFIED
        if (shining := self._shining(sweep)).failed:
            return shining
        now = tuple(float(frame.radiance.mean()) for frame in sweep.frames[viewer.camera])
        joints_deg = tuple(round(joint, 1) for joints in stop.stance for joint in joints)
        if not (self.levels and self.levels.joints_deg == joints_deg and len(self.levels.levels) == len(now)):
            self.levels = LightLevels(joints_deg=joints_deg, levels=now)
        limit, results = self._rig.settings.checks.limits.get("light", USUAL_LIMITS["light"]), []
        for lamps, then, seen in zip(lights, self.levels.levels, now, strict=True):
            share = (seen + 1e-9) / (then + 1e-9)
            fault = (
                f"{{camera}} sees {share:.0%} of the light that came from {name_of(lamps)} when this scene began. "
                "Check the bulbs, and for light from outside."
            )
            results.append(against_limit("light", share_off(math.log(share)), limit, fault))
        return worst(*results)

    def after_batch(self, last: ViewShots, *, lit_as_before: bool) -> CheckResult:
        """From a batch's last view: do the rig's lamps shine, and the one on an arm? If every view of the batch was
        `lit_as_before`, they do as at the last trial, and need not be switched."""
        if self._waived:
            return _UNVERIFIED
        if lit_as_before and self._trials_to_skip:
            self._trials_to_skip -= 1
            return CheckResult("light", "passed")
        viewer = self._viewer
        sweep = self._seen([frozenset(), *self._singles]) if self._singles else None
        results = [self._shining(sweep) if sweep else _UNVERIFIED]
        self._trials_to_skip = TRIAL_EVERY - 1 if results[0].verdict == "passed" else 0
        if last.stop.lamp:
            viewer.go(lamp_parked(self._workspace, last.stop.stance))
            last.sweep.collect()
            if (parked := self._seen([viewer.lamps])) and not last.sweep.damaged:
                aimed = last.sweep.frames[viewer.camera][-1]
                results.append(check_carried_lamp(aimed, parked.frames[viewer.camera][0]))
        return max(results, key=lambda result: (result.failed, result.verdict != "passed"))

    def _seen(self, lights: list[frozenset[int]]) -> Sweep | None:
        """None if a frame came damaged."""
        sweep = self._viewer.look(lights)
        sweep.collect()
        return None if sweep.damaged else sweep

    def _shining(self, sweep: Sweep) -> CheckResult:
        camera = self._viewer.camera
        if not self._singles:
            return _UNVERIFIED
        return check_lamps(sweep.dark[camera], sweep.frames[camera][: len(self._singles)])
