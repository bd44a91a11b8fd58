"""Toys on tyres. Each is drawn about 40 units long, and scaled afterwards."""

import numpy as np

from hardware_sim.render.kit import BRIGHT, CHROME, DARK, DRAB, GLASS, ORANGE, RED, WHITE, WOOD, YELLOW, Kit
from hardware_sim.render.meshes import Paint


def _body(kit: Kit, paint: Paint, half: float, low: float, belt: float, back: float = -20) -> None:
    """A lower body that is level up to x = 9, where the bonnet starts to fall."""
    nose = belt - kit.between(0.8, 2.2)
    stations = [(back, half - 0.9, low + 0.6, belt - 0.7), (back + 1.5, half, low, belt), (9, half, low, belt)]
    kit.hull(paint, [*stations, (18, half - 0.2, low, nose), (20, half - 1.2, low + 0.5, nose - 0.9)], 1.4)
    kit.ends((back, 20), half - 0.6, low + 2.4)


def _stripe(kit: Kit, paint: Paint, half: float, z: float, front: float = 9) -> None:
    kit.box(paint, (-18, front), 0.15, (z - kit.between(0.8, 1.5), z), y=half)


def car(kit: Kit) -> None:
    paint, trim = kit.paints()
    half, belt = kit.between(8, 9.3), kit.between(8, 9.5)
    roof = belt + kit.between(3.8, 5.2)
    back, rake = kit.dice.choice([(-13, 4), (-17, 9), (-18.3, 2)])
    _body(kit, paint, half, 2, belt)
    kit.wheels((-kit.between(11, 13), kit.between(11.5, 13)), half + 0.5, kit.between(3.3, 4))
    kit.cabin(trim if kit.chance(0.3) else paint, (back, 8), half - 0.9, (belt, roof), (rake, kit.between(4, 6)), 2)
    if kit.chance():
        _stripe(kit, trim, half, belt - 1.5)
        kit.box(trim, (back + rake, 2), 0.8, (roof, roof + 0.8), y=1.4)
    if kit.chance(0.4):
        kit.block(trim, (9, 14.5), 2.4, (belt - 2, belt + 0.6))
    if back > -18 and kit.chance():
        kit.box(trim, (-20.5, -17.5), half - 0.5, (belt + 2, belt + 2.7))
        kit.box(DARK, (-19.3, -18.2), 0.4, (belt - 1, belt + 2), y=half - 3)


def _pickup_body(kit: Kit, half: float, low: float) -> None:
    paint, trim = kit.paints()
    belt, cab = low + kit.between(6.5, 7.5), kit.between(-7, -2)
    stations = [(cab, half, low, belt), (10, half, low, belt), (18.8, half, low, belt - 0.8)]
    kit.hull(paint, [*stations, (20, half - 0.8, low + 0.4, belt - 1.6)], 1.1)
    kit.box(paint, (-20, cab), half, (low + 0.3, belt - 3))
    kit.tray(paint, (-20, cab), half, (belt - 3, belt))
    kit.cabin(paint, (cab + 0.5, 10), half - 0.6, (belt, belt + kit.between(4.2, 5.4)), (0.6, 3.4), 1 + (cab < -4.5))
    kit.ends((-20, 20), half - 0.3, low + 2.8)
    if kit.chance(0.7):
        _stripe(kit, trim, half, belt - 1.4, 17)
    if kit.chance():
        bar = [(cab - 7, half - 1, belt), (cab - 1.5, half - 1.5, belt + 5.5), (cab - 1.5, 0, belt + 5.5)]
        kit.rod(CHROME, bar, 0.6, pair=True)
    elif kit.chance():
        kit.block(WOOD, (-17, -11), half - 3, (belt - 3, belt + 1.5))


def pickup(kit: Kit) -> None:
    half = kit.between(7.6, 8.8)
    _pickup_body(kit, half, 3)
    kit.wheels((-kit.between(11, 13), 13), half + 0.6, kit.between(3.6, 4.3))


def monster(kit: Kit) -> None:
    half, radius = kit.between(7.5, 8.5), kit.between(7, 8.6)
    low = 1.65 * radius
    if kit.chance(0.6):
        _pickup_body(kit, half, low)
    else:
        paint, trim = kit.paints()
        _body(kit, paint, half, low, low + 6.5)
        kit.cabin(trim, (kit.between(-18, -11), 8), half - 0.9, (low + 6.5, low + 11), (3, 4), 2)
    kit.box(DARK, (-15, 15), 3.5, (radius - 1, low + 0.5))
    kit.wheels((-13, 13), half + 6.5, radius, 7, kit.dice.choice([CHROME, YELLOW, RED, WHITE]))


def van(kit: Kit) -> None:
    paint, trim = kit.paints()
    half, roof, belt = kit.between(7.8, 9), kit.between(16, 19), 10.5
    _body(kit, paint, half, 2.5, belt)
    kit.wheels((-12, 12.5), half + 0.5, kit.between(3.3, 3.9))
    _stripe(kit, trim, half, belt - 1.5)
    if kit.chance():
        kit.cabin(trim if kit.chance() else paint, (-19, 14), half - 0.4, (belt - 0.7, roof - 1), (0.5, 4), 4)
    else:
        kit.cabin(paint, (2, 14), half - 0.4, (belt - 0.7, roof - 2), (0, 4))
        kit.block(paint, (-19.8, 4), half + 0.05, (belt - 1.4, roof), 1.2)
        kit.box(trim, (-15, -1), half + 0.15, (belt + 1, roof - 2.5))
        kit.box(GLASS, (-19.95, -19), 2.4, (belt + 1, roof - 2), y=3.2)
    if kit.chance():
        kit.box(kit.dice.choice([RED, ORANGE, DARK]), (5.5, 8), half - 3, (roof - 2, roof + 0.8))


def bus(kit: Kit) -> None:
    paint, trim = kit.paints()
    half, belt, school = kit.between(5.2, 6.2), kit.between(7.2, 8.4), kit.chance(0.35)
    paint, trim, front = (YELLOW, DARK, 14) if school else (paint, trim, 20)
    kit.block(paint, (-20, front), half, (1.8, belt))
    kit.block(paint, (10, 19.9), half - 1.2, (1.9, belt - 0.6), 1.2)
    _stripe(kit, trim, half, belt - 0.9, front - 1)
    roof, panes = belt, kit.dice.randint(6, 9)
    for deck in range(2 if not school and kit.chance(0.3) else 1):
        if deck:
            kit.block(paint, (-20, front), half, (roof, roof + 2))
            roof += 2
        kit.cabin(paint, (-19.6, front - 0.4), half, (roof - 0.1, roof + 3.6), (0.2, 0.7), panes)
        roof += 3.6
    kit.block(WHITE if kit.chance() else paint, (-19.4, front - 1.2), half - 0.7, (roof, roof + 1.5), 1.2)
    for x in (-12, 2):
        kit.block(CHROME, (x, x + kit.between(3, 7)), 2, (roof + 1, roof + 2.1))
    kit.wheels((-11.5, 15.5 if school else 12.5), half + 0.35, 2.6, 2.2)
    kit.ends((-20, 20), half - 0.4, 4.2)


def semi(kit: Kit) -> None:
    paint, trim = kit.paints()
    back, half = -kit.between(36, 46), 6.5
    kit.truck(paint, -6, (-1.5,), half)
    kit.rod(CHROME, [(6, half - 1, 6), (6, half - 1, 19)], 0.7, pair=True)
    kit.box(DARK, (back + 0.5, 3), half - 1, (6, 8.2))
    kit.wheels((back + 5, back + 12.5), half + 0.5, 3.3)
    load = kit.dice.choice(["box", "box", "tank", "open"])
    if load == "box":
        kit.block(WHITE if kit.chance() else trim, (back, 4), half + 0.3, (8, kit.between(19, 21.5)))
        kit.box(paint, (back + 4, 0), half + 0.45, (12, kit.between(14, 17)))
    elif load == "tank":
        kit.lathe(CHROME, (back, 0, 13.5), (4, 0, 13.5), [(0, 3), (0.04, 6), (0.96, 6), (1, 3)], 20)
        for x in np.linspace(back + 7, -3, 3):
            kit.rod(trim, [(x - 1, 0, 13.5), (x + 1, 0, 13.5)], 6.3, 20)
    else:
        kit.tray(trim, (back, 4), half + 0.3, (8.2, kit.between(12, 16)))


def equip(kit: Kit) -> None:
    paint, trim = kit.paints([YELLOW, YELLOW, YELLOW, ORANGE, ORANGE, RED, WHITE, BRIGHT[5]])
    kind = kit.dice.choice(["mixer", "tipper", "crane", "dozer"])
    if kind == "dozer":
        kit.tracks((-16, 12), 10, 6.5, paint)
        kit.block(paint, (-15, 11), 6, (3, kit.between(11.5, 13)), 1.2)
        kit.cabin(trim, (-14, -3), 5.8, (11.5, kit.between(18, 20)), (0.4, 1))
        kit.rod(DARK, [(5, 2.5, 11), (5, 2.5, 18)], 0.7)
        kit.rod(paint, [(0, 10.8, 4), (17, 10.8, 4)], 0.9, 4, pair=True)
        kit.slab(trim, [(16, 0, 0.3), (20, 0, 0.3), (17.4, 0, 9), (16, 0, 9)], (0, 25, 0))
        return
    kit.truck(paint, -19, (-13.5, -6), 7.5, paint)
    kit.box(paint, (-19.5, 7), 7.3, (7, 8))
    if kind == "mixer":
        start, end = (5.5, 0, 12.5), (-19, 0, 17)
        kit.lathe(WHITE, start, end, [(0, 3.5), (0.2, 6.5), (0.55, 6.5), (1, 2.8)], 18)
        kit.lathe(RED, start, end, [(0.28, 6.7), (kit.between(0.36, 0.5), 6.7)], 18)
        kit.box(DARK, (-19, -16), 2.5, (8, 15))
    elif kind == "tipper":
        top = kit.between(14, 17)
        kit.tray(trim, (-20, 6), 7.8, (8.2, top))
        kit.box(trim, (5.5, 11), 7, (top + 1, top + 1.8))
        kit.box(trim, (5, 6.2), 6.9, (top - 1, top + 1.2))
        for x in np.linspace(-18, 3, 5):
            kit.box(trim, (x, x + 1), 0.4, (8.3, top - 0.2), y=8)
    else:
        tip = (kit.between(6, 16), 0, kit.between(22, 27))
        kit.block(trim, (-18, -6), 5.5, (8, 14))
        kit.lathe(trim, (-14, 0, 13), tip, [(0, 2.8), (0.6, 2.6), (0.6, 1.8), (1, 1.6)], 4)
        kit.rod(CHROME, [(-2, 0, 8), (-4, 0, 17)], 0.8)
        kit.rod(DARK, [tip, (tip[0], 0, 18)], 0.4)


def mil(kit: Kit) -> None:
    paint, trim = kit.paints(DRAB)
    kit.truck(paint, -19, (-13.5, -6) if kit.chance(0.7) else (-11,), 7.6, paint)
    kit.tray(paint, (-20, 6), 7.8, (7.2, 11))
    load = kit.dice.choice(["canvas", "rockets", "gun"])
    if load == "canvas":
        top = kit.between(17, 19.5)
        kit.hull(trim, [(x, 7.6, 10, top - 0.5 * (n % 2)) for n, x in enumerate(np.linspace(-19.8, 5.8, 9))], 2.6)
        return
    kit.block(paint, (-14, -6), 3.6, (7.5, 14))
    rise = kit.between(19, 24)
    if load == "rockets":
        for y in (1.9, 5.4):
            kit.lathe(trim, (-19, y, 12.5), (8, y, rise), [(0, 1.6), (0.82, 1.6), (1, 0.1)], 10, pair=True)
    else:
        kit.lathe(DARK, (-13, 1.4, 13), (9, 1.4, rise), [(0, 1.3), (0.4, 1.1), (0.4, 0.6), (1, 0.6)], 8, pair=True)
        kit.box(trim, (-6, -5.2), 5.5, (10, 18))


def f1car(kit: Kit) -> None:
    paint, trim = kit.paints()
    wing, pod = kit.between(9, 11), kit.between(1.8, 2.5)
    kit.hull(
        paint, [(-17, 2, 1.5, 5), (-6, 3.4, 1.2, 7), (4, 3.2, 1.2, 6.2), (13, 2, 1.5, 4.6), (20, 0.9, 1.6, 2.8)], 1.3
    )
    kit.hull(trim, [(-15, 0.6, 4, 5.8), (-5.5, 1.8, 5, wing), (-3.5, 1.5, 5, wing - 0.3)])
    kit.hull(trim if kit.chance() else paint, [(-9, 1, 1.2, 3.4), (-4, pod, 1.2, 5.2), (4, pod, 1.2, 4.8)], y=4.8)
    kit.box(DARK, (-3.4, 3), 1.9, (5, 6.95))
    kit.egg(kit.dice.choice([WHITE, YELLOW, RED]), (-1, 0, 7.6), (1.7, 1.6, 1.6), 10)
    for x, half, z in (((16, 20), kit.between(7, 9), 1.6), ((-20.5, -16), kit.between(6, 7.5), wing)):
        kit.box(trim, x, half, (z, z + 0.6))
        kit.box(paint, (x[0] - 0.2, x[1] + 0.2), 0.3, (0.62 * z, z + 1.3), y=half)
    kit.box(DARK, (-18, -16.3), 0.6, (4, wing))
    kit.wheels((-12,), 11, kit.between(3.9, 4.6), 5)
    kit.wheels((11.5,), 10, kit.between(3.1, 3.6), 3.8)
