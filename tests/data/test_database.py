import itertools
import pickle
import signal
import sqlite3
import threading
from contextlib import closing
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from contents import contents
from scipy import sparse

from ufim import Database, UnclearLayout
from ufim._data import limits

MATRIX = np.array([[0.5, 0, 0.25], [0, 0, 0], [1, 0.75, 0]])
ROWS = [{0: 0.5, 2: 0.25}, {}, {0: 1.0, 1: 0.75}]


def unaligned(matrix):
    return np.frombuffer(b"\0" + matrix.tobytes(), offset=1).reshape(matrix.shape)


FORMS = {
    "array": np.array,
    "fortran": np.asfortranarray,
    "strided": lambda m: np.repeat(m[::-1], 2, axis=1)[::-1, ::2],
    "big-endian": lambda m: m.astype(">f8"),
    "float16": lambda m: m.astype(np.float16),
    "long double": lambda m: m.astype(np.longdouble),
    "objects": lambda m: m.astype(object),
    "unaligned": unaligned,
    "masked": np.ma.masked_invalid,
    "nested lists": np.ndarray.tolist,
    "generator of arrays": lambda m: (row for row in m),
    "dicts": lambda m: [dict(enumerate(row)) for row in m],
    "pairs": lambda m: [list(enumerate(row)) for row in m.tolist()],
    "generators of pairs": lambda m: (enumerate(row) for row in m),
    **{
        name: getattr(sparse, f"{name}_array")
        for name in ("csr", "csc", "coo", "lil", "dok", "bsr", "dia")
    },
    "csr_matrix": sparse.csr_matrix,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
class TestEveryForm:
    def test_content(self, form):
        db = Database(form(MATRIX))
        assert contents(db) == ROWS
        assert (db.items, db.n_items, db.n_transactions, len(db)) == ((0, 1, 2), 3, 3, 3)

    @pytest.mark.parametrize("bad", [2, 50, -0.5, np.inf, np.nan])
    def test_a_bad_value_names_its_row_and_item(self, form, bad):
        matrix = MATRIX.copy()
        matrix[2, 1] = bad
        with pytest.raises(ValueError, match="row 2, item 1: "):
            Database(form(matrix))

    def test_a_scalers_rounding_is_allowed_for(self, form):
        matrix = MATRIX.copy()
        matrix[2, 0], matrix[1, 1] = 1.0000000000000002, -1e-17
        assert contents(Database(form(matrix))) == ROWS

    def test_presence(self, form):
        db = Database(form(MATRIX * 8), values="presence")
        assert contents(db) == [dict.fromkeys(row, 1) for row in ROWS]
        assert db.layout.options["values"] == "presence"

    def test_missing_can_mean_absent(self, form):
        matrix = MATRIX.copy()
        matrix[1, 1] = np.nan
        with pytest.raises(ValueError, match='missing="absent"'):
            Database(form(matrix))
        assert contents(Database(form(matrix), missing="absent")) == ROWS


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
def test_certain_matrix(dtype):
    db = Database(np.array([[1, 0], [1, 1]], dtype), items=np.array(["z", "a"]))
    assert db.items == ("z", "a")
    assert contents(db) == [{"z": 1}, {"z": 1, "a": 1}]


def test_a_matrix_of_many_blocks_equals_scipys_conversion():
    matrix = np.random.default_rng(0).random((40_000, 11))
    matrix[matrix < 0.4] = 0
    db, expected = Database(matrix), sparse.csr_array(matrix)
    for name in ("indptr", "indices", "data"):
        assert np.array_equal(getattr(db, name), getattr(expected, name))
    matrix[30_000, 7] = 3
    with pytest.raises(ValueError, match="row 30000, item 7"):
        Database(matrix)


def test_the_callers_arrays_are_neither_changed_nor_shared():
    arrays = np.array([0, 3]), np.array([1, 0, 1], np.int32), np.array([0.5, 0, 0.75])
    db = Database.from_csr(*arrays, items=["a", "b"], duplicates="max")
    assert [array.tolist() for array in arrays] == [[0, 3], [1, 0, 1], [0.5, 0, 0.75]]
    arrays[2][:] = 0.1
    assert contents(db) == [{"b": 0.75}]


@pytest.mark.parametrize("seed", range(5))
def test_random_baskets_of_mixed_labels(seed):
    random = np.random.default_rng(seed)
    pool = [*range(-300, 300), 2**40, 2**63, -(2**70), "", "\ud800", "é", "a\nb", ("colour", "red")]
    pool += ["x" * size + str(n) for size in (0, 5, 6, 7, 15, 40) for n in range(100)]
    rows = [[pool[i] for i in random.integers(0, len(pool), n)] for n in random.poisson(9, 600)]
    db = Database(iter(rows))
    assert contents(db) == [dict.fromkeys(row, 1.0) for row in rows]
    assert Database([row[::-1] for row in reversed(rows)]).items == db.items


def test_labels_stay_as_given_and_are_sorted():
    db = Database([["7", "007", "NA"], {7, 10}, (np.int64(7), np.str_("7")), np.array([10])])
    assert db.items == (7, 10, "007", "7", "NA")
    assert contents(db)[2:] == [{7: 1, "7": 1}, {10: 1}]


def test_any_real_number_is_a_probability():
    row = {"a": Fraction(1, 4), "b": Decimal("0.1"), "c": np.float32(0.5), "d": True, "e": 0}
    assert contents(Database([row])) == [{"a": 0.25, "b": 0.1, "c": 0.5, "d": 1}]


def test_items_fix_the_order_of_an_iterables_labels():
    assert Database([["a"], ["c"]], items=["c", "b", "a"]).indices.tolist() == [2, 0]
    with pytest.raises(ValueError, match="'a', which is not in items"):
        Database([["a"]], items=["b"])


def test_a_dict_of_transactions_keeps_its_keys():
    db = Database({"t1": ["a"], "t2": {"a": 0.5}})
    assert db.transaction_ids.tolist() == ["t1", "t2"]
    assert contents(db) == [{"a": 1}, {"a": 0.5}]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([[0.9, 0.1], [0.4, 0.7]], [{0: 0.9, 1: 0.1}, {0: 0.4, 1: 0.7}]),
        ([[1, 0], [0, 0.5]], [{0: 1}, {1: 0.5}]),
        ([[True, False]], [{0: 1}]),
        ([[1, 0, 1], [0, 0, 1]], [{0: 1, 2: 1}, {2: 1}]),
        ([[0, 1], [0, 1]], [{0: 1, 1: 1}] * 2),
        ([[1, 0], [0, 1], [1, 1]], [{0: 1}, {1: 1}, {0: 1, 1: 1}]),
        ([[0, 1, 1], [1]], [{0: 1, 1: 1}, {1: 1}]),
    ],
)
def test_nested_lists_are_a_matrix_only_if_they_cannot_be_baskets(data, expected):
    assert contents(Database(data)) == expected


def test_padding_in_baskets_is_missing():
    padded = [["a", None], ["b", float("nan")]]
    with pytest.raises(ValueError, match="row 0: an item is missing"):
        Database(padded)
    assert contents(Database(padded, missing="absent")) == [{"a": 1}, {"b": 1}]


@pytest.mark.parametrize(
    "build",
    [
        lambda p, q, **options: Database([[], [(3, p), (3, q)]], **options),
        lambda p, q, **options: Database.from_csr([0, 0, 2], [3, 3], [p, q], **options),
        lambda p, q, **options: Database(sparse.coo_array(([p, q], ([1, 1], [3, 3]))), **options),
        lambda p, q, **options: Database(sparse.csr_array(([p, q], [3, 3], [0, 0, 2])), **options),
    ],
)
def test_repeated_items(build):
    assert contents(build(1.0, 1.0))[1] == {3: 1}
    for p in (0.25, 1.0):
        with pytest.raises(ValueError, match=r"row 1, item 3: it occurs twice.*duplicates="):
            build(p, 0.5)
    assert contents(build(0.25, 0.5, duplicates="max"))[1] == {3: 0.5}
    assert contents(build(0.25, 0.5, duplicates="noisy_or"))[1] == {3: 0.625}
    assert contents(build(0.1, 1.0, duplicates="noisy_or"))[1] == {3: 1}


def test_large_labels_need_no_large_tables():
    assert Database.from_csr([0, 2], [2**40, -5], [0.5, 1]).items == (-5, 2**40)
    unsigned = np.array([2**64 - 1, 3], np.uint64)
    assert Database.from_csr([0, 2], unsigned, [0.5, 1]).items == (3, 2**64 - 1)
    wide = sparse.csr_array(([0.5], [2**40], [0, 1]), shape=(1, 2**41))
    assert contents(Database(wide)) == contents(Database(wide.tocoo())) == [{2**40: 0.5}]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], [], []), "indptr must run from 0 to the 0 entries"),
        (([1, 1], [0], [0.5]), "from 0 to the 1 entries"),
        (([0, 2], [0], [0.5]), "from 0 to the 1 entries"),
        (([0, 9, 1], [0], [0.5]), "never fall"),
        (([0, 1], [0], [0.5, 0.5]), "1 indices and 2 probabilities"),
        (([0, 1], [0.5], [0.5]), "indices must hold integers"),
        (([0, 1], [[0]], [0.5]), "1-D"),
        (([0, 1], [2**32], [0.5], ["a"]), r"indices\[0\] is 4294967296"),
        (([0, 1], [-1], [0.5], ["a"]), r"indices\[0\] is -1"),
    ],
)
def test_inconsistent_csr(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Database.from_csr(*arguments)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("scores.csv", {}, "ufim.read"),
        (5, {}, "cannot make a database from int"),
        (["milk", "bread"], {}, "row 0: 'milk' is not a transaction"),
        ([[1], None], {}, "row 1: an item is missing"),
        ([[0.5, 0.2], [0.1]], {}, "numpy.array"),
        ([("a", 0.5), ("b", 0.2)], {}, "0.5 stands where an item should"),
        ({"a": [0.5, 0.2], "b": [0.1, 0.3]}, {}, "data frame"),
        ([[("a", "0.5")]], {}, "item 'a': '0.5' is not a probability"),
        ([[["a", "b", "c"]]], {}, "not hashable"),
        (np.zeros(3), {}, "must be 2-D"),
        (MATRIX.astype(complex), {}, "real numbers"),
        (MATRIX.astype(str), {}, "numbers as text"),
        ({"a": [1, 0, 1], "b": [0, 1, 1]}, {}, "data frame"),
        ([["a"], ["b"]], {"transpose": True}, "these rows are baskets"),
        ([["a"], ["b"]], {"values": "logits"}, "needs a number for each item"),
        (sparse.csr_array(MATRIX), {"values": "logits"}, "a logit of 0"),
        (MATRIX + 1e-5, {}, "1.00001 is not a probability"),
        (MATRIX, {"items": ["a"]}, "1 labels for 3 columns"),
        (MATRIX, {"items": ["a", "b", "a"]}, "two items are named 'a'"),
        (MATRIX, {"missing": "drop"}, "missing must be"),
        (MATRIX, {"duplicates": "sum"}, "duplicates must be"),
        (np.broadcast_to(0.5, (2**31, 1)), {}, "limit is 2,147,483,647"),
        (np.broadcast_to(0.5, (1, 2**31)), {}, "limit is 50,000,000"),
    ],
)
def test_bad_input(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Database(data, **options)


def test_an_endless_generator_meets_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TRANSACTIONS_AND_ENTRIES", 10_000)
    with pytest.raises(ValueError, match="limit is 10,000"):
        Database(iter(lambda: ["a"], None))


@pytest.mark.parametrize("data", [[], iter([]), {}, np.zeros((0, 0)), sparse.coo_array((0, 0))])
def test_empty(data):
    assert contents(Database(data)) == []


def test_probabilities_and_codes():
    matrix = np.random.default_rng(1).random((50, 5)).round(1)
    db = Database(matrix, ["e", "d", "c", "b", "apple"])
    assert db.codes(["apple", "e"]).tolist() == [4, 0]
    assert np.array_equal(db.probabilities(["b", "e", "c", "e"]), matrix[:, [0, 2, 3]].prod(axis=1))
    assert np.array_equal(db.probabilities("apple"), matrix[:, 4])
    assert (db.probabilities([]) == 1).all()
    with pytest.raises(ValueError, match="unknown item 'Aple'; did you mean 'apple'"):
        db.codes(["Aple"])


def test_immutable_and_picklable():
    db = Database({"x": {"a": 0.5}, "y": ["b"]})
    with pytest.raises(AttributeError):
        db.items = ()
    for protocol in (2, 5):
        copy = pickle.loads(pickle.dumps(db, protocol))
        assert contents(copy) == contents(db)
        assert copy.transaction_ids.tolist() == ["x", "y"]
    assert contents(Database(db, ["q", "b", "a"])) == contents(db)


def test_ctrl_c_stops_an_endless_iterator_that_runs_no_python_code():
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            Database(itertools.repeat(["a", 1]))
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("name", ["array", "masked", "nested lists", "csr", "csc", "coo", "dok"])
def test_transpose(name):
    db = Database(FORMS[name](np.vstack([MATRIX, MATRIX[:1]]).T), transpose=True)
    assert (contents(db), db.layout.options["transpose"]) == ([*ROWS, ROWS[0]], True)


def test_logits():
    for data in (np.array([[0, np.log(3)]]), [[0, np.log(3)]], [{0: 0, 1: np.log(3)}]):
        assert contents(Database(data, values="logits")) == [pytest.approx({0: 0.5, 1: 0.75})]


def test_rounding_in_a_matrix_that_is_mostly_zeros():
    assert contents(Database(np.eye(30, dtype=np.float32) * 1.0000001)) == [
        {n: 1} for n in range(30)
    ]


class Tensor:
    """Refuses to become an array when PyTorch's would: with gradients, or as bfloat16."""

    def __init__(self, values, requires_grad=False, size=4):
        self.values, self.requires_grad, self.size = np.float32(values), requires_grad, size
        self.ndim, self.tolist = self.values.ndim, self.values.tolist

    def __array__(self, dtype=None, copy=None):
        if self.requires_grad or self.size == 2:
            raise RuntimeError("no array")
        return self.values

    def detach(self):
        return Tensor(self.values, size=self.size)

    def float(self):
        return Tensor(self.values, self.requires_grad)

    def cpu(self):
        return self

    def is_floating_point(self):
        return True

    def element_size(self):
        return self.size


@pytest.mark.parametrize("options", [{"requires_grad": True}, {"size": 2}])
def test_tensors(options):
    assert contents(Database(Tensor(MATRIX, **options))) == ROWS
    assert contents(Database([Tensor(row, **options) for row in MATRIX])) == ROWS


@pytest.mark.parametrize(
    ("present", "form"),
    [(MATRIX, np.array), (np.ceil(MATRIX), np.array), (MATRIX, np.ndarray.tolist)],
)
def test_multi_output_predict_proba_is_told_how_to_stack(present, form):
    data = [form(np.column_stack([1 - p, p])) for p in present.T]
    with pytest.raises(ValueError, match="predict_proba") as error:
        Database(data)
    advice = str(error.value).partition("pass ")[2].partition(";")[0]
    assert np.array_equal(eval(advice, {"numpy": np, "data": data}), present)


@pytest.mark.parametrize("wrap", [list, iter])
def test_the_output_of_pipelines(wrap):
    zero_shot = [
        {"sequence": "It rains.", "labels": ["weather", "sport"], "scores": [0.9, 0.2]},
        {"sequence": "A goal!", "labels": ["sport", "weather"], "scores": [0.8, 0.1]},
    ]
    expected = [{"weather": 0.9, "sport": 0.2}, {"sport": 0.8, "weather": 0.1}]
    assert contents(Database(wrap(zero_shot))) == expected
    top = [{"label": "joy", "score": 0.9}, {"label": "joy", "score": 0.6}]
    assert contents(Database(wrap(top))) == [{"joy": 0.9}, {"joy": 0.6}]


@pytest.mark.parametrize("factory", [None, sqlite3.Row])
@pytest.mark.parametrize("fetch", [lambda cursor: cursor, list])
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("(1, 'a'), (1, 'b'), (2, 'a')", [{"a": 1, "b": 1}, {"a": 1}]),
        ("('x', 'a'), ('y', 'a'), ('x', 'b')", [{"a": 1, "b": 1}, {"a": 1}]),
        ("(1, 2), (1, 3), (2, 2)", [{2: 1, 3: 1}, {2: 1}]),
        ("(1, 'a'), (2, 'b')", [{"a": 1}, {"b": 1}]),
        ("(1, 'a', 0.5), (1, 'b', 1.0)", [{"a": 0.5, "b": 1}]),
        ("(1, 7, 0.5), (2, 7, 1.0)", [{7: 0.5}, {7: 1}]),
    ],
)
def test_rows_from_a_cursor_ask(factory, fetch, rows, expected):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = factory
        with pytest.raises(UnclearLayout) as asked:
            Database(fetch(connection.execute(f"VALUES {rows}")))
        options = asked.value.readings[0].options
        assert (
            contents(Database(fetch(connection.execute(f"VALUES {rows}")), **options)) == expected
        )


def test_baskets_of_two_need_no_question():
    for rows in ([("a", "b"), ("b", "c"), ("a", "c")], [["a", "b"], ["a", "c"]]):
        assert contents(Database(rows)) == [dict.fromkeys(row, 1) for row in rows]
