"""Workbooks: their sheets, error cells, merged cells, formulas and stray cells."""

import io
import struct
import sys
import zipfile

import pytest
from contents import contents

import ufim

pytest.importorskip("python_calamine")
openpyxl = pytest.importorskip("openpyxl")

WIDE = [["a", "b"], [0.5, 1], [0.25, 0]]
ROWS = [{"a": 0.5, "b": 1}, {"a": 0.25}]


def read(content, **options):
    return ufim.read(io.BytesIO(content), **options)


def workbook(cells=(), merged=(), **sheets):
    """Save rows by sheet. `cells` and `merged` apply to the last one."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for place, value in dict(cells).items():
        sheet[place] = value
    for span in merged:
        sheet.merge_cells(span)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def zipped(files):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return saved.getvalue()


def edited(content, old, new):
    archive = zipfile.ZipFile(io.BytesIO(content))
    files = {name: archive.read(name).replace(b" />", b"/>") for name in archive.namelist()}
    assert any(old in file for file in files.values())
    return zipped({name: file.replace(old, new) for name, file in files.items()})


def open_document(*rows):
    """Save rows of cells as .ods. A cell is a text, or else its attributes as XML."""

    def cell(given):
        if ":" in given:
            return f"<table:table-cell {given}/>"
        text = f"<text:p>{given}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'

    body = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f'<document><table:table table:name="s">{body}</table:table></document>',
        }
    )


def test_the_choice_of_a_sheet():
    orders = [["Orders"], [], ["order", "item", "p"], [1, "tea", 0.1], [1, "jam, red", 1]]
    expected = [{"tea": 0.1, "jam, red": 1}]
    db = read(workbook(empty=[], orders=orders))
    assert (contents(db), db.transaction_ids.tolist()) == (expected, [1])
    assert db.layout.sheet == "orders"
    two = workbook(
        orders=orders, **{"2024": [[], [None, "a", "b"], [None, 0.5, "?"], [None, 0, 1]]}
    )
    with pytest.raises(ValueError, match=r'(?s)sheet="orders".*sheet="2024"'):
        read(two)
    assert contents(read(two, sheet=0)) == contents(read(two, **db.layout.options)) == expected
    with pytest.raises(ValueError, match=r"line 3, item 'b': '\?' is not a number"):
        read(two, sheet="2024")
    with pytest.raises(ValueError, match="none of the sheets"):
        read(two, sheet="2025")


def test_a_workbook_without_calamine_names_the_extra(monkeypatch):
    content = workbook(one=WIDE)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match=r"ufim\[excel\]"):
        read(content)


def test_an_error_stays_in_its_cell():
    with pytest.raises(ValueError, match=r"line 4, item 'a': '#DIV/0!'"):
        read(workbook(one=[*WIDE, ["#DIV/0!", "#DIV/0!"]]))
    baskets = [["tea", "#REF!", "jam"], ["#REF!"], ["tea", "jam"]]
    found = contents(read(workbook(one=baskets), format="baskets", header=False))
    assert found == [dict.fromkeys(basket, 1) for basket in baskets]


def test_a_merged_cell_holds_for_each_of_its_rows():
    rows = [["Orders"], [], ["order", "item"], ["x", "tea"], [None, "jam"], ["y", "tea"]]
    merged = 'table:number-rows-spanned="2" office:value-type="string" office:string-value="x"'
    for content in (
        workbook(merged=["A1:B1", "A4:A5"], one=rows),
        open_document(rows[2], [merged, "tea"], ['table:style-name="s"', "jam"], rows[5]),
    ):
        db = read(content)
        assert contents(db) == [{"tea": 1, "jam": 1}, {"tea": 1}]
        assert db.transaction_ids.tolist() == ["x", "y"]


def test_a_formula_must_have_been_computed():
    without_value = workbook({"B3": "=A3*3"}, one=WIDE)
    with_zero = edited(without_value, b"</f><v/>", b"</f><v>0</v>")  # as XlsxWriter leaves it
    in_ods = open_document(["a", "b"], ["0.5", "1"], ["0.25", 'table:formula="of:=[.A3]*3"'])
    for content in (without_value, with_zero, in_ods):
        with pytest.raises(ValueError, match=r"cell B3 .* never computed"):
            read(content, missing="absent")
    assert contents(read(edited(with_zero, b' fullCalcOnLoad="1"', b""))) == ROWS
    assert contents(read(edited(with_zero, b"</f><v>0", b"</f><v>0.75")))[1]["b"] == 0.75
    empty_text = edited(without_value, b'<c r="B3">', b'<c r="B3" t="str">')
    assert contents(read(empty_text, missing="absent")) == ROWS


@pytest.mark.parametrize(
    "cells", [{"Z1048576": "x"}, {"XFD1048576": 1}, {"XFD1": " ", "A6000": 0.5}], ids=str
)
def test_a_far_cell_is_refused_by_its_name(cells):
    content = workbook(cells, good=WIDE, bad=WIDE)
    with pytest.raises(ValueError, match=f"'bad' reaches to {next(iter(cells))}.*the limit"):
        read(content, sheet="bad")
    assert contents(read(content, sheet="good")) == ROWS


def test_a_far_cell_in_the_other_formats():
    far = open_document(['table:number-columns-repeated="16383"', "x"], *[["a"]] * 700)
    with pytest.raises(ValueError, match="reaches to XFD1 and A701"):
        read(far)
    extent = b"\x94\x01\x10" + struct.pack("<4I", 0, 700, 0, 16383)
    parts = {"[Content_Types].xml": "", "xl/workbook.bin": "", "xl/worksheets/sheet1.bin": extent}
    with pytest.raises(ValueError, match="reaches to XFD701"):
        read(zipped(parts))


def test_stray_spaces_within_the_limit_change_nothing():
    assert contents(read(workbook({"AZ1": " ", "C900": " "}, one=WIDE), missing="absent")) == ROWS


def test_a_damaged_workbook():
    content = workbook(one=WIDE)
    for old, new in [(b"<sheets>", b"<sheets"), (b"sheet1.xml", b"gone.xml")]:
        with pytest.raises(ValueError, match="damaged"):
            read(edited(content, old, new))
