import bz2
import gzip
import io
import lzma
import pickle
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from contents import contents

import ufim
from ufim._data import limits
from ufim._readers import delimited
from ufim._readers import text as text_module

ROWS = [{"a": 0.5, "b": 0.25}, {"b": 1}, {"a": 0.75, "é": 0.125}]
CERTAIN = [dict.fromkeys(row, 1) for row in ROWS]
FILES = {
    "pairs": "a:0.5 b:0.25\nb:1\na:.75 é:1.25e-1\n",
    "pairs with commas": "a: 0.5, b: 0.25\nb: 1\na: 0.75, é: 0.125\n",
    "pairs with blanks": "a: 0.5 b: 0.25\nb: 1\na: 0.75 é: 0.125\n",
    "pairs with decimal commas": "a:0,5 b:0,25\nb:1\na:0,75 é:0,125\n",
    "pairs in quotes": '"a:0.5";"b:0.25"\n"b:1";""\n"a":0.75;"é":0.125\n',
    "spmf": "# note\na(0.5) b(0.25)\nb(1.0)\n% note\na(0.75)\té(0.125)\n",
    "pami": "a\tb:0.5\t0.25 \nb:1\na\té:0.75\t0.125\n",
    "pami with totals": "a  b:0.75:0.5 0.25\nb:1:1\na é:0.875:0.75 0.125\n",
    "wide": "a,b,é\n0.5,0.25,0\n0,1,0\n0.75,0,0.125\n",
    "wide with tabs": "photo\ta\tb\té\nx y\t0.5\t0.25\t0\ny\t0\t1\t0\nz\t0.75\t0\t0.125\n",
    "wide from pandas": ",a,b,é\n0,0.5,0.25,0\n1,0,1,0\n2,0.75,0,0.125\n",
    "wide from R": '"a" "b" "é"\n"1" 0.5 0.25 0\n"2" 0 1 0\n"3" 0.75 0 0.125\n',
    "wide aligned": "   a     b      é\n 0.5  0.25      0\n   0     1      0\n0.75     0  0.125\n",
    "wide from Excel": "Scores;;;\n;;;\nno;a;b;é\n1;0,5;0,25;0\n2;0;1;0\n3;0,75;0;0,125\n;;;\n",
    "wide with a hint": "sep=;\na;b;é\n0,5;0.25;0\n0;1;0\n0,75;0;0,125\n",
    "wide with times": "at,a,b,é\n9:00,0.5,0.25,0\n9:30,0,1,0\n9:45,0.75,0,0.125\n",
    "wide with spaces": "a , b , é,\n0.5 , 0.25 , 0,\n0 , 1 , 0,\n0.75 , 0 , 0.125,\n",
    "long": "tid,item,prob\n1,a,0.5\n2,b,1\n3,a,0.75\n1,b,0.25\n3,é,0.125\n",
    "long, shuffled": "List\nScore;Label;Image ID\n0,5;a;x\n0,25; b;x \n1;b;y\n,75;a;z\n,125;é;z\n",
    "wide with remarks": "id,a,b,é,Remarks\n1,0.5,0.25,0,ok\n2,0,1,0,\n3,0.75,0,0.125,ok\n",
    "baskets": "a b a\nb\né a\n",
    "baskets with commas": "a, b\nb\na,é\n",
    "baskets padded": 'Item 1,Item 2\na,b\n"b",\na,é\n',
    "baskets one-hot": "a,b,é\n1,1,0\n0,1,0\n1,0,1\n",
    "baskets of bools": "a,b,é\nTrue,True,False\nFalse,True,False\nTRUE,FALSE,TRUE\n",
    "baskets long": "order_id,product\n1,a\n1,b\n2,b\n3,a\n3,é\n",
}
SAVED = {
    "as is": str,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "no last line end": lambda text: text[:-1],
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
    "comments": lambda text: "# Exported: today\n" + text + "# end\n",
    "decomposed": lambda text: text.replace("é", "e\u0301"),
    "fenced": lambda text: f"```csv\n{text}```\n",
}


def read(text, **options):
    return ufim.read(io.BytesIO(text.encode() if isinstance(text, str) else text), **options)


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("name", FILES)
def test_every_format_however_it_was_saved(name, save):
    db = read(save(FILES[name]))
    assert contents(db) == (CERTAIN if name.startswith("baskets") else ROWS)
    assert db.items == ("a", "b", "é")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("# nothing\n\n", []),
        ("tid,item,prob\n", []),
        ("Image ID,a,b\n", []),
        ("0.5,0.25,\n0,1,\n", [{0: 0.5, 1: 0.25}, {1: 1}]),
        ("a\xa0b,c\na b\n", [{"a b": 1, "c": 1}, {"a b": 1}]),
        ("id,item\nNA,a\nUS,b\n", [{"a": 1}, {"b": 1}]),
        pytest.param("@ITEM=1=apple\n" * 200_000 + "1(0.5)\n", [{1: 0.5}], id="long preamble"),
        ("pen\nfile\npen\nfile\n", [{"pen": 1}, {"file": 1}] * 2),
        ("10 2\n-3\n", [{10: 1, 2: 1}, {-3: 1}]),
        ("007:0.5 7:0.25 NA:1\n", [{"007": 0.5, "7": 0.25, "NA": 1}]),
        ("id,item,p\n01,007,0.5\n1,7,0.25\n1,NA,1\n", [{"007": 0.5}, {"7": 0.25, "NA": 1}]),
        ("id,item,p\n1,10,0.5\n1,7,0.25\n", [{10: 0.5, 7: 0.25}]),
        ("007,7,NA\n0.5,0.25,1\n", [{"007": 0.5, "7": 0.25, "NA": 1}]),
        ("0.9,0.1\n0.4,0.7\n", [{0: 0.9, 1: 0.1}, {0: 0.4, 1: 0.7}]),
        ("9e-01 1e-01\n", [{0: 0.9, 1: 0.1}]),
        ("1,0\n0.4,0.7\n", [{0: 1}, {0: 0.4, 1: 0.7}]),
        ("1,0,1\n0,0,1\n", [{0: 1, 2: 1}, {2: 1}]),
        ("x,0.5,0.25\ny,0,0.1\n", [{1: 0.5, 2: 0.25}, {2: 0.1}]),
        ("0,1,2\n1,0,1\n", [{"0": 1, "2": 1}]),
        ("a\n0.5\n0\n", [{"a": 0.5}, {}]),
        ("class:1,p(2)\n0.5,0.25\n", [{"class:1": 0.5, "p(2)": 0.25}]),
        ("a:0\nb:1\n", [{}, {"b": 1}]),
        ("GO:01:0.5 GO:02:1\nGO:01:0.25\n", [{"GO:01": 0.5, "GO:02": 1}, {"GO:01": 0.25}]),
        ('"red car":0.5 "a ""b""":1\n', [{"red car": 0.5, 'a "b"': 1}]),
        ("red car:0.5\tbus:1\n", [{"red car": 0.5, "bus": 1}]),
        ("red car\tbus:0.5\t1\n", [{"red car": 0.5, "bus": 1}]),
        ("#ai #ml\n@me x\n", [{"#ai": 1, "#ml": 1}, {"@me": 1, "x": 1}]),
        ("@CONVERTED_FROM_TEXT\n@ITEM=1=a\n1(0.5)\n#2(0.5)\n", [{1: 0.5}]),
        ("@ITEM=1=a\n@ITEM=2=b\n1 2\n2\n", [{1: 1, 2: 1}, {2: 1}]),
        (
            'tea (green),"salt, fine"\n5" nail\n',
            [{"tea (green)": 1, "salt, fine": 1}, {'5" nail': 1}],
        ),
        ("item1,item2\nitem3\n", [{"item1": 1, "item2": 1}, {"item3": 1}]),
        ('id,item,p\n1,"a\nb",0.5\n', [{"a\nb": 0.5}]),
    ],
)
def test_particular_files(text, expected):
    assert contents(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("a:0.5\n\nb:NaN\n", "line 3, item 'b'.*missing=", {"missing": "absent"}, [{"a": 0.5}, {}]),
        ("a:1 b: c:1\n", "line 1, item 'b'.*missing=", {"missing": "absent"}, [{"a": 1, "c": 1}]),
        ("a,b\n\n0.5,\n", "line 3, item 'b'.*missing=", {"missing": "absent"}, [{"a": 0.5}]),
        ("a,b\n.5,0\nNA,NA\n", "line 3, item 'a'", {"missing": "absent"}, [{"a": 0.5}, {}]),
        ("a:0.5 a:0.5\n", "line 1, item 'a'.*twice", {"duplicates": "noisy_or"}, [{"a": 0.75}]),
        ("é:0.5 e\u0301:0.2\n", "twice", {"duplicates": "max"}, [{"é": 0.5}]),
        ("5 a:0.5\n", "timestamps=True", {"timestamps": True}, [{"a": 0.5}]),
        ("1,a,b\n2,a\n3,a\n4,b\n", "timestamps=True", {"timestamps": True}, None),
        ("1,a\n1,b\n2,a\n2,b\n", "item=1", {"transaction": 0, "item": 1}, [{"a": 1, "b": 1}] * 2),
        (
            "5,a,0.5\n5,b,0.2\n6,a,0\n",
            "item=1",
            {"transaction": "0", "item": "1", "probability": "2"},
            [{"a": 0.5, "b": 0.2}, {}],
        ),
        ("age:30\n", 'format="baskets"', {"format": "baskets"}, [{"age:30": 1}]),
        ("a\nb\nc:0.5\n", 'line 3.*format="baskets"', {"format": "baskets"}, None),
        ("250.1,401.9\n250.1\n", "baskets", {"format": "baskets"}, None),
        ("Sales\n1 2\n2\n1 3\n", "line 1.*title", {"format": "fimi"}, None),
        ("cap,smell\n" + "flat,none\n" * 9, "header", {"format": "baskets"}, None),
        ("a b\n" * 20 + "a,b\n", "separator=", {"separator": ","}, None),
        ("id,label,a\n1,x,0.5\n", 'format="wide"', {"format": "wide"}, [{"a": 0.5}]),
        ("who,a\n7,0.5\n", "7.0 is not a probability", {"transaction": "who"}, [{"a": 0.5}]),
        ("id,image,item,p\n1,x,a,1\n2,x,b,1\n", "transaction=", {"transaction": "image"}, None),
        ("é:1\n".encode("cp1252"), "line 1 is not UTF-8", {"encoding": "cp1252"}, [{"é": 1}]),
        ("a,b\r\n.5,1\r\n".encode("utf-16"), "encoding=", {"encoding": "utf-16"}, None),
        ("a,b\r.5,1\r".encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}, None),
        pytest.param(
            b"a\r\n" * 500_000 + b"\xe9",
            "line 500001 is not",
            {"encoding": "cp1252"},
            None,
            id="late",
        ),
    ],
)
def test_the_error_names_the_option_that_settles_it(text, message, options, expected):
    with pytest.raises(ValueError, match=f"(?s){message}"):
        read(text)
    found = contents(read(text, **options))
    assert found == expected if expected else len(found) > 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:0.5\nb:50%\n", "line 2, item 'b': '50%' is not a number"),
        ("a:0.5\nb:-0.5\n", "line 2, item 'b': -0.5 is not a probability"),
        ("a:0.5\nb:1e999\n", "line 2, item 'b': inf is not a probability"),
        ("a:0.5 b:1\nb c:0.5\nc:1 a:1\n", "line 2: 'b' is not written as item:probability"),
        ("a(0.5)\nb(0.5\n", "line 2: 'b\\(0.5' is not written"),
        ("a b:0.5 0.5\na b:0.5\n", "line 2: .* one probability for each item"),
        ("a:0.5 b:1\n" * 200 + "a:0.5,b:0.5\n", "line 201: 'a:0.5,b' holds a probability"),
        ('a,b\n"c,d\n', "line 2: .* opens a quote"),
        ('p,id,item\n.5,1,"a\n.5,2,b\n', "line 2 opens a quote"),
        ("a,b\n0.5,0.5\n0.5\n0.5,0.5\n", "line 3 has 1 cells, but the table has 2"),
        ("a,b\n0.5,0.5\n\n#DIV/0!,0.5\n", "line 4, item 'a': '#DIV/0!' is not a number"),
        ("a,b\n50%,20%\n", "line 2, item 'a': '50%' is not a number"),
        ("a,b\n" + "2,1\n0,3\n" * 3, "line 2, item 'a': 2.0 is not a probability"),
        ("id,a,b\nx,.1,.2\ny,.1,.2\nTotal,.2,.4\n", "line 4: 'Total' is a row of totals"),
        ("id,item\n1,a\nNA,b\n", "line 3: the transaction column 'id' is empty or NA"),
        ("Sales,,\n,,\na,b,c\na,,\nb,c,\n", "line 1, 'Sales', may be a title"),
        ("a=0.5 b=0.2\nb=0.1\n", "line 1.*a form that ufim does not know"),
        ("a,b,c\nx,,x\n,x,x\nx,x,\n", 'values="presence"'),
        ("T1: a b\nT2: a\nT3: a\nT4: b\n", "timestamps=True"),
        ("1 2 -1 3 -1 -2\n", "a sequence"),
        ("@relation x\n@data\n1,2\n", "ARFF"),
        ("id,item,p\nx,a,.1\nTotal,,.1\n", "line 3: 'Total' is a row of totals"),
        ("a,b,a\n.1,.2,.3\n", "two items are named 'a'"),
        ('id,item,p\n1,"a\nb",.5\n2,c,7\n', "line 4, item 'c'"),
        ("a:0.5\nb\x1b[2J:2\n", r"item 'b\\x1b\[2J'"),
        ('{"a": 0.5\n', "not valid"),
        ('{"a": [0.5], "b": [0.2]}', "rows or columns"),
        ('// note\n[{"a": 0.5}]\n', "line 2 is JSON"),
        (",goods\n1,a,b\n2,a\n3,a,b,c\n,a\n", "line 5: ',a' lacks the id"),
        ("id,a,b\nx,.7,.2\ny,.7,.2\nTotal,1.4,.4\n", "line 4: 'Total' is a row of totals"),
        ("{a,b}\n{a}\n", "printout"),
        (b"\0\1\2\3" * 10, "not text"),
        (gzip.compress(b"a:0.5\n" * 100, mtime=0)[:-12], "damaged or cut short"),
        (b"PAR1\x15junk", "Parquet data is damaged"),
        (b"\x93NUMPY\x01\0junk", "header is damaged"),
        (b"PK\3\4junk", "zip archive cannot be opened"),
    ],
)
def test_bad_files(tmp_path, text, message):
    path = tmp_path / "bad.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    with pytest.raises(ValueError, match=f"(?s)bad.csv.*{message}"):
        ufim.read(path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "word"}, "format must be one of"),
        ({"format": "parquet"}, "the content is text"),
        ({"separator": "::"}, "one ASCII character"),
        ({"encoding": "klingon"}, "unknown encoding"),
        ({"encoding": "utf-32"}, "not utf-32 text"),
        ({"format": "pairs", "item": "a"}, "for tables"),
        ({"format": "wide", "timestamps": True}, "for line formats"),
        ({"transaction": "who"}, "transaction='who' must name exactly one of the columns 'a'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        read(FILES["wide"], **options)


def test_numbers_are_rounded_as_python_rounds_them():
    draw = random.Random(0)
    texts = ["1", "1.", "1E0", "+0.5", "5e-324", "0.1e+1", "0." + "9" * 30, "0.9007199254740993"]
    for _ in range(20_000):
        digits = str(draw.randrange(1, 10 ** draw.randint(1, 21)))
        texts += [f"0.{'0' * draw.randrange(8)}{digits}", f"{digits}e-{draw.randint(21, 300)}"]
    db = read("".join(f"a:{text}\n" for text in texts))
    assert db.data.tolist() == list(map(float, texts))


@pytest.mark.parametrize("form", ["pairs", "long"])
def test_a_file_of_many_blocks(monkeypatch, form):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(delimited, "_LEAST_ROWS", 5)
    draw = random.Random(1)
    labels = [f"{'é' * draw.randrange(9)}n{n}" for n in range(3000)]
    rows = [{x: draw.random() for x in draw.sample(labels, draw.randint(1, 9))} for _ in range(900)]
    if form == "pairs":
        lines = [" ".join(f"{x}:{p}" for x, p in row.items()) for row in rows] + ["a:2"]
    else:
        lines = [f"{n},{x},{p}" for n, row in enumerate(rows) for x, p in row.items()]
        lines = ["tid,item,p", *lines, "0,a,2"]
    assert contents(read("\r\n".join(lines[:-1]))) == rows
    with pytest.raises(ValueError, match=f"line {len(lines)}, item 'a'"):
        read("\r\n".join(lines))


def test_a_table_whose_later_rows_are_written_differently(monkeypatch):
    monkeypatch.setattr(text_module, "BLOCK_BYTES", 50)
    monkeypatch.setattr(delimited, "_LEAST_ROWS", 5)
    lines = [f"{n},a,0.1\n" for n in range(200)] + [f'{n},"b\nc",yes\n\n' for n in range(200)]
    text = "tid,item,p\n" + "".join(lines)
    assert contents(read(text)) == [{"a": 0.1, "b\nc": 1}] * 200
    with pytest.raises(ValueError, match="line 802, item 'z'"):
        read(text + "0,z,2\n")


@pytest.mark.parametrize("cell", ["1", "0.5"])
def test_a_table_wider_than_detection_looks(cell):
    names = [f"c{n}" for n in range(2500)]
    text = ",".join(names) + ("\n" + "0," * 2499 + cell) * 3
    assert contents(read(text)) == [{"c2499": float(cell)}] * 3


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.txt", content)
    return buffer.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped, pa.Codec("zstd").compress]


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("name", ["pairs", "wide"])
def test_compressed(pack, name):
    assert contents(read(bytes(pack(FILES[name].encode())))) == ROWS


def test_paths_and_file_objects(tmp_path):
    path = tmp_path / "data"
    path.write_text(FILES["long"], "utf-8")
    assert contents(ufim.read(path)) == contents(ufim.read(str(path))) == ROWS
    with path.open(encoding="utf-8") as text, path.open("rb") as binary:
        assert contents(ufim.read(text)) == contents(ufim.read(binary)) == ROWS
        assert not text.closed
        assert not binary.closed
    with pytest.raises(FileNotFoundError):
        ufim.read(tmp_path / "absent")
    with pytest.raises(TypeError, match=r"ufim.Database"):
        ufim.read([["a"]])


def test_standard_input_without_importing_pandas():
    script = "import sys, ufim; print(len(ufim.read('-')), 'pandas' in sys.modules)"
    content = gzip.compress(FILES["long"].encode())
    done = subprocess.run([sys.executable, "-c", script], input=content, capture_output=True)
    assert done.stdout.split() == [b"3", b"False"]


def test_transaction_ids():
    def ids(text, **options):
        return pickle.loads(pickle.dumps(read(text, **options))).transaction_ids.tolist()

    assert ids(FILES["wide from pandas"]) == [0, 1, 2]
    assert ids(FILES["long, shuffled"]) == ["x", "y", "z"]
    assert ids("id,a\n007,0.5\n7,0.5\n") == ["007", "7"]
    assert ids("9:30 a b:0.5 0.2\n9:45\n", timestamps=True, format="pami") == ["9:30", "9:45"]
    assert read(FILES["pairs"]).transaction_ids is None


def test_parquet(tmp_path):
    wide = pd.DataFrame(ROWS, index=pd.Index([5, 3, 5], name="who")).fillna(0)
    wide.to_parquet(tmp_path / "wide")
    db = ufim.read(tmp_path / "wide")
    assert (contents(db), db.transaction_ids.tolist()) == (ROWS, [5, 3, 5])
    assert contents(read(pd.read_csv(io.StringIO(FILES["long"])).to_parquet())) == ROWS


@pytest.mark.parametrize("order", "CF")
def test_npy(tmp_path, order):
    path = tmp_path / "matrix.npy"
    np.save(path, np.array([[0.5, 0.25], [0, 1]], np.float32, order=order))
    assert contents(ufim.read(path)) == [{0: 0.5, 1: 0.25}, {1: 1}]
    with pytest.raises(ValueError, match="too short"):
        read(path.read_bytes()[:-1])
    np.save(path, np.array([[{}]]))
    with pytest.raises(ValueError, match="holds object"):
        ufim.read(path)


def test_the_examples_hold_the_same_detections():
    folder = Path(__file__).parents[2] / "examples"
    names = "detections.dat", "detections_long.csv", "detections_wide.csv"
    lines, long, wide = (contents(ufim.read(folder / name)) for name in names)
    assert len(lines) == 200
    assert lines == long == wide


class Endless(io.RawIOBase):
    def __init__(self, pattern):
        self.pattern = pattern

    def read(self, size):
        return (self.pattern * size)[:size]


def test_an_endless_line_is_refused():
    with pytest.raises(ValueError, match="line 1 is longer than the limit of 64 MiB"):
        ufim.read(Endless(b"a"))


@pytest.mark.parametrize("pack", PACKERS)
def test_a_compression_bomb_is_refused(monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_EXPANDED_BYTES", 1 << 20)
    with pytest.raises(ValueError, match="decompress it first"):
        read(bytes(pack(b"a\n" * (1 << 21))))


def test_too_many_items_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ITEMS", 2)
    for name in ("pairs", "wide", "long"):
        with pytest.raises(ValueError, match="the limit is 2"):
            read(FILES[name])


def test_tsv_is_a_table_with_tabs():
    db = ufim.read(io.StringIO("a,b\tc\n0.5\t0.25\n"), format="tsv")
    assert contents(db) == [{"a,b": 0.5, "c": 0.25}]
