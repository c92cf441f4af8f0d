"""Undo gzip, bzip2, xz, Zstandard and zip, up to the limit on expansion.

The first bytes tell the codec, whatever the file is called, and the content stays a stream.
"""

from __future__ import annotations

import gzip
import io
import re
from collections.abc import Callable, Iterator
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
_PIECE_BYTES = 1 << 16


def decompressed(packed: Content) -> Content:
    """Return the decompressed content, or the content itself if it is not compressed."""
    if packed.head.startswith(_GZIP):
        pieces = _pieces_of(gzip.open(packed))  # noqa: SIM115
    elif _BZIP2.match(packed.head):
        import bz2

        pieces = _streams_in(packed, bz2.BZ2Decompressor)
    elif packed.head.startswith(_XZ):
        import lzma

        pieces = _streams_in(packed, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ))
    elif _ZSTANDARD.match(packed.head):
        import pyarrow as pa

        pieces = _pieces_of(pa.CompressedInputStream(pa.PythonFile(packed, "r"), "zstd"))
    elif packed.head.startswith(ZIP):
        pieces = _pieces_of(_in_zip(packed))
    else:
        return packed
    n_expanded = 0

    def take(_size: int) -> bytes:
        nonlocal n_expanded
        with damage_reported("the compressed data is damaged or cut short"):
            piece = next(filter(None, pieces), b"")
        n_expanded += len(piece)
        limits.check_expansion(n_expanded, packed.n_bytes_read)
        return piece

    return Content(take)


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
