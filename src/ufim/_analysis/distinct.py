"""Contrasts of which each adds something to the earlier ones.

The best itemset is found, and the outcome is replaced by what a least-squares fit on the itemsets
so far leaves over, within strata. That is searched in turn, until nothing is significant.

Each must also be significant for the outcome itself, which few itemsets are. So where bars rule
out little, those few are listed once, and the later searches examine no others.
"""

import math
import sys
from functools import partial
from statistics import NormalDist

import numpy as np

from ufim._analysis import tuning
from ufim._analysis.call import Run
from ufim._analysis.contrast_question import Contrast
from ufim._analysis.discovery import Discovery
from ufim._analysis.findings import Answer, search
from ufim._analysis.row_sums import existence_of
from ufim._base.progress import Callback, Progress
from ufim._base.ragged import Codes, Floats
from ufim._base.tolerances import SCREENING_SLACK
from ufim._data.database import Database
from ufim._results.sets import Sets


def distinct_answers(plain: Contrast, run: Run) -> list[Answer]:
    """Return the answer of each search, with the columns of the plain question.

    An itemset that a later one makes needless, such as a rough form of it, loses its row.
    """
    rows, top_k, query = plain.tester.rows, run.query.top_k or 1, run.query._replace(top_k=1)
    strata, weights = rows.strata.codes, rows.by_row(existence_of)
    sizes = np.bincount(strata, weights)

    def centred(values: Floats) -> Floats:
        means = np.bincount(strata, weights * values) / np.where(sizes > 0, sizes, 1)
        return np.asarray((values - means[strata]) * (weights > 0))

    question, answers, kept, findings = plain, list[Answer](), list[int](), None
    # The outcome's vector and then each itemset's, and their inner products.
    vectors = centred(plain.y)[np.newaxis]
    products = np.einsum("in,jn,n->ij", vectors, vectors, weights)
    while True:
        report = run.report and partial(_report_share, run.report, len(answers), len(kept), top_k)
        answer = search(question, run._replace(query=query, report=report), not answers, findings)
        answers.append(answer._replace(columns=plain.described(answer.sets)) if answers else answer)
        if not len(answer.sets):
            return answers
        # The new itemset joins the fit. Its number is its row in `vectors`.
        codes = answer.sets.codes
        vectors = np.vstack([vectors, centred(rows.by_row(partial(_product, codes)))])
        products = np.pad(products, (0, 1))
        products[-1] = products[:, -1] = np.einsum("in,n->i", vectors, vectors[-1] * weights)
        if plain.settings.alpha < 1:
            least = -NormalDist().inv_cdf(math.exp(max(plain.log_level(len(codes)), -700)))
            for number in _needless(products, kept, plain.n, least):
                kept.remove(number)
                nothing = answer.sets.take(slice(0))
                columns = plain.described(nothing)
                answers[number - 1] = answers[number - 1]._replace(sets=nothing, columns=columns)
        kept.append(len(answers))
        slopes = np.linalg.lstsq(products[1:, 1:], products[0, 1:], None)[0]
        residuals = vectors[0] - np.einsum("i,in->n", slopes, vectors[1:])
        if len(kept) == top_k or np.ptp(residuals) < SCREENING_SLACK:
            return answers
        query = query._replace(max_len=answer.max_len)
        if findings is None and plain.settings.alpha < 1:
            findings = _all_findings(plain, run._replace(query=query, report=None))
        question = Remainder(plain, np.where(weights > 0, residuals, np.nan), findings is not None)


def _all_findings(plain: Contrast, run: Run) -> Sets | None:
    """List all that may be significant for the outcome, if the searches meet many sets anyway."""
    everything = Discovery(plain, run._replace(query=run.query._replace(top_k=sys.maxsize)), False)
    most = tuning.LISTED_PER_SET_MET * plain.supports.n_sets
    return everything.best() if everything.can_afford_all(most) else None


def _needless(products: Floats, kept: list[int], n: float, least: float) -> list[int]:
    """Return those kept itemsets whose slopes, beside the newest, are under `least` errors.

    `products` has the inner products of the outcome, at 0, and of the itemsets.
    """
    needless: list[int] = []
    for number in kept:
        others = [other for other in kept if other != number and other not in needless]
        fitted = [number, len(products) - 1, *others]
        inverse = np.linalg.pinv(products[np.ix_(fitted, fitted)])
        slopes = inverse @ products[0, fitted]
        variance = max(products[0, 0] - slopes @ products[0, fitted], 0) / n
        error = math.sqrt((variance + SCREENING_SLACK**2) * inverse[0, 0])
        if abs(slopes[0]) < least * error:
            needless.append(number)
    return needless


def _report_share(report: Callback, n_done: int, n_kept: int, top_k: int, step: Progress) -> None:
    report(Progress(n_kept, min((n_done + (step.fraction or 1)) / top_k, 1)))


def _product(codes: Codes, database: Database) -> Floats:
    return database._transactions.entries.product(codes, database.n_items)


class Remainder(Contrast):
    """A contrast of residuals, whose findings must be findings for the outcome itself too."""

    def __init__(self, plain: Contrast, residuals: Floats, are_few: bool) -> None:
        settings = plain.settings._replace(sign=1)
        super().__init__(plain.supports, residuals, settings, are_few=are_few)
        self._plain, self.tester.shared_error = plain, plain.tester.shared_error

    def limit_memory(self) -> None:
        super().limit_memory()
        self._plain.limit_memory()

    def appraise(self, rows: Codes, bars: tuple[float, float]) -> Floats:
        # The plain question has its supports from the earlier searches, so it is asked first.
        is_hopeful, level = self._plain.raises_outcome(rows), self.log_level(rows.shape[1])
        if level < math.inf:
            is_hopeful[is_hopeful] = self._plain.screen(rows[is_hopeful], level) <= level
        result, is_wanted = np.zeros((2, len(rows))), is_hopeful | (bars[1] < math.inf)
        result[:, is_wanted] = super().appraise(rows[is_wanted], bars)
        result[0] *= is_hopeful
        return result

    def log_p(self, rows: Codes, level: float | None = None) -> Floats:
        return np.maximum(super().log_p(rows, level), self._plain.log_p(rows, level))
