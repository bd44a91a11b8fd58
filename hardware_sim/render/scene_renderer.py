"""Puts a frame of a scene together, from the same parts as a frame of a grid."""

from dataclasses import replace

import cv2
import numpy as np

from hardware_sim.render.arrays import Array, Size
from hardware_sim.render.blur import FocusPlane, blurred_plane
from hardware_sim.render.cache import Cache
from hardware_sim.render.geometry import PLATE_MM, on_plate, window
from hardware_sim.render.ground import WOOD, PrintLevel, Rays, bands_of, cast_rays, draw_print
from hardware_sim.render.lens import Pinhole, pinhole_of
from hardware_sim.render.lighting import LampGeometry, Patch, Shadows, irradiance, outline_from
from hardware_sim.render.meshes import Mesh, joined
from hardware_sim.render.picture import add_sprite, lit_ground, tinted
from hardware_sim.render.prints import Prints, on_paper
from hardware_sim.render.scene_sight import PX_PER_MM, MapPrint, SceneSight
from hardware_sim.render.scene_toys import Solid, in_view, stood
from hardware_sim.render.sprite import draw_sprite
from hardware_sim.render.toys import hand
from rig.seams import Placed

_MB = 10**6
_LONGEST_SHADOW_MM = 70
_SHADOW_PX_PER_MM, _SHADOW_SIDE = 2.5, 2048
_LIT_MM = 1200  # the room beyond is lit alike
_SUBJECT_MM = 200  # the depth at which a sight's `defocus` holds

Toys = tuple[Placed, ...]
Place = tuple[float, float, float]


class SceneRenderer:
    """Draws what a camera on an arm sees."""

    def __init__(self, prints: Prints) -> None:
        self._prints = prints
        self._papers = Cache(100 * _MB)
        # Apart, as a lamp on an arm makes new shadows at every view, which must not push out what lasts.
        self._shades = Cache(120 * _MB)
        self._per_view = Cache(30 * _MB)
        self._frames = Cache(10 * _MB)  # a view is seen in several frames in a row

    def draw(self, sight: SceneSight) -> Array:
        """Before the camera's own processing, in an array that is the caller's own."""
        pinhole = pinhole_of(sight.lens, sight.size, sight.imaging.moves_pixels)
        lit = _lit_only(sight)
        unshaken = replace(lit, imaging=lit.imaging._replace(shift_px=(0.0, 0.0)))
        return pinhole.bent(self._frames.call(self._smeared, unshaken, pinhole), sight.imaging)

    def _smeared(self, sight: SceneSight, pinhole: Pinhole) -> Array:
        straight = replace(sight, size=pinhole.size)
        poses = [np.array(pose) for pose in (sight.pose, *sight.smear)]
        first, *others = (self._straight(straight, pinhole.projection(pose), pose[:3, 3]) for pose in poses)
        for count, other in enumerate(others, 2):
            cv2.addWeighted(first, 1 - 1 / count, other, 1 / count, 0, first)
        return first

    def _straight(self, sight: SceneSight, camera: Array, eye: Array) -> Array:
        places = tuple(lamp.place for lamp in sight.lighting)
        lamps = LampGeometry(np.array(places, np.float32), tuple(lamp.aim for lamp in sight.lighting))
        shadows = self._per_view.call(self._shadows, sight.toys, places, sight.penumbra_mm)
        rays = cast_rays(on_plate(camera), eye, sight.size)
        light = irradiance(rays.x.clip(-_LIT_MM, _LIT_MM), rays.y.clip(-_LIT_MM, _LIT_MM), lamps)
        light *= shadows.on_plate(rays.to_light, light.shape[:0:-1])
        focus = FocusPlane(sight.defocus, sight.imaging.blur_a_dioptre, _SUBJECT_MM)
        ground = tinted(self._ground(sight.paper, on_plate(camera), rays, sight.size), sight.tint)
        picture = lit_ground(blurred_plane(ground, on_plate(camera), focus, sight.size), light, sight, focus)
        solids = [stood(placed) for placed in sight.toys]
        if sight.hand is not None:
            middle = tuple(side // 2 for side in rays.x.shape)
            solids.append(
                Solid.of(hand(sight.hand).moved(np.eye(3), np.array([rays.x[middle], rays.y[middle] - 60, 0])))
            )
        for mesh in in_view(solids, camera, sight.size):
            if sprite := draw_sprite(mesh, shadows, lamps, camera, eye, sight.size):
                add_sprite(picture, sprite, sight, focus)
        return picture

    def _ground(self, paper: MapPrint | None, to_picture: Array, rays: Rays, size: Size) -> Array:
        picture = np.tile(np.array(WOOD * size[0], np.uint8), size[1]).reshape(size[1], size[0], 3)
        if paper is None:
            return picture
        width, height = paper.size_mm
        levels = []
        for level in self._papers.call(self._levels, paper):
            per_mm = level.shape[1] / width
            to_level = window(0.5 - width / 2, 0.5 - height / 2, per_mm, len(level) / height) @ np.diag([1, -1, 1])
            levels.append(PrintLevel(level, to_picture @ np.linalg.inv(to_level), per_mm))
        printed = (np.abs(rays.x) < width / 2) & (np.abs(rays.y) < height / 2)
        draw_print(picture, bands_of(rays.x, rays.y, printed, size), levels, WOOD)
        if (sky := rays.nearness <= 0).any():  # where a homography shows what lies behind the camera
            picture[cv2.resize(sky.view(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0] = WOOD
        return picture

    def _levels(self, paper: MapPrint) -> tuple[Array, ...]:
        rgb, clear = cv2.cvtColor(paper.picture, cv2.COLOR_RGBA2RGB), paper.picture[..., 3] == 0
        if clear.any():
            # The plate's print, mirrored again and again, with its road along x.
            side = round(PLATE_MM * PX_PER_MM)
            land = cv2.resize(self._prints.picture(paper.background, side), (side, side))
            shift = np.array([[0, 1, (rgb.shape[1] - side) // 2], [1, 0, (len(rgb) - side) // 2]], np.float64)
            land = cv2.warpAffine(land, shift, rgb.shape[1::-1], flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
            cv2.copyTo(land, clear.view(np.uint8), rgb)
        return on_paper(rgb)

    def _shadows(self, toys: Toys, places: tuple[Place, ...], penumbra_mm: float) -> Shadows:
        shades = [self._shades.call(self._shade, toys, place, penumbra_mm) for place in places]
        return _patch(toys).shadows(np.array(places), shades)

    def _shade(self, toys: Toys, lamp: Place, penumbra_mm: float) -> tuple[Array, Array]:
        outline = outline_from(np.array(lamp), self._shades.call(_all_of, toys)) if toys else np.zeros((0, 3, 3))
        return _patch(toys).shade(outline, penumbra_mm)


def _lit_only(sight: SceneSight) -> SceneSight:
    """Without the lamps that give the frame no light, since each costs its shadows. One always stays."""
    ghost = sight.imaging.ghost
    lit = [n for n, output in enumerate(sight.lamps) if output or (ghost and ghost.lamps[n])] or [0]
    ghost = ghost and ghost._replace(lamps=tuple(ghost.lamps[n] for n in lit))
    lamps, lighting = tuple(sight.lamps[n] for n in lit), tuple(sight.lighting[n] for n in lit)
    return replace(sight, lamps=lamps, lighting=lighting, imaging=sight.imaging._replace(ghost=ghost))


def _all_of(toys: Toys) -> Mesh:
    return joined([stood(placed).mesh for placed in toys])


def _patch(toys: Toys) -> Patch:
    corners = np.concatenate([stood(placed).corners[:, :2] for placed in toys] or [np.zeros((1, 2))])
    low, high = corners.min(axis=0) - _LONGEST_SHADOW_MM, corners.max(axis=0) + _LONGEST_SHADOW_MM
    return Patch.over(low, high, _SHADOW_PX_PER_MM, _SHADOW_SIDE)
