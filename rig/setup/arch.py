"""Puts the cameras in arch order, from a picture of each."""

from collections.abc import Collection
from pathlib import Path
from string import ascii_uppercase

from ingest.errors import TurnrigError
from rig.config.settings import CameraSettings, LampSettings, RigSettings
from rig.control.connections import Rig
from rig.seams import Bench
from rig.setup.perspective import along_the_arch
from rig.setup.pictures import Picture, for_trial, take, write_sheet
from rig.setup.questions import Arrange, Choose, Confirm, Interviewee, ask

_ORDER = (
    "Type the pictures' letters in arch order: from the low camera that the object faces, up over the top and down "
    "the far side.\nLeave out any camera that is not on the rig. If unsure, cover a lens and type `again` for new "
    "pictures."
)


def order_cameras(
    bench: Bench, person: Interviewee, lamps: LampSettings, folder: Path, taken: Collection[str]
) -> tuple[CameraSettings, ...]:
    while True:
        cameras, pictures = survey(bench, person, lamps, taken, stills=True)
        sheet = write_sheet(folder / "cameras.jpg", pictures)
        if order := _arrange(person, pictures, sheet):
            overhead = _overhead(person, len(order))
            return tuple(cameras[label].model_copy(update={"overhead": n == overhead}) for n, label in enumerate(order))


def survey(
    bench: Bench, person: Interviewee, lamps: LampSettings, taken: Collection[str], *, stills: bool = False
) -> tuple[dict[str, CameraSettings], dict[str, Picture]]:
    """The cameras that are not `taken`, and a picture from each that gives one. Both go by their letters.

    Offers to look again until there is a picture.
    """
    while not (found := _try_each(bench, person, lamps, taken, stills))[1]:
        text = "No camera gave a picture. Plug one in, or fix what is reported above. Try again?"
        if not ask(person, Confirm(topic="retry", text=text, default="y")):
            raise TurnrigError("No camera gave a picture, so no rig file was written.")
    return found


def _try_each(
    bench: Bench, person: Interviewee, lamps: LampSettings, taken: Collection[str], stills: bool
) -> tuple[dict[str, CameraSettings], dict[str, Picture]]:
    found = [("webcam", listed) for listed in bench.discovery.video_devices() if listed.name not in taken]
    found += [("gphoto2", listed) for listed in (bench.discovery.still_cameras() if stills else ())]
    person.tell(f"Found {len(found)} camera{'s' * (len(found) != 1)}. Taking a picture with each, one at a time.")
    cameras = {_label(n): CameraSettings(driver=driver, device=listed.name) for n, (driver, listed) in enumerate(found)}
    pictures = {}
    with Rig(bench, RigSettings(lamps=lamps, cameras=for_trial(cameras.values()))) as rig:
        for number, (label, camera) in enumerate(cameras.items()):
            try:
                pictures[label] = take(rig, number, rig.all_lamps)
                person.tell(f"  {label}  {camera.device} ({found[number][1].description})")
            except TurnrigError as error:
                # Its number here is not yet a place on the arch.
                person.tell(f"  {label}  gave no picture. " + str(error).replace(f"Camera {number}", "The camera"))
            rig.drop_camera(number)
    return cameras, pictures


def _arrange(person: Interviewee, pictures: dict[str, Picture], sheet: Path) -> tuple[str, ...]:
    """Empty if new pictures are wanted."""
    labels = tuple(pictures)
    only = labels[0] if len(labels) == 1 else ""
    text, default = _ORDER, only
    if len(labels) > 2 and len(seen := along_the_arch(pictures)) > 2:
        ends = dict.fromkeys(sorted((seen[0], seen[-1])), "")
        facing = f"The row of cameras seems to end at {' and '.join(ends)}. Which is at the end that the object faces?"
        if ask(person, Choose(topic="first_camera", text=facing, options=ends, picture=sheet)) != seen[0]:
            seen.reverse()
        if unplaced := " ".join(label for label in labels if label not in seen):
            text += f"\nBy their perspective the order is {' '.join(seen)}, with no place found for {unplaced}."
        else:
            text, default = f"{text}\nEnter takes the order that their perspective gives.", " ".join(seen)
    question = Arrange(
        topic="camera_order", text=text, labels=labels, most=len(labels), or_again=True, default=default, picture=sheet
    )
    while (order := ask(person, question)) and not only:
        arranged = {f"camera {number} ({label})": pictures[label] for number, label in enumerate(order)}
        unused = " ".join(label for label in labels if label not in order)
        text = "Does the view now move along the arch, step by step?" + (f" Left out: {unused}." if unused else "")
        proof = write_sheet(sheet.with_name("cameras-in-order.jpg"), arranged)
        if ask(person, Confirm(topic="cameras_right", text=text, default="y", picture=proof)):
            break
    return order


def _overhead(person: Interviewee, count: int) -> int | None:
    usual = RigSettings(cameras=tuple(CameraSettings(device=str(number)) for number in range(count))).overhead
    options = {str(number): "" for number in range(count)}
    if usual is None:
        options["none"] = ""
    text = "Which camera, counted from 0, looks straight down? Its pictures check the table's angle."
    default = "none" if usual is None else str(usual)
    chosen = ask(person, Choose(topic="overhead", text=text, options=options, default=default))
    return None if chosen == "none" else int(chosen)


def _label(number: int) -> str:
    first, second = divmod(number, len(ascii_uppercase))
    return ascii_uppercase[first - 1] * bool(first) + ascii_uppercase[second]
