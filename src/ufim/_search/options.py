"""The miners' options, each with its type and its default. `ufim.mine` says what they mean.

A function that takes ``**options: Unpack[...]`` shows them to an editor, and with `shows_options`
to `help` as well.
"""

import functools
from collections.abc import Callable, Hashable, Iterable
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, TypeVar, cast, get_args

from ufim._base.progress import Progress

if TYPE_CHECKING:
    from concurrent.futures import Executor

Function = TypeVar("Function", bound=Callable[..., Any])
TargetName = Literal["frequent", "closed", "maximal"]
MeasureName = Literal["probabilistic", "expected", "normal", "poisson"]
Algorithm = Literal["auto", "depth-first", "apriori"]
Method = Literal["auto", "dp"]


class CommonOptions(TypedDict, total=False):
    """What every miner takes, wherever its data is."""

    min_count: Annotated[float | None, None]
    top_k: Annotated[int | None, None]
    tau: Annotated[float, 0.9]
    min_len: Annotated[int, 1]
    max_len: Annotated[int | None, None]
    include: Annotated[Iterable[Hashable], ()]
    exclude: Annotated[Iterable[Hashable], ()]
    algorithm: Annotated[Algorithm, "auto"]
    method: Annotated[Method, "auto"]
    n_jobs: Annotated[int | None, -1]
    executor: Annotated["Executor | None", None]
    progress: Annotated[bool | Callable[[Progress], object] | None, None]
    max_itemsets: Annotated[int | None, 50_000_000]


class OptionsWithTarget(CommonOptions, total=False):
    target: Annotated[TargetName, "frequent"]


class Options(OptionsWithTarget, total=False):
    measure: Annotated[MeasureName, "probabilistic"]


def _parameters(options: type) -> list[Parameter]:
    parameters = []
    for name, annotated in options.__annotations__.items():
        kind, default = get_args(annotated)
        kind = getattr(kind, "__forward_arg__", kind)
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    return parameters


DEFAULTS: dict[str, Any] = {option.name: option.default for option in _parameters(Options)}


def shows_options(options: type) -> Callable[[Function], Function]:
    """Spell out a function's ``**options`` in its signature, and refuse any others."""

    def decorate(function: Function) -> Function:
        signature = Signature.from_callable(function)
        *own, _ = signature.parameters.values()
        signature = signature.replace(parameters=[*own, *_parameters(options)])

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            if unknown := keywords.keys() - signature.parameters.keys():
                name = function.__name__
                raise TypeError(f"{name}() got an unexpected keyword argument {min(unknown)!r}")
            return function(*arguments, **keywords)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        return cast("Function", checked)

    return decorate
