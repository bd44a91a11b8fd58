"""One module for each kind of physical device."""
