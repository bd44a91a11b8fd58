"""Names for array types."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's stubs do not carry an element type through a call.
Array = NDArray[Any]
Size = tuple[int, int]  # width, height
