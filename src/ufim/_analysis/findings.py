"""What `surprising` and `contrast` do before and after the search.

`findings_call` checks their arguments. `search` answers one question, and `result_of` makes a
result of the answers, with notes on blocks, on a search that stopped short and on the nearest miss.
"""

from typing import Any, NamedTuple

import numpy as np

from ufim._analysis.call import Call, Run
from ufim._analysis.clusters import Grouping
from ufim._analysis.discovery import Discovery
from ufim._analysis.inference import ALTERNATIVES
from ufim._analysis.question import UNCLUSTERED, Question, Settings, n_set_aside
from ufim._analysis.rank_by import RANKING_MEASURES
from ufim._base.checks import check_choice, check_number, check_whole
from ufim._base.progress import Progress
from ufim._base.tolerances import LEAST_THRESHOLD
from ufim._data.source import Source
from ufim._results.heading import Heading, counted
from ufim._results.itemsets import Itemsets
from ufim._results.output.escaping import shown_p_value, shown_set
from ufim._results.sets import Sets

LONGEST_BY_DEFAULT = 4
_NOT_FOR_THE_QUERY = ("strata", "outcome", "clusters", "distinct")


class Answer(NamedTuple):
    """What one search found."""

    sets: Sets
    columns: dict[str, Any]
    max_len: int  # that it reached
    n_set_aside: int  # of the best, which passed but for the clusters
    nearest: tuple[float, float, str] | None = None  # if nothing passed: p-values and a note


def findings_call(
    shortest: int, data: Any, alpha: Any, rank_by: str, alternative: str, **given: Any
) -> tuple[Call, Settings]:
    """Check the arguments of `surprising` or `contrast`, but for those given by row."""
    options = {name: value for name, value in given.items() if name not in _NOT_FOR_THE_QUERY}
    check_choice("alternative", alternative, tuple(ALTERNATIVES))
    check_choice("rank_by", rank_by, tuple(RANKING_MEASURES))
    measure, alpha = RANKING_MEASURES[rank_by], check_number("alpha", alpha)
    if not 0 < alpha <= 1:
        raise ValueError(
            f"alpha is a probability above 0 and at most 1, such as 0.05, not {alpha:g}"
        )
    check_whole("top_k", options["top_k"])
    is_length_auto = options["max_len"] == "auto"
    if is_length_auto:
        options["max_len"] = LONGEST_BY_DEFAULT
    elif options["max_len"] is not None:
        check_whole("max_len", options["max_len"], shortest)
    if measure.needs_threshold and options["min_support"] is None and options["min_count"] is None:
        raise ValueError(
            f"rank_by={rank_by!r} needs min_support or min_count, or else the rarest itemsets win"
        )
    is_limit_auto = options["max_itemsets"] == "auto"
    if is_limit_auto:
        del options["max_itemsets"]
    call = Call(data, measure="expected", **options)
    min_count = call.query.criterion.min_count
    call.parameters |= {"alpha": alpha, "rank_by": rank_by, "target": None}
    call.parameters["alternative"] = alternative
    call.parameters["min_count"] = min_count if min_count > LEAST_THRESHOLD else None
    n_items = len(call.source.items) - len(call.parameters["exclude"])
    settings = Settings(n_items, alpha, measure, min_count, is_limit_auto)
    return call, settings._replace(is_length_auto=is_length_auto, sign=ALTERNATIVES[alternative])


def search(
    question: Question, run: Run, wants_nearest: bool = True, among: Sets | None = None
) -> Answer:
    """Find the best itemsets that pass the test, of all or `among` some.

    The whole test reads the rows, and its screen does not. So the search first trusts the screen,
    and only its best are tested. If some of those fail, and have kept others out, it runs again.
    """
    alpha, discovery = question.settings.alpha, Discovery(question, run, is_strict=False)
    sets = discovery.best(among)
    p_values = question.described(sets, question.p_values)
    best = sets.take(np.flatnonzero(p_values["adjusted_p_value"] <= alpha))
    if len(best) < len(sets) == run.query.top_k:
        report = run.report
        again = report and (lambda progress: report(Progress(progress.itemsets, None)))
        discovery = Discovery(question, run._replace(report=again), is_strict=True)
        best = discovery.best(among)
    answer = Answer(best, question.described(best), discovery.max_len, n_set_aside(p_values, alpha))
    if len(best) or not wants_nearest:
        return answer
    near = Sets.joined(sets, *(Sets.of_rows(sets.items, r) for r, _ in discovery.nearest.values()))
    return answer._replace(nearest=_nearest(question, near) if len(near) else None)


def _nearest(question: Question, sets: Sets) -> tuple[float, float, str]:
    """Return the least adjusted p-value, its plain p-value, and a sentence about its itemset."""
    columns = question.described(sets)
    best = int(np.lexsort([columns["p_value"], columns["adjusted_p_value"]])[0])
    row = {name: float(column[best]) for name, column in columns.items()}
    adjusted = shown_p_value(row["adjusted_p_value"], f"{row['adjusted_p_value']:.2g}")
    note = (
        f"The nearest, {shown_set(sets[best])}, has leverage {row['leverage']:.3g}, "
        f"lift {row['lift']:.3g}, p-value {row['p_value']:.2g} and adjusted p-value {adjusted}."
    )
    return row["adjusted_p_value"], row["p_value"], note


def result_of(
    source: Source, parameters: dict[str, Any], answers: list[Answer], grouping: Grouping
) -> Itemsets:
    """Join the answers' rows, and give them a heading."""
    sets = Sets.joined(*(answer.sets for answer in answers))
    names = [name for name in answers[0].columns if name not in UNCLUSTERED]
    columns = {name: np.concatenate([answer.columns[name] for answer in answers]) for name in names}
    parameters = parameters | grouping.parameters
    notes = grouping.notes(sum(answer.n_set_aside for answer in answers))

    lengths = [answer.max_len for answer in answers]
    if min(lengths) < (parameters["max_len"] or 0):
        which = "The search" if min(lengths) == max(lengths) else "Some of the searches"
        notes += (
            f"{which} stopped at {counted(min(lengths), 'item')}, as longer itemsets were too "
            "many; to wait for them, give max_itemsets=None.",
        )
        parameters["max_len"] = max(lengths)
    if not len(sets):
        nothing = (
            "No itemset that differs from chance in that direction is common enough to test, apart "
            "from any that the options rule out or in which one item implies another."
        )
        nearest = [answer.nearest for answer in answers if answer.nearest]
        notes += (min(nearest)[-1] if nearest else nothing,)
    heading = heading_of(parameters, names, notes)
    return Itemsets(
        source, sets.offsets, sets.codes, columns, parameters, heading, grouping.variables
    )


def heading_of(parameters: dict[str, Any], columns: list[str], notes: tuple[str, ...]) -> Heading:
    """Return the heading of a result of `surprising` or `contrast`."""
    noun = f"{parameters['analysis']} itemset"
    settings = "outcome", "top_k", "alpha", "rank_by", *shown_settings(parameters)
    shown = "itemsets", *(name for name in columns if name not in ("variance", "p_value"))
    return Heading(noun=noun, settings=settings, notes=notes, shown=shown)


def shown_settings(parameters: dict[str, Any]) -> tuple[str, ...]:
    """Return the names of the test's parameters that a title shows."""
    alternative = ("alternative",) if parameters["alternative"] != "greater" else ()
    return "correction", *alternative, "strata", "n_strata", "clusters", "n_clusters"
