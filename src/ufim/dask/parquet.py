"""Parquet files as partitions, each of which a worker reads for itself.

Only the files' footers are read here. A partition is a `Piece`: some row groups of one file.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyarrow import fs
from pyarrow.parquet import ParquetFile

from ufim._backends import tuning
from ufim._base.ragged import runs_of
from ufim._data.layout import Layout
from ufim._data.tables.columns import Table
from ufim._data.tables.frames import as_table, with_constants
from ufim._readers.content import damage_reported
from ufim._readers.folders import File, files_of, with_keys


class Piece:
    """Consecutive row groups of one file. At first it has none, and `pieces` cuts up the file."""

    def __init__(self, filesystem: Any, path: str, keys: dict[str, Any]) -> None:
        self._filesystem, self._path = filesystem, path
        self._keys = keys  # columns that folders named key=value stand for
        self._size: int | None = None
        self._row_groups, self._first_row = range(0), 0

    def pieces(self) -> Iterator[Self]:
        """Yield the file's row groups, the small ones joined."""
        with self._opened() as file:
            metadata = file.metadata
        n_rows = np.array([metadata.row_group(g).num_rows for g in range(metadata.num_row_groups)])
        for run in runs_of(n_rows * metadata.num_columns, tuning.PARQUET_PARTITION_CELLS):
            piece = copy(self)
            piece._row_groups = range(run.start, run.stop)
            piece._first_row = n_rows[: run.start].sum()
            yield piece
        if len(n_rows) == 0:
            yield self

    def head(self, n_rows: int) -> Table:
        """Read the first rows."""
        with self._opened() as file:
            batches = file.iter_batches(n_rows, self._row_groups, use_threads=False)
            first = islice(batches, 1) if self._row_groups else []
            table = pa.Table.from_batches(first, file.schema_arrow)
        return self._as_table(table)

    def read(self, names: Collection[Any] | None) -> Table:
        """Read those of the named columns that the file has, or all if `names` is None."""
        with self._opened() as file:
            columns = [name for name in file.schema_arrow.names if names is None or name in names]
            if self._row_groups:
                table = file.read_row_groups(self._row_groups, columns, use_threads=False)
            else:  # older pyarrow refuses to read no row groups
                table = file.schema_arrow.empty_table().select(columns)
        return self._as_table(table)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with self._filesystem.open_input_file(self._path) as stream:
            if self._size not in (None, stream.size()):
                raise ValueError(f"{self._path} has changed since it was first read; mine it again")
            self._size = stream.size()
            advice = 'remove it, or start its name with "_" to have it ignored'
            with damage_reported(f"{self._path} is not Parquet, or is damaged; {advice}"):
                yield ParquetFile(stream, pre_buffer=self._filesystem.type_name != "local")

    def _as_table(self, table: Any) -> Table:
        found = with_constants(as_table(table), self._keys)
        return found._replace(make_ids=None, place=self._place)

    def _place(self, row: int) -> str:
        return f"row {row} (row {self._first_row + row} of {self._path})"


def absolute(path: str | os.PathLike[str]) -> str:
    """Return a path that means the same on a worker, or a URI as it is."""
    location = os.fspath(path)
    return location if "://" in location else str(Path(location).expanduser().resolve())


def pieces_of(source: str | os.PathLike[str], asked: Layout) -> list[Piece]:
    """Return the partitions of a file, a folder or a glob, in the natural order of the paths."""
    location, filesystem = absolute(source), fs.LocalFileSystem()
    if "://" in location:
        filesystem, location = fs.FileSystem.from_uri(location)
        files = _remote_files(filesystem, location)
    else:
        files = files_of(location) or [File(str(Path(location).resolve(strict=True)), "", {})]
    wholes = [Piece(filesystem, file.path, file.columns(asked)) for file in files]
    return [piece for whole in wholes for piece in whole.pieces()]


def _remote_files(filesystem: Any, root: str) -> list[File]:
    if filesystem.get_file_info(root).is_file:
        return [File(root, "", {})]
    found = filesystem.get_file_info(fs.FileSelector(root, recursive=True))
    names = {info.path: info.path.removeprefix(root).lstrip("/") for info in found if info.is_file}
    if not (files := with_keys(names)):
        raise ValueError(f"there are no files in {root}")
    return files
