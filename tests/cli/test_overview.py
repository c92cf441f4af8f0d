"""What ``ufim info`` says of a database's model, and where it stops."""

import numpy as np

import ufim
from ufim.cli import overview


def said(db):
    return "\n".join(overview.overview(db, {}))


def test_the_layout_and_the_model_come_first():
    existence = np.full(40, 0.5)
    db = ufim.Database(
        np.full((40, 3), 0.4), list("abc"), exclusive=[["a", "b"]], existence=existence
    )
    layout, model, *_ = said(db.with_hierarchy({"c": "letter"})).split("\n\n")
    assert layout.startswith("format")
    assert "'a', 'b' (2 items)" in model
    assert "20.00 transactions are expected" in model
    assert "under the parents 'letter'" in model


def test_dense_scores_stay_dense():
    db = ufim.Database(np.random.default_rng(0).random((5000, 20), np.float32))
    assert "100,000" in said(db)
    assert "_sparse" not in vars(db)


def test_thresholds_that_take_long_are_left_to_the_user(monkeypatch):
    db = ufim.Database([range(2000)])
    assert "at least 10,000" in said(db)
    monkeypatch.setattr(overview, "_SECONDS_FOR_THRESHOLDS", -1)
    assert said(db).endswith("takes longer to find: ufim mine --top-k 10")
