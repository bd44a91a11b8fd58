"""Checks on the pictures themselves. They see pixels and what the rig was told to do, and nothing else."""
