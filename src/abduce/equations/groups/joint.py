"""Levenberg-Marquardt over all groups at once. Each group's own constants are eliminated first (a Schur complement)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from abduce.equations.expression.custom import differentiate
from abduce.equations.expression.operators import VARIABLE
from abduce.equations.expression.tree import NUMPY, Expr, Floats, fold
from abduce.equations.groups.forms import Form
from abduce.equations.result import Indices
from abduce.equations.search.losses import minimise_loss
from abduce.equations.search.noise import ABSOLUTE, Noise, NoiseMeter
from abduce.equations.search.problem import Problem

Mask = NDArray[np.bool_]
_FEWEST_ROWS_EACH = 24
_RIDGE = 1e-13
_ITERATIONS = 25
_SETTLED = 0.002
"""The change in chi-squared at which a fit ends."""
_CONSTANT_NATS = 1.5
"""The order of magnitude of each further group's constant."""


class JointFit(NamedTuple):
    form: Form
    varies: Mask
    values: Floats
    """[group, constant]."""
    prediction: Floats
    noise: Noise
    jacobian: Floats
    """[row, constant], in standard deviations of the noise."""
    constant_nats: float

    @property
    def constants(self) -> int:
        """How many numbers were fitted."""
        return int(np.where(self.varies, len(self.values), 1).sum())


class _Blocks(NamedTuple):
    """The inverse of the normal matrix, in parts: `own[g] + pull[g] @ shared @ pull[g].T` for group g."""

    own: Floats
    pull: Floats
    shared: Floats
    log_determinant: float

    @classmethod
    def of(cls, normal: Floats, varies: Mask) -> "_Blocks":
        lengths = np.sqrt(np.einsum("gii->gi", normal))
        lengths = np.where(varies, lengths, np.linalg.norm(lengths, axis=0))
        lengths = np.where(lengths > 1e-150, lengths, 1.0)
        identity, both = np.eye(len(varies)), np.outer(varies, varies)
        unit = normal / lengths[:, :, None] / lengths[:, None, :] + _RIDGE * identity
        padded = np.where(both, unit, identity)
        own = np.linalg.inv(padded) * both
        pull = (identity - own @ unit) * ~varies
        reduced = (pull.mT @ unit @ pull).sum(axis=0) + identity * varies
        scales = np.log(lengths[:, varies]).sum() + np.log(lengths[0, ~varies]).sum()
        determinant = np.linalg.slogdet(padded)[1].sum() + np.linalg.slogdet(reduced)[1] + 2 * scales
        own = own / lengths[:, :, None] / lengths[:, None, :]
        return cls(own, pull / lengths[:, :, None], np.linalg.inv(reduced), float(determinant))

    def solve(self, slopes: Floats) -> Floats:
        common = self.shared @ np.einsum("gij,gi->j", self.pull, slopes)
        return np.einsum("gij,gj->gi", self.own, slopes) + self.pull @ common


class Joint:
    """About `total` rows, in order of group. Each group gets an equal share, and at least enough for its constants."""

    def __init__(self, problem: Problem, places: Indices, total: int) -> None:
        most = max(total // (int(places.max()) + 1), _FEWEST_ROWS_EACH)
        rows = np.random.default_rng(0).permutation(np.flatnonzero((places >= 0) & (problem.weights > 0)))
        rows = rows[np.argsort(places[rows], kind="stable")]
        self.rows = rows[np.arange(len(rows)) - np.searchsorted(places[rows], places[rows]) < most]
        self.problem, self.places = problem.take(self.rows), places[self.rows]
        self.starts = np.flatnonzero(np.diff(self.places, prepend=-1))
        self.sizes = np.diff(self.starts, append=len(self.rows))
        self.meter = NoiseMeter(self.problem)

    def among(self, groups: Indices, total: int) -> "Joint":
        """Of these groups alone, numbered in this order. Its `rows` are places among this one's."""
        places = np.full(len(self.starts), -1)
        places[groups] = np.arange(len(groups))
        return Joint(self.problem, places[self.places], total)

    def fit(self, form: Form, varies: Mask, start: Floats, like: Noise | None = None) -> JointFit | None:
        """Fit the constants, and then again with the rows weighted as their noise suggests."""
        values = np.where(varies, start, np.median(start, axis=0))

        def refit(target: Floats, weights: Floats) -> Floats | None:
            nonlocal values
            values = self.descend(form, varies, values, target, weights, _ITERATIONS)[0]
            prediction = self.predict(form, values)
            return prediction if np.isfinite(prediction).all() else None

        weights = self.weights(like)
        if self.problem.loss is not None:
            minimise_loss(self.problem, weights, refit)
        elif (prediction := refit(self.problem.y, weights)) is not None:
            better = self.weights(self.meter.measure(prediction))
            if not np.array_equal(weights, better):
                refit(self.problem.y, better)
        return self.measure(form, varies, values)

    def weights(self, like: Noise | None) -> Floats:
        if like is None:
            return self.meter.row_weights(ABSOLUTE)
        return self.meter.row_weights(self.meter.scales[-1] if like.scale.is_relative else ABSOLUTE, like.outliers)

    def measure(self, form: Form, varies: Mask, values: Floats) -> JointFit | None:
        prediction, slopes = self._linearise(form, values)
        if not np.isfinite(prediction).all():
            return None
        noise = self.meter.measure(prediction)
        jacobian = slopes * (self.weights(noise) / self.meter.deviation(noise))[:, None]
        # A constant is spelt to the precision that the data give it, from the size that it has across the groups.
        normal = self._normal(jacobian * np.sqrt(np.mean(values**2, axis=0)))
        if not np.isfinite(normal).all():
            return None
        digits = _Blocks.of(normal + np.diag(np.where(varies, 1, 1 / len(values))), varies).log_determinant / 2
        nats = digits + _CONSTANT_NATS * varies.sum() * (len(values) - 1)
        return JointFit(form, varies, values, prediction, noise, jacobian, float(nats))

    def covariances(self, fit: JointFit) -> Floats:
        blocks = _Blocks.of(self._normal(fit.jacobian), fit.varies)
        return blocks.own + blocks.pull @ blocks.shared @ blocks.pull.mT

    def precisions(self, fit: JointFit) -> Floats:
        """[group, constant]: one over its error, if all other constants were known."""
        squares = self.totals(fit.jacobian**2)
        return np.sqrt(np.where(fit.varies, squares, squares.sum(axis=0)))

    def totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def predict(self, form: Form, values: Floats) -> Floats:
        return fold(form.expr, NUMPY, self._leaves(form, values)) + np.zeros(len(self.rows))

    def descend(
        self, form: Form, varies: Mask, values: Floats, target: Floats, weights: Floats, iterations: int
    ) -> tuple[Floats, Floats]:
        """The fitted values and each group's loss. With nothing shared, each group takes or refuses its own steps."""

        def losses_of(values: Floats) -> Floats:
            losses = self.totals((weights * (target - self.predict(form, values))) ** 2)
            return np.where(np.isnan(losses), math.inf, losses)

        def together(losses: Floats) -> Floats:
            return losses if varies.all() else np.full_like(losses, losses.sum())

        losses, damping = losses_of(values), np.full(len(values), 1e-4)
        floor, is_open = 1e-31 * together(self.totals((weights * target) ** 2)), np.isfinite(together(losses))
        for _ in range(iterations * bool(len(varies))):
            if not is_open.any():
                break
            prediction, slopes = self._linearise(form, values)
            jacobian = np.where(is_open[self.places, None], slopes * weights[:, None], 0.0)
            normal = self._normal(jacobian)
            gradient = self.totals(np.nan_to_num(jacobian * (weights * (target - prediction))[:, None]))
            if not np.isfinite(normal).all():
                break
            step = _Blocks.of(normal * (1 + damping[:, None, None] * np.eye(len(varies))), varies).solve(gradient)
            trial = losses_of(values + step)
            before, after = together(losses), together(trial)
            gains = is_open & (after < before)
            values, losses = np.where(gains[:, None], values + step, values), np.where(gains, trial, losses)
            has_settled = np.abs(after - before) <= _SETTLED * before / len(self.rows)
            is_open &= ~(has_settled | (together(losses) <= floor) | (damping > 1e3))
            damping = np.where(gains, damping / 20, np.maximum(damping * 20, 1e-4))
        return values, losses

    def _leaves(self, form: Form, values: Floats) -> Callable[[Expr], Floats | np.float64]:
        by_name = dict(zip(form.names, values.T.repeat(self.sizes, axis=1), strict=True))
        X = self.problem.X
        return lambda node: X[:, node.column] if node.op is VARIABLE else by_name.get(node.name, np.float64(node.value))

    def _linearise(self, form: Form, values: Floats) -> tuple[Floats, Floats]:
        prediction, found = differentiate(form.expr, NUMPY, self._leaves(form, values), lambda node: node.name or None)
        slopes = np.zeros((values.shape[1], len(self.rows)))
        for row, name in zip(slopes, form.names, strict=True):
            row += found.get(name, 0.0)
        return prediction + np.zeros(len(self.rows)), np.where(np.isfinite(slopes), slopes, 0.0).T

    def _normal(self, jacobian: Floats) -> Floats:
        return self.totals(jacobian[:, :, None] * jacobian[:, None, :])
