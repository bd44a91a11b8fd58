"""The rig's state as the pages get it."""

import time
from dataclasses import asdict, replace
from typing import Any, cast

from ingest.model.names import GridKey
from ingest.model.verdicts import CHECKS
from rig.doctor.report import Report
from rig.seams import Prompt
from rig.session_prompts import Finished, GridDone, Question, Stopped, Swap
from rig.sessions.changeover import look_alike_warning
from turnrig.console import addresses
from turnrig.console.bench.attendant import Attendant
from turnrig.console.bench.board import Failure, Filling
from turnrig.console.bench.errands import CalibrationRun
from turnrig.console.bench.mailbox import Posted
from turnrig.console.wording import cause_of, in_browser
from turnrig.terminal import capture as terminal
from turnrig.terminal import session as session_terminal

Facts = dict[str, Any]
_UPCOMING = 4


def summary(attendant: Attendant) -> Facts:
    """What every page shows."""
    posted, filling, alarm = attendant.mailbox.waiting, attendant.board.filling, attendant.errands.lamp_alarm
    activity: str = attendant.activity
    if attendant.stopping:
        activity = "stopping"
    elif posted and not isinstance(posted.question, Swap | Finished):
        activity = "asking"
    elif activity == "capturing" and attendant.rig.pause_requested.is_set():
        activity = "paused"
    elif activity == "waiting" and (attendant.problem or alarm):
        activity = "fault"
    share = filling.done / len(filling.planned) if filling and activity in ("capturing", "paused") else None
    return {"activity": activity, "share": share, "alarm": in_browser(alarm)}


def turn_sign(attendant: Attendant) -> str:
    """A string that changes whenever the operator has something else to do. The long poll waits for that."""
    posted = attendant.mailbox.waiting
    return f"{summary(attendant)['activity']}-{posted.ticket if posted else ''}"


def capture_state(attendant: Attendant) -> Facts:
    sign = turn_sign(attendant)  # first, so that a change meanwhile is asked for again
    board, posted, swap, session = attendant.board, attendant.mailbox.waiting, attendant.swap, attendant.session
    if posted and isinstance(posted.question, Swap):  # so that an item is never shown beside another's ticket
        swap = posted.question
    queue, skipped = (session.queue, tuple(session.result.skipped)) if session else ((), ())
    following = queue[queue.index(swap.key) + 1 :] if swap and swap.key in queue else ()
    upcoming = [*map(str, following[:_UPCOMING]), *(f"{key} (skipped)" for key in skipped[:_UPCOMING])]
    with board.lock:
        return summary(attendant) | {
            "sign": sign,
            "worklist": attendant.name,
            "problem": in_browser(attendant.problem),
            "question": _question(posted, len(skipped)) if posted else None,
            "item": _item(swap, attendant.on_table) if swap and swap.key in queue else None,
            "upcoming": upcoming[:_UPCOMING],
            "left": len(following) + len(skipped),
            "grid": _grid(board.filling) if board.filling else None,
            "failures": [_failure(failure) for failure in board.failures],
            "done": [_done(done) for done in board.done],
        }


def _question(posted: Posted, skipped: int = 0) -> Facts:
    question = posted.question
    if not isinstance(question, Question):
        done = [{"answer": "done", "label": "done", "key": "Enter"}]
        text = terminal.wording(cast(Prompt, question))
        return {"ticket": posted.ticket, "kind": "hand", "text": text, "answers": done}
    text, labels = session_terminal.wording(question), session_terminal.answer_labels(question)
    match question:
        case Swap():  # its notes and its place in the list stand apart
            text = session_terminal.wording(replace(question, object_notes="", background_notes="")).partition(". ")[2]
            labels["shoot"] = "continue" if question.unfinished else "start"
        case Stopped():
            text = cause_of(question.problem)
        case Finished() if skipped:
            text = f"Only what you skipped is left: {skipped:,} grid{'s' * (skipped > 1)}."
            labels["quit"] = "go on to those"
        case Finished():
            text, labels["quit"] = "That was the last grid of the worklist.", "finish"
    first, *others = question.answers
    keys = {first: "Enter"} | {answer: session_terminal.KEYS[answer] for answer in others if answer != "quit"}
    answers = [{"answer": answer, "label": labels[answer], "key": key} for answer, key in keys.items()]
    return {"ticket": posted.ticket, "kind": type(question).__name__, "text": text, "answers": answers}


def _item(swap: Swap, on_table: GridKey | None) -> Facts:
    key = swap.key
    return asdict(key) | {
        "address": addresses.series(key.series),
        "place": f"Grid {swap.position:,} of {swap.total:,}",
        "object_notes": swap.object_notes,
        "background_notes": swap.background_notes,
        "same_object": bool(on_table and (on_table.category, on_table.instance) == (key.category, key.instance)),
        "same_background": bool(on_table and on_table.background == key.background),
    }


def _grid(filling: Filling) -> Facts:
    return {
        "name": str(filling.key),
        "address": addresses.series(filling.key.series),
        "began": str(filling.began_ns),
        "axes": filling.axes,
        "marks": filling.marks(),
        "done": filling.done,
        "seconds_left": filling.seconds_left,
    }


def _failure(failure: Failure) -> Facts:
    return {
        "cause": failure.cause,
        "message": cause_of(failure.message),
        "times": failure.times,
        "address": addresses.series(failure.key.series),
        "pictures": [
            {"href": f"/capture/failed/{failure.number}/{n}", "caption": caption}
            for n, (_, caption) in enumerate(failure.pictures)
        ],
    }


def _done(done: GridDone) -> Facts:
    result = done.result
    key = GridKey(result.collection, result.category, result.instance, result.background)
    remarks = [f"{result.planned:,} images"] + [f"{result.reshot} reshot"] * bool(result.reshot)
    remarks += [f"unverified: {', '.join(result.unverified)}"] * bool(result.unverified)
    warning = in_browser(look_alike_warning(key.category, key.instance, done.looks_like)) if done.looks_like else ""
    warning = f"{warning} {in_browser(result.crop_warning or '')}".strip()
    return {"name": str(key), "link": addresses.viewer(key.series), "remarks": ", ".join(remarks), "warning": warning}


def rig_state(attendant: Attendant) -> Facts:
    rig, errands, posted, now = attendant.rig, attendant.errands, attendant.mailbox.waiting, time.monotonic()
    monitors = errands.monitors
    return summary(attendant) | {
        "free": attendant.free,
        "running": attendant.activity,  # also while it asks for a hand
        "problem": in_browser(errands.problem),
        "question": _question(posted) if posted and not isinstance(posted.question, Question) else None,
        "lamps": sorted(monitors.lamps),
        "dark": bool(rig.all_lamps) and not (rig.manual_lamps or rig.lamps_may_be_on),
        "angle_deg": errands.angle_deg,
        "zero_moved": rig.zero_moved,
        "focus_steps": monitors.focus_steps,
        "take_turns": monitors.take_turns,
        "cameras": {
            number: {
                "serial": m.serial,
                "age_s": round(now - m.taken_s),
                "sharpness": m.sharpness,
                "problem": in_browser(m.problem),
            }
            for number, m in monitors.latest.items()
        },
        "doctor": errands.report and _doctor(errands.report),
        "calibration": errands.calibration and _calibration(errands.calibration),
    }


def _doctor(report: Report) -> Facts:
    margins = dict(report.margins)
    return {
        "findings": [asdict(one) | {"message": in_browser(one.message)} for one in list(report.findings)],
        "margins": [asdict(margins[check]) for check in CHECKS if check in margins],
        "estimate": f"A grid's {report.estimate}" if report.estimate else "",
    }


def _calibration(run: CalibrationRun) -> Facts:
    measured = run.measured
    return {
        "step": run.step,
        "name": measured and measured.calibration.name,
        "complete": bool(measured and measured.complete),
        "notes": [in_browser(note) for note in measured.notes] if measured else [],
    }
