"""Toys that float, fly, or run on tracks or rails. Each is drawn about 40 units long, and scaled afterwards."""

import math

import numpy as np

from hardware_sim.render.kit import BRIGHT, CHROME, DARK, DRAB, GLASS, RED, WHITE, WOOD, YELLOW, Kit
from hardware_sim.render.meshes import Paint, Point


def boat(kit: Kit) -> None:
    kind = kit.dice.choice(["launch", "tug", "warship"])
    paint, trim = (Paint(140, 146, 150, 0.2), DRAB[3]) if kind == "warship" else kit.paints()
    half, deck = kit.between(5, 7.2), kit.between(4.5, 6)
    plan = [(-20, 0.8), (-12, 1), (3, 1), (11, 0.74), (16.5, 0.36), (20, 0.02)]

    def outline(length: float, width: float, z: float) -> list[Point]:
        side = [(x * length, out * half * width, z) for x, out in plan]
        return side + [(x, -y, z) for x, y, _ in reversed(side)]

    kit.loft(trim, np.array([outline(0.85, 0.55, 0), outline(0.92, 0.82, 1.8)]))
    kit.loft(paint, np.array([outline(0.92, 0.82, 1.8), outline(1, 1, deck)]))
    kit.slab(trim if kind == "warship" else WOOD, outline(0.95, 0.86, deck), (0, 0, 0.3))
    house, back, front = paint if kind == "warship" else WHITE, kit.between(-12, -7), kit.between(3, 7)
    kit.block(house, (back, front), half - 1.8, (deck, deck + 2.5))
    bridge = back + 0.5 if kind == "launch" else front - 6
    kit.cabin(
        house, (bridge, front - 0.5), half - 2, (deck + 2.5, deck + 5.2), (0.3, 3 if kind == "launch" else 0.6), 2
    )
    kit.rod(CHROME, [(front - 4.5, 0, deck + 5), (front - 5, 0, deck + kit.between(9, 14))], 0.35)
    if kind == "launch":
        kit.block(DARK, (-21.5, -18), 1.3, (2, deck + 2))
        kit.rod(CHROME, [(x, y, deck + 1.4) for x, y, _ in outline(0.97, 0.9, 0)[2:6]], 0.25, 4, pair=True)
    else:
        kit.rod(trim, [(back + 2.5, 0, deck), (back + 2, 0, deck + 7.5)], 1.6, 12)
    if kind == "warship":
        for x, reach in ((11, 6), (-15, -5)):
            kit.egg(paint, (x, 0, deck + 0.6), (2.4, 2.2, 2), 10)
            kit.rod(DARK, [(x, 0.6, deck + 1.5), (x + reach, 0.6, deck + 2.8)], 0.3, pair=True)


def tank(kit: Kit) -> None:
    paint, trim = kit.paints(DRAB)
    half, deck, x = kit.between(9, 10.5), kit.between(9, 10.5), kit.between(-4, 1)
    kit.tracks((-17, 17), half, 6.4, paint)
    kit.hull(
        paint, [(-16.5, half - 3, 3, deck - 1), (-14, half - 2, 2, deck), (9, half - 2, 2, deck), (17, half - 4, 4, 6)]
    )
    kit.box(paint, (-16.8, 16), 2.2, (6.4, 7.1), y=half - 2)
    kit.box(DARK, (-14, -10.5), 1.8, (deck - 1, deck + 0.2), y=2.6)
    kit.block(trim, (-13, kit.between(-6, 2)), 1, (7, 9), y=half - 1.1)
    top = deck + kit.between(4, 5.4)
    if kit.chance():
        kit.lathe(paint, (x, 0, deck), (x, 0, top), [(0, 6.2), (0.4, 6.4), (0.8, 5.2), (1, 3.8)], 16)
    else:
        kit.hull(
            paint,
            [
                (x - 8, 4.4, deck + 1, top - 0.4),
                (x - 2, 6.2, deck, top),
                (x + 3, 6, deck, top),
                (x + 7.5, 3, deck + 0.6, top - 1.4),
            ],
            1.5,
        )
    kit.rod(trim, [(x - 1, 1.8, top - 1), (x - 1, 1.8, top + 0.9)], 1.8, 10)
    barrel = [(0, 1.6), (0.3, 1.2), (0.32, 0.8), (0.9, 0.7), (0.9, 1), (1, 1)]
    kit.lathe(paint, (x + 4, 0, deck + 2.3), (kit.between(20, 26), 0, deck + kit.between(2.3, 5.5)), barrel, 8)


def train(kit: Kit) -> None:
    paint, trim = kit.paints()
    half, kind = kit.between(4.4, 5.2), kit.dice.choice(["steam", "diesel", "coach"])
    kit.box(DARK, (-20, 20), half, (3.2, 4.6))
    kit.box(DARK, (-21.5, 21.5), 0.7, (3, 4.2))
    if kind == "steam":
        kit.wheels((-14, -6.5, 1), half + 0.6, 3.4, 1.2, RED)
        kit.wheels((9, 14), half + 0.4, 1.9, 1.2, RED)
        kit.rod(CHROME, [(-14, half + 1, 2.4), (7, half + 1, 2.4)], 0.4, 4, pair=True)
        kit.lathe(paint, (-10, 0, 8.4), (18, 0, 8.4), [(0, 4), (0.96, 4), (1, 2.4)], 16)
        for x in (-4, 4, 11):
            kit.rod(YELLOW, [(x, 0, 8.4), (x + 0.7, 0, 8.4)], 4.15, 16)
        kit.lathe(DARK, (14, 0, 11), (14, 0, kit.between(16, 18)), [(0, 1.2), (0.6, 1.3), (1, 2.1)], 10)
        kit.egg(YELLOW, (1, 0, 12.4), (1.8, 1.8, 2.2), 10)
        kit.block(trim, (-19.5, -9.5), half + 0.2, (4.6, 10.5))
        kit.cabin(trim, (-19, -10), half, (10.5, 14.4), (0, 0), 2)
        kit.hull(RED, [(18, half, 1, 4.8), (22.5, 0.6, 1, 1.8)])
        return
    kit.wheels((-15.5, -11, 11, 15.5), half + 0.2, 1.9, 1.2, DARK)
    kit.box(DARK, (-6, 6), half - 0.6, (1.2, 3.3))
    kit.block(paint, (-19.5, 19.5), half + 0.1, (4.5, 9))
    kit.box(trim, (-19.6, 19.6), half + 0.22, (6.2, kit.between(7, 8)))
    if kind == "coach":
        kit.cabin(paint, (-19, 19), half, (9, 12), (0, 0), kit.dice.randint(7, 10))
        kit.block(DRAB[3], (-19.8, 19.8), half, (12, 13.8), 1.7)
    else:
        kit.block(paint, (-19, 8), half - 0.8, (8, 12.6), 1.2)
        kit.cabin(trim, (7.5, 15), half, (9, 12.8), (0, kit.between(0.4, 2.4)))
    for x in (-14, -8, -2, 4):
        kit.rod(DARK, [(x, 0, 12), (x, 0, 14.3 if kind == "coach" else 13.2)], 1.4, 10)


def _wings(kit: Kit, paint: Paint, root: Point, chord: float, span: float, sweep: float) -> None:
    x, _, z = root
    outline = [root, (x - sweep, span, z + 0.8), (x - sweep - 0.4 * chord, span, z + 0.8), (x - chord, 0, z)]
    kit.slab(paint, outline, (0, 0, 0.8), pair=True)


def _fin(kit: Kit, paint: Paint, z: float, height: float, y: float = 0) -> None:
    outline = [(-12, y, z), (-17.5, y, z + height), (-20.3, y, z + height), (-19.3, y, z)]
    kit.slab(paint, outline, (0, 0.7, 0), pair=y != 0)


def plane(kit: Kit) -> None:
    paint, trim = kit.paints((*BRIGHT, *DRAB, CHROME, WHITE))
    kind, girth = kit.dice.choice(["propeller", "fighter", "airliner"]), kit.between(2.4, 3.1)
    nose = {"propeller": (0.96, 0.85), "fighter": (0.86, 0.6), "airliner": (0.94, 0.7)}[kind]
    profile = [(0, 0.3), (0.35, 0.9), (0.55, 1), (0.78, 1), nose, (1, 0.1)]
    kit.lathe(paint, (-20, 0, 6.6), (19, 0, 6), [(along, girth * radius) for along, radius in profile])
    chord, span, sweep = {"propeller": (9, 21.0, 2.5), "fighter": (18, 14.0, 14.0), "airliner": (10, 20.0, 10.0)}[kind]
    span, sweep = span * kit.between(0.9, 1.1), sweep * kit.between(0.8, 1.2)
    _wings(kit, paint, (9, 0, 5), chord, span, sweep)
    _wings(kit, trim, (-13.5, 0, 6.6), 5.5, 7.5, 3.6)
    _fin(kit, trim, 6.6, kit.between(6, 8), 1.6 if kind == "fighter" and kit.chance() else 0)
    badge = 9 - 0.72 * sweep - 0.28 * chord
    kit.rod(trim, [(badge, 0.72 * span, 5.6), (badge, 0.72 * span, 6.2)], 1.8, 12, pair=True)
    kit.egg(GLASS, (13.5, 0, 6.2 + 0.4 * girth) if kind == "airliner" else (7, 0, 5.8 + girth), (3.8, 1.7, 1.8), 12)
    for x, y in ((12, 0.5), (1, 4)):
        kit.rod(CHROME, [(x, y, 1), (x, y, 5)], 0.35, 4, pair=True)
        kit.rod(DARK, [(x, y - 0.5, 1.1), (x, y + 0.5, 1.1)], 1.1, 8, pair=True)
    if kind == "propeller":
        turn = kit.between(0, math.pi)
        for angle in (turn, turn + 2.09, turn + 4.19):
            kit.rod(DARK, [(18.4, 0, 6), (18.4, 5.8 * math.cos(angle), 6 + 5.8 * math.sin(angle))], 0.55, 4)
    else:
        kit.lathe(
            CHROME, (0, 7, 3.8), (8, 7, 3.8), [(0, 0.8), (0.5, 1.4), (1, 0.2 if kind == "fighter" else 1.4)], 10, True
        )


def heli(kit: Kit) -> None:
    paint, trim = kit.paints((*BRIGHT, *DRAB))
    half, length = kit.between(3.6, 4.8), kit.between(8.5, 11)
    kit.egg(paint, (4, 0, 6.8), (length, half, 4.5))
    kit.egg(GLASS, (4 + 0.48 * length, 0, 7.6), (0.52 * length, 0.8 * half, 3.3))
    kit.lathe(paint, (-2, 0, 7.6), (-19.5, 0, 9), [(0, 2.6), (0.3, 1.4), (1, 0.7)], 10)
    kit.block(trim, (-3, 6), 2, (9.5, 12.4), 1.4)
    _fin(kit, trim, 8.6, 4.6)
    _wings(kit, trim, (-12.5, 0, 8.6), 3, 4.2, 0.8)
    kit.rod(DARK, [(-21, 0.9, 9), (-16, 0.9, 14)], 0.45, 4)
    kit.rod(DARK, [(-3, half + 0.6, 0.5), (10, half + 0.6, 0.5), (12, half + 0.6, 1.5)], 0.5, pair=True)
    for x in (0, 7):
        kit.rod(DARK, [(x, half + 0.6, 0.5), (x, 2, 4)], 0.4, pair=True)
    kit.rod(CHROME, [(3, 0, 12), (3, 0, 15)], 0.9)
    blades, turn, reach = kit.dice.randint(2, 5), kit.between(0, math.pi), kit.between(15, 18)
    for angle in turn + np.arange(blades) * (2 * math.pi / blades):
        cos, sin = math.cos(angle), math.sin(angle)
        blade = [(0, -0.5), (reach, -1), (reach, 1), (0, 0.5)]
        kit.slab(DARK, [(3 + a * cos - b * sin, a * sin + b * cos, 14.3) for a, b in blade], (0, 0, 0.45))


def ufo(kit: Kit) -> None:
    paint = kit.paints([CHROME, WHITE, DRAB[3], Paint(110, 146, 166)])[0]
    trim = kit.paints()[0]
    radius, top = kit.between(12, 15), kit.between(9, 11)
    kit.lathe(paint, (3, 0, 3), (3, 0, top), [(0, 4), (0.35, radius), (0.48, radius), (0.8, 0.62 * radius), (1, 4)], 28)
    kit.egg(GLASS if kit.chance() else trim, (3, 0, top - 0.5), (5, 5, kit.between(2.6, 4.6)))
    for angle in np.linspace(0, 2 * math.pi, kit.dice.randint(6, 10), endpoint=False):
        spot = (3 + 0.8 * radius * math.cos(angle), 0.8 * radius * math.sin(angle), 3 + 0.64 * (top - 3))
        kit.egg(trim, spot, (1.1, 1.1, 0.9), 6)
    for x, y in ((10, 0.1), (-2, 6)):
        kit.lathe(DARK, (x, y, 0), (x, 0.7 * y, 5), [(0, 1.4), (0.15, 0.5), (1, 0.5)], 6, pair=True)
    if kit.chance():
        y = kit.between(6, 9)
        kit.rod(paint, [(-4, 2, 7), (-12, y, top)], 1, 4, pair=True)
        kit.lathe(paint, (-22, y, top), (-6, y, top), [(0, 1.1), (0.3, 1.8), (1, 1.8)], 10, pair=True)
        kit.lathe(trim, (-6, y, top), (-4, y, top), [(0, 1.7), (0.6, 1.3), (1, 0.3)], 10, pair=True)
    else:
        kit.slab(trim, [(-3, 3, 7), (-11, 4, top + 3), (-14, 4, top + 3), (-12, 3, 6)], (0, 0.7, 0), pair=True)
