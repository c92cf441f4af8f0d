"""A scikit-learn transformer that turns uncertain transactions into itemset features.

`fit` reads its input as `Transactions`, mines them and keeps the itemsets without the data.
`transform` reads new rows in the same way, and multiplies out each itemset's probabilities.
"""

import warnings
from collections import namedtuple
from collections.abc import Hashable, Iterable
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ufim._analysis.evaluation import evaluate
from ufim._analysis.mining import checked_call, mine
from ufim._base.threads import thread_count
from ufim._data.convert import as_transactions
from ufim._data.database import Database
from ufim._data.foreign import is_instance
from ufim._data.labels import declared, listed
from ufim._data.layout import Layout
from ufim._data.model import Model
from ufim._data.tables.frames import ids_of_index
from ufim._data.transactions import Transactions
from ufim._results.itemsets import Itemsets
from ufim._results.new_rows import with_model
from ufim._results.source import DetachedSource, items_are_columns
from ufim._search.options import MeasureName, TargetName

try:
    from scipy.sparse import csc_array, issparse
    from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("ufim.sklearn needs scikit-learn 1.6: pip install -U scikit-learn") from error

__all__ = ["ItemsetTransformer"]

_DEFAULT_TOP_K = 100
_MOST_DENSE_FEATURES = 1000  # that the default makes of transactions, which may list any items


# What the pickles of ufim 0.1 have in place of the training data.
_Forgotten = namedtuple("_Forgotten", ["items", "n_transactions"])


@dataclass(eq=False, repr=False)
class ItemsetTransformer(TransformerMixin, BaseEstimator):
    """Mine itemsets in `fit`; give each row's probability of holding each one in `transform`.

    `X` is a table of probabilities (an array, a sparse matrix or a wide data frame), or
    transactions (a `Database`, or a list or Series of dicts or baskets). In transactions, items
    that `fit` did not see are ignored.

    Parameters
    ----------
    min_support, min_count, top_k : optional
        At most one, as for `ufim.mine`. With none, every single item is passed on, and the 100
        most frequent longer itemsets are added; `min_len` and `include` can rule out the former.
    tau, target, measure, min_len, max_len, include, exclude, max_itemsets
        As for `ufim.mine`. An item of a table is a column's name, or else its position.
    exclusive, existence, counts
        As for `ufim.Database`. A column that `existence` or `counts` names is no item. Counts and
        vectors weigh only the rows that `fit` mines; a column of `existence` also scales features.
    sparse_output : bool, optional
        Whether `transform` returns a sparse (CSC) array. By default it does for sparse input, and
        for transactions where, with no threshold, there are over 1,000 features.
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

    min_support: float | None = None
    _: KW_ONLY
    min_count: float | None = None
    top_k: int | None = None
    tau: float = 0.9
    target: TargetName = "frequent"
    measure: MeasureName = "probabilistic"
    min_len: int = 1
    max_len: int | None = None
    include: Iterable[Hashable] = ()
    exclude: Iterable[Hashable] = ()
    max_itemsets: int | None = 1_000_000
    exclusive: Any = "auto"
    existence: Any = None
    counts: Any = None
    sparse_output: bool | None = None
    n_jobs: int | None = None
    _columns: tuple[Any, ...] = field(default=(), init=False)  # of the table that `fit` had

    def fit(self, X: Any, y: Any = None) -> Self:
        """Mine the itemsets of `X`. `y` is ignored."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and transform the same data, which is read only once."""
        return self._features(self._fit(X), issparse(X))

    def transform(self, X: Any) -> Any:
        """Return float64 probabilities: a row for each of `X`, a column for each of `itemsets_`."""
        check_is_fitted(self, "itemsets_")
        if hasattr(self, "n_features_in_") and not isinstance(X, Database):
            return self._features(self._read_table(X, reset=False), issparse(X))
        if _is_table(X) and not isinstance(X, list | tuple):
            advice = "name its columns with ufim.Database(X, items=...)"
            raise ValueError(f"X is a table, but fit was given transactions; {advice}")
        return self._features(self._read_transactions(X), False)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return each itemset's items joined by " & "; unnamed columns are x0, x1 and so on."""
        check_is_fitted(self, "itemsets_")
        items = names = self.itemsets_.source.items
        if hasattr(self, "n_features_in_"):
            items = self._columns or items
            names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
            if input_features is None and items != tuple(range(len(items))):
                names = items
        name_of = dict(zip(items, map(str, names), strict=True))
        joined = [" & ".join(map(name_of.__getitem__, row)) for row in self.itemsets_.itemsets]
        return np.array(joined, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give newer parameters their defaults. Version 0.1 took no items to be exclusive."""
        state = vars(ItemsetTransformer(exclusive=False)) | state
        # Version 0.2 kept the model and a prefix tree beside the itemsets.
        groups, links = state.pop("_exclusive", ()), state.pop("_hierarchy", ())
        state.pop("_tree", None)
        super().__setstate__(state)
        if links:
            source = self.itemsets_._detached._replace(exclusive=groups, hierarchy=dict(links))
            self._keep(self.itemsets_, source)

    @property
    def _has_threshold(self) -> bool:
        return any(value is not None for value in (self.min_support, self.min_count, self.top_k))

    def _keep(self, found: Itemsets, source: DetachedSource) -> None:
        """Keep the itemsets, with a summary in place of their data."""
        rows = found.offsets, found.codes, found.columns
        self.itemsets_: Itemsets = Itemsets(source, *rows, found.parameters)

    def _fit(self, X: Any) -> Transactions:
        """Mine `X`, and return its rows as they came, which counts have not repeated."""
        options = self.get_params()
        model = Model(*map(options.pop, Model._fields))
        if options.pop("sparse_output") not in (None, True, False):
            raise ValueError(f"sparse_output is True, False or None, not {self.sparse_output!r}")
        for stale in ("itemsets_", "n_features_in_", "feature_names_in_", "_columns"):
            self.__dict__.pop(stale, None)
        rows = self._read_table(X, reset=True) if _is_table(X) else self._read_transactions(X)
        labelled = X.to_pandas() if is_instance(X, "xarray", "DataArray") else X
        if is_instance(labelled, "pandas", "DataFrame"):  # whose index a Series is matched with
            rows = rows._replace(make_ids=lambda: ids_of_index(labelled.index)())
        database = Database._of(model.amend(rows) if isinstance(X, Database) else model.apply(rows))
        found = mine(database, **options) if self._has_threshold else _usual(database, options)
        if not len(found):
            advice = "lower the threshold or tau, or use top_k"
            warnings.warn(f"no itemset is found, so there are no features; {advice}", stacklevel=3)
        self._keep(found, DetachedSource.of(database))
        return rows

    def _read_transactions(self, X: Any) -> Transactions:
        """Read input that names its own items."""
        if isinstance(X, Database):
            return X._transactions
        return as_transactions(X, None, Layout("baskets" if isinstance(X, list | tuple) else None))

    def _read_table(self, X: Any, reset: bool) -> Transactions:
        """Read a table of probabilities. With `reset` its columns are noted, or else checked."""
        # Database checks the range too, but scikit-learn's callers expect its own messages.
        table = validate_data(self, X, reset=reset, accept_sparse=True, ensure_non_negative=True)
        positions = tuple(range(table.shape[1]))
        lists_names = hasattr(X, "columns") and not isinstance(X, pa.Table | pa.RecordBatch)
        names = declared(X.columns) if lists_names else None  # which need not be strings
        if reset:
            self._columns = names or declared(getattr(self, "feature_names_in_", positions))
        elif names and self._columns not in (names, positions, ()):
            raise ValueError(f"X has columns {listed(names)}, but fit had {listed(self._columns)}")
        columns = self._columns or self.itemsets_.source.items
        named = Model(existence=self.existence, counts=self.counts).columns.values()
        if not named:
            return as_transactions(table, columns, Layout(), n_threads=thread_count(self.n_jobs))
        matrix = table.toarray() if issparse(table) else table
        beside = {str(x): matrix[:, at].copy() for at, x in enumerate(columns) if x in named}
        items = {at: name for at, name in enumerate(columns) if name not in named}
        rows = as_transactions(matrix[:, list(items)], items.values(), Layout())
        return rows._replace(metadata=pa.table(beside))

    def _features(self, rows: Transactions, sparse_input: bool) -> Any:
        """Return each row's probability of each itemset, scaled by its existence."""
        if (model := Model(existence=self.existence)).columns:
            rows = model.amend(rows)
        database = with_model(Database._of(rows), self.itemsets_._detached)
        is_vast = len(self.itemsets_) > _MOST_DENSE_FEATURES and not self._has_threshold
        suits_sparse = sparse_input or (is_vast and not items_are_columns(database.layout))
        if not (suits_sparse if self.sparse_output is None else self.sparse_output):
            return self.itemsets_._tree.dense(database, thread_count(self.n_jobs))
        values, positions, indptr = self.itemsets_._tree.sparse(database, thread_count(self.n_jobs))
        # SciPy would widen the rows to match indptr, and many estimators refuse 64-bit indices.
        bounds = indptr.astype(np.int32) if len(positions) < 2**31 else indptr
        return csc_array((values, positions, bounds), shape=(len(database), len(self.itemsets_)))


def _usual(database: Database, options: dict[str, Any]) -> Itemsets:
    """Return every single item, so that a model loses nothing, and then the best longer sets."""
    options = options | {"top_k": _DEFAULT_TOP_K}
    asked = checked_call(database, **options).parameters
    if asked["min_len"] > 1 or asked["include"]:
        return mine(database, **options)
    excluded = set(asked["exclude"])
    sets = [(item,) for item in database.items if item not in excluded]
    shared = {name: options[name] for name in ("tau", "measure", "n_jobs")}
    if asked["max_len"] != 1:
        options["min_len"] = 2
        longer = mine(database, **options)
        sets += longer.itemsets
        shared["min_count"] = longer.parameters["min_count"]
    return evaluate(database, sets, **shared)


def _is_table(X: Any) -> bool:
    """Tell rows of probabilities from transactions, which name their items."""
    if isinstance(X, list | tuple):
        first = X[0] if X and isinstance(X[0], list | tuple | np.ndarray) else ()
        starts_with_numbers = len(first) and all(isinstance(x, Real | np.bool_) for x in first)
        if not starts_with_numbers or len(set(map(len, X))) > 1:
            return False
        matrix = np.array(X)
        return matrix.dtype.kind in "bf" or (matrix.dtype.kind in "iu" and matrix.max() <= 1)
    if isinstance(X, Database) or not hasattr(X, "shape"):
        return hasattr(X, "__array__")
    kind = getattr(getattr(X, "dtype", None), "kind", "O")
    is_series_of_baskets = len(X.shape) == 1 and kind == "O"
    return not (kind in "UST" or is_series_of_baskets)
