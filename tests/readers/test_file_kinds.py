"""JSON, Parquet, Arrow and .npy files, folders and compressed streams."""

import bz2
import contextlib
import gc
import io
import json
import lzma
import signal
import struct
import subprocess
import sys
import threading
import tracemalloc
import zipfile
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contents import contents

import ufim
from ufim.cli import main

DETECTIONS = [
    {"image_id": 1, "category_id": 5, "bbox": [0, 0, 4.5, 2], "score": 0.9},
    {"image_id": 1, "category_id": 7, "bbox": [1, 0, 4, 2], "score": 0.4},
    {"image_id": 2, "category_id": 5, "bbox": [0, 3, 4, 2], "score": 0.6},
]
FOUND = [{5: 0.9, 7: 0.4}, {5: 0.6}]


def read(content, **options):
    return ufim.read(
        io.BytesIO(content.encode() if isinstance(content, str) else content), **options
    )


def as_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


@pytest.mark.parametrize("write", [json.dumps, lambda v: json.dumps(v, indent=2), as_lines])
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (DETECTIONS, FOUND),
        ([["a", "b"], [], ["a"]], [{"a": 1, "b": 1}, {}, {"a": 1}]),
        ([[3, 4], [3]], [{3: 1, 4: 1}, {3: 1}]),
        ([[0.5, 0], [0, 1]], [{0: 0.5}, {1: 1}]),
        ([{"a": 0.5, "b": 0}, {"a": 0, "b": 1}], [{"a": 0.5}, {"b": 1}]),
        ([{"id": 1, "tags": {"a": 0.5}}, {"id": 2, "tags": {"b": 1}}], [{"a": 0.5}, {"b": 1}]),
        ([{"tid": 1, "item": 7}, {"tid": 1, "item": "x"}], [{7: 1, "x": 1}]),
    ],
)
def test_json(write, values, expected):
    db = read(write(values))
    assert contents(db) == contents(read(write(values), **db.layout.options)) == expected


@pytest.mark.parametrize("write", [json.dumps, as_lines])
@pytest.mark.parametrize(
    "values",
    [
        [["é ", "7"], [" e\u0301"]],
        [{"id": 1, "tags": ["é ", "7"]}, {"id": 2, "tags": ["e\u0301"]}],
        [{"id": 1, "tags": {"é ": 1, "7": 1}}, {"id": 2, "tags": {"e\u0301": 1}}],
        [{"tid": "a", "item": "é "}, {"tid": "a ", "item": "7"}, {"tid": "b", "item": "e\u0301"}],
        [{" e\u0301": 1, "7": 1}, {" e\u0301": 1, "7": 0}],
    ],
)
def test_the_texts_of_json_are_cleaned_but_keep_their_type(write, values):
    assert contents(read(write(values))) == [{"é": 1, "7": 1}, {"é": 1}]


def test_json_in_another_encoding():
    assert contents(read(as_lines(DETECTIONS).encode("utf-16"), encoding="utf-16")) == FOUND


@pytest.mark.parametrize("extra", [{}, {"box": [{"x": 1, "y": 2}] * 2500}])
@pytest.mark.parametrize("density", [0.02, 0.9])
def test_parquet_with_many_row_groups(extra, density):
    random = np.random.default_rng(0)
    scores = random.random((2500, 70)) * (random.random((2500, 70)) < density)
    frame = pd.DataFrame(scores, index=np.arange(2500) * 2).add_prefix("c").assign(**extra)
    db = read(frame.to_parquet(row_group_size=700), ignore=list(extra))
    assert np.array_equal(np.transpose([db.probabilities(name) for name in db.items]), scores)
    assert db.transaction_ids.tolist() == frame.index.tolist()


def test_a_fault_in_json_names_its_record():
    with pytest.raises(ValueError, match=r"record 4, item 5: 7\.0 is not a probability"):
        read(as_lines([*DETECTIONS, DETECTIONS[0] | {"score": 7}]))


@pytest.mark.parametrize("n_before", [0, 1, 3000])
def test_nulls_in_json_lists_move_no_item_to_another_row(n_before):
    baskets = [[None, "a"], ["b"], [None, None, "c"], [], ["a", None]]
    rows = [[None]] * n_before + baskets
    db = read(as_lines({"items": row} for row in rows), missing="absent")
    assert contents(db) == [{item: 1 for item in row if item} for row in rows]


@pytest.mark.parametrize("depth", [100, 900, 50_000])
@pytest.mark.parametrize(("opening", "closing"), ["[]", ('{"a":', "}")])
def test_deep_json_is_refused(depth, opening, closing):
    line = '{"items": ["a"], "extra": ' + opening * depth + "1" + closing * depth + "}\n"
    with pytest.raises(ValueError, match="nested over 64 deep"):
        read(line * 2, ignore="extra")


@pytest.mark.parametrize("text", ['{"a":1\n"b":1}', '{"a":1},{"a":1}', '{"a\nb":1}', '{"a":'])
def test_json_that_is_not_valid_names_its_line(text):
    with pytest.raises(ValueError, match=r"not valid JSON .*line 500[12]"):
        read('{"a": 0.5}\n' * 5000 + text)


@pytest.mark.parametrize("comment", ["// exported today", "/* note */", "# one\n# two"])
def test_indented_json_below_a_comment_is_not_taken_for_baskets(comment):
    with pytest.raises(ValueError, match=r"not valid JSON .*line 1 "):
        read(f"{comment}\n{json.dumps(DETECTIONS, indent=1)}")


def test_json_values_may_follow_each_other_in_any_way():
    records = [{"tid": n, "item": f"é{n % 7}", "p": 0.5} for n in range(1500)]
    expected = [{record["item"]: 0.5} for record in records]
    for between, indent in [("\r\n\r\n", None), ("", None), ("\n", 2)]:
        text = between.join(json.dumps(record, indent=indent) for record in records)
        assert contents(read(text)) == expected


@pytest.mark.parametrize("n_files", [1, 3])
def test_sparse_records_take_memory_in_proportion_to_their_entries(tmp_path, n_files):
    tags = np.random.default_rng(0).integers(0, 1000, (6000, 3)).tolist()
    rows = [{f"tag{tag}": 0.5 for tag in row} for row in tags]
    records = [{"id": at} | row for at, row in enumerate(rows)]
    for part, numbers in enumerate(np.array_split(range(6000), n_files)):
        (tmp_path / f"{part}.jsonl").write_text(as_lines(records[at] for at in numbers))
    read(as_lines(records[:9]), missing="absent")  # which imports the readers
    tracemalloc.start()
    try:
        db = ufim.read(tmp_path, missing="absent", exclusive=False)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (contents(db), db.transaction_ids.tolist()) == (rows, list(range(6000)))
    assert peak < 12e6  # a float for each row and tag would take 48e6


@pytest.mark.skipif(sys.platform == "win32", reason="it has no interval timer")
def test_ctrl_c_is_heard_while_json_lines_are_parsed():
    def interrupt(_signal, frame):
        if frame.f_globals["__name__"] == "json.decoder":
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise KeyboardInterrupt

    text = '{"a": 0.5}\n' * 1_000_000 + "never reached"
    previous = signal.signal(signal.SIGVTALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.002, 0.002)
        with pytest.raises(KeyboardInterrupt):
            read(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def test_a_list_among_records_is_refused():
    with pytest.raises(ValueError, match=r"\['b'\] is among records"):
        read('{"a": 0.5}\n{"a": 1}\n["b"]')


def test_a_key_that_a_record_lacks_is_an_absent_item_but_a_missing_score():
    assert contents(read('{"a": 0.5}\n{"b": true}\n{}')) == [{"a": 0.5}, {"b": 1}, {}]
    assert contents(read('{"a": 4}\n{"b": 2}', values="presence")) == [{"a": 1}, {"b": 1}]
    for text in (
        '{"a": 0.5}\n{"a": null}\n{}',
        as_lines([DETECTIONS[0], {"image_id": 2, "category_id": 5}]),
    ):
        with pytest.raises(ValueError, match=r"record 2, item .*: the probability is missing"):
            read(text)


def seen(category, conf):
    return {"category": category, "conf": conf, "bbox": [0, 0, 1, 1]}


CAMERA = [
    {"file": "a.jpg", "max_detection_conf": 0.9, "detections": [seen("1", 0.9), seen("2", 0.4)]},
    {"file": "b.jpg", "max_detection_conf": 0.0, "detections": []},
    {"file": "c.jpg", "max_detection_conf": 0.7, "detections": [seen("1", 0.7)]},
]
SEEN = [{"1": 0.9, "2": 0.4}, {}, {"1": 0.7}]
TWICE = {"file": "d.jpg", "detections": [seen("1", 0.2), seen("1", 0.3)]}


@pytest.mark.parametrize("load", [ufim.Database, lambda d, **o: read(json.dumps(d), **o)])
@pytest.mark.parametrize(
    ("document", "path", "expected"),
    [
        ({"info": {"v": "1"}, "names": {"1": "animal"}, "images": CAMERA}, "images", SEEN),
        ({"version": 1, "result": {"frames": CAMERA}}, "result.frames", SEEN),
        ({"images": [*CAMERA, TWICE]}, "images", [*SEEN, {"1": 0.3}]),
        ({"images": [*CAMERA, {"file": "e.jpg", "failure": "torn"}]}, "images", [*SEEN, {}]),
        ({"baskets": [["a", "b"], ["a"]]}, "baskets", [{"a": 1, "b": 1}, {"a": 1}]),
        ({"n": 1, "data": [{"a": 0.5, "b": 1}]}, "data", [{"a": 0.5, "b": 1}]),
        ({"count": 3, "data": DETECTIONS}, "data", FOUND),
    ],
)
def test_a_document_asks_where_its_records_are(load, document, path, expected):
    with pytest.raises(ufim.UnclearLayout) as asked:
        load(document)
    options = asked.value.readings[0].options
    db = load(document, **options)
    assert options["records"] == path
    assert contents(db) == contents(load(document, **options | db.layout.options)) == expected
    with pytest.raises(ValueError, match=f"names no list; the document's lists are '{path}'"):
        load(document, records="other")


def test_a_lone_record_is_one_transaction():
    assert contents(read(json.dumps({"id": 1, "detections": CAMERA[0]["detections"]}))) == SEEN[:1]
    unclear = json.dumps({"id": 1, "tags": [{"name": "a", "w": 0.5}]})
    with pytest.raises(ufim.UnclearLayout, match="records= must name"):
        read(unclear)
    assert contents(read(unclear, format="jsonl")) == [{"a": 0.5}]


def test_json_pairs_may_be_a_long_table():
    text = '[[1, "a"], [1, "b"], [2, "a"]]'
    with pytest.raises(ufim.UnclearLayout) as asked:
        read(text)
    assert [len(read(text, **reading.options)) for reading in asked.value.readings] == [2, 3]


def test_large_ids_in_json_stay_apart():
    ids = [2**53, 2**53 + 1, 1.0]
    assert len(read(as_lines({"tid": tid, "item": "a"} for tid in ids))) == 3


@pytest.mark.parametrize("open_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_arrow_files(tmp_path, open_writer):
    table = pa.table({"tid": [1, 1, 2], "item": ["a", "bb", "ccc"], "p": [0.5, 1, 0.25]})
    with pa.OSFile(str(tmp_path / "data"), "w") as file, open_writer(file, table.schema) as writer:
        writer.write(table)
    stored = (tmp_path / "data").read_bytes()
    for db in (ufim.read(tmp_path / "data"), read(lzma.compress(stored))):
        assert contents(db) == [{"a": 0.5, "bb": 1}, {"ccc": 0.25}]
    offsets, false_offsets = struct.pack("<4i", 0, 1, 3, 6), struct.pack("<4i", 0, 1 << 30, 3, 6)
    for damaged in (stored.replace(offsets, false_offsets), stored[:-40]):
        with pytest.raises(ValueError, match="Arrow data is damaged"):
            read(damaged)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
def test_npy_in_each_version_and_order(tmp_path, version, order):
    with (path := tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array(
            file, np.array([[0.5, 0, 1], [0, 1, 0]], ">f4", order=order), version
        )
    for db in (ufim.read(path), read(path.read_bytes())):
        assert contents(db) == [{0: 0.5, 2: 1}, {1: 1}]


def test_npy_takes_the_options_of_an_array(tmp_path):
    np.save(path := tmp_path / "counts.npy", np.array([[3, 0, 1], [0, 0, 2]]))
    db = ufim.read(path, transpose=True, values="presence")
    assert contents(db) == contents(ufim.read(path, **db.layout.options))
    assert contents(db) == [{0: 1}, {}, {0: 1, 1: 1}]
    path.write_bytes(
        path.read_bytes().replace(b"(2, 3), }" + b" " * 15, b"(2000000000000000, 3), }")
    )
    for source in (path, io.BytesIO(path.read_bytes())):
        with pytest.raises(ValueError, match="too short"):
            ufim.read(source)


@pytest.mark.parametrize(
    "cause",
    [
        OSError("Couldn't deserialize thrift: std::bad_alloc"),
        OSError("ZSTD decompression failed: Allocation error : not enough memory"),
        pa.ArrowException("Unknown error: Failed to launch worker thread"),
    ],
)
def test_a_lack_of_memory_is_not_called_damage(monkeypatch, cause):
    saved = pd.DataFrame(DETECTIONS).to_parquet()
    monkeypatch.setattr(pq.ParquetFile, "read", Mock(side_effect=cause))
    with pytest.raises(MemoryError):
        read(saved)


WRITERS = {
    "parquet": pd.DataFrame.to_parquet,
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_folder_or_a_glob_is_one_table(tmp_path, kind):
    frame = pd.DataFrame(DETECTIONS).drop(columns="bbox")
    for name, rows in [("a", frame[:1]), ("b", frame[1:][frame.columns[::-1]])]:
        (tmp_path / f"fold={name}").mkdir()
        WRITERS[kind](rows, tmp_path / f"fold={name}" / f"part.{kind}")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".DS_Store").write_bytes(b"\0" * 9)
    for place in (tmp_path, tmp_path / "*" / f"*.{kind}"):
        assert contents(ufim.read(place, transaction="image_id")) == FOUND
    by_file = ufim.read(tmp_path, transaction=["filename", "image_id"])
    assert contents(by_file) == [{5: 0.9}, {7: 0.4}, {5: 0.6}]
    assert by_file.metadata["fold"].to_pylist() == ["a", "b", "b"]
    with pytest.raises(FileNotFoundError):
        ufim.read(tmp_path / "*.none")


@pytest.mark.parametrize("kind", WRITERS)
def test_wide_files_may_each_have_items_of_their_own(tmp_path, kind):
    for fold, cells in enumerate([{"a": [0.5], "b": [1]}, {"b": [0.25], "c": [0.5]}]):
        (tmp_path / f"fold={fold}").mkdir()
        WRITERS[kind](pd.DataFrame(cells), tmp_path / f"fold={fold}" / "part")
    db = ufim.read(tmp_path)
    assert contents(db) == [{"a": 0.5, "b": 1}, {"b": 0.25, "c": 0.5}]
    assert db.metadata.to_pydict() == {"fold": [0, 1]}


def test_a_folder_is_read_in_natural_order(tmp_path):
    for part in range(12):
        table = pa.table({"a": [(part + 1) / 16], "b": [1.0]})
        (folder := tmp_path / f"run{part // 2 * 3}").mkdir(exist_ok=True)
        pq.write_table(table, folder / f"part.{part + 3}.parquet")
    expected = [(part + 1) / 16 for part in range(12)]
    for place in (tmp_path, tmp_path / "**" / "*.parquet", tmp_path / "run*" / "part*"):
        assert ufim.read(place).probabilities("a").tolist() == expected
    pytest.importorskip("dask.dataframe")
    pq.write_table(pa.table({"a": [0.5], "b": [np.nan]}), folder / "part.14.parquet")
    with pytest.raises(ValueError, match=r"partition 11, .*part\.14"):
        ufim.dask.mine(tmp_path, min_count=1)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there")
@pytest.mark.parametrize("pattern", ["", "**", "**/*.csv", "*/*.csv"])
def test_links_give_each_file_once(tmp_path, pattern):
    root = tmp_path / "data"
    for folder, p in [(root / "run1", 0.5), (tmp_path / "elsewhere", 0.25)]:
        folder.mkdir(parents=True)
        (folder / "a.csv").write_text(f"x,y\n{p},1\n")
    links = {"latest": "run1", "here": ".", "again": ".", "run1/A.csv": "a.csv"}
    for name, target in (links | {"run2": "../elsewhere"}).items():
        (root / name).symlink_to(target)
    db = ufim.read(root / pattern, transaction="filename")
    assert db.probabilities("x").tolist() == [0.5, 0.25]
    assert [name[-10:] for name in db.transaction_ids] == ["run1/a.csv", "run2/a.csv"]
    (root / "run1" / "b.csv").symlink_to("gone.csv")
    with pytest.raises(FileNotFoundError, match=r"b\.csv"):
        ufim.read(root / pattern)


@pytest.mark.parametrize("names", [["plot", "round"], [None, None]])
def test_a_multi_index_gives_the_same_ids_through_parquet(tmp_path, names):
    index = pd.MultiIndex.from_arrays([["x", "x", "y"], [1, 2, 1]], names=names)
    frame = pd.DataFrame({"a": [0.5, 1, 0], "b": 0.25}, index)
    frame[:1].to_parquet(tmp_path / "0.parquet")
    frame[1:].to_parquet(tmp_path / "1.parquet")
    for db in (ufim.Database(frame), read(frame.to_parquet()), ufim.read(tmp_path)):
        assert (db.items, db.transaction_ids.tolist()) == (("a", "b"), index.tolist())


def test_a_folder_of_lines(tmp_path):
    for name, text in {"a": "7:0.5\n", "b": "", "c": "# note\n007:1 7:1\n"}.items():
        (tmp_path / name).write_text(text)
    assert contents(ufim.read(tmp_path)) == [{"7": 0.5}, {"007": 1, "7": 1}]
    (tmp_path / "d").write_text("\n7:1.5\n")
    with pytest.raises(ValueError, match="line 2 of d, item '7'"):
        ufim.read(tmp_path)
    (tmp_path / "d").write_text("a,b\n.5,.5\n")
    with pytest.raises(ValueError, match="'d' is not the same kind of file as 'a'"):
        ufim.read(tmp_path)


def test_a_range_index_saved_in_parquet_gives_the_ids():
    frame = pd.DataFrame({"a": [0.5, 1]}, index=pd.RangeIndex(5, 7, name="photo"))
    assert read(frame.to_parquet()).transaction_ids.tolist() == [5, 6]
    assert read(frame.rename_axis(None).to_parquet()).transaction_ids.tolist() == [5, 6]


def test_every_stream_is_read_or_the_file_is_refused():
    both, first, second = [{"a": 0.5}, {"b": 1}], b"a:0.5\n", b"b:1\n"
    assert (
        contents(read(lzma.compress(first) + b"\0" * 8 + lzma.compress(second) + b"\0" * 4)) == both
    )
    for pack in (bz2.compress, lzma.compress):
        assert contents(read(pack(first) + pack(second))) == both
        for damaged in (b"X" + pack(second)[1:], pack(second)[:-5]):
            with pytest.raises(ValueError, match="damaged or cut short"):
                read(pack(first) + damaged)
    frames = [bytes(pa.Codec("zstd").compress(text)) for text in (first, second)]
    as_pzstd = b"".join(struct.pack("<3I", 0x184D2A50, 4, len(frame)) + frame for frame in frames)
    assert contents(read(as_pzstd)) == both


def test_a_zip_may_hold_a_systems_files_too():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in (".DS_Store", "__MACOSX/._data", "folder/Thumbs.db", "folder/data"):
            archive.writestr(name, "a:0.5\n" if name == "folder/data" else "\0")
    assert contents(read(packed.getvalue())) == [{"a": 0.5}]


def test_arrow_is_given_no_memory_that_python_owns(monkeypatch):
    """Releasing it from one of Arrow's threads would abort an interpreter that is exiting."""
    saved = pd.DataFrame(DETECTIONS).to_parquet()
    allocated, opened = [], []
    allocate, reader = pa.allocate_buffer, pa.BufferReader
    monkeypatch.setattr(
        pa, "allocate_buffer", lambda n: allocated.append(allocate(n)) or allocated[-1]
    )
    monkeypatch.setattr(pa, "BufferReader", lambda buffer: opened.append(buffer) or reader(buffer))
    for content in ("a,b\n.5,1\n", saved):
        read(content)
    assert len(opened) == 2
    assert all(any(buffer is own for own in allocated) for buffer in opened)


def test_an_error_in_a_table_ends_the_command_with_status_1(tmp_path):
    (tmp_path / "t.csv").write_text("begin,finish,bird,certainty\n0,3,wren,0.8\n3,6,robin,0.6\n")
    command = [sys.executable, "-m", "ufim", "mine", str(tmp_path / "t.csv"), "--min-count", "1"]
    assert subprocess.run(command, capture_output=True).returncode == 1


@pytest.fixture(scope="module")
def tall():
    rows = np.random.default_rng(0).integers(0, 99, 60_000)
    return "tid,item,p\n" + "".join(f"t{n // 5},i{n % 7},0.{p}\n" for n, p in enumerate(rows))


def test_n_jobs_bounds_the_threads(tall, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: started.append(self) or start(self))
    alone = read(tall, n_jobs=1)
    assert not started
    assert contents(read(tall, n_jobs=3)) == contents(alone)
    assert 0 < len(started) <= 2
    assert not any(thread.is_alive() for thread in started)
    with pytest.raises(ValueError, match="line 60002 has 2 cells"):
        read(tall + "t,a\n" + tall, n_jobs=3)


@pytest.mark.parametrize("ending", ["", "t,a,7\n", "t,a\n"])
def test_reading_leaves_nothing_for_the_garbage_collector(tall, ending):
    read(tall)  # which imports the readers
    gc.collect()
    gc.disable()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        for text in (tall + ending, tall.replace("item,p", "x,y")):
            with contextlib.suppress(ValueError):
                read(text)
        gc.collect()
        assert not [x for x in gc.garbage if str(type(x).__module__).startswith("ufim")]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()


def run(capsys, *arguments):
    assert main(["mine", *map(str, arguments), "--min-count", "1", "--output-format", "jsonl"]) == 0
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    return {frozenset(row["itemsets"]): row for row in rows}


def test_the_model_on_the_command_line(tmp_path, capsys):
    data, tree = tmp_path / "data.csv", tmp_path / "tree.csv"
    data.write_text("1,2,3,e,n\n.5,.5,1,.5,40\n")
    tree.write_text("child,parent\n1,9\n2,9\n")
    model = data, "--existence", "e", "--counts", "n"
    assert frozenset("12") in run(capsys, *model, "--no-exclusive")
    found = run(capsys, *model, "--exclusive", "1", "2", "--hierarchy", tree)
    assert frozenset("12") not in found
    assert found[frozenset("39")]["expected_support"] == pytest.approx(20)
    assert set(map(len, run(capsys, *model, "--ignore", "3", "--exclusive"))) == {1}
    data.write_text("1 3\n2\n")
    assert run(capsys, data, "--hierarchy", tree)[frozenset([9])]["expected_support"] == 2


def test_all_transactions_on_the_command_line(tmp_path, capsys):
    data, ids = tmp_path / "data.csv", tmp_path / "ids.txt"
    data.write_text("tid,item\n007,a\n7,a\n")
    ids.write_text("tid\n7\n8\n9\n007\n")
    for given in (ids, 4):
        assert run(capsys, data, "--transactions", given)[frozenset("a")]["support"] == 0.5


def test_readings_are_binned_on_the_command_line(tmp_path, capsys):
    data = tmp_path / "data.csv"
    data.write_text("id,date,t,wind\n1,May,5,1\n2,May,15,9\n3,June,25,9\n")
    found = run(capsys, data, "--bins", "t=10,20", "wind=2", "--sd", "0")
    assert frozenset(["10<=t<20", "wind>=5"]) in found
    singles = {item for key in run(capsys, data, "--bins", "2", "--sd", "0.1") for item in key}
    assert singles == {"t<15", "t>=15", "wind<5", "wind>=5"}
