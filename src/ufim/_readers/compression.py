"""Undo gzip, bzip2, xz, Zstandard and zip, up to the limit on expansion.

The first bytes tell the codec, whatever the file is called, and the content stays a stream.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from ufim._data import limits
from ufim._readers.content import Content, damage_reported
from ufim._readers.folders import is_hidden

ZIP = b"PK\3\4"
_GZIP = b"\x1f\x8b"
_XZ = b"\xfd7zXZ\0"
_BZIP2 = re.compile(rb"BZh.(?:1AY&SY|\x17rE8P\x90)")  # a block, or the end of an empty stream
_ZSTANDARD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # or a frame to skip first
_PACKED_BYTES_AT_ONCE = 1 << 16


def decompressed(packed: Content, stack: ExitStack) -> Content:
    """Return the decompressed content, or the content itself if it is not compressed."""
    stream: Any
    if packed.head.startswith(_GZIP):
        import gzip

        stream = stack.enter_context(gzip.open(packed))  # noqa: SIM115
    elif _BZIP2.match(packed.head):
        import bz2

        stream = _Streams(packed, bz2.BZ2Decompressor)
    elif packed.head.startswith(_XZ):
        import lzma

        stream = _Streams(packed, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ))
    elif _ZSTANDARD.match(packed.head):
        import pyarrow as pa

        stream = stack.enter_context(pa.CompressedInputStream(pa.PythonFile(packed, "r"), "zstd"))
    elif packed.head.startswith(ZIP):
        stream = stack.enter_context(_in_zip(packed))
    else:
        return packed
    n_expanded = 0

    def take(size: int) -> bytes:
        nonlocal n_expanded
        with damage_reported("the compressed data is damaged or cut short"):
            piece: bytes = stream.read(size)
        n_expanded += len(piece)
        limits.check_expansion(n_expanded, packed.n_bytes_read)
        return piece

    return Content(take)


class _Streams:
    """Reads compressed streams that follow each other in one file.

    bz2.open and lzma.open would stop quietly at a later one that is damaged, and lose its rows.
    """

    def __init__(self, packed: Content, make_decompressor: Callable[[], Any]) -> None:
        self._more = partial(packed.read, _PACKED_BYTES_AT_ONCE)
        self._make_decompressor = make_decompressor
        self._decompressor = make_decompressor()

    def read(self, size: int) -> bytes:
        while True:
            data = b""
            if self._decompressor.eof:
                data = self._decompressor.unused_data
                while not (data := data.lstrip(b"\0")):  # padding may come between streams
                    if not (data := self._more()):
                        return b""
                self._decompressor = self._make_decompressor()
            elif self._decompressor.needs_input and not (data := self._more()):
                raise EOFError("it ends within a stream")
            if piece := self._decompressor.decompress(data, size):
                return bytes(piece)


def _in_zip(packed: Content) -> Any:
    """Open an archive's one file; a workbook, which is an archive too, stays whole."""
    import zipfile

    whole = packed.read()
    try:
        archive = zipfile.ZipFile(io.BytesIO(whole))
        names = [name for name in archive.namelist() if not name.endswith("/")]
        if "[Content_Types].xml" in names or "mimetype" in names:
            limits.check_expansion(sum(file.file_size for file in archive.infolist()), len(whole))
            return io.BytesIO(whole)
        names = [name for name in names if not is_hidden(name)] or names
        if len(names) == 1:
            return archive.open(names[0])
    except (zipfile.BadZipFile, RuntimeError, OSError, EOFError) as error:
        raise ValueError(f"the zip archive cannot be opened ({error})") from error
    raise ValueError(f"the zip archive holds {len(names)} files; extract it, and read the folder")
