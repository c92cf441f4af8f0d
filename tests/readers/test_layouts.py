"""Sources that are easily misread: each is read as it was meant, or the error asks."""

import io
import json
import pickle
import re
import shlex
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contents import contents

import ufim
from ufim import Database, UnclearLayout
from ufim.cli import main


def read(text, **options):
    return ufim.read(io.StringIO(text), **options)


def certain(*baskets):
    return [dict.fromkeys(basket.split(), 1) for basket in baskets]


SHOP = certain("tea jam", "jam oats tea", "rice", "tea jam")
HEADED = "purchases\ntea,jam\njam,oats,tea\nrice\ntea,jam\n"
VISITS = (
    "Member_number,Date,itemDescription\n"
    "7,01-03-2024,tea\n7,09-03-2024,jam\n8,01-03-2024,tea\n8,20-03-2024,jam\n"
)
BIRDS = "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
HEARD = BIRDS + "0,3,A b,Wren,0.8,a.wav\n3,6,C d,Robin,0.6,a.wav\n0,3,A b,Wren,0.9,b.wav\n"

PLAIN = {
    "two columns": ("user,genre\nu1,jazz\nu1,folk\nu2,jazz\n", certain("jazz folk", "jazz")),
    "two columns, reversed": ("food;Customer\ntea;7\njam;7\ntea;8\n", certain("tea jam", "tea")),
    "row numbers": (",goods\n1,tea,jam\n2,jam,oats,tea\n3,rice\n4,tea,jam\n", SHOP),
    "row numbers from R": (
        '"","V1","V2"\n"1","tea","jam"\n"2","rice",""\n',
        certain("tea jam", "rice"),
    ),
    "row numbers from pandas": (",0,1\n0,tea,jam\n1,rice,\n", certain("tea jam", "rice")),
    "numbered columns": ("0,1\ntea,jam\nrice,\n", certain("tea jam", "rice")),
    "ids before baskets": ("id,items\n1,tea,jam\n2,jam,oats,tea\n3,rice\n4,tea,jam\n", SHOP),
    "slots": (
        "Receipt Number,Item1,Item2,Item3\n1,tea,jam,\n2,jam,oats,tea\n3,rice,,\n4,tea,jam,\n",
        SHOP,
    ),
    "slots beside remarks": (
        "id,Item1,Item2,till\n1,tea,jam,A\n2,rice,,A\n",
        certain("tea jam", "rice"),
    ),
    "row numbers below a title": (
        "Sales\n\n,goods\n1,tea,jam\n2,jam,oats,tea\n3,rice\n4,tea,jam\n",
        SHOP,
    ),
    "named row numbers": ("Row,goods\n1,tea,jam\n2,jam,oats,tea\n3,rice\n4,tea,jam\n", SHOP),
    "two names for one key": ("image,path,item\n1,x,a\n1,x,b\n2,y,a\n", certain("a b", "a")),
    "one slot named": ("Item(s),,\ntea,jam,\njam,oats,tea\nrice,,\ntea,jam,\n", SHOP),
    "only a header": (BIRDS, []),
    "joined files": (
        "order,item\n1,tea\n1,jam\n\ufefforder,item\n2,tea\n3,jam\n",
        certain("tea jam", "tea", "jam"),
    ),
    "joined wide files": ("a,b\n.5,0\na,b\n0,.5\n", [{"a": 0.5}, {"b": 0.5}]),
    "another mark": ("id,cat\na,.5\n% b\n", [{"cat": 0.5}]),
    "no comment within quotes": ('id,item,p\n1,"a\n# b",.5\n', [{"a\n# b": 0.5}]),
    "timestamps at the end": ("1 2 3|1001\n2|1002\n", [{1: 1, 2: 1, 3: 1}, {2: 1}]),
    "Instacart": (
        "order_id,product_id,add_to_cart_order,reordered\n2,33,1,1\n2,28,2,0\n3,33,1,1\n",
        [{33: 1, 28: 1}, {33: 1}],
    ),
    "prices": (
        "invoice,product,price\n1,tea,0.5\n1,jam,2.5\n2,tea,0.5\n",
        certain("tea jam", "tea"),
    ),
    "a blank after PAMI's colon": ("a\tb:\t0.5\t0.2\n", [{"a": 0.5, "b": 0.2}]),
    "PAMI with commas": ("a,b:0.5,0.2\nb:1\n", [{"a": 0.5, "b": 0.2}, {"b": 1}]),
    "PAMI with equally many tabs": (
        "tea\tNA\t:0.7\t1\njam\ttea\t:0.5\t0.25\n",
        [{"tea": 0.7, "NA": 1}, {"jam": 0.5, "tea": 0.25}],
    ),
    "an item called index": (
        "index,tea\n1,0\n1,1\n0,1\n",
        certain("index", "index tea", "tea"),
    ),
    "two columns of 0 and 1": ("1,0\n0,1\n1,1\n", [{0: 1}, {1: 1}, {0: 1, 1: 1}]),
    "scores beside the truth": (
        "image,label,cat,dog\nx,cat,.7,.3\ny,dog,0,1\n",
        [{"cat": 0.7, "dog": 0.3}, {"dog": 1}],
    ),
}


@pytest.mark.parametrize(("text", "expected"), PLAIN.values(), ids=PLAIN)
def test_an_unambiguous_file_needs_no_option(text, expected):
    db = read(text)
    assert contents(db) == expected
    again = read(text, **db.layout.options)
    assert contents(again) == expected
    assert again.layout == db.layout or not expected


# Each has options that read it, and the transactions, which one offered reading must give too.
UNCLEAR = {
    "padded baskets, of which the first is like no other": (
        "rye,oats\ntea,jam\njam,\ntea,\n",
        {"format": "baskets"},
        certain("rye oats", "tea jam", "jam", "tea"),
    ),
    "places with names of their own": (
        "first,other\ntea,jam\njam,\ntea,\n",
        {"format": "baskets", "header": True},
        certain("tea jam", "jam", "tea"),
    ),
    "a comment like a row": ("id,cat\na,.5\n# b,.5\n", {"comments": True}, [{"cat": 0.5}]),
    "a header of one word": (HEADED, {"header": True}, SHOP),
    "a basket in a cell": (
        '"tea,jam"\n"jam,oats,tea"\n"rice"\n"tea,jam"\n',
        {"item_separator": ","},
        SHOP,
    ),
    "a basket in a cell, below a header": (
        'bought\n"tea;jam"\n"rice"\n',
        {"item_separator": ";", "header": True},
        certain("tea jam", "rice"),
    ),
    "a basket beside its id": (
        "id,items\n1,tea|jam\n2,rice\n",
        {"item": "items", "item_separator": "|"},
        certain("tea jam", "rice"),
    ),
    "visits": (
        VISITS,
        {"transaction": ["Member_number", "Date"]},
        certain("tea", "jam", "tea", "jam"),
    ),
    "trips": (
        "customer,trip,product\n7,am,tea\n7,pm,tea\n7,pm,jam\n",
        {"transaction": ["customer", "trip"]},
        certain("tea", "tea jam"),
    ),
    "categories": (
        "colour,size\nred,small\nblue,small\nred,large\n",
        {"format": "categorical"},
        certain("colour=red size=small", "colour=blue size=small", "colour=red size=large"),
    ),
    "categories without a header": (
        "p,x,x\ne,x,x\ne,b,e\np,p,x\n",
        {"format": "categorical", "header": False},
        certain("0=p 1=x 2=x", "0=e 1=x 2=x", "0=e 1=b 2=e", "0=p 1=p 2=x"),
    ),
    "unknown names": (
        "who,what\nann,tea\nann,jam\nbob,tea\n",
        {"transaction": "who", "item": "what"},
        certain("tea jam", "tea"),
    ),
    "a long table without a header": (
        "ann,tea\nann,jam\nbob,tea\nbob,oats\n",
        {"header": False, "transaction": 0, "item": 1},
        certain("tea jam", "tea oats"),
    ),
    "pairs of integers": (
        "".join(f"{n // 3},{n % 4}\n" for n in range(30, 42)),
        {"header": False, "transaction": 0, "item": 1},
        [dict.fromkeys([n % 4, (n + 1) % 4, (n + 2) % 4], 1) for n in range(30, 42, 3)],
    ),
    "no item column": (
        "image,confidence\nx,.5\ny,.25\n",
        {"format": "wide"},
        [{"confidence": 0.5}, {"confidence": 0.25}],
    ),
    "a row or a header": ("0,1\n0.2,0.8\n", {"header": False}, [{1: 1}, {0: 0.2, 1: 0.8}]),
    "a header or a row": ("0,1\n0.2,0.8\n", {"header": True}, [{"0": 0.2, "1": 0.8}]),
    "counts": (
        "milk,bread,count\n1,0,2\n0,1,1\n",
        {"counts": "count"},
        certain("milk", "milk", "bread"),
    ),
    "weights": ("milk,weight\n1,0.25\n0,0.5\n", {"ignore": ["weight"]}, certain("milk", "")),
    "a covariate": (
        "site,wren,robin,elevation\ns1,1,0,410\ns2,1,1,385\ns3,0,1,410\n",
        {"ignore": ["elevation"]},
        certain("wren", "wren robin", "robin"),
    ),
    "scores beside a verdict": (
        "image,cat,dog,label,confidence\nx,.7,.3,cat,.7\ny,0,1,dog,1\n",
        {"format": "wide", "ignore": ["confidence", "label"]},
        [{"cat": 0.7, "dog": 0.3}, {"dog": 1}],
    ),
    "BirdNET": (
        HEARD,
        {"item": "Common name", "transaction": ["File", "Start (s)"]},
        [{"Wren": 0.8}, {"Robin": 0.6}, {"Wren": 0.9}],
    ),
    "a column that may be probabilities": (
        "tid,item,likelihood\n" + "1,a,1\n" * 3000 + "2,b,0.1\n",
        {"probability": "likelihood"},
        [{"a": 1}, {"b": 0.1}],
    ),
    "two keys": (
        "user,order,item\n1,5,tea\n1,6,jam\n",
        {"transaction": "order"},
        certain("tea", "jam"),
    ),
    "row ids in a long table": (
        "id,trip,item\n1,x,tea\n2,x,jam\n",
        {"transaction": "trip"},
        certain("tea jam"),
    ),
    "ids before baskets": (
        "T1,a,b\nT2,a\nT3,b\nT4,a\n",
        {"timestamps": True},
        certain("a b", "a", "b", "a"),
    ),
    "a title": (
        "Sales\n1 2\n2\n1 3\n",
        {"format": "baskets", "header": True},
        [{1: 1, 2: 1}, {2: 1}, {1: 1, 3: 1}],
    ),
    "a title above no header": (
        "Scores\n.5,0,0\n0,.5,0\n",
        {"skip_rows": 1, "header": False},
        [{0: 0.5}, {1: 0.5}],
    ),
    "a column without a name": ("a,,b\n.5,.1,0\n", {"ignore": ["Unnamed: 1"]}, [{"a": 0.5}]),
    "an index or an item": ("index,a\n0,.5\n1,0\n", {"transaction": "index"}, [{"a": 0.5}, {}]),
    "an item called id": (
        "id,a\n1,0\n1,1\n0,1\n",
        {"transaction": "none"},
        certain("id", "id a", "a"),
    ),
    "a wrong score in a column with a descriptive name": (
        "update,a\n.5,1\n1.5,1\n",
        {"ignore": ["update"]},
        certain("a", "a"),
    ),
    "ids below unknown names": (
        "Kunde,Artikel\n1,tea,jam\n2,jam,oats,tea\n3,rice\n4,tea,jam\n",
        {"timestamps": True, "header": True},
        SHOP,
    ),
    "ratings": (
        "userId,movieId,rating\n1,5,4.0\n1,6,3.5\n2,5,1.0\n",
        {"item": "movieId"},
        [{5: 1, 6: 1}, {5: 1}],
    ),
    "many categories": (
        "class,a,b,c,d\n" + "p,x,y,z,x\n" * 2,
        {"format": "categorical"},
        certain("class=p a=x b=y c=z d=x") * 2,
    ),
    "names with numbers": ("age:30\n", {"format": "baskets"}, [{"age:30": 1}]),
    "stamped pairs": ("5 a:0.5\n", {"timestamps": True}, [{"a": 0.5}]),
}


def readings_of(function, *arguments, **options):
    with pytest.raises(UnclearLayout) as caught:
        function(*arguments, **options)
    return [reading.options for reading in caught.value.readings], str(caught.value)


@pytest.mark.parametrize(("text", "options", "expected"), UNCLEAR.values(), ids=UNCLEAR)
def test_the_error_shows_readings_that_all_work(text, options, expected):
    offered, message = readings_of(read, text)
    assert expected in [contents(read(text, **chosen)) for chosen in offered]
    assert contents(read(text, **options)) == expected
    for line, chosen in zip(message.splitlines()[1:], offered, strict=False):
        typed = re.search(r": (\w+=.*)", line)[1]
        assert eval(f"dict({typed})") == chosen
        db = read(text, **chosen)
        again = read(text, missing=db.layout.missing, **db.layout.options)
        assert contents(again) == contents(db)


@pytest.mark.sweep
@pytest.mark.parametrize("name", UNCLEAR)
def test_the_commands_that_an_error_shows_work(name, tmp_path, capsys):
    path = tmp_path / "data file.csv"
    path.write_text(UNCLEAR[name][0])
    offered, _ = readings_of(ufim.read, path)
    assert main(["mine", str(path), "--min-count", "1", "--tau", "0.01", "--count"]) == 1
    commands = re.findall(r": ufim (mine .*)", capsys.readouterr().err)
    for command, options in zip(commands, offered, strict=True):
        assert main(shlex.split(command)) == 0
        expected = ufim.count(ufim.read(path, **options), min_count=1, tau=0.01)
        assert int(capsys.readouterr().out) == expected


FRAMES = [
    name
    for name, (text, options, _) in UNCLEAR.items()
    if not {"header", "timestamps", "skip_rows", "comments"} & options.keys()
    and not name.startswith("padded")
    and name not in ("a basket in a cell", "names with numbers", "unknown names")
]


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        *(
            pytest.param(make, marks=pytest.mark.sweep)
            for make in (pa.Table.from_pandas, pl.from_pandas)
        ),
    ],
)
@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_asks_the_same(name, make):
    text, options, expected = UNCLEAR[name]
    frame = make(pd.read_csv(io.StringIO(text)))
    offered, _ = readings_of(Database, frame)
    assert expected in [contents(Database(frame, **chosen)) for chosen in offered]
    assert contents(Database(frame, **options)) == expected


def test_what_cannot_be_told_shows_in_the_layout():
    assert "no header" in str(read("tea,jam\nrice\ntea,jam\n").layout)
    assert contents(read(HEADED, header=True)) == contents(read(HEADED, skip_rows=1)) == SHOP
    assert len(read("tea,jam\nrice\ntea,jam\n", header=True)) == 2
    quantities = read("tea, jam=2\njam=3, rice, tea\n")
    assert (quantities.layout.format, quantities.n_items) == ("baskets", 4)
    boxes = read("0 0.31 0.52 0.10\n1 0.68 0.56 0.61\n").layout
    assert (boxes.format, boxes.header, boxes.item) == ("wide", False, (0, 1, 2, 3))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("1 2 3:9:2 3 4\n1 3:7:5 2\n", "utility format"),
        ("%comment\n@RELATION shop\n@attribute tea {t}\n@data\nt\n", "ARFF"),
    ],
)
@pytest.mark.parametrize("format", [None, "baskets"])
def test_a_foreign_format_is_named_and_no_option_is_offered(text, named, format):
    with pytest.raises(ValueError, match=named) as caught:
        read(text, format=format)
    assert not isinstance(caught.value, UnclearLayout)


def test_a_covariate_is_not_taken_for_percentages():
    assert "percent" not in readings_of(read, UNCLEAR["a covariate"][0])[1]
    with pytest.raises(ValueError, match="divide percentages"):
        read("a,b\n50.5,20\n10,99\n")


def test_an_answer_adds_to_the_options_given(tmp_path, capsys):
    text = "a,x,y\n1,5.5,7.5\n0,6.5,8.5\n"
    assert {"ignore": ["x", "y"]} in readings_of(read, text, ignore="x")[0]
    (tmp_path / "t.csv").write_text(text)
    assert main(["info", str(tmp_path / "t.csv"), "--ignore", "x"]) == 1
    assert " --ignore x y\n" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("excluded", "n_itemsets"),
    [("--exclude elevation", 3), ("--exclude=elevation", 3), ("--exclude elevation wren", 1)],
)
def test_advice_drops_the_exclusion_of_what_is_then_no_item(excluded, n_itemsets, tmp_path, capsys):
    (tmp_path / "t.csv").write_text(UNCLEAR["a covariate"][0])
    assert main(["mine", str(tmp_path / "t.csv"), *excluded.split(), "--min-count=1", "--count"])
    commands = re.findall(r": ufim (mine .*)", capsys.readouterr().err)
    assert main(shlex.split(commands[0])) == 0
    assert int(capsys.readouterr().out) == n_itemsets


def test_a_key_that_a_header_of_slots_lacks_is_an_error():
    with pytest.raises(ValueError, match="transaction='id' must name exactly one"):
        read("Item1,Item2\nrice,oats\nrice,egg\n", transaction="id")


def test_a_repeated_header_in_a_frame_names_its_row():
    frame = pd.DataFrame({"order": ["1", "order", "2"], "item": ["tea", "item", "jam"]})
    with pytest.raises(ValueError, match="row 1 repeats the header"):
        Database(frame)


def test_no_column_is_judged_by_its_first_rows():
    frame = pd.DataFrame({"t": range(3000), "obj": "a", "likelihood": [1] * 2960 + [0.1] * 40})
    for rows in (frame, frame[::-1]):
        assert {"probability": "likelihood"} in readings_of(Database.from_long, rows, "t", "obj")[0]
    late = pd.DataFrame({"what": [*map("x{}".format, range(2999)), "x0"], "a": 0.5})
    assert {"ignore": ["what"]} in readings_of(Database, late)[0]


@pytest.mark.parametrize("width", [1, 2, 3])
def test_rows_of_0_and_1_follow_one_rule_at_every_width(width):
    rows = np.eye(max(width, 2), width, dtype=int).tolist()
    if width < 3:  # no row repeats a value
        assert readings_of(Database, rows)[0] == [{"format": "wide"}, {"format": "baskets"}]
    assert contents(Database(rows, format="wide"))[0] == {0: 1}
    assert contents(Database(rows, format="baskets"))[0] == dict.fromkeys(rows[0], 1)
    if width > 1:
        assert contents(Database([*rows, [1] * width]))[0] == {0: 1}


@pytest.mark.parametrize("columns", [["a"], ["a", "b"]])
def test_a_row_of_missing_values_counts_in_a_frame_and_in_its_file(columns):
    frame = pd.DataFrame(dict.fromkeys(columns, (0.5, np.nan, 0.25)))
    expected = [dict.fromkeys(columns, 0.5), {}, dict.fromkeys(columns, 0.25)]
    assert contents(Database(frame, missing="absent")) == expected
    for index in (False, True):
        assert contents(read(frame.to_csv(index=index), missing="absent")) == expected


class Tensor:
    """Like PyTorch's: its elements are tensors too, hashed by their address."""

    def __init__(self, values):
        self.values = np.asarray(values)
        self.ndim = self.values.ndim

    def __iter__(self):
        return map(Tensor, self.values)

    def __float__(self):
        return float(self.values)

    def item(self):
        return self.values.item()


def test_scores_of_other_types_are_no_items():
    expected = [{"a": 0.9, "b": 0.25}]
    assert contents(Database([zip("ab", Tensor([0.9, 0.25]), strict=True)])) == expected
    assert contents(Database([[("a", Decimal("0.9")), ("b", Decimal("0.25"))]])) == expected
    assert contents(Database([[Decimal("0.9"), Decimal(0)]])) == [{0: 0.9}]
    assert contents(Database([Tensor([5, 7]), Tensor([5])])) == [{5: 1, 7: 1}, {5: 1}]


def test_masked_cells_in_lists_are_missing():
    matrix = np.ma.array([[0.5, 0.25], [0.75, 1]], mask=[[0, 1], [0, 0]])
    pairs = [list(zip(range(2), row, strict=True)) for row in matrix]
    for rows in (list(matrix), pairs):
        with pytest.raises(ValueError, match="row 0, item 1: the probability is missing"):
            Database(rows)
        assert contents(Database(rows, missing="absent")) == [{0: 0.5}, {0: 0.75, 1: 1}]


def test_a_list_of_databases_points_to_concat():
    db = Database([["a"]])
    with pytest.raises(TypeError, match=r"Database\.concat"):
        Database([db, db])


RECORDS = [[{"item": "a", "p": 0.5}, {"item": "b", "p": 1.0}], []]


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: pd.DataFrame({"id": [1, 2], "item": [("a", "b"), ("b",)]}), certain("a b", "b")),
        (lambda: pd.DataFrame([["a", "b"], ["b", None]]), certain("a b", "b")),
        (lambda: pd.DataFrame([[5, 7], [7, None]]), [{5: 1, 7: 1}, {7: 1}]),
        (lambda: pa.table({"found": RECORDS}), [{"a": 0.5, "b": 1}, {}]),
        (lambda: pl.DataFrame({"id": [1, 2], "found": RECORDS}), [{"a": 0.5, "b": 1}, {}]),
        (lambda: pd.DataFrame({"found": RECORDS}), [{"a": 0.5, "b": 1}, {}]),
        (lambda: pa.table({"found": [[{"what": "a", "sure": 0.5}]]}), [{"a": 0.5}]),
        (lambda: [[{"what": "a", "sure": 0.5}]], [{"a": 0.5}]),
        (lambda: pa.array(RECORDS), [{"a": 0.5, "b": 1}, {}]),
        (
            lambda: pa.table({"labels": [["a", "b"], []], "scores": [[0.5, 1], []]}),
            [{"a": 0.5, "b": 1}, {}],
        ),
        (
            lambda: pa.concat_tables([pa.table({"b": [["a"], ["b", "c"]]})] * 2)[1:],
            certain("b c", "a", "b c"),
        ),
    ],
)
def test_baskets_in_a_frame(make, expected):
    assert contents(Database(make())) == expected


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, lambda c: c["items"]])
def test_a_null_basket_is_missing(make):
    data = make({"items": [["a"], None]})
    with pytest.raises(ValueError, match=r'row 1.*missing="absent"'):
        Database(data)
    assert contents(Database(data, missing="absent")) == [{"a": 1}, {}]


def test_cells_are_split_and_may_hold_probabilities():
    frame = pd.DataFrame({"user": [1, 1, 2], "tags": ["7:0.5, b:1", "c:.25", None]})
    rows = [{"7": 0.5, "b": 1}, {"c": 0.25}, {}]
    assert contents(Database(frame, item_separator=",")) == rows
    assert contents(Database.from_long(frame, item_separator=",")) == [rows[0] | rows[1], {}]
    assert contents(Database(frame.tags, item_separator=",")) == rows
    assert read("id,items\n1,5 7\n2,7\n", item_separator=" ").items == (5, 7)


def ids_of_every_type():
    times = pd.to_datetime(["2024-01-01", "2024-02-01"])
    return {
        "uuid": [uuid.UUID(int=1), uuid.UUID(int=2)],
        "period": times.to_period("M"),
        "zoned": times.tz_localize("UTC"),
        "time": times,
        "interval": pd.interval_range(0, 2),
        "category": pd.Categorical(["x", "y"]),
        "text": ["x", "y"],
        "levels": pd.MultiIndex.from_arrays([times, ["x", "y"]]),
        "range": pd.RangeIndex(5, 7),
    }


@pytest.mark.parametrize("kind", ids_of_every_type())
def test_ids_are_plain_values_whatever_their_type(kind):
    ids = pd.Index(ids_of_every_type()[kind]) if kind != "levels" else ids_of_every_type()[kind]
    wide = pd.DataFrame({"a": [0.5, 1]}, index=ids)
    sources = [wide, pd.Series([{"a": 0.5}, {"a": 1}], index=ids)]
    if kind != "levels":
        sources += [wide.rename_axis("id").reset_index()]
        sources += [pd.DataFrame({"tid": ids, "item": "a", "p": [0.5, 1]})]
    for source in sources:
        db = Database(source)
        assert contents(db) == [{"a": 0.5}, {"a": 1}]
        assert len(set(db.transaction_ids.tolist())) == 2
        assert b"pandas" not in pickle.dumps(ufim.mine(db, min_count=1))


def test_objects_in_polars_and_intervals_as_items():
    ids = [uuid.UUID(int=n) for n in (1, 1, 2)]
    frame = pl.DataFrame({"tid": pl.Series(ids, dtype=pl.Object), "item": ["a", "b", "a"]})
    assert Database(frame).transaction_ids.tolist() == ids[1:]
    bins = pd.cut([1, 5, 5], [0, 2, 9])
    db = Database(pd.DataFrame({"tid": [1, 1, 2], "item": bins}))
    assert contents(db) == [dict.fromkeys(bins[:2], 1), {bins[2]: 1}]


def test_an_xarray_in_memory_keeps_its_labels():
    xarray = pytest.importorskip("xarray")
    db = Database(xarray.DataArray([[0.5, 0.25]], [("site", ["x"]), ("kind", ["id", "score"])]))
    assert (contents(db), db.transaction_ids.tolist()) == ([{"id": 0.5, "score": 0.25}], ["x"])


def test_the_other_columns_become_metadata():
    long = read(
        "order,item,shop,paid,code,qty,gift\n1,a,N,2.5,007,1,true\n1,b,N,2.5,007,2,true\n"
        "2,a,,3,8,1,false\n"
    )
    assert long.metadata.to_pydict() == {
        "shop": ["N", None],
        "paid": [2.5, 3],
        "code": ["007", "8"],
        "gift": [True, False],
    }
    assert long.layout.ignore == ("shop", "paid", "code", "qty", "gift")
    assert "'qty'" in long.layout.summary()
    frame = pd.DataFrame({"id": [1, 2], "true_label": ["x", "y"], "a": 0.5, "height": [410, 385]})
    wide = Database(frame, ignore="height")
    frame.loc[0, "height"] = 0
    assert wide.metadata.to_pydict() == {"true_label": ["x", "y"], "height": [410, 385]}
    assert Database(frame[["id", "a"]]).metadata is None


def test_a_key_of_several_columns():
    frame = pd.read_csv(io.StringIO(VISITS))
    key = ["Member_number", "Date"]
    for db in (read(VISITS, transaction=key), Database.from_long(frame, key)):
        assert db.transaction_ids.tolist() == list(frame[key].itertuples(index=False, name=None))
        assert db.metadata.to_pydict() == frame[key].to_dict("list")


def test_the_transactions_that_a_long_table_cannot_show():
    text = "tid,item,real,shop\n5,a,.5,N\n5,b,.5,N\n3,a,1,S\n"
    plain = read(text, probability="none")
    assert "only those that appear" in str(plain.layout)
    counted = read(text, existence="real", transactions=3)
    assert contents(counted) == certain("a b", "a", "")
    assert counted.existence.tolist() == [0.5, 1, 1]
    assert counted.transaction_ids.tolist() == [5, 3, None]
    assert not counted.layout.caveat
    listed = read(text, probability="none", transactions=np.array([3, 4, 5]))
    assert contents(listed) == certain("a", "", "a b")
    assert listed.transaction_ids.tolist() == [3, 4, 5]
    assert listed.metadata["shop"].to_pylist() == ["S", None, "N"]
    for given, message in [(1, "more than the 1"), ([3], "transaction 5"), ([3, 5, 3], "twice")]:
        with pytest.raises(ValueError, match=message):
            read(text, probability="none", transactions=given)


def test_listed_transactions_match_times_and_keys_of_several_columns():
    hours = pd.date_range("2024-03-01", periods=3, freq="h")
    frame = pd.DataFrame({"site": "x", "hour": hours[[2, 0]], "item": ["a", "b"]})
    for given in (hours, hours.to_numpy(), pd.Series(hours), list(hours)):
        for db in (
            Database.from_long(frame, "hour", transactions=given),
            read(frame.to_csv(index=False), transaction="hour", transactions=given),
        ):
            assert contents(db) == certain("b", "", "a")
    surveyed = pd.DataFrame({"site": "x", "hour": hours})
    db = Database.from_long(frame, ["site", "hour"], transactions=surveyed)
    assert contents(db) == certain("b", "", "a")


def test_columns_of_the_model_are_never_items():
    text = "a,b,Real,n\n1,.5,.5,2\n0,1,1,1\n"
    frame = pd.read_csv(io.StringIO(text))
    for db in (
        read(text, existence="real", counts="n"),
        Database(frame, existence="Real", counts="n"),
        Database.from_wide(frame, existence="Real", counts="n"),
    ):
        assert (db.items, db.existence.tolist()) == (("a", "b"), [0.5, 0.5, 1])
        assert (db.layout.existence, db.layout.counts) == ("Real", "n")
    with pytest.raises(ValueError, match=r"line 3: 'n' is .*differs"):
        read("tid,item,n\n1,a,2\n1,b,3\n", counts="n")


def test_the_policy_can_be_given_beside_a_layouts_options():
    options = read("a,b\n.5,\n", missing="absent", duplicates="max").layout.options
    again = read("a,b\n,1\n", missing="absent", duplicates="max", **options)
    assert contents(again) == [{"b": 1}]


def test_the_command_takes_a_hierarchy_of_three_levels(tmp_path, capsys):
    (tmp_path / "shop.csv").write_text("tea,jam\ncola\ntea\n")
    levels = "item,kind,aisle\ntea,hot,drink\ncola,cold,drink\njam,spread,food\n"
    (tmp_path / "levels.csv").write_text(levels)
    paths = [str(tmp_path / "shop.csv"), "--hierarchy", str(tmp_path / "levels.csv")]
    assert main(["mine", *paths, "--min-count", "3"]) == 0
    assert "drink" in capsys.readouterr().out


def test_a_layout_is_a_plain_value():
    layout = read(VISITS, transaction=["Member_number", "Date"]).layout
    assert json.loads(json.dumps(layout.options)) == layout.options
    assert len({layout, pickle.loads(pickle.dumps(layout))}) == 1
