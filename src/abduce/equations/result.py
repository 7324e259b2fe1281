"""What a fit returns. It needs only NumPy, so a stored result predicts without the search's dependencies."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from abduce.equations.expression.custom import Custom, differentiate
from abduce.equations.expression.operators import VARIABLE
from abduce.equations.expression.printing import to_text
from abduce.equations.expression.tree import (
    NUMPY,
    Expr,
    Floats,
    evaluate,
    fold,
    free_constants,
    transform,
    walk,
    with_constants,
)
from abduce.errors import InputError

Indices = NDArray[np.intp]

POOR_FIT = 0.5
"""A formula that explains less than this share of the variance is called poor."""


def check_selection(rule: str) -> str:
    if rule not in ("best", "accuracy", "score"):
        raise InputError(f"model_selection is 'best', 'accuracy' or 'score', not {rule!r}")
    return rule


@dataclass(frozen=True)
class Variation:
    """How a formula's constants differ between the groups of `Result.groups`."""

    names: tuple[str, ...]
    """The named constants that differ. The others are shared."""
    values: Floats
    """[group, constant], for all of `free_constants(expr)`."""
    covariances: Floats
    """[group, constant, constant]."""


@dataclass(frozen=True)
class Formula:
    """One row of the front."""

    expr: Expr
    complexity: float
    loss: float
    """The weighted mean squared error on all rows, or the user's own loss."""
    description_length: float
    """In nats, beyond the shortest on the front. The pick has 0."""
    covariance: Floats
    """Of `free_constants(expr)`."""
    noise_level: float
    """The standard deviation of a row of average weight: in the target's units, or a share of it if relative."""
    noise_knee: float | None = None
    """None for absolute noise. Relative noise grows as hypot(prediction, knee)."""
    constant_units: tuple[str, ...] = ()
    """Of each fitted constant, where units were given."""
    origin: int = 0
    """The concept that it grew from, or 0."""
    variation: Variation | None = None
    """Set if some constants differ by group. `expr` and `covariance` are then the first group's."""

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def form(self) -> Expr:
        """The law of all groups: only the constants that differ keep their names. Print it with `symbols=True`."""
        varying = self.variation.names if self.variation else ()
        return transform(self.expr, lambda node: node if node.name in varying else node._replace(name=""))

    def in_group(self, group: int) -> "Formula":
        """The ordinary formula that holds in one group."""
        if self.variation is None:
            return self
        expr = with_constants(self.expr, self.variation.values[group])
        return replace(self, expr=expr, covariance=self.variation.covariances[group], variation=None)

    def predict(self, X: Floats, groups: Indices | None = None) -> Floats:
        """`groups` holds each row's place in `Result.groups`, or -1 for a row whose group is missing."""
        if self.variation is None:
            return evaluate(self.expr, X)
        numbered, leaf = self._on_rows(X, groups)
        with np.errstate(all="ignore"):
            return np.where(np.asarray(groups) < 0, np.nan, fold(numbered, NUMPY, leaf))

    def noise_at(self, prediction: Floats) -> Floats:
        """The standard deviation of a new measurement about the true value."""
        spread = np.ones_like(prediction) if self.noise_knee is None else np.hypot(prediction, self.noise_knee)
        return self.noise_level * spread

    def error_at(self, X: Floats, groups: Indices | None = None) -> Floats:
        """The standard error of the prediction that comes from the constants, to first order."""
        slopes, variance = self.slopes(X, groups), np.zeros(len(X))
        covariances = self.covariance[None] if self.variation is None else self.variation.covariances
        with np.errstate(all="ignore"):
            for i, j in np.ndindex(self.covariance.shape):
                variance += slopes[:, i] * covariances[groups if self.variation else 0, i, j] * slopes[:, j]
        return np.sqrt(np.abs(variance))

    def slopes(self, X: Floats, groups: Indices | None = None) -> Floats:
        """[row, constant]: the prediction's derivative by each of `free_constants(expr)`, or 0 where there is none."""
        (numbered, leaf), slopes = self._on_rows(X, groups), np.zeros((len(self.covariance), len(X)))
        with np.errstate(all="ignore"):
            found = differentiate(numbered, NUMPY, leaf, lambda node: node.column if node.is_free else None)[1]
        for place, row in enumerate(slopes):
            row += found.get(place, 0.0)
        return np.nan_to_num(slopes, copy=False, posinf=0.0, neginf=0.0).T

    def _on_rows(self, X: Floats, groups: Indices | None) -> tuple[Expr, Callable[[Expr], Any]]:
        """The formula with its fitted constants numbered, and the values of each of its leaves."""
        if self.variation is None:
            values = np.array([node.value for node in free_constants(self.expr)])
        elif groups is None:
            raise InputError("this formula's constants differ by group, so it needs each row's group")
        else:
            values = self.variation.values.T.take(groups, axis=1)

        def leaf(node: Expr) -> Any:
            if node.op is VARIABLE:
                return X[:, node.column]
            return values[node.column] if node.is_free else np.float64(node.value)

        return with_constants(self.expr, range(len(values))), leaf


@dataclass(frozen=True)
class Sample:
    """Some of the fitted rows, for plots and reports. Outliers come first in line for a place."""

    rows: Indices
    """Their places among all rows, rising, counted as in `Result.outliers`."""
    X: Floats
    y: Floats
    sigma: Floats | None = None
    groups: Indices | None = None


@dataclass
class Result:
    """Of one target. A fit of several targets has one for each."""

    names: list[str]
    target: str
    front: list[Formula]
    """By rising complexity and falling loss."""
    pick: int
    stop_reason: str
    rows: int
    ranges: list[tuple[float, float]]
    """Each column's least and greatest value."""
    explained: float
    """R squared of the pick, on the scale of its noise and without its outliers."""
    has_pattern: bool
    """The pick's residuals are not noise: something is missing from it."""
    outliers: list[int]
    """The rows, counted from 0, that the pick's fit left out."""
    held_out_error: float | None
    """The pick's root mean square error on rows that were not used to fit it."""
    held_out_rows: int
    """How many rows the search never saw. With 0, each row was left out of the constants' fit in turn."""
    rivals: list[Formula]
    """Other formulas that the data cannot tell from the pick."""
    seed: int = 0
    work: float = 0.0
    seconds: float = 0.0
    concepts: list[dict[str, Any]] = field(default_factory=list)
    """JSON values, each with at least a "sentence" and a "verdict"."""
    llm: dict[str, Any] = field(default_factory=lambda: {"calls": 0, "failures": 0, "tokens": 0})
    remarks: list[str] = field(default_factory=list)
    """Sentences for the user from the parts that steered the search."""
    X_units: list[str] | None = None
    y_units: str | None = None
    groups: list[str] = field(default_factory=list)
    """The groups' labels, if the rows came in groups."""
    group_column: str | None = None
    outlier_lines: list[int] | None = None
    """Where the outliers stand in the file, if the rows came from one."""
    misfit: float | None = None
    """The pick's root mean square residual in error bars, if the rows had them, without its outliers.

    NaN after `selecting` has changed the pick.
    """
    sample: Sample | None = None
    """None in a model that was saved and loaded: only a run folder stores rows."""

    @property
    def best(self) -> Formula:
        return self.front[self.pick]

    @property
    def operators(self) -> list[Custom]:
        """The user's own operators that the formulas hold. `custom.inlined(expr)` writes them out."""
        nodes = (node for formula in [*self.front, *self.rivals] for node in walk(formula.expr))
        return list(dict.fromkeys(node.op for node in nodes if isinstance(node.op, Custom)))

    @property
    def scores(self) -> list[float]:
        """As in PySR: the fall in log loss from the row before, for each unit of complexity."""

        def score(before: Formula, row: Formula) -> float:
            if row.loss <= 0 or before.loss <= 0:
                return math.inf if row.loss == 0 else 0.0
            return math.log(before.loss / row.loss) / (row.complexity - before.complexity)

        return [0.0, *(score(*pair) for pair in pairwise(self.front))]

    def selecting(self, rule: str) -> "Result":
        """With the pick by "best" (description length), "accuracy" (least loss) or "score" (as in `scores`)."""
        shortest = min(range(len(self.front)), key=lambda i: (self.front[i].description_length, i != self.pick))
        picks = {"best": shortest, "accuracy": len(self.front) - 1, "score": int(np.argmax(self.scores))}
        if picks[check_selection(rule)] == self.pick:
            return self
        chosen, best = self.front[picks[rule]], self.best
        is_alike = (chosen.noise_knee is None) == (best.noise_knee is None) and best.noise_level > 0
        worse = (chosen.noise_level / best.noise_level) ** 2 if is_alike else chosen.loss / (best.loss or math.inf)
        # What was measured for the shortest description does not hold for another formula.
        return replace(
            self,
            pick=picks[rule],
            explained=1 - max(1 - self.explained, 1e-24) * worse,
            has_pattern=self.has_pattern or worse > 2,
            held_out_error=None,
            rivals=[],
            misfit=None if self.misfit is None else math.nan,
        )

    def text(self, formula: Formula) -> str:
        """Constants that differ by group are shown by name."""
        return to_text(formula.form, self.names, symbols=True)

    def places_of(self, labels: Iterable[str | None]) -> Indices:
        """Each label's place in `groups`, and -1 for None."""
        places = {None: -1} | {label: place for place, label in enumerate(self.groups)}
        try:
            return np.array([places[label] for label in labels], np.intp)
        except KeyError as unknown:
            known = ", ".join(map(repr, self.groups[:8])) + ", ..." * (len(self.groups) > 8)
            raise InputError(f"the fit saw no group {unknown}; its groups are {known or 'none'}") from None

    def in_group(self, label: str) -> "Result":
        """The same result in one group, where every formula is an ordinary one."""
        place, sample = int(self.places_of([label])[0]), self.sample
        if sample is not None:
            mine = sample.groups == place
            sigma = None if sample.sigma is None else sample.sigma[mine]
            sample = Sample(sample.rows[mine], sample.X[mine], sample.y[mine], sigma)
        front, rivals = ([formula.in_group(place) for formula in some] for some in (self.front, self.rivals))
        return replace(self, front=front, rivals=rivals, groups=[], group_column=None, sample=sample)

    def interval(
        self, X: Floats, formula: Formula, coverage: float = 0.95, groups: Indices | None = None
    ) -> tuple[Floats, Floats]:
        """Where a new measurement at each row falls with that probability, if the formula's form is right."""
        from scipy.special import stdtrit

        if not 0 < coverage < 1:
            raise InputError(f"an interval's coverage lies between 0 and 1, such as 0.95, not {coverage}")
        prediction = formula.predict(X, groups)
        varying = len(formula.variation.names) if formula.variation else 0
        fitted = len(formula.covariance) + varying * (len(self.groups) - 1)
        quantile = stdtrit(max(self.rows - fitted, 1), (1 + coverage) / 2)
        with np.errstate(all="ignore"):
            reach = quantile * np.hypot(formula.noise_at(prediction), formula.error_at(X, groups))
            return prediction - reach, prediction + reach
