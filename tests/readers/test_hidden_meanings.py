"""Tables with a column, a mark or a file whose meaning must not be passed over in silence."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from contents import contents

import ufim
from ufim import UnclearLayout


def read(text, **options):
    return ufim.read(io.StringIO(text), **options)


def certain(*baskets):
    return [dict.fromkeys(basket.split(), 1) for basket in baskets]


# Each has options that read it, and the transactions, which one offered reading must give too.
ASKED = {
    "visits to plots with their own species": (
        "Plot,Visit,Species\nP1,1,wren\nP1,1,jay\nP1,2,wren\nP2,1,owl\n",
        {"transaction": ["Plot", "Visit"]},
        certain("wren jay", "wren", "owl"),
    ),
    "baskets after dates": (
        "1/1/24,tea,jam\n1/1/24,tea\n2/1/24,jam,bun,tea\n2/1/24,bun\n",
        {"timestamps": True},
        certain("tea jam", "tea", "jam bun tea", "bun"),
    ),
    "IBM Quest's ids and counts": (
        "1 1 2 7 9\n2 2 1 2\n3 3 0\n4 4 3 4 7 3\n",
        {"format": "baskets", "ignore": ["0", "1", "2"]},
        [{7: 1, 9: 1}, {2: 1}, {}, {4: 1, 7: 1, 3: 1}],
    ),
    "marks that repeat their column's name": (
        "tea,jam\ntea,\n,jam\ntea,jam\n,jam\n",
        {"header": True, "values": "presence"},
        certain("tea", "jam", "tea jam", "jam"),
    ),
    "Y and N": (
        "tea,jam\nY,N\nN,Y\nY,Y\nN,N\n",
        {"categories": ["Y"]},
        certain("tea=Y", "jam=Y", "tea=Y jam=Y", ""),
    ),
    "one recording": (
        "Start (s),End (s),Common name,Confidence\n0,3,Wren,.5\n0,3,Jay,.25\n3,6,Wren,1\n",
        {"transaction": "Start (s)"},
        [{"Wren": 0.5, "Jay": 0.25}, {"Wren": 1}],
    ),
    "quoted baskets": (
        'TID,Items\nT1,"tea,jam"\nT2,"jam"\nT3,"rice,tea"\n',
        {"item": "Items", "item_separator": ","},
        certain("tea jam", "jam", "rice tea"),
    ),
    "baskets of one user": (
        "user,tags\n1,a;b\n1,c;a\n2,a\n",
        {"item": "tags", "item_separator": ";"},
        certain("a b", "c a", "a"),
    ),
    "two ids and a date": (
        "customer_id,t_dat,article_id\na,2020-01-01,11\na,2020-01-02,12\nb,2020-01-01,11\n",
        {"item": "article_id", "transaction": ["customer_id", "t_dat"]},
        [{11: 1}, {12: 1}, {11: 1}],
    ),
    "numbered visits": (
        "customer,ts,product\n7,100,tea\n7,200,jam\n8,100,tea\n",
        {"transaction": ["customer", "ts"]},
        certain("tea", "jam", "tea"),
    ),
    "presence": (
        "site,species,present\na,oak,1\na,ash,0\nb,oak,0\nb,ash,1\n",
        {"probability": "present"},
        certain("oak", "ash"),
    ),
    "truth values": (
        "image,label,flag\na,cat,True\na,dog,False\nb,cat,True\nb,dog,True\n",
        {"probability": "flag"},
        certain("cat", "cat dog"),
    ),
    "counts of zero": (
        "site,species,count\na,oak,3\na,ash,0\nb,oak,2\n",
        {"probability": "none"},
        certain("oak ash", "oak"),
    ),
    "one-hot with a class": (
        "user,tea,jam,category\n1,1,0,gold\n1,0,1,gold\n2,1,1,basic\n",
        {"format": "wide", "ignore": ["category"]},
        certain("tea", "jam", "tea jam"),
    ),
    "percentages": (
        "image,label,certainty\na,cat,90%\na,dog,50%\nb,cat,30%\n",
        {"probability": "none"},
        certain("cat dog", "cat"),
    ),
    "one score out of range": (
        "image,label,likelihood\na,cat,.9\na,dog,1.2\nb,cat,.3\n",
        {"probability": "none"},
        certain("cat dog", "cat"),
    ),
    "counted baskets": (
        "item1,item2,count\ntea,jam,2\njam,,1\n",
        {"counts": "count"},
        certain("tea jam", "tea jam", "jam"),
    ),
    "padded by R": (
        '"","V1","V2"\n"1","tea","jam"\n"2","jam",NA\n"3","rice",NA\n',
        {"format": "baskets", "header": True},
        certain("tea jam", "jam", "rice"),
    ),
    "an order in two records": (
        '[{"order":1,"items":["a","b"]},{"order":1,"items":["c"]},{"order":2,"items":["a"]}]',
        {"format": "long"},
        certain("a b c", "a"),
    ),
    "a list of scores": (
        '[{"image":1,"labels":["a","b"],"odds":[0.5,0.25]},{"image":2,"labels":["a"],"odds":[1.0]}]',
        {"probability": "odds"},
        [{"a": 0.5, "b": 0.25}, {"a": 1}],
    ),
    "a class beside an id that may repeat": (
        "ID,size,shape,class\n7,big,flat,benign\n7,small,flat,benign\n9,big,round,malignant\n",
        {"format": "categorical", "transaction": "ID"},
        certain(
            "size=big shape=flat class=benign",
            "size=small shape=flat class=benign",
            "size=big shape=round class=malignant",
        ),
    ),
    "one label beside its score": (
        "image,top_label,top_prob\na,cat,.5\nb,dog,.25\nc,cat,1\n",
        {"item": "top_label", "probability": "top_prob"},
        [{"cat": 0.5}, {"dog": 0.25}, {"cat": 1}],
    ),
    "NA among answers": (
        ",q1,q2\na,1,2\nb,NA,3\nc,3,1\n",
        {"format": "categorical", "missing": "absent"},
        certain("q1=1 q2=2", "q2=3", "q1=3 q2=1"),
    ),
    "a word above numbers": ("code\n7\n9\n8\n", {"header": True}, [{7: 1}, {9: 1}, {8: 1}]),
    "a few rows of counts": (
        "5,0,2\n0,4,1\n3,1,0\n7,0,3\n",
        {"values": "presence"},
        [{0: 1, 2: 1}, {1: 1, 2: 1}, {0: 1, 1: 1}, {0: 1, 2: 1}],
    ),
    "rows that end in a time": (
        "sky,wind,crowd,kickoff\n" + "sun,calm,big,17:30\nrain,gale,small,20:00\n" * 2,
        {"format": "categorical"},
        certain(
            "sky=sun wind=calm crowd=big kickoff=17:30",
            "sky=rain wind=gale crowd=small kickoff=20:00",
        )
        * 2,
    ),
    "categories with a class": (
        "id,sex,class,age\n0,m,1st,old\n1,f,1st,old\n2,f,2nd,young\n",
        {"format": "categorical"},
        certain("sex=m class=1st age=old", "sex=f class=1st age=old", "sex=f class=2nd age=young"),
    ),
}


@pytest.mark.parametrize(("text", "options", "expected"), ASKED.values(), ids=ASKED)
def test_it_asks_and_offers_the_right_reading(text, options, expected):
    with pytest.raises(UnclearLayout) as raised:
        read(text)
    assert expected in [contents(read(text, **how.options)) for how in raised.value.readings]
    assert contents(read(text, **options)) == expected


PLAIN = {
    "an outcome of each order": (
        "order,item,returned\n1,a,0\n1,b,0\n2,a,1\n",
        certain("a b", "a"),
    ),
    "two classes and boxes": (
        "image,class,score,x,y\na,0,.5,.1,.2\na,1,.25,.3,.3\n",
        [{0: 0.5, 1: 0.25}],
    ),
    "rows that R names as a matrix's": (
        '"","a","b"\n"[1,]",0.5,0\n"[2,]",0,1\n',
        [{"a": 0.5}, {"b": 1}],
    ),
    "cells like comments": (
        "item,order\n% fat,1\n% a remark\n@ home,2\nb,2\n",
        [{"% fat": 1}, {"@ home": 1, "b": 1}],
    ),
    "ids past 64 bits": (
        '{"order":12345678901234567890,"item":"a"}\n{"order":12345678901234567891,"item":"a"}\n',
        certain("a", "a"),
    ),
    "items like dates": (
        '{"order":1,"item":"2020-01-01"}\n{"order":1,"item":"2020-01-02"}\n',
        certain("2020-01-01 2020-01-02"),
    ),
    "lists of items like dates": (
        '{"items":["2020-01-01"]}\n{"items":["2020-01-02"]}\n',
        certain("2020-01-01", "2020-01-02"),
    ),
    "COCO with a bare image": (
        json.dumps(
            {
                "images": [{"id": 7}, {"id": 8}],
                "annotations": [
                    {"id": at, "image_id": 8, "category_id": kind, "iscrowd": 0}
                    for at, kind in enumerate([3, 3, 5])
                ],
            }
        ),
        [{}, {3: 1, 5: 1}],
    ),
    "COCO with scores": (
        '{"images":[{"id":7},{"id":8}],"annotations":[{"image_id":8,"category_id":3,"score":0.5}]}',
        [{}, {3: 0.5}],
    ),
}


@pytest.mark.parametrize(("text", "expected"), PLAIN.values(), ids=PLAIN)
def test_it_is_read_without_a_question(text, expected):
    assert contents(read(text)) == expected


def test_a_cell_of_a_workbook_is_no_comment(tmp_path):
    frame = pd.DataFrame({"order": ["# 1", "# 1", "# 2"], "item": ["a", "b", "a"]})
    frame.to_excel(tmp_path / "book.xlsx", index=False)
    assert contents(ufim.read(tmp_path / "book.xlsx")) == certain("a b", "a")


def test_the_files_of_a_folder_agree_on_what_a_space_is(tmp_path):
    (tmp_path / "a.txt").write_text("whole milk\nrye bread\n")
    (tmp_path / "b.txt").write_text("whole milk,tea\ntea,jam,rye bread\n")
    with pytest.raises(UnclearLayout, match=r"a\.txt"):
        ufim.read(tmp_path)
    assert ufim.read(tmp_path, separator=",").items == ("jam", "rye bread", "tea", "whole milk")


def test_names_with_commas_are_not_offered_as_baskets():
    films = {"title": ["Kid, The", "Fly, The", "Up"], "genres": ["Drama|Comedy", "Horror", "Drama"]}
    with pytest.raises(UnclearLayout) as raised:
        ufim.Database(pd.DataFrame(films))
    offered = [options for _, options in raised.value.readings if "item_separator" in options]
    assert offered == [{"item": "genres", "item_separator": "|"}]


@pytest.mark.parametrize("ids", [["7", "007"], ["0", "00"], [2**53, 2**53 + 1]])
def test_ids_that_are_nearly_equal_integers_stay_apart(ids):
    assert contents(read("tid,item\n{},a\n{},b\n".format(*ids))) == certain("a", "b")


def test_a_column_that_starts_with_many_words_is_not_dropped_as_text():
    with pytest.raises(ValueError, match="'-' is not a number"):
        read("a,b\n" + "0.5,-\n" * 9000 + "0.5,0.8\n", format="wide")


def test_a_gap_in_the_last_column_does_not_make_baskets():
    matches = {"home": list("abc"), "away": list("bca"), "goals": [3, 0, 2], "round": [7, 8, 9]}
    with pytest.raises(UnclearLayout):
        ufim.Database(pd.DataFrame(matches | {"referee": ["x", "y", None]}))


def test_an_array_of_text_is_padded_with_empty_cells():
    assert contents(ufim.Database(np.array([["a", "b"], ["a", ""]]))) == certain("a b", "a")


def test_na_is_an_absent_category_if_missing_means_that():
    db = read("s,t\nx,NA\nNA,y\n", format="categorical", missing="absent")
    assert contents(db) == certain("s=x", "t=y")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pd.DataFrame({"labels": [[0, 1, 1], [1, 0, 0]]}), {}, "numpy.stack"),
        ({"order": [1, 1, 2], "item": ["a", "b", "a"]}, {}, "look like columns"),
        (pd.DataFrame({"id": [1, 2], "a": [0.5, 1], "b": [0, 1]}), {"item": ["a"]}, "fractions"),
    ],
)
def test_numbers_and_columns_do_not_pass_for_items(data, options, message):
    with pytest.raises(ValueError, match=message):
        ufim.Database(data, **options)
