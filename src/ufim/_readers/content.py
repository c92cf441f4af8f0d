"""Open a source as a stream of bytes, and undo gzip, bzip2, xz, Zstandard and zip.

The first bytes tell the codec, whatever the file is called, and the content stays a stream.
"""

import gzip
import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ufim._data import limits
from ufim._readers.folders import is_hidden

ZIP = b"PK\3\4"
_BZIP2 = re.compile(rb"BZh.(?:1AY&SY|\x17rE8P\x90)")  # a block, or the end of an empty stream
_ZSTANDARD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # or a frame to skip first
_HEAD_BYTES = 128
_PIECE_BYTES = 1 << 16  # Ctrl-C is heard between pieces
# How Arrow and the codecs word a lack of memory, which they often raise as some other error.
_NO_MEMORY = re.compile(r"(?i)bad_alloc|alloc\w* (err|fail|mem)|(of|enough) memory|launch worker")


class Content(io.RawIOBase):
    """A binary stream whose `head` can be looked at before it is read, even if it is a pipe.

    `take(size)` returns about that many bytes, or none at the end. `path` is that of a regular file
    that holds just this content. `encoding` is given where it is known, and not the caller's.
    """

    def __init__(self, take: Callable[[int], bytes], path: Path | None = None, encoding: str = ""):
        self._take, self.path, self.encoding = take, path, encoding
        self._unread, self.n_bytes_read = b"", 0
        while len(self._unread) < _HEAD_BYTES and (more := take(_HEAD_BYTES)):
            self._unread += more
        self.head = self._unread[:_HEAD_BYTES]

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            return b"".join(_pieces_of(self))
        piece = self._unread or self._take(size)
        piece, self._unread = piece[:size], piece[size:]
        self.n_bytes_read += len(piece)
        return piece


def opened(source: Any, stack: ExitStack) -> Content:
    """Open a path, "-" or a file object, which is the caller's to close."""
    path = None
    if isinstance(source, str) and source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    elif not hasattr(source, "read"):
        path = Path(source).expanduser()
        source = stack.enter_context(path.open("rb"))
    if isinstance(source.read(0), str):
        return Content(lambda size: source.read(size).encode(), encoding="UTF-8")
    packed, n_expanded = Content(source.read, path if path and path.is_file() else None), 0
    if (pieces := _decompressed(packed)) is None:
        return packed

    def take(_size: int) -> bytes:
        nonlocal n_expanded
        with damage_reported("the compressed data is damaged or cut short"):
            piece = next(filter(None, pieces), b"")
        n_expanded += len(piece)
        limits.check_expansion(n_expanded, packed.n_bytes_read)
        return piece

    return Content(take)


def _decompressed(packed: Content) -> Iterator[bytes] | None:
    """Return the pieces of what is compressed, or None if the content is not."""
    if packed.head.startswith(b"\x1f\x8b"):
        return _pieces_of(gzip.open(packed))
    if _BZIP2.match(packed.head):
        import bz2

        return _streams_in(packed, bz2.BZ2Decompressor)
    if packed.head.startswith(b"\xfd7zXZ\0"):
        import lzma

        return _streams_in(packed, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ))
    if _ZSTANDARD.match(packed.head):
        import pyarrow as pa

        return _pieces_of(pa.CompressedInputStream(pa.PythonFile(packed, "r"), "zstd"))
    return _pieces_of(_in_zip(packed.read())) if packed.head.startswith(ZIP) else None


def _pieces_of(stream: Any) -> Iterator[bytes]:
    return iter(partial(stream.read, _PIECE_BYTES), b"")


def _streams_in(packed: Content, new_decompressor: Callable[[], Any]) -> Iterator[bytes]:
    """Yield the content of compressed streams that follow each other, with or without padding.

    bz2.open and lzma.open would stop quietly at a later one that is damaged, and lose its rows.
    """
    decompressor = new_decompressor()
    for data in _pieces_of(packed):
        while data or not (decompressor.eof or decompressor.needs_input):
            if decompressor.eof and (data := data.lstrip(b"\0")):
                decompressor = new_decompressor()
            if not decompressor.eof:
                yield decompressor.decompress(data, _PIECE_BYTES)
                data = decompressor.unused_data
    if not decompressor.eof:
        raise EOFError("it ends within a stream")


def _in_zip(whole: bytes) -> Any:
    """Open an archive's one file. A workbook, which is an archive too, stays whole."""
    import zipfile

    with damage_reported("the zip archive cannot be opened"):
        archive = zipfile.ZipFile(io.BytesIO(whole))
        names = [name for name in archive.namelist() if not name.endswith("/")]
        visible = [name for name in names if not is_hidden(name)] or names
        if len(visible) == 1:
            return archive.open(visible[0])
    if "[Content_Types].xml" not in names and "mimetype" not in names:
        raise ValueError(f"the zip archive holds {len(visible)} files; extract it, and read them")
    limits.check_expansion(sum(file.file_size for file in archive.infolist()), len(whole))
    return io.BytesIO(whole)


@contextmanager
def damage_reported(message: str) -> Iterator[None]:
    """Turn a library's error into a ValueError with this message, unless memory ran out."""
    try:
        yield
    except Exception as error:  # each library has error classes of its own
        if isinstance(error, MemoryError) or _NO_MEMORY.search(str(error)):
            raise MemoryError(str(error)) from None
        raise ValueError(f"{message} ({str(error)!r})") from None


def arrow_buffer(*pieces: Any) -> Any:
    """Join bytes in memory that Arrow owns.

    Its threads may drop a buffer after a call has returned. If Python owned it, they would need
    the GIL for that, and abort an interpreter that is exiting.
    """
    import pyarrow as pa

    buffer = pa.allocate_buffer(sum(map(len, pieces)))
    target, *arrays = (np.frombuffer(piece, np.uint8) for piece in (buffer, *pieces))
    np.concatenate(arrays, out=target)
    return buffer
