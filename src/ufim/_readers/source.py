"""From a path, a file object or standard input to UTF-8, in blocks of whole lines."""

from __future__ import annotations

import codecs
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ufim._data import limits
from ufim._data.layout import ENTRY_FORMATS, Layout
from ufim._readers.filler import survey

BLOCK_BYTES = 1 << 20
ENCODING_ADVICE = 'name its encoding, such as encoding="cp1252" or encoding="utf-16"'

_HEAD_BYTES = 128
_JSON = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*(?:[\[\]{"]|\d[\d.]*\s*(?:,|\]\s*[\[\n]))|\{\s*["}])'
)
_ZSTANDARD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # or a frame to skip first
_ZIP, _OLD_EXCEL = b"PK\3\4", b"\xd0\xcf\x11\xe0"


class Content(io.RawIOBase):
    """A binary stream whose first bytes can be looked at, even if it is a pipe.

    `take(size)` returns about that many bytes, or none at the end.
    """

    def __init__(self, take: Callable[[int], bytes], path: Path | None = None) -> None:
        self.path = path  # of a regular file that holds just this content
        self.n_bytes = 0
        self._take = take
        self._unread = b""
        while len(self._unread) < _HEAD_BYTES and (more := take(_HEAD_BYTES)):
            self._unread += more
        self.head = self._unread[:_HEAD_BYTES]

    def readable(self) -> bool:
        return True

    def read(self, size: int = BLOCK_BYTES, /) -> bytes:
        piece = self._unread or self._take(min(size, BLOCK_BYTES))
        piece, self._unread = piece[:size], piece[size:]
        self.n_bytes += len(piece)
        return piece

    def readinto(self, buffer: Any) -> int:
        piece = self.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def pieces(self) -> Iterator[bytes]:
        return iter(partial(self.read, BLOCK_BYTES), b"")

    def whole(self) -> NDArray[np.uint8]:
        """Read to the end, into an array, whose huge pages fill faster than bytes would."""
        content, size = np.empty(64 * BLOCK_BYTES, np.uint8), 0
        for piece in self.pieces():
            if size + len(piece) > len(content):
                content.resize(size + len(piece) + 32 * BLOCK_BYTES, refcheck=False)
            content[size : size + len(piece)] = np.frombuffer(piece, np.uint8)
            size += len(piece)
        return content[:size]


def name_of(source: Any) -> str:
    """Return what messages call the source."""
    if isinstance(source, str) and source == "-":
        return "standard input"
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    if not isinstance(name, str | os.PathLike):
        return "the input"
    text = os.fsdecode(name)
    return text if text.isprintable() else repr(text)


def opened(source: Any, encoding: str | None, stack: ExitStack) -> Content:
    """Open, decompress and decode the source. The caller's own file object is left open."""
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
        return Content(partial(_as_utf8, source, encoding))
    content = _unpacked(Content(source.read, path if path and path.is_file() else None), stack)
    if encoding is None or _codec(encoding).startswith("utf-8") or _binary_kind(content.head):
        return content
    return Content(
        partial(_as_utf8, io.TextIOWrapper(io.BufferedReader(content), encoding), encoding)
    )


def kind_of(content: Content, asked: Layout) -> str:
    """Return "parquet", "npy", "excel", "json" or "text"."""
    is_text = asked.format in (*ENTRY_FORMATS, "csv", "tsv") or asked.separator is not None
    is_json = asked.format in ("json", "jsonl") or (not is_text and _JSON.match(content.head))
    return _binary_kind(content.head) or ("json" if is_json else "text")


def _binary_kind(head: bytes) -> str | None:
    kinds = {b"PAR1\x15": "parquet", b"\x93NUMPY": "npy", _ZIP: "excel", _OLD_EXCEL: "excel"}
    return next((kind for mark, kind in kinds.items() if head.startswith(mark)), None)


def _codec(encoding: str) -> str:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}; {ENCODING_ADVICE}") from None
    return codecs.lookup(encoding).name


def _as_utf8(stream: Any, encoding: str | None, size: int) -> bytes:
    try:
        return bytes(stream.read(size).encode())
    except UnicodeError:
        raise ValueError(f"the file is not {encoding or 'UTF-8'} text; {ENCODING_ADVICE}") from None


def _unpacked(packed: Content, stack: ExitStack) -> Content:
    take: Callable[[int], bytes]
    if packed.head.startswith(b"\x1f\x8b"):
        import gzip

        take = stack.enter_context(gzip.open(packed)).read  # noqa: SIM115
    elif packed.head.startswith(b"BZh") and packed.head[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        import bz2

        take = _Streams(packed, bz2.BZ2Decompressor).read
    elif packed.head.startswith(b"\xfd7zXZ\0"):
        import lzma

        take = _Streams(packed, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ)).read
    elif _ZSTANDARD.match(packed.head):
        import pyarrow as pa

        take = stack.enter_context(
            pa.CompressedInputStream(pa.PythonFile(packed, "r"), "zstd")
        ).read
    elif packed.head.startswith(_ZIP):
        take = stack.enter_context(_in_zip(packed)).read
    else:
        return packed
    return Content(_Expansion(take, packed).read)


class _Streams:
    """Compressed streams, end to end. bz2.open and lzma.open stop quietly at a bad later one."""

    def __init__(self, packed: Content, make_decompressor: Callable[[], Any]) -> None:
        self._packed, self._make = packed, make_decompressor
        self._decompressor = make_decompressor()

    def read(self, size: int) -> bytes:
        while True:
            data = b""
            if self._decompressor.eof:
                data = self._decompressor.unused_data
                while not (data := data.lstrip(b"\0")):  # padding may come between streams
                    if not (data := self._packed.read()):
                        return b""
                self._decompressor = self._make()
            elif self._decompressor.needs_input and not (data := self._packed.read(1 << 16)):
                raise EOFError("it ends within a stream")
            if piece := self._decompressor.decompress(data, size):
                return bytes(piece)


class _Expansion:
    """Decompressed bytes, up to the limit."""

    def __init__(self, take: Callable[[int], bytes], packed: Content) -> None:
        self._take, self._packed, self._n_bytes = take, packed, 0

    def read(self, size: int) -> bytes:
        try:
            piece = self._take(size)
        except MemoryError:
            raise
        except Exception as error:  # each codec has error classes of its own
            raise ValueError(f"the compressed data is damaged or cut short ({error})") from error
        self._n_bytes += len(piece)
        _check_expansion(self._n_bytes, self._packed)
        return piece


def _check_expansion(n_bytes: int, packed: Content) -> None:
    if n_bytes > max(limits.MAX_EXPANDED_BYTES, limits.MAX_EXPANSION * packed.n_bytes):
        raise ValueError(
            f"it expands to over {limits.MAX_EXPANDED_BYTES >> 20} MiB and over "
            f"{limits.MAX_EXPANSION} times its size, which is the limit; if you trust the "
            "file, decompress it first"
        )


def _in_zip(packed: Content) -> Any:
    """Open an archive's one file; a workbook, which is an archive too, stays whole."""
    import zipfile

    whole = io.BytesIO(packed.whole().data)
    try:
        archive = zipfile.ZipFile(whole)
        names = [name for name in archive.namelist() if not name.endswith("/")]
        if "[Content_Types].xml" in names or "mimetype" in names:
            _check_expansion(sum(member.file_size for member in archive.infolist()), packed)
            whole.seek(0)
            return whole
        names = [name for name in names if not is_hidden(PurePosixPath(name).parts)] or names
        if len(names) == 1:
            return archive.open(names[0])
    except (zipfile.BadZipFile, RuntimeError, OSError, EOFError) as error:
        raise ValueError(f"the zip archive cannot be opened ({error})") from error
    raise ValueError(f"the zip archive holds {len(names)} files; extract it, and read the folder")


def is_hidden(parts: Iterable[str]) -> bool:
    """Whether a path is of the kind that systems leave beside data, as .DS_Store or _SUCCESS."""
    return any(
        (part.startswith((".", "_")) and "=" not in part) or part in ("Thumbs.db", "desktop.ini")
        for part in parts
    )


def text_blocks(content: Content, encoding: str | None) -> Iterator[bytes]:
    """Yield valid UTF-8 in blocks of whole lines, each of which ends with a line feed."""
    n_lines = 0
    for block in _whole_lines(content):
        if isinstance(block, int):
            raise ValueError(
                f"line {n_lines + 1} is longer than the limit of {block >> 20} MiB; "
                "put each transaction on a line of its own"
            )
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        block = block if n_lines else block.removeprefix(codecs.BOM_UTF8)
        n_new, is_ascii = survey(block)
        try:
            if not is_ascii:
                block.decode()
        except UnicodeDecodeError as error:
            line = n_lines + block.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"line {line} is not {encoding or 'UTF-8'} text; {ENCODING_ADVICE}"
            ) from None
        n_lines += n_new
        yield block


def _whole_lines(content: Content) -> Iterator[bytes | int]:
    """Cut the content after line ends. Yields the limit in place of a line that passes it."""
    held: list[Any] = []
    n_held = n_open = 0  # bytes in all, and those of the line that has not ended yet
    for piece in content.pieces():
        # A carriage return at the very end may be the first half of a line end.
        cut = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
        n_open = len(piece) - cut if cut else n_open + len(piece)
        if n_open > limits.MAX_LINE_BYTES:
            yield limits.MAX_LINE_BYTES
        n_held += len(piece)
        if cut and 2 * n_held >= BLOCK_BYTES:
            yield b"".join([*held, memoryview(piece)[:cut]])
            held, n_held = [piece[cut:]], n_open
        else:
            held.append(piece)
    if rest := b"".join(held):
        yield rest if rest.endswith((b"\n", b"\r")) else rest + b"\n"


def blanked(blocks: Iterable[bytes], n_lines: int) -> Iterator[bytes]:
    """Empty the first lines, which keeps the numbers of the others."""
    for block in blocks:
        if n_lines:
            *skipped, rest = block.split(b"\n", min(n_lines, len(block)))
            block, n_lines = b"\n" * len(skipped) + rest, n_lines - len(skipped)
        yield block
