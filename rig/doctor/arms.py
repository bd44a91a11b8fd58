"""Tests the arms: does each answer, is it cool and free, does it follow its goals, and does its camera work?"""

import numpy as np

from ingest.errors import Message, RunCommand, TurnrigError
from rig.arm.kinematics import JOINTS, Unreachable
from rig.config.plan import Plan
from rig.config.settings import arm_camera
from rig.control.arm_by_hand import blind_mover
from rig.control.arm_mover import Mover
from rig.control.by_hand import snap
from rig.control.connections import Rig
from rig.doctor.report import Report

_NOD_DEG = (6, 6, -12, -6, 6)  # from the park pose: up, and more than play and sag can hide
_PLAN = Plan(size=(640, 480))  # the size that every webcam has
_NOT_PARKED = Message("Only a parked arm is tested.", RunCommand("arm park", to="park it"))


def check_arms(rig: Rig, report: Report) -> None:
    """Only a parked arm is moved, and it ends parked."""
    numbers = range(len(rig.settings.arms))
    sound = [number for number in numbers if _check_servos(rig, number, report)]
    if sound and len(sound) == len(numbers):
        _check_motion(rig, report)
    else:
        for number in sound:
            report.add("unchecked", f"arm {number}", "motion", "No arm moves until the other is mended.")
    for number in numbers:
        _check_camera(rig, number, report)


def _check_servos(rig: Rig, number: int, report: Report) -> bool:
    subject = f"arm {number}"
    try:
        joints = rig.arm(number).readings()
    except TurnrigError as error:
        report.add("fault", subject, "connection", error.message)
        return False
    if troubled := [joint for joint in joints if joint.trouble]:
        for joint in troubled:
            report.add("fault", subject, "servos", f"Its {joint.name} servo {joint.trouble}.")
        return False
    volts, celsius = min(joint.volts for joint in joints), max(joint.celsius for joint in joints)
    report.add(
        "ok", subject, "servos", f"Its servos answer and are calibrated, at {volts:.1f} V and up to {celsius} C."
    )
    return True


def _check_motion(rig: Rig, report: Report) -> None:
    mover = blind_mover(rig)
    for number in range(len(rig.settings.arms)):
        subject = f"arm {number}"
        try:
            if fault := mover.workspace.fault(number, mover.workspace.park(number)):
                report.add(
                    "fault", subject, "park", f"At its park pose {fault}. Change `park_deg`, or what is near it."
                )
            elif not mover.parked(number):
                report.add("unchecked", subject, "motion", _NOT_PARKED)
            else:
                report.add("ok", subject, "motion", _nod(mover, number))
        except Unreachable as refusal:
            report.add("unchecked", subject, "motion", f"It has no room for the test. {refusal}")
        except TurnrigError as error:
            report.add("fault", subject, "motion", error.message)
            return


def _nod(mover: Mover, number: int) -> str:
    park = mover.workspace.park(number)
    goal = np.add(park, _NOD_DEG)
    mover.start(number, tuple(goal))
    mover.finish()
    off_deg = np.abs(goal - mover.measure(number))
    mover.park([number])
    return f"Every joint moves, to within {off_deg.max():.1f} degrees of its goal ({JOINTS[off_deg.argmax()]})."


def _check_camera(rig: Rig, number: int, report: Report) -> None:
    if (settings := rig.settings.arms[number].camera) is None:
        return
    subject, camera = f"arm {number}", arm_camera(number)
    lamps = None if rig.manual_lamps or any("lamp" in fault.subject for fault in report.faults) else rig.all_lamps
    try:
        snap(rig, camera, _PLAN, lamps or None, live=True)
    except TurnrigError as error:
        report.add("fault", subject, "camera", error.message)
    else:
        report.add("ok", subject, "camera", "Its camera sends live, whole pictures.")
        if settings.focus is None and rig.camera(camera).settings["focus"] is not None:
            message = Message(
                "Its camera has no `focus` in the rig file.", RunCommand(f"snap --camera {camera}", "try some")
            )
            report.add("warning", subject, "focus", message)
    finally:
        rig.drop_lamps()
        rig.drop_camera(camera)
