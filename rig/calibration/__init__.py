"""Measures a rig, keeps what was measured beside its file, and tells when that no longer holds."""
