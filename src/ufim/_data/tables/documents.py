"""Find the list of transactions in a JSON document, or in a dict that was loaded from one."""

from collections.abc import Iterator, Mapping
from typing import Any

from ufim._data.asking import asking
from ufim._data.labels import as_objects, listed, shown
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.tables.columns import Table, TableColumn
from ufim._data.tables.conversion import interpreted
from ufim._data.tables.frames import records_as_table
from ufim._data.tables.names import KEYS, hint_of, record_fields


def rows_of_document(document: Any, asked: Layout) -> list[Any]:
    """Return the rows that `asked.records` names, or that the document plainly is, or ask."""
    if asked.records is not None:
        if asked.records not in (lists := dict(_lists_in(document))):
            known = f"the document's lists are {listed([*lists]) or 'under no key'}"
            raise ValueError(f"records={shown(asked.records)} names no list; {known}")
        return lists[asked.records]
    if isinstance(document, list) and all(isinstance(row, list | dict | None) for row in document):
        return document
    if isinstance(document, Mapping) and isinstance(document.get("annotations"), list):
        return _coco_rows(document["annotations"], document.get("images"))
    if isinstance(document, Mapping) and asked.format != "jsonl":  # in which each value is a row
        is_record = not all(isinstance(value, list | dict) for value in document.values())
        ask_for_records(document, asked, is_record)
        if not is_record:
            raise ValueError("the object's keys could be rows or columns; save a list of records")
    return [document]


def ask_for_records(document: Mapping[Any, Any], asked: Layout, may_be_one: bool = False) -> None:
    """Raise UnclearLayout if the document has lists of rows. It `may_be_one` row itself."""
    lists = {path: rows for path, rows in _lists_in(document) if rows and _are_rows(rows)}
    # The longest comes first and, among equals, the last: descriptions stand before the data.
    paths = sorted(lists, key=lambda path: len(lists[path]))[::-1]
    readings = [Reading(f"{shown(path)} lists the rows", {"records": path}) for path in paths]
    readings += [Reading("it is one transaction", {"format": "jsonl"})] if may_be_one else []

    def attempt(layout: Layout) -> Any:
        rows = lists.get(layout.records or "", [document])
        if isinstance(rows[0], Mapping):
            return interpreted(records_as_table(rows), layout)
        return interpreted(Table([TableColumn("items", as_objects(rows))], len(rows)), layout)

    if lists:
        with asking(asked, attempt):
            raise UnclearLayout(f"records= must name one of the lists {listed(paths)}", readings)


def _lists_in(document: Any, prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    """Yield each list with its path: the keys that lead to it, joined by dots."""
    for key, value in document.items() if isinstance(document, Mapping) else ():
        if isinstance(value, list):
            yield f"{prefix}{key}", value
        yield from _lists_in(value, f"{prefix}{key}.")


def _are_rows(rows: list[Any]) -> bool:
    """Return whether a list holds records or baskets, and not one transaction's own items."""
    if not all(isinstance(row, dict) for row in rows):
        return all(isinstance(r, list) and {*map(type, r)} <= {str, dict} for r in rows)
    return record_fields(tuple(rows[0]), ()) is None or any(hint_of(x) in KEYS for x in rows[0])


def _coco_rows(annotations: list[Any], images: Any) -> list[Any]:
    """Return a record for each image that COCO's file lists, since some have no annotation."""
    try:
        rows = {image["id"]: {"image_id": image["id"], "labels": []} for image in images}
        has_scores = any("score" in each for each in annotations)
        for each in annotations:
            found = {"label": each["category_id"], "score": each.get("score") if has_scores else 1}
            rows[each["image_id"]]["labels"].append(found)
    except (KeyError, TypeError):  # other records, under the same name
        return annotations
    return list(rows.values())
