"""From a path, a file object or standard input to blocks of whole UTF-8 lines."""

from __future__ import annotations

import codecs
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ufim._data import limits

BLOCK_BYTES = 1 << 20
ENCODING_ADVICE = 'name its encoding, such as encoding="cp1252" or encoding="utf-16"'


class Content(io.RawIOBase):
    """A binary stream whose first bytes can be looked at, even if it is a pipe."""

    def __init__(
        self, stream: Any, packed: Content | None = None, path: Path | None = None
    ) -> None:
        self.path = path  # of a regular file that holds just this content
        self._stream, self._packed = stream, packed
        self.n_bytes = 0
        self.head = b""
        while len(self.head) < 10 and (more := self._take(10 - len(self.head))):
            self.head += more
        self._unread = self.head

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._unread[: len(buffer)] or self._take(min(len(buffer), BLOCK_BYTES))
        self._unread = self._unread[len(piece) :]
        buffer[: len(piece)] = piece
        return len(piece)

    def whole(self) -> NDArray[np.uint8]:
        """Read to the end."""
        return gathered(iter(partial(self.read, BLOCK_BYTES), b""))

    def _take(self, size: int) -> bytes:
        if self._packed is None:
            piece: bytes = self._stream.read(size)
            self.n_bytes += len(piece)
            return piece
        try:
            piece = self._stream.read(size)
        except MemoryError:
            raise
        except Exception as error:  # each codec has error classes of its own
            raise ValueError(f"the compressed data is damaged or cut short ({error})") from error
        self.n_bytes += len(piece)
        allowed = max(limits.MAX_EXPANDED_BYTES, limits.MAX_EXPANSION * self._packed.n_bytes)
        if self.n_bytes > allowed:
            raise ValueError(
                f"it expands to over {limits.MAX_EXPANDED_BYTES >> 20} MiB and over "
                f"{limits.MAX_EXPANSION} times its size, which is the limit; if you trust the "
                "file, decompress it first"
            )
        return piece


def gathered(pieces: Iterable[Any]) -> NDArray[np.uint8]:
    """Join pieces in an array, whose huge pages fill several times faster than bytes would."""
    content, size = np.empty(64 * BLOCK_BYTES, np.uint8), 0
    for piece in pieces:
        if size + len(piece) > len(content):
            content.resize(size + len(piece) + 32 * BLOCK_BYTES, refcheck=False)
        content[size : size + len(piece)] = np.frombuffer(piece, np.uint8)
        size += len(piece)
    return content[:size]


def count(block: bytes, character: str) -> int:
    """Count an ASCII character, several times faster than bytes.count does."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def name_of(source: Any) -> str:
    """Return what messages call the source."""
    if isinstance(source, str) and source == "-":
        return "standard input"
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(name, str | os.PathLike):
        return "the input"
    text = os.fsdecode(name)
    return text if text.isprintable() else repr(text)


def opened(source: Any, stack: ExitStack) -> Content | IO[str]:
    """Open and decompress the source. The caller's own file object is left open."""
    path = None
    if isinstance(source, str) and source == "-":
        source = getattr(sys.stdin, "buffer", sys.stdin)
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        source = stack.enter_context(path.open("rb"))
    if not hasattr(source, "read"):
        raise TypeError(
            f"cannot read from {type(source).__name__}; pass a path or an open file, or give "
            "data that is in memory to ufim.Database"
        )
    if isinstance(source.read(0), str):
        return source
    content = Content(source, path=path if path and path.is_file() else None)
    unpacker = _unpacker(content)
    return content if unpacker is None else Content(stack.enter_context(unpacker), content)


def _unpacker(content: Content) -> Any:
    if content.head.startswith(b"\x1f\x8b"):
        import gzip

        return gzip.open(content)
    if content.head.startswith(b"BZh") and content.head[4:] in (b"1AY&SY", b"\x17rE8P\x90"):
        import bz2

        return bz2.open(content)
    if content.head.startswith(b"\xfd7zXZ\0"):
        import lzma

        return lzma.open(content)  # type: ignore[call-overload]
    if content.head.startswith(b"\x28\xb5\x2f\xfd"):
        import pyarrow as pa

        return pa.CompressedInputStream(pa.PythonFile(content, "r"), "zstd")
    if content.head.startswith(b"PK\3\4"):
        return _only_member(content)
    return None


def _only_member(content: Content) -> IO[bytes]:
    import zipfile

    try:
        archive = zipfile.ZipFile(io.BytesIO(content.whole().data))
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        names = [name for name in names if not name.endswith("/")]
        if len(names) == 1:
            return archive.open(names[0])
    except (zipfile.BadZipFile, RuntimeError, OSError, EOFError) as error:
        raise ValueError(f"the zip archive cannot be opened ({error})") from error
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise ValueError("it is a spreadsheet or another office document; save the table as CSV")
    raise ValueError(f"the zip archive holds {len(names)} files; extract the one to read")


def blocks(content: Content | IO[str], encoding: str | None) -> Iterator[bytes]:
    """Yield valid UTF-8 in blocks of whole lines, each of which ends with a line feed."""
    stream: Any = content
    if isinstance(content, Content):
        stream = io.BufferedReader(content)
        if encoding is not None and _codec(encoding) not in ("utf-8", "utf-8-sig"):
            stream = io.TextIOWrapper(stream, encoding)
    n_lines = 0
    try:
        while block := _next_block(stream, n_lines):
            if n_lines == 0:
                block = block.removeprefix(codecs.BOM_UTF8)
            if not block.isascii():
                block.decode()
            n_lines += count(block, "\n")
            yield block
    except UnicodeError as error:
        place = "the file"
        if isinstance(error, UnicodeDecodeError) and isinstance(stream, io.BufferedReader):
            line = n_lines + error.object.count(b"\n", 0, error.start) + 1
            place = f"line {line}"
        raise ValueError(f"{place} is not {encoding or 'UTF-8'} text; {ENCODING_ADVICE}") from None


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; {ENCODING_ADVICE}") from None
    return codecs.lookup(encoding).name


def _next_block(stream: Any, n_lines: int) -> bytes:
    start = stream.read(BLOCK_BYTES)
    block = start and start + stream.readline(limits.MAX_LINE_BYTES + 1)
    block = block.encode() if isinstance(block, str) else block
    if b"\r" in block:
        block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    last_start = block.rfind(b"\n", 0, len(start)) + 1
    if len(block) - last_start - block.endswith(b"\n") > limits.MAX_LINE_BYTES:
        line = n_lines + block.count(b"\n", 0, last_start) + 1
        raise ValueError(
            f"line {line} is longer than the limit of {limits.MAX_LINE_BYTES >> 20} MiB; "
            "put each transaction on a line of its own"
        )
    return bytes(block if block.endswith(b"\n") or not block else block + b"\n")
