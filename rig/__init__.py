"""Plans, devices, the capture engine and the picture checks."""
