"""A simulated bench that stands below the real drivers."""
