"""Exports: a selection of a store, in the formats that other tools read. `run.export` is the way in."""
