"""Find the list of transactions in a JSON document, or in a dict that was loaded from one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ufim._data.labels import as_objects, listed, shown
from ufim._data.layout import Layout, Reading, UnclearLayout
from ufim._data.tables.columns import Table, TableColumn
from ufim._data.tables.conversion import from_table
from ufim._data.tables.names import KEYS, hint_of, record_fields
from ufim._data.tables.records import records_as_table
from ufim._data.validation import Policy

_MOST_READINGS = 3
_MOST_LISTS_TRIED = 8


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
    as_one_row = [Reading("the whole object is one transaction", {"format": "jsonl"})]
    ask_for_records(document, asked, as_one_row if is_record else [])
    if not is_record:
        raise ValueError(
            "the JSON is one object, whose keys could be rows or columns; save a list of "
            "records, as pandas does with orient='records'"
        )
    return [document]


def ask_for_records(document: Mapping[Any, Any], asked: Layout, others: list[Reading]) -> None:
    """Raise UnclearLayout if the document has lists of rows. `others` are offered after those."""
    lists = {path: rows for path, rows in _lists_in(document) if _are_rows(rows)}
    longest = sorted(lists, key=lambda path: -len(lists[path]))[:_MOST_LISTS_TRIED]
    readings = [reading for path in longest for reading in _readings(path, lists[path], asked)]
    # A list that reads as probabilities is likelier to be meant than one that needs a format.
    readings.sort(key=lambda reading: bool(reading.options.keys() & {"format", "item"}))
    if lists:
        raise UnclearLayout(
            f"it is one document, with lists under {listed(longest)}, and records= must name the "
            "list of transactions",
            [*readings, *others][:_MOST_READINGS],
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


def _readings(path: str, rows: list[Any], asked: Layout) -> list[Reading]:
    """Try a list as the transactions, and return the options with which it can be read."""
    meaning = f"{shown(path)} lists the rows"
    if isinstance(rows[0], dict):
        table = records_as_table(rows)
    else:
        table = Table([TableColumn("items", as_objects(rows))], len(rows))
    options: dict[str, Any] = {"records": path}
    # A detector sees two animals in one image, or fails on another. The offer must allow for that.
    repeats = {"duplicates": "max"} if asked.duplicates == "error" else {}
    gaps = {"missing": "absent"} if asked.missing == "error" else {}
    for more in ({}, repeats, gaps, repeats | gaps):
        tried = asked._replace(**more)  # type: ignore[arg-type]
        try:
            from_table(table, tried, Policy(tried.missing, tried.duplicates))
        except UnclearLayout as unclear:
            return [
                Reading(f"{meaning}, and {further.meaning}", options | more | further.options)
                for further in unclear.readings
            ]
        except (ValueError, TypeError):
            continue
        return [Reading(meaning, options | more)]
    return []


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
