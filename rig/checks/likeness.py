"""Do two grids' first pictures show the same object, or the same print, put down again by hand?

A print looks the same under every lamp. So the ratios between single lamps show only the object's slopes and
shadows, on any background, and they also tell where the object is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from rig.checks.look import Plane

Centres = Sequence[tuple[float, float]]  # where each camera sees the table's centre, in shares of its frame
_SIDE = 72  # of the square about the centre, in pixels of a thumb
_SHADOW = 0.3  # a ratio between lamps, as a logarithm, that a flat print never shows
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 25, 1e-3)
_BACK = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP


@dataclass(frozen=True)
class _Relief:
    shading: Plane
    strength: Plane
    paint: Plane
    body: Plane


def _logs(grey):
    return np.log(grey + np.float32(4))


def _relief(thumbs, lamps, centre):
    h, w = thumbs[lamps[0]].shape
    logs = np.stack(
        [_logs(cv2.getRectSubPix(thumbs[l], (_SIDE, _SIDE), (centre[0] * w, centre[1] * h))) for l in lamps], -1
    )
    shading = logs - logs.mean(-1, keepdims=True)
    # fall-off
    y, x = np.indices((_SIDE, _SIDE), np.float32) / _SIDE - 0.5
    B = np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], -1).reshape(-1, 6)[::3]
    S = shading.reshape(-1, len(lamps))[::3]
    keep = np.ones(len(B), bool)
    for _ in range(3):
        c = np.linalg.lstsq(B[keep], S[keep], rcond=None)[0]
        r = np.abs(S - B @ c).max(1)
        keep = r <= np.quantile(r, 0.7)
    shading = shading - (np.stack([np.ones_like(x), x, y, x * x, y * y, x * y], -1) @ c).astype(np.float32)
    strength = np.ptp(shading, axis=-1)
    strength = np.maximum(strength - 0.15, 0)
    marked = (strength > _SHADOW).astype(np.uint8)
    closed = cv2.morphologyEx(marked, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11)))
    cs, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(closed, cs, -1, 1, -1)
    d = cv2.distanceTransform(closed, cv2.DIST_L2, 3)
    body = (d > 0.55 * d.max()).astype(np.float32)
    return _Relief(shading, strength, logs.max(-1), body)


def compare(a, b):
    ma, mb = cv2.moments(a.strength), cv2.moments(b.strength)
    warp = np.array(
        [[1, 0, mb["m10"] / mb["m00"] - ma["m10"] / ma["m00"]], [0, 1, mb["m01"] / mb["m00"] - ma["m01"] / ma["m00"]]],
        np.float32,
    )
    try:
        _, warp = cv2.findTransformECC(a.strength, b.strength, warp, cv2.MOTION_EUCLIDEAN, _CRITERIA, None, 3)
    except cv2.error:
        return 1, 1, 1
    back = lambda p: cv2.warpAffine(p, warp, (_SIDE, _SIDE), flags=_BACK, borderMode=cv2.BORDER_REPLICATE)
    w = cv2.dilate(((a.strength > 0.1) | (back(b.strength) > 0.1)).astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    sa, sb = a.shading[w], back(b.shading)[w]
    shape = 1 - (sa * sb).sum() / np.sqrt((sa * sa).sum() * (sb * sb).sum())
    m = (a.body * back(b.body)) > 0.5
    if m.sum() < 3:
        return shape, 1, 1
    d = np.abs(a.paint - back(b.paint))[m]
    return shape, np.median(d), np.quantile(d, 0.8)
