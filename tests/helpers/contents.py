"""A database's content as plain Python, for comparing with what a test expects."""

from itertools import pairwise

import numpy as np


def contents(db):
    """Return a dict for each transaction, after checking what every Database promises."""
    arrays = db.indptr, db.indices, db.data
    assert [array.dtype for array in arrays] == [np.int64, np.int32, np.float64]
    assert all(array.flags.c_contiguous and not array.flags.writeable for array in arrays)
    assert db.indptr[0] == 0
    assert db.indptr[-1] == len(db.indices) == len(db.data)
    assert ((db.data > 0) & (db.data <= 1)).all()
    assert (db.indices >= 0).all()
    assert len(set(db.items)) == db.n_items
    assert not any(isinstance(item, np.generic) for item in db.items)
    assert db.transaction_ids is None or len(db.transaction_ids) == len(db)
    labels, values = [db.items[code] for code in db.indices], db.data.tolist()
    rows = [dict(zip(labels[a:b], values[a:b], strict=True)) for a, b in pairwise(db.indptr)]
    assert list(map(len, rows)) == np.diff(db.indptr).tolist()
    return rows
