"""A scikit-learn transformer that turns uncertain transactions into itemset features."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ufim._analysis.features import PrefixTree
from ufim._analysis.mining import mine
from ufim._base.threads import Threads, thread_count
from ufim._data.database import Database, as_database
from ufim._results.itemsets import Itemsets
from ufim._results.source import DetachedSource
from ufim._stored import stored_transformer

try:
    from scipy.sparse import csc_array, issparse
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "ufim.sklearn needs scikit-learn 1.6 or later: pip install -U scikit-learn"
    ) from error

__all__ = ["ItemsetTransformer"]

_DEFAULT_TOP_K = 100


@stored_transformer
class ItemsetTransformer(TransformerMixin, BaseEstimator):
    """Mine itemsets in `fit`; give each row's probability of holding each one in `transform`.

    `X` is a table of probabilities (an array, a sparse matrix or a wide data frame), or
    transactions (a `Database`, or a list or Series of dicts or baskets). In transactions, items
    that `fit` did not see are ignored.

    Parameters
    ----------
    min_support, min_count, top_k : optional
        At most one, as for `ufim.mine`. With none, ``top_k=100``.
    tau, target, measure, min_len, max_len, include, exclude, max_itemsets
        As for `ufim.mine`. An item of a table is a column's name, or else its position.
    sparse_output : bool, optional
        Whether `transform` returns a sparse (CSC) array. By default it does for sparse input.
    n_jobs : int, optional
        Threads; None is one, and -1 is one for each CPU.

    Attributes
    ----------
    itemsets_ : Itemsets
        Row i describes output column i. The training data is not kept with it.
    n_features_in_, feature_names_in_
        As usual in scikit-learn, after fitting on a table.

    Examples
    --------
    >>> rows = [{"cat": 0.9, "sofa": 0.5}, {"cat": 1.0, "sofa": 1.0}]
    >>> pairs = ItemsetTransformer(min_count=1, min_len=2).fit(rows)
    >>> pairs.get_feature_names_out().tolist(), pairs.transform(rows).tolist()
    (['cat & sofa'], [[0.45], [1.0]])
    """

    def __init__(
        self,
        min_support: float | None = None,
        *,
        min_count: float | None = None,
        top_k: int | None = None,
        tau: float = 0.9,
        target: str = "frequent",
        measure: str = "probabilistic",
        min_len: int = 1,
        max_len: int | None = None,
        include: Iterable[Hashable] = (),
        exclude: Iterable[Hashable] = (),
        max_itemsets: int | None = 1_000_000,
        sparse_output: bool | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.min_support = min_support
        self.min_count = min_count
        self.top_k = top_k
        self.tau = tau
        self.target = target
        self.measure = measure
        self.min_len = min_len
        self.max_len = max_len
        self.include = include
        self.exclude = exclude
        self.max_itemsets = max_itemsets
        self.sparse_output = sparse_output
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Mine the itemsets of `X`. `y` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and transform the same data, which is read only once."""
        return self._features(self._fit(X), issparse(X))

    def transform(self, X: Any) -> Any:
        """Return float64 probabilities, with a column for each row of `itemsets_`."""
        check_is_fitted(self, "itemsets_")
        if hasattr(self, "n_features_in_") and not isinstance(X, Database):
            return self._features(self._read_table(X, reset=False), issparse(X))
        if _is_table(X) and not isinstance(X, list | tuple):
            raise ValueError(
                "X is a table, but fit was given transactions; name its columns with "
                "ufim.Database(X, items=...)"
            )
        return self._features(as_database(X), False)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return each itemset's items joined by " & "; unnamed columns are x0, x1 and so on."""
        check_is_fitted(self, "itemsets_")
        items = self.itemsets_.source.items
        names = items
        if hasattr(self, "n_features_in_"):
            names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        name_of = dict(zip(items, map(str, names), strict=True))
        joined = [" & ".join(map(name_of.__getitem__, row)) for row in self.itemsets_.itemsets]
        return np.array(joined, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _fit(self, X: Any) -> Database:
        options = self.get_params()
        if options.pop("sparse_output") not in (None, True, False):
            raise ValueError(f"sparse_output is True, False or None, not {self.sparse_output!r}")
        if self.min_support is None and self.min_count is None and self.top_k is None:
            options["top_k"] = _DEFAULT_TOP_K
        for stale in ("itemsets_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(stale, None)
        database = self._read_table(X, reset=True) if _is_table(X) else as_database(X)
        found = mine(database, **options)
        if not len(found):
            warnings.warn(
                "no itemset meets these options, so there are no features; lower the threshold "
                "or tau, or use top_k",
                stacklevel=3,
            )
        source = DetachedSource.of(database)
        self._tree = PrefixTree(found, np.bincount(database.indices, minlength=database.n_items))
        self.itemsets_ = Itemsets(
            source, found.offsets, found.codes, found.columns, found.parameters
        )
        return database

    def _read_table(self, X: Any, reset: bool) -> Database:
        # Database checks the range too, but scikit-learn's callers expect its own messages.
        table = validate_data(self, X, reset=reset, accept_sparse=True, ensure_non_negative=True)
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        return Database(table, items=names)

    def _features(self, database: Database, sparse_input: bool) -> Any:
        with Threads(thread_count(self.n_jobs)) as threads:
            if not (sparse_input if self.sparse_output is None else self.sparse_output):
                return self._tree.dense(database, threads)
            values, rows, indptr = self._tree.sparse(database, threads)
        # SciPy would widen the rows to match indptr, and many estimators refuse 64-bit indices.
        bounds = indptr.astype(np.int32) if len(rows) < 2**31 else indptr
        return csc_array((values, rows, bounds), shape=(len(database), len(self.itemsets_)))


def _is_table(X: Any) -> bool:
    """Tell rows of probabilities from transactions, which name their items."""
    if isinstance(X, list | tuple):
        first = X[0] if X else None
        if not isinstance(first, list | tuple | np.ndarray):
            return False
        if not len(first) or not all(isinstance(cell, Real | np.bool_) for cell in first):
            return False
        if len(set(map(len, X))) > 1:
            return False
        matrix = np.array(X)
        return matrix.dtype.kind in "bf" or (matrix.dtype.kind in "iu" and matrix.max() <= 1)
    if not hasattr(X, "shape"):
        return hasattr(X, "__array__")
    kind = getattr(getattr(X, "dtype", None), "kind", "O")
    return kind not in "UST" and (len(X.shape) != 1 or kind != "O")
