"""Collect Python's objects: transactions into CSR arrays, and records into columns.

Labels get their codes from one native hash table, which takes half the time of a dict. A text has
the keys that `text_table` gives it, an integer is its own key, and any other label has a number.
"""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.exc cimport PyErr_Clear
from cpython.list cimport PyList_GetItem
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, uint64_t

from ufim._data.csr cimport Builder
from ufim._data.key_table cimport FIRST_SLOTS, code_of_key, resize_table
from ufim._data.text_table cimport TextSpan, TextTable, code_of_text, free_table, text

from collections.abc import Mapping
from numbers import Integral, Number

import numpy as np

from ufim._data.labels import native, shown, whole
from ufim._data.limits import check_size

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object, Py_ssize_t*)  # NULL for a lone surrogate

cdef object NUMBERS = (float, int, np.bool_, Number)
cdef object CELLS = (float, bool, np.floating, np.bool_)
# The keys that no text has start here: those of integers, and then those of other labels.
cdef uint64_t INTEGER_KEYS = 1ULL << 60, OTHER_KEYS = 1ULL << 62
cdef int ROWS_BETWEEN_CHECKS = 128


class NotAnItem(ValueError):
    """A float or a bool stands where an item should, as in a matrix given as nested lists."""


@cython.final
cdef class Collector(Builder):
    """Encodes labels in order of first appearance, and leaves the checks of values to `tidy`."""

    cdef readonly list labels
    cdef readonly bint has_probabilities
    cdef TextTable table
    cdef dict numbers  # of the other labels
    cdef tuple fields  # of the latest record

    def __cinit__(self, *_sizes):
        self.labels, self.numbers = [], {}
        resize_table(&self.table.keys, FIRST_SLOTS)

    def __dealloc__(self):
        free_table(&self.table)

    def collect(self, transactions):
        """Return the CSR arrays of mappings, or of iterables of items and (item, p) pairs."""
        cdef Py_ssize_t at
        cdef PyObject* label
        cdef PyObject* p
        for transaction in transactions:
            if type(transaction) is list:
                for at in range(len(<list>transaction)):
                    self.add_entry(<object>PyList_GetItem(transaction, at))
            elif type(transaction) is dict:
                at = 0
                while PyDict_Next(transaction, &at, &label, &p):
                    self.add_pair(<object>label, <object>p)
            else:
                self.add_other(transaction)
            if self.n_rows >= self.row_capacity:
                self.reserve(1, 0)
            self.n_rows += 1
            self.indptr[self.n_rows] = self.n_entries
            if self.n_rows % ROWS_BETWEEN_CHECKS == 0:  # as Python code, this also hears Ctrl-C
                check_size(self.n_rows, len(self.labels), self.n_entries)
        return self.finish()

    cdef int add_other(self, transaction) except -1:
        if not isinstance(transaction, (tuple, set, frozenset)):
            if hasattr(transaction, "items") and callable(transaction.items):
                for label, p in transaction.items():
                    self.add_pair(label, p)
                return 0
            if hasattr(transaction, "tolist"):  # an array or a tensor; masked cells become None
                transaction = transaction.tolist()
            if is_null(transaction):
                return self.add(self.code_of(None), 1)
            if isinstance(transaction, (str, bytes)) or not np.iterable(transaction):
                raise TypeError(
                    f"row {self.n_rows}: {shown(transaction)} is not a transaction; give a list of "
                    "items or of (item, probability) pairs, or a dict; or use Database.concat"
                )
        for entry in transaction:
            self.add_entry(entry)
        return 0

    cdef inline int add_entry(self, entry) except -1:
        if type(entry) is int or type(entry) is str:
            return self.add(self.code_of(entry), 1)
        return self.add_rarer_entry(entry)

    cdef int add_rarer_entry(self, entry) except -1:
        if isinstance(entry, (tuple, list)) and len(entry) == 2 and not names_an_item(entry[1]):
            return self.add_pair(entry[0], entry[1])
        if type(entry) is dict and self.find_fields(entry):
            item, score = self.fields
            return self.add_pair(entry[item], 1.0 if score is None else entry[score])
        entry = scalar(entry)
        if isinstance(entry, Number) and not isinstance(entry, (Integral, complex, *CELLS)):
            entry = whole(float(entry)) if entry != entry or entry % 1 else int(entry)  # a Decimal
        if isinstance(entry, CELLS) and entry == entry:
            raise NotAnItem(f"row {self.n_rows}: {entry} stands where an item should")
        return self.add(self.code_of(entry), 1)

    cdef bint find_fields(self, dict record) except -1:
        """Set `fields` to the names of a record's item and probability, if they are plain."""
        if self.fields and self.fields[0] in record:
            if self.fields[1] in record or (self.fields[1] is None and len(record) == 1):
                return True
        from ufim._data.tables.names import record_fields

        floats = [name for name, cell in record.items() if type(cell) is float]
        self.fields = record_fields(tuple(record), tuple(floats))
        return self.fields is not None

    cdef inline int add_pair(self, label, p) except -1:
        self.has_probabilities = True
        if not isinstance(p, float):
            return self.add_rarer_pair((label, p))  # which keeps both alive while other code runs
        cdef double value = p
        return self.add(self.code_of(label), value)

    cdef int add_rarer_pair(self, tuple pair) except -1:
        label, p = pair
        try:
            if isinstance(p, (str, bytes, np.complexfloating)):
                raise TypeError
            p = np.nan if is_null(p) else float(scalar(p))
        except (TypeError, ValueError, OverflowError):
            place = f"row {self.n_rows}, item {shown(label)}"
            raise ValueError(f"{place}: {shown(p)} is not a probability from 0 to 1") from None
        return self.add(self.code_of(label), p)

    cdef inline int add(self, int32_t code, double p) except -1:
        if self.n_entries >= self.entry_capacity:
            self.reserve(0, 1)
        self.indices[self.n_entries] = code
        self.data[self.n_entries] = p
        self.n_entries += 1
        return 0

    cdef inline int32_t code_of(self, label) except -1:
        cdef int overflow = 0
        cdef int32_t code = -1, n_known = self.table.keys.n_keys
        cdef uint64_t key
        cdef Py_ssize_t size
        cdef text start
        if type(label) is int:
            key = <uint64_t>PyLong_AsLongLongAndOverflow(label, &overflow)
            if key < INTEGER_KEYS:  # which leaves out the negative, and those that overflow
                code = code_of_key(&self.table.keys, INTEGER_KEYS + key)
        elif type(label) is str:
            start = <text>PyUnicode_AsUTF8AndSize(label, &size)
            if start != NULL:
                code = code_of_text(&self.table, TextSpan(start, start + size))
        if code == n_known:
            self.labels.append(label)
        return code if code >= 0 else self.code_of_other(label)

    cdef int32_t code_of_other(self, label) except -1:
        """A NumPy scalar may get a second code here; sorting the labels merges the two."""
        PyErr_Clear()  # of a text that has no UTF-8
        label = scalar(label)
        try:
            if label not in self.numbers:
                if label is not None and is_null(label):
                    return self.code_of_other(None)
                self.numbers[label] = code_of_key(&self.table.keys, OTHER_KEYS + len(self.numbers))
                self.labels.append(native(label))
        except TypeError:
            cause = "cannot be an item, because it is not hashable; use strings, integers or tuples"
            raise TypeError(f"row {self.n_rows}: {shown(label)} {cause}") from None
        return self.numbers[label]


cpdef bint is_null(value) except -1:
    """Return whether a value is None, NaN, or the missing value of pandas or a masked array."""
    if isinstance(value, CELLS):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def cells_by_key(records):
    """Return the number of records, and each key's cells with the rows of those after a gap."""
    cdef dict by_key = {}
    cdef tuple stated
    cdef Py_ssize_t row = -1
    for row, record in enumerate(records):
        if type(record) is not dict and not isinstance(record, Mapping):
            raise ValueError(f"{shown(record)} is among records; write it as they are written")
        for key, cell in (<dict>(record if type(record) is dict else dict(record))).items():
            stated = by_key.get(key) or by_key.setdefault(key, ([], []))
            if len(<list>stated[0]) < row:
                (<list>stated[1]).append(row)
            (<list>stated[0]).append(cell)
    return row + 1, by_key


cdef object scalar(value):
    """Unwrap an element of a tensor, which would otherwise be a label, hashed by its address."""
    if getattr(value, "ndim", None) != 0 or isinstance(value, np.generic):
        return value
    return None if is_null(value) else value.item()


cdef bint names_an_item(second) except -1:
    """Tell ("colour", "red"), which is one label, from an (item, probability) pair."""
    if type(second) is float:
        return False
    if isinstance(second, str):
        try:
            float(second)
        except ValueError:
            return True
        return False
    return not (isinstance(scalar(second), NUMBERS) or is_null(second))
