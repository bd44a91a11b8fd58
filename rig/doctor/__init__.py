"""Tests every device of a rig, and reports all that is wrong at once."""
