"""A file's bytes as a stream, and what to say when a library cannot decode them."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

HEAD_BYTES = 128
_PIECE_BYTES = 1 << 20  # Ctrl-C is heard between pieces
# How Arrow and the codecs word a lack of memory, which they often raise as some other error.
_NO_MEMORY = re.compile(r"(?i)bad_alloc|alloc\w* (err|fail|mem)|(of|enough) memory|launch worker")


class Content(io.RawIOBase):
    """A binary stream whose `head` can be looked at before it is read, even if it is a pipe.

    `take(size)` returns about that many bytes, or none at the end.
    """

    encoding: str | None = None  # where that is known, and not for the caller to say

    def __init__(self, take: Callable[[int], bytes], path: Path | None = None) -> None:
        self.path = path  # of a regular file that holds just this content
        self.n_bytes_read = 0
        self._take = take
        self._unread = b""
        while len(self._unread) < HEAD_BYTES and (more := take(HEAD_BYTES)):
            self._unread += more
        self.head = self._unread[:HEAD_BYTES]

    @classmethod
    def of_text(cls, stream: Any) -> Content:
        """Take a stream that has been decoded already."""
        content = cls(lambda size: stream.read(size).encode())
        content.encoding = "UTF-8"
        return content

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            return b"".join(self.pieces())
        piece = self._unread or self._take(min(size, _PIECE_BYTES))
        piece, self._unread = piece[:size], piece[size:]
        self.n_bytes_read += len(piece)
        return piece

    def pieces(self) -> Iterator[bytes]:
        return iter(partial(self.read, _PIECE_BYTES), b"")


@contextmanager
def damage_reported(message: str) -> Iterator[None]:
    """Turn a library's error into a ValueError with this message, unless memory ran out."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # each library has error classes of its own
        if _NO_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from None
        raise ValueError(f"{message} ({str(error)!r})") from None


def arrow_buffer(pieces: Iterable[Any]) -> Any:
    """Join bytes in memory that Arrow owns.

    Its threads may drop a buffer after a call has returned. If Python owned it, they would need
    the GIL for that, and abort an interpreter that is exiting.
    """
    import pyarrow as pa

    arrays = [np.frombuffer(piece, np.uint8) for piece in pieces]
    buffer = pa.allocate_buffer(sum(map(len, arrays)))
    np.concatenate(arrays, out=np.frombuffer(buffer, np.uint8))
    return buffer
