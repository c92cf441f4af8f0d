"""How a source is read: what the caller asks for, and what was then found."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any, NamedTuple

from ufim._base.checks import check_choice, check_whole
from ufim._data.labels import MOST_LISTED, listed, native, shown

ENTRY_FORMATS = ("pairs", "spmf", "pami")
ATTRIBUTE_FORMATS = ("categorical", "conditions")  # whose items say something of a column
TABLE_FORMATS = ("wide", "long", "baskets", *ATTRIBUTE_FORMATS)
# These name only the kind of file, which its content tells anyway.
FILE_FORMATS = ("csv", "tsv", "parquet", "npy", "json", "jsonl", "excel")
FORMATS = (*ENTRY_FORMATS, *TABLE_FORMATS, "measurements", "fimi", *FILE_FORMATS)
# These say how a file is written. Data in memory has no use for them.
SYNTAX_OPTIONS = ("separator", "encoding", "sheet", "skip_rows", "header", "timestamps", "comments")
EVERY = "*"  # as the name of a column in `bins`, `sd` or `categories`: all the others
NONE = "none"  # as the name of a column: there is no such column
BY_ROW = ()  # as a column's `sd`: it had a value for each row, which is data and is not kept
JOINERS = ",;|"  # the marks that commonly part the items within a cell

_MEANINGS = {
    "pairs": "a transaction on each line, as item:probability",
    "spmf": "a transaction on each line, as item(probability)",
    "pami": "a transaction on each line, as items:probabilities",
    "baskets": "a transaction in each row, which lists its items",
    "wide": "a transaction in each row, and an item's probabilities in each column",
    "long": "a row for each item of each transaction",
    "categorical": "a transaction in each row, whose cells are the items column=value",
    "conditions": "a transaction in each row, whose items are the conditions that it meets",
}
_SEPARATORS = {" ": "blanks", "\t": "tabs"}
_SPELLED = {"space": " ", "tab": "\t", "\\t": "\t"}

_BY_COLUMN = ("bins", "sd", "categories")


class Layout(NamedTuple):
    """How a file or frame was read. Each field is the option of `ufim.read` that sets it.

    `transaction`, `item` and `ignore` are tuples of column names. A field that does not apply
    is None. `bins`, `sd` and `categories` are tuples of (column name, value), in which the name
    ``"*"`` stands for every other column.
    """

    format: str | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    skip_rows: int | None = None
    header: bool | None = None
    timestamps: bool = False
    transaction: tuple[Any, ...] | None = None
    item: tuple[Any, ...] | None = None
    probability: Any = None
    item_separator: str | None = None
    ignore: tuple[Any, ...] = ()
    existence: Any = None
    counts: Any = None
    transactions: int | None = None
    records: str | None = None
    transpose: bool = False
    values: str | None = None
    bins: tuple[tuple[str, Any], ...] = ()
    sd: tuple[tuple[str, Any], ...] = ()
    categories: tuple[tuple[str, Any], ...] = ()
    missing: str = "error"
    duplicates: str = "error"
    comments: bool | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The fields that are set, as the keywords from which `requested` makes this layout."""
        pairs = zip(self._fields, self, self._field_defaults.values(), strict=True)
        given: Any = {name: value for name, value, default in pairs if value != default}
        for name in given.keys() & _BY_COLUMN:
            by_column = {column: _as_list(value) for column, value in given[name]}
            given[name] = by_column[EVERY] if [*by_column] == [EVERY] else by_column
        return {name: _as_list(value) for name, value in given.items() if name != "transactions"}

    @property
    def options(self) -> dict[str, Any]:
        """The keywords with which `ufim.read` or `ufim.Database` reads new rows in the same way.

        They are plain values that JSON can store, and include the cut points and categories.
        `missing`, `duplicates` and an `sd` that was a vector are left to the caller.
        """
        sd = tuple(pair for pair in self.sd if pair[1] != BY_ROW)
        options = self._replace(missing="error", duplicates="error", sd=sd).keywords
        is_certain = self.probability is None
        if self.format in ATTRIBUTE_FORMATS:
            options.pop("ignore", None)  # new rows need not have those columns
        elif self.format != "long" and is_certain and not self.transpose:
            options.pop("item", None)  # new rows may have more items, or longer baskets
        if is_certain and (self.format == "long" or (self.format == "baskets" and self.ignore)):
            options["probability"] = NONE
        return options

    @property
    def score_columns(self) -> tuple[Any, ...]:
        """The columns that `probability` names."""
        return as_names(self.probability)

    @property
    def names_columns(self) -> bool:
        """Whether any option speaks of columns, which only a table has."""
        lists = self.transaction, self.ignore, self.bins, self.sd, self.categories
        named = self.score_columns, self.model_columns, self.item_separator, self.item is not None
        return any(lists + named)

    @property
    def model_columns(self) -> list[Any]:
        """The columns that `existence` and `counts` name."""
        return [*as_names(self.existence), *as_names(self.counts)]

    def facts(self) -> list[tuple[str, str]]:
        """Return the reading as (heading, text) pairs, for people."""
        is_certain = self.format == "long" and "none, so items are certain"
        facts = {
            "format": self.format and f"{self.format}: {_MEANINGS.get(self.format, 'a file')}",
            "sheet": self.sheet is not None and shown(self.sheet),
            "encoding": self.encoding,
            "separator": self.separator and _SEPARATORS.get(self.separator, shown(self.separator)),
            "skipped": self.skip_rows and f"{self.skip_rows:,} of the first lines",
            "header": {True: "yes", False: "no header", None: None}[self.header],
            "records": self.records and shown(self.records),
            "transposed": self.transpose and "the items are the rows",
            "transaction": "an id on each line" if self.timestamps else _names(self.transaction),
            "items": _names(self.item),
            "item separator": self.item_separator and shown(self.item_separator),
            "probability": _names(self.score_columns) or is_certain,
            "values": self.values,
            "binned": _names(tuple(name for name, cuts in self.bins if cuts is not False)),
            "existence": _names(as_names(self.existence)),
            "counts": _names(as_names(self.counts)),
            "ignored": _names(self.ignore),
        }
        return [(heading, text) for heading, text in facts.items() if text]

    def summary(self) -> str:
        """Return the choices that decide what is counted, in one line."""
        parts = {
            f"read as {self.format}": True,
            "no header": self.header is False and self.format not in ENTRY_FORMATS,
            "transposed": self.transpose,
            f"values as {self.values}": self.values,
            f"transactions by {_names(self.transaction)}": self.transaction,
            f"ignoring {_names(self.ignore)}": self.ignore,
        }
        return ", ".join(part for part, applies in parts.items() if applies)

    @property
    def caveat(self) -> str:
        """What to say beside the number of transactions, or nothing."""
        hides_empty_ones = self.format == "long" and self.transactions is None
        return "only those that appear in the table" if hides_empty_ones else ""

    def __repr__(self) -> str:
        facts = [*self.facts(), ("transactions", self.caveat)]
        return "\n".join(f"{heading:<15}{text}" for heading, text in facts if text)


def as_names(name: Any) -> tuple[Any, ...]:
    """Return a column's name, or several, as a tuple, which is empty for None."""
    if isinstance(name, str | bytes) or not isinstance(name, Iterable):
        return () if name is None else (native(name),)
    return tuple(map(native, name))


def _names(columns: tuple[Any, ...] | None) -> str:
    more = f" ({len(columns):,} columns)" if columns and len(columns) > MOST_LISTED else ""
    return listed(columns or ()) + more


def _as_list(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _by_column(given: Any) -> Iterator[tuple[str, Any]]:
    """Take an option that is one value, or a dict of them by column, as (name, value) pairs."""
    for name, value in given.items() if isinstance(given, Mapping) else [(EVERY, given)]:
        yield str(name), as_names(value) if isinstance(value, list | range) else native(value)


def is_plain(value: Any) -> bool:
    """Whether an option is a number or a name, and not a vector with a value for each row."""
    return isinstance(value, Real | str)


def requested_in(arguments: Mapping[str, Any]) -> Layout:
    """Return the layout that a function's arguments ask for. It passes its ``locals()``."""
    names = set(Layout._fields) - {"transactions"}
    return requested(**{name: value for name, value in arguments.items() if name in names})


def requested(**options: Any) -> Layout:
    """Check the caller's options. What they leave at None is for the reader to find."""
    given = {name: native(value) for name, value in options.items() if value is not None}
    for name, value in list(given.items()):
        if name in ("transaction", "item", "ignore"):
            given[name] = as_names(value)
        elif name in _BY_COLUMN:
            given[name] = tuple(_by_column(value))
        elif name in ("existence", "counts") and not isinstance(value, str | int):
            del given[name]  # a vector is no part of the layout
        elif name == "probability" and isinstance(value, list | tuple):
            given[name] = native(value[0]) if len(value) == 1 else as_names(value) or NONE
        elif name in ("separator", "item_separator"):
            given[name] = _separator(name, value)
    layout = Layout(**given)
    check_choice("values", given.get("values", "logits"), ("probabilities", "presence", "logits"))
    check_choice("missing", layout.missing, ("error", "absent", "unknown"))
    check_choice("duplicates", layout.duplicates, ("error", "max", "noisy_or"))
    check_choice("format", given.get("format", "wide"), FORMATS)
    if not isinstance(layout.header, bool | None):
        raise TypeError(f"header must be True or False, not {shown(layout.header)}; see skip_rows=")
    return layout._replace(
        format="baskets" if layout.format == "fimi" else layout.format,
        separator=layout.separator or ("\t" if layout.format == "tsv" else None),
        skip_rows=layout.skip_rows and check_whole("skip_rows", layout.skip_rows, 0),
        timestamps=bool(layout.timestamps),
        transpose=bool(layout.transpose),
        values=None if layout.values == "probabilities" else layout.values,
    )


def _separator(option: str, given: Any) -> str:
    if not (isinstance(given, str) and given):
        raise ValueError(f"{option} must be some text, such as ',', not {shown(given)}")
    mark = _SPELLED.get(given, given)
    if option == "separator" and (len(mark) > 1 or not mark.isascii() or mark in '"\r\n\0'):
        raise ValueError(f'separator must be one ASCII character, "tab" or "space", not {mark!r}')
    return mark


class Reading(NamedTuple):
    """One way to read a source, and the options that choose it."""

    meaning: str
    options: dict[str, Any]

    def joined(self, other: Reading) -> Reading:
        """Return the reading in which both hold."""
        meaning = ", and ".join(filter(None, (self.meaning, other.meaning)))
        return Reading(meaning, self.options | other.options)


def as_keywords(options: Mapping[str, Any]) -> str:
    """Spell options as they are typed in Python."""
    return ", ".join(f"{name}={_literal(value)}" for name, value in options.items())


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    needs_no_escape = isinstance(value, str) and repr(value)[1:-1] == value and '"' not in value
    return f'"{value}"' if needs_no_escape else repr(value)


class UnclearLayout(ValueError):
    """The data can be read in several ways, or in none that is plain, so the caller must choose.

    Attributes
    ----------
    doubt : str
        What is unclear.
    readings : list of (meaning, options)
        Ways to read the data, each with the keywords to add to the call.
    profile : list of str
        A line for each of the table's first columns: its type, its distinct values, an example.
    """

    def __init__(self, doubt: str, readings: list[Reading], profile: Iterable[str] = ()) -> None:
        self.doubt, self.readings, self.profile = doubt, readings, list(profile)
        super().__init__(doubt, readings, self.profile)

    def explain(self, spell: Callable[[Mapping[str, Any]], str] = as_keywords) -> str:
        """State the doubt, then each reading on a line, with its options as `spell` writes them."""
        lines = [f"  if {meaning}: {spell(options)}" for meaning, options in self.readings]
        first = f"{self.doubt}. Say how to read it:" if lines else self.doubt
        return "\n".join([first, *lines, *self.profile])

    __str__ = explain


class LackingColumn(ValueError):
    """An option names a column that the table lacks. `names` are those that it has."""

    def __init__(self, message: str, names: Iterable[Any] = ()) -> None:
        super().__init__(message)
        self.names = list(names)


@contextmanager
def errors_in(source: str) -> Iterator[None]:
    """Put the name of a file or a partition in front of what is wrong with its content."""
    try:
        yield
    except (ValueError, TypeError) as error:
        cause = error.doubt if isinstance(error, UnclearLayout) else str(error)
        placed = f"{source}{', ' if cause.startswith(('line ', 'row ')) else ': '}{cause}"
        if isinstance(error, UnclearLayout):
            raise UnclearLayout(placed, error.readings, error.profile) from None
        if isinstance(error, LackingColumn):
            raise LackingColumn(placed, error.names) from None
        raise (ValueError if isinstance(error, ValueError) else TypeError)(placed) from None
