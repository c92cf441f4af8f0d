"""Write Parquet, with a description from which `ufim.load` makes the result again."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from ufim._results.description import as_metadata
from ufim._results.output.arrow import array_of, record_batches, typed_labels
from ufim._results.sets import NamedColumns, Sets
from ufim._results.source import items_are_columns


def write_parquet(batches: Iterable[NamedColumns], file: Any, result: Any) -> None:
    """Write the batches, and then the description of their result, unless that is None."""
    is_used = np.zeros(0 if result is None else len(result.source.items), bool)

    def noting_items(batch: NamedColumns) -> NamedColumns:
        batch = {name: column[:] for name, column in batch.items()}  # with only its own sets
        for column in batch.values():
            if isinstance(column, Sets) and not is_used.all():
                is_used[column.codes] = True
        return batch

    tables = record_batches(map(noting_items, batches), result)
    first = next(tables)
    schema = first.schema
    # Trying a dictionary on floats takes longer than writing them.
    labels = [f"{field.name}.list.element" for field in schema if pa.types.is_nested(field.type)]
    repeating = [*labels, "probabilistic_support"]
    with ParquetWriter(file, schema, use_dictionary=repeating, write_page_checksum=True) as writer:
        for table in chain([first], tables):
            writer.write_batch(table)
        if result is not None:
            writer.add_key_value_metadata(as_metadata(_fields(result, is_used), schema.names))


def _fields(result: Any, is_used: np.ndarray) -> dict[str, Any]:
    """Return what `load` needs beside the columns, whose sets hold the items in a mask."""
    source = result._detached
    # The labels that the data's rows list are data, so a file keeps only those that it uses.
    kept = np.flatnonzero(is_used | items_are_columns(source.layout) | bool(source.hierarchy))
    items = tuple(map(source.items.__getitem__, kept.tolist()))
    texts = None  # unless the file has text for labels that are none
    if set(map(type, source.items)) - {str}:
        labels = typed_labels(source.items).take(array_of(kept))
        texts = labels.to_pylist() if labels.type == pa.large_string() else None
    fields = {"source": source._replace(items=items), "texts": texts}
    return fields | {"parameters": result.parameters, "heading": result._heading}
