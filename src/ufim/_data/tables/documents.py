"""Find the list of transactions in a JSON document, or in a dict that was loaded from one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ufim._data.asking import asking
from ufim._data.labels import as_objects, listed, shown
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.tables.columns import Table, TableColumn
from ufim._data.tables.conversion import interpreted
from ufim._data.tables.names import KEYS, hint_of, record_fields
from ufim._data.tables.records import records_as_table
from ufim._data.transactions import Transactions


def rows_of_document(document: Any, asked: Layout) -> list[Any]:
    """Return the rows that `asked.records` names, or that the document plainly is, or ask."""
    if asked.records is not None:
        lists = dict(_lists_in(document))
        if asked.records not in lists:
            raise ValueError(
                f"records={shown(asked.records)} names no list; the document's lists are "
                f"{listed(list(lists)) or 'under no key, so leave it out'}"
            )
        return lists[asked.records]
    if not isinstance(document, Mapping):
        has_rows = isinstance(document, list) and all(
            isinstance(row, list | dict | None) for row in document
        )
        return document if has_rows else [document]
    if isinstance(document.get("annotations"), list):
        return _coco_rows(document["annotations"], document.get("images"))
    if asked.format == "jsonl":  # in which each value is a row
        return [document]
    is_record = not all(isinstance(value, list | dict) for value in document.values())
    ask_for_records(document, asked, is_record)
    if not is_record:
        raise ValueError(
            "the JSON is one object, whose keys could be rows or columns; save a list of "
            "records, as pandas does with orient='records'"
        )
    return [document]


def ask_for_records(document: Mapping[Any, Any], asked: Layout, may_be_one: bool = False) -> None:
    """Raise UnclearLayout if the document has lists of rows. It `may_be_one` row itself."""
    lists = {path: rows for path, rows in _lists_in(document) if _are_rows(rows)}
    if not lists:
        return
    # The longest comes first and, among equals, the last: descriptions stand before the data.
    paths = sorted(lists, key=lambda path: len(lists[path]))[::-1]
    readings = [Reading(f"{shown(path)} lists the rows", {"records": path}) for path in paths]
    if may_be_one:
        readings.append(Reading("the whole object is one transaction", {"format": "jsonl"}))

    def attempt(layout: Layout) -> Transactions:
        rows = [document] if layout.records is None else lists[layout.records]
        if isinstance(rows[0], Mapping):
            return interpreted(records_as_table(rows), layout)
        return interpreted(Table([TableColumn("items", as_objects(rows))], len(rows)), layout)

    with asking(asked, attempt):
        raise UnclearLayout(
            f"it is one document, with lists under {listed(paths)}, and records= must name the "
            "list of transactions",
            readings,
        )


def _lists_in(document: Any, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield each list with its path: the keys that lead to it, joined by dots."""
    if isinstance(document, Mapping):
        for key, value in document.items():
            if isinstance(value, list):
                yield f"{prefix}{key}", value
            yield from _lists_in(value, f"{prefix}{key}.")


def _are_rows(rows: list[Any]) -> bool:
    """Return whether a list holds records or baskets, and not one transaction's own items."""
    if rows and all(isinstance(row, list) for row in rows):
        return all(isinstance(item, str | dict) for row in rows for item in row)
    if not rows or not all(isinstance(row, dict) for row in rows):
        return False
    names = tuple(rows[0])
    return record_fields(names, ()) is None or any(hint_of(name) in KEYS for name in names)


def _coco_rows(annotations: list[Any], images: Any) -> list[Any]:
    """Return a record for each image that COCO's file lists, since some have no annotation."""
    try:
        by_image: dict[Any, list[Any]] = {image["id"]: [] for image in images}
        for annotation in annotations:
            by_image[annotation["image_id"]].append(annotation)
        has_scores = any("score" in annotation for annotation in annotations)
        return [
            {"image_id": image, "category_id": [each["category_id"] for each in found]}
            | ({"score": [each.get("score") for each in found]} if has_scores else {})
            for image, found in by_image.items()
        ]
    except (KeyError, TypeError):  # other records, under the same name
        return annotations
