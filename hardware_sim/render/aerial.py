"""Generated prints that look like land from the air. A number gives the same landscape at any size."""

import cv2
import numpy as np

from hardware_sim.render.arrays import Array
from hardware_sim.render.geometry import PLATE_MM, print_pixels
from hardware_sim.render.sight import seed_of

SETTINGS = ("field", "rail", "water", "road")  # what a print shows, by its number modulo 4
_EDGE = PLATE_MM / 2
_SHIFT = 4  # fractional bits of drawing coordinates
_LANDS = (
    ((58, 84, 44), (112, 132, 72), (172, 166, 116)),
    ((132, 104, 84), (190, 166, 134), (226, 212, 184)),
    ((92, 98, 66), (158, 146, 104), (204, 188, 150)),
    ((112, 100, 104), (184, 182, 164), (226, 224, 206)),
)
_ROOFS = ((176, 92, 70), (206, 204, 198), (110, 114, 124), (150, 120, 100), (84, 116, 140))


class _Sheet:
    """Draws in the plate's millimetres."""

    def __init__(self, seed: int, side: int) -> None:
        self.dice = np.random.default_rng(seed)
        self.side = side
        self.picture: Array = np.zeros((side, side, 3), np.uint8)
        self._to_pixels = print_pixels(side)[:2] * 2**_SHIFT

    def _pixels(self, points: Array) -> Array:
        return cv2.transform(points.reshape(-1, 1, 2), self._to_pixels).round().astype(np.int32).reshape(points.shape)

    def clouds(self, cells: tuple[int, ...], fade: float) -> Array:
        """Noise about 128, in octaves of these many cells across, each weaker than the last."""
        total: Array = np.zeros((2, 2), np.float32)
        for octave, count in enumerate(cells):
            total = cv2.resize(total, (count, count), interpolation=cv2.INTER_CUBIC)
            total += (self.dice.random((count, count), np.float32) - 0.5) * fade**octave
        levels = (128 + total * (42 / total.std())).clip(0, 255).astype(np.uint8)
        return np.asarray(cv2.resize(levels, (self.side, self.side)))

    def fill(self, colour: Array | tuple[float, ...], shapes: Array) -> None:
        ink = np.clip(colour, 0, 255).tolist()
        for shape in self._pixels(shapes):
            cv2.fillConvexPoly(self.picture, shape, ink, cv2.LINE_AA, _SHIFT)

    def boxes(
        self, colour: Array | tuple[float, ...], x: Array | float, y: Array | float, size: tuple[float, float]
    ) -> None:
        centres = np.stack(np.broadcast_arrays(x, y), axis=-1).reshape(-1, 1, 2)
        self.fill(colour, centres + np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]) * size)

    def strip(self, colour: tuple[float, ...], y: float, width: float) -> None:
        self.boxes(colour, 0, y, (PLATE_MM + 2, width))

    def scatter(self, count: int, clear: float) -> Array:
        """Places at least `clear` from the line that the toy stands on."""
        x, y = self.dice.uniform(-1, 1, (2, count))
        return np.column_stack([x * _EDGE, np.sign(y) * clear + y * (_EDGE - clear)])

    def blobs(self, colour: Array | tuple[float, ...], centres: Array, radii: Array) -> None:
        turns = np.arange(7) * (2 * np.pi / 7)
        ragged = radii[:, None, None] * self.dice.uniform(0.75, 1.2, (len(radii), 7, 1))
        self.fill(colour, centres[:, None] + ragged * np.column_stack([np.cos(turns), np.sin(turns)]))

    def tone(self, field: Array, colours: tuple[tuple[int, int, int], ...]) -> Array:
        stops = np.linspace(40, 215, len(colours))
        ramp = np.column_stack([np.interp(np.arange(256), stops, channel) for channel in zip(*colours, strict=True)])
        return cv2.applyColorMap(field, ramp.astype(np.uint8)[:, None])


def aerial_print(background: int, side: int) -> Array:
    sheet = _Sheet(seed_of("print", background), side)
    land = _LANDS[sheet.dice.integers(len(_LANDS))]
    sheet.picture = sheet.tone(sheet.clouds((6, 14, 36, 90, 220), 0.75), land)
    clear = (_field, _rail, _water, _road)[background % len(SETTINGS)](sheet)
    _woods_and_houses(sheet, clear)
    grain = cv2.cvtColor(sheet.clouds((24, 80, 230, 640), 1.2), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(sheet.picture, 1, grain, 0.24, -0.24 * 128)


def _road(sheet: _Sheet) -> float:
    """Like the next three, returns the half width that it covers."""
    half, grey = sheet.dice.uniform(20, 30), sheet.dice.uniform(95, 160)
    sheet.strip((190, 178, 156), 0, 2 * half + 8)
    sheet.strip((grey, grey, grey + 6), 0, 2 * half)
    for y in np.array([-0.7, -0.3, 0.3, 0.7]) * half:
        sheet.strip((grey - 9, grey - 9, grey - 3), y, 3)
    for x, y in sheet.dice.uniform(-1, 1, (14, 2)) * (_EDGE, half - 6):
        sheet.boxes(
            np.array([grey, grey, grey + 5]) + sheet.dice.uniform(-22, 16), x, y, (sheet.dice.uniform(4, 20), 6)
        )
    for y in (2 - half, half - 2):
        sheet.strip((236, 236, 230), y, 0.9)
    sheet.boxes((236, 206, 96), np.arange(-_EDGE, _EDGE, 19), 0, (10, 1))
    return half + 7


def _rail(sheet: _Sheet) -> float:
    tracks = np.arange(-1, sheet.dice.integers(1, 3)) * 24.0
    for y in tracks:
        sheet.strip((146, 132, 124), y, 22)
        sheet.boxes((88, 68, 58), np.arange(-_EDGE, _EDGE, 4.2) + sheet.dice.uniform(0, 4), y, (1.6, 15))
        for rail in (y - 4.5, y + 4.5):
            sheet.strip((54, 44, 42), rail + 0.4, 1.5)
            sheet.strip((206, 202, 200), rail, 0.7)
    return 39


def _water(sheet: _Sheet) -> float:
    half = sheet.dice.uniform(50, 75)
    along = np.linspace(-_EDGE - 2, _EDGE + 2, 60)
    land = sheet.picture
    water = sheet.tone(sheet.clouds((5, 16, 60, 170), 0.8), ((24, 62, 78), (44, 98, 112), (92, 146, 148)))
    sheet.picture = np.zeros_like(land)
    for side in (-1, 1):
        shore = side * (half + 7 * np.sin(along / sheet.dice.uniform(18, 40) + side) + sheet.dice.uniform(-1, 1, 60))
        points = np.column_stack([along, shore])
        axis = points * (1, 0)
        sheet.fill((255, 255, 255), np.stack([axis[:-1], points[:-1], points[1:], axis[1:]], axis=1))
    wet, sheet.picture = sheet.picture, land
    cv2.copyTo(water, cv2.extractChannel(wet, 0), land)
    for x, y in sheet.dice.uniform(-1, 1, (40, 2)) * (_EDGE, half - 10):
        crest = np.arange(8) * 0.9
        sheet.blobs(
            (176, 204, 204), np.column_stack([x + np.sin(crest / 2), y + crest]), sheet.dice.uniform(0.15, 0.6, 8)
        )
    return half + 9


def _field(sheet: _Sheet) -> float:
    crops = np.array([(176, 158, 92), (104, 132, 64), (138, 108, 80), (198, 184, 132), (84, 112, 62)])
    for x in np.arange(-160, 200, 72) + sheet.dice.uniform(-15, 15):
        for y in (-41, 41):
            colour = crops[sheet.dice.integers(len(crops))]
            sheet.boxes(colour, x, y, (69, 66))
            if sheet.dice.random() < 0.5:
                sheet.boxes(colour * 0.78, x, y + np.arange(-31, 32, 3.1), (67, 1.1))
            else:
                sheet.boxes(colour * 0.78, x + np.arange(-32, 33, 4), y, (1.4, 64))
    for y in (-4, 4):
        sheet.strip((214, 198, 166), y, 3)
    return 76


def _woods_and_houses(sheet: _Sheet, clear: float) -> None:
    dice = sheet.dice
    sheet.blobs((78, 74, 56), sheet.scatter(900, clear - 3), dice.uniform(0.3, 1.2, 900))
    for x, y in sheet.scatter(18, clear + 10):
        length, width = dice.uniform(9, 20, 2)
        roof = np.array(_ROOFS[dice.integers(len(_ROOFS))])
        sheet.boxes((44, 44, 50), x + 1.5, y + 1.5, (length, width))
        sheet.boxes(roof, x, y, (length, width))
        sheet.boxes(roof * 0.78, x, y + width / 4, (length, width / 2))
    trees = np.repeat(sheet.scatter(45, clear + 6), 6, axis=0) + dice.normal(0, 5, (270, 2))
    radii = dice.uniform(2, 4.6, len(trees))
    sheet.blobs((30, 38, 34), trees + 1.2, radii)
    sheet.blobs((58, 88, 46), trees, radii)
    for colour in ((82, 114, 56), (118, 142, 72)):
        sheet.blobs(colour, trees + dice.normal(-0.5, 1, trees.shape), radii * 0.38)
