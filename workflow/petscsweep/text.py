"""Names and values as text that is safe to print and to store."""

import os
from hashlib import blake2b


def printable(path: str) -> str:
    """A path need not be valid Unicode."""
    return os.fsencode(path).decode(errors="backslashreplace")


def digest_of(value: object, size: int) -> str:
    """`size` bytes in hex. Results store these, so the method must not change."""
    return blake2b(repr(value).encode(), digest_size=size).hexdigest()
