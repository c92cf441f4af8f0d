"""Exclusive groups: items of which a transaction holds at most one.

`evidence.py` has the test of a group. `search.py` takes samples of the data, in which
`candidates.py` guesses at groups, and `refining.py` corrects the guesses for their test.
`declared.py` checks the groups that a caller gives.

A sample is a matrix with a row for each item and a column for each transaction. A block is the
part of it that belongs to one set of items.
"""

import numpy as np
from numpy.typing import NDArray

Members = NDArray[np.intp]  # some of a sample's items
Flags = NDArray[np.bool_]  # one for each item of a sample
