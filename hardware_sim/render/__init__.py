"""Draws what a camera on the arch sees, in NumPy and OpenCV alone."""

from hardware_sim.render.renderer import Renderer
from hardware_sim.render.sight import Layout, Pose, Sight, arch_pose

__all__ = ["Layout", "Pose", "Renderer", "Sight", "arch_pose"]
