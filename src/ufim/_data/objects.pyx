"""Collect transactions that are Python objects into CSR arrays.

Labels get their codes from native hash tables, one for integers and one for texts, since looking
each up in a dict would take most of the time. Any other label does go through a dict.
"""

cimport cython
from cpython.exc cimport PyErr_Clear
from cpython.list cimport PyList_GetItem
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from ufim._base.runtime cimport Buffer, WorkMeter, append, count_work_with_gil, new_meter, release
from ufim._data.builder cimport Builder
from ufim._data.key_table cimport FIRST_SLOTS, KeyTable, Slot, fill_slot, find_slot, resize_table
from ufim._data.text_table cimport TextSpan, TextTable, code_of_text, free_table, text

from numbers import Integral, Number

import numpy as np

from ufim._data.labels import native, shown, whole
from ufim._data.limits import check_size

cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object, Py_ssize_t*)  # NULL for a lone surrogate

cdef object NUMBERS = (float, int, np.bool_, Number)
cdef object CELLS = (float, bool, np.floating, np.bool_)
cdef str FORMS = "give each as a list of items, a list of (item, probability) pairs or a dict"

cdef enum:
    CYCLES_PER_OBJECT = 200
    ROWS_BETWEEN_CHECKS = 4096


class NotAnItem(ValueError):
    """A float or a bool stands where an item should, as in a matrix given as nested lists."""


@cython.final
cdef class Collector(Builder):
    """Encodes labels in order of first appearance, and leaves the checks of values to `tidy`."""

    cdef readonly list labels
    cdef readonly bint has_probabilities
    cdef dict codes  # of the labels that are neither integers nor texts
    cdef dict fields  # for each shape of record
    cdef object last_fields
    cdef Py_ssize_t last_size
    cdef KeyTable integers
    cdef TextTable texts
    cdef Buffer text_codes  # each text's code among all the labels

    def __cinit__(self, *_sizes):
        self.labels = []
        self.codes, self.fields = {}, {}
        resize_table(&self.integers, FIRST_SLOTS)
        resize_table(&self.texts.keys, FIRST_SLOTS)

    def __dealloc__(self):
        free(self.integers.slots)
        free_table(&self.texts)
        release(&self.text_codes)

    def add_transactions(self, transactions):
        """Append each transaction: a mapping, or an iterable of items and (item, p) pairs."""
        cdef WorkMeter meter = new_meter()
        cdef int64_t n_new
        cdef Py_ssize_t at
        for transaction in transactions:
            if type(transaction) is list:
                for at in range(len(<list>transaction)):
                    self.add_entry(<object>PyList_GetItem(transaction, at))
            elif type(transaction) is dict:
                for label, p in (<dict>transaction).items():
                    self.add_pair(label, p)
            else:
                self.add_other(transaction)
            if self.n_rows >= self.row_capacity:
                self.reserve(1, 0)
            self.n_rows += 1
            self.indptr[self.n_rows] = self.n_entries
            n_new = self.n_entries - self.indptr[self.n_rows - 1]
            count_work_with_gil(&meter, CYCLES_PER_OBJECT * (n_new + 1))
            if self.n_rows % ROWS_BETWEEN_CHECKS == 0:
                check_size(self.n_rows, len(self.labels), self.n_entries)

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
                is_database = hasattr(transaction, "_transactions")
                raise TypeError(
                    f"row {self.n_rows}: {shown(transaction)} is not a transaction; "
                    + ("join databases with Database.concat" if is_database else FORMS)
                )
        for entry in transaction:
            self.add_entry(entry)
        return 0

    cdef inline int add_entry(self, entry) except -1:
        if type(entry) is int:
            return self.add(self.code_of_integer(entry), 1)
        if type(entry) is str:
            return self.add(self.code_of_string(entry), 1)
        return self.add_rarer_entry(entry)

    cdef int add_rarer_entry(self, entry) except -1:
        if isinstance(entry, (tuple, list)) and len(entry) == 2 and not names_an_item(entry[1]):
            return self.add_pair(entry[0], entry[1])
        if type(entry) is dict:
            if (fields := self.fields_of(entry)) is not None:
                item, score = fields
                return self.add_pair(entry[item], 1.0 if score is None else entry[score])
        entry = scalar(entry)
        if isinstance(entry, Number) and not isinstance(entry, (Integral, complex, *CELLS)):
            entry = whole(float(entry)) if entry != entry or entry % 1 else int(entry)  # a Decimal
        if isinstance(entry, CELLS) and entry == entry:
            raise NotAnItem(f"row {self.n_rows}: {entry} stands where an item should")
        return self.add(self.code_of(entry), 1)

    cdef fields_of(self, dict record):
        """Return the names of a record's item and probability, or None if they are not plain."""
        if len(record) == self.last_size and self.last_fields is not None:
            item, score = self.last_fields
            if item in record and (score is None or score in record):
                return self.last_fields  # the next record is nearly always like the last
        shape = tuple(record), tuple([name for name, x in record.items() if type(x) is float])
        if shape not in self.fields:
            from ufim._data.tables.names import record_fields

            self.fields[shape] = record_fields(*shape)
        self.last_size, self.last_fields = len(record), self.fields[shape]
        return self.last_fields

    cdef int add_pair(self, label, p) except -1:
        cdef double value = NAN
        self.has_probabilities = True
        if type(p) is float:
            value = p
        elif not is_null(p):
            try:
                if isinstance(p, (str, bytes, np.complexfloating)):
                    raise TypeError
                value = float(scalar(p))
            except (TypeError, ValueError, OverflowError):
                raise ValueError(
                    f"row {self.n_rows}, item {shown(label)}: {shown(p)} is not a probability; "
                    "give a number from 0 to 1"
                ) from None
        return self.add(self.code_of(label), value)

    cdef inline int add(self, int32_t code, double p) except -1:
        if self.n_entries >= self.entry_capacity:
            self.reserve(0, 1)
        self.indices[self.n_entries] = code
        self.data[self.n_entries] = p
        self.n_entries += 1
        return 0

    cdef inline int32_t code_of(self, label) except -1:
        if type(label) is int:
            return self.code_of_integer(label)
        return self.code_of_string(label) if type(label) is str else self.code_of_object(label)

    cdef inline int32_t code_of_integer(self, label) except -1:
        cdef int overflow = 0
        cdef uint64_t key = <uint64_t>PyLong_AsLongLongAndOverflow(label, &overflow)
        if overflow:
            return self.code_of_object(label)
        cdef Slot* slot = find_slot(&self.integers, key)
        if slot.number:
            return slot.number - 1
        self.labels.append(label)
        fill_slot(&self.integers, slot, key, len(self.labels) - 1)
        return len(self.labels) - 1

    cdef inline int32_t code_of_string(self, label) except -1:
        # Faster than a dict for strings that are equal but not the same object.
        cdef Py_ssize_t size
        cdef text start = <text>PyUnicode_AsUTF8AndSize(label, &size)
        if start == NULL:
            PyErr_Clear()
            return self.code_of_object(label)
        cdef int32_t code, number = code_of_text(&self.texts, TextSpan(start, start + size))
        if number * <Py_ssize_t>sizeof(int32_t) == self.text_codes.size:
            code = len(self.labels)
            self.labels.append(label)
            append(&self.text_codes, &code, sizeof(int32_t))
        return (<int32_t*>self.text_codes.data)[number]

    cdef int32_t code_of_object(self, label) except -1:
        label = scalar(label)
        try:
            return self.codes[label]
        except KeyError:
            pass
        except TypeError:
            raise TypeError(
                f"row {self.n_rows}: {shown(label)} cannot be an item, because it is not "
                "hashable; use strings, integers or tuples"
            ) from None
        if label is not None and is_null(label):
            return self.code_of(None)
        # A NumPy scalar may get a second code here; sorting the labels merges the two.
        self.codes[label] = len(self.labels)
        self.labels.append(native(label))
        return len(self.labels) - 1


cpdef bint is_null(value) except -1:
    """Return whether a value is None, NaN, or the missing value of pandas or a masked array."""
    if isinstance(value, CELLS):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


cpdef bint is_deeper(value, int depth) except -1:
    """Return whether lists and dicts lie within each other more than `depth` deep."""
    if type(value) is list:
        if depth == 0:
            return True
        for inner in <list>value:
            if is_deeper(inner, depth - 1):
                return True
    elif type(value) is dict:
        if depth == 0:
            return True
        for inner in (<dict>value).values():
            if is_deeper(inner, depth - 1):
                return True
    return False


cdef object scalar(value):
    """Unwrap an element of a tensor, which would otherwise be a label, hashed by its address."""
    if getattr(value, "ndim", None) != 0 or isinstance(value, np.generic):
        return value
    return None if is_null(value) else value.item()


cdef bint names_an_item(second) except -1:
    """Tell ("colour", "red"), which is one label, from an (item, probability) pair."""
    if isinstance(second, str):
        try:
            float(second)
        except ValueError:
            return True
        return False
    return not (isinstance(scalar(second), NUMBERS) or is_null(second))
