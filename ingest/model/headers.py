"""Finds the header of an ordinary JPEG or PNG. A dataset's files mostly share one, which need be judged only once."""

import re

_JPEG_START, _START_OF_SCAN, _BASELINE = b"\xff\xd8", 0xDA, 0xC0
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")  # within a scan: neither a stuffed byte nor a restart
_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n", b"IEND\xaeB`\x82"
_LONGEST = 4096


def jpeg_header(data: bytes, likely: bytes | None = None) -> bytes | None:
    """Of a baseline JPEG that is one unbroken scan to its end. With a sound header, such a scan decodes.

    `likely` is what this gave for an earlier file, which is quicker to compare than to find again.
    """
    header = likely if likely and data.startswith(likely) else _baseline_header(data)
    end = header and _JPEG_MARKER.search(data, len(header))
    return header if end and data[end.start() :] == b"\xff\xd9" else None


def _baseline_header(data: bytes) -> bytes | None:
    at, baseline = len(_JPEG_START), False
    while data.startswith(_JPEG_START) and at + 4 <= min(len(data), _LONGEST) and data[at] == 0xFF:
        kind, at = data[at + 1], at + 2 + (data[at + 2] << 8 | data[at + 3])
        baseline |= kind == _BASELINE
        if kind == _START_OF_SCAN:
            return data[:at] if baseline else None
    return None


def png_header(data: bytes) -> bytes | None:
    """All before the first chunk of pixels, of a PNG that ends as it should."""
    at = data.find(b"IDAT", 0, _LONGEST)
    return data[: at - 4] if at > 0 and data.startswith(_PNG_START) and data.endswith(_PNG_END) else None
