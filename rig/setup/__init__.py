"""Finds out how a rig is wired, with the help of the person beside it, and writes its rig file."""
