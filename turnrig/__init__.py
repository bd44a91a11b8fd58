"""The front door: the command line and the public Python API. Wiring only."""
