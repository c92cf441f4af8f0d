"""Exclusive groups: items of which a transaction holds at most one.

`evidence.py` has the test of a group, and `rounding.py` how far its sum may pass 1. `search.py`
takes samples of the data, in which `seeds.py` guesses at groups and `candidates.py` completes and
tests them. `declared.py` checks the groups that a caller gives.

A sample is a matrix with a row for each item and a column for each transaction. A block is the
part of it that belongs to one set of items.
"""
