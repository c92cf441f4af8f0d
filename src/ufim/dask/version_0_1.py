"""Find the way to the data in a `Partitions` that ufim 0.1 pickled.

Its state was a second pickle, of all its insides. That is loaded with inert stand-ins for the old
classes, from which the path and the options of reading are picked.
"""

import io
import pickle
import posixpath
from contextlib import suppress
from functools import partial
from typing import Any

_URI_SCHEMES = {"local": "", "gcs": "gs://"}  # where they are not Arrow's names of file systems


def fields_of_0_1(state: bytes) -> dict[str, Any]:
    """Return today's state of a `Partitions`, given its old one."""
    old = _InertUnpickler(io.BytesIO(state)).load()
    fields = {name: old[name] for name in ("items", "n_transactions", "n_partitions")}
    files = [raw._file for raw in old["_shards"].raws if raw.stands_for == "Piece"]
    if not files:  # a Dask graph, which only the Dask that made it could run
        return fields
    reader = old["_shards"].read
    if isinstance(reader, partial):  # which left out the transactions that span files
        reader = reader.args[0]
    return fields | {"path": _location(files), "options": _options(reader)}


def _location(files: list[Any]) -> str:
    """Return the file or folder that was given, which lies above any folders named key=value."""
    path = posixpath.commonpath([file.path for file in files])
    keys = tuple(f"{key}=" for file in files for key in file.keys)
    while any(part.startswith(keys) for part in path.split("/")):
        path = posixpath.dirname(path)
    system = files[0]._filesystem.type_name
    return _URI_SCHEMES.get(system, f"{system}://") + path


def _options(reader: Any) -> dict[str, Any]:
    """Return the options that read the files as the old reader did."""
    options = {
        "exclusive": False,
        "missing": "absent" if reader.policy.skip_missing else "error",
        "duplicates": reader.policy.duplicates,
    }
    if reader.stands_for == "_Long":
        transaction, item, probability = (*reader._names, "none")[:3]
        roles = {"transaction": transaction, "item": item, "probability": probability}
        return options | roles | {"format": "long"}
    if reader.stands_for == "_Wide":
        return options | {"format": "wide", "ignore": sorted(reader._left_out)}
    return options


class _Inert:
    """Stands for a class, a function or what they make. It takes any state, and does nothing."""

    stands_for = ""

    def __init__(self, *arguments: Any, **keywords: Any) -> None: ...

    def __call__(self, *arguments: Any, **keywords: Any) -> "_Inert":
        return _Inert()

    def __setitem__(self, key: Any, value: Any) -> None: ...

    def extend(self, values: Any) -> None: ...

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            vars(self).update(state)


class _InertUnpickler(pickle.Unpickler):
    """Loads labels and paths, but nothing of the old ufim, of Dask or of a user's graph."""

    def find_class(self, module: str, name: str) -> Any:
        is_inert = module.startswith(("ufim", "dask", "distributed", "cloudpickle"))
        if not is_inert and (module, name) != ("builtins", "getattr"):
            with suppress(ImportError, AttributeError):
                return super().find_class(module, name)
        return type(name, (_Inert,), {"stands_for": name})
