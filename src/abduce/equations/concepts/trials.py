"""Tries a motif on the data: fills its holes in many ways at once, and fits the likeliest few.

A hole is filled by `scale * term * x1**d1 * x2**d2 ...`. The exponents d start at 0 and are fitted, so a filling need
only be near the right one. An instance M is judged by one of two read-outs, whose linear part is projected out:

    product:  log|y|  = c0 + a1*log|x1| + ... + b*log|M|
    sum:      link(y) = c0 + ... + b*P*M, where the prefactor P is one more hole

Either may also hold parts of the best formula so far, so that the motif need only explain what those leave, or
smooth functions of single columns, so that it can be found before its surroundings are.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from abduce.equations.concepts.fillings import Fillings
from abduce.equations.concepts.shapes import fill, holes_of
from abduce.equations.expression import operators as ops
from abduce.equations.expression.tree import (
    NUMPY,
    Expr,
    Floats,
    call,
    columns_of,
    constant,
    evaluate,
    exact,
    fold,
    free_constants,
    product,
    size,
    transform,
    with_constants,
)
from abduce.equations.search.lenses import Link
from abduce.equations.search.problem import Indices
from abduce.equations.search.readouts import least_squares, signed_power, weighted_sum

_SCREENED = 600
_FITTED = 12
_PLAIN_STEPS, _LOOSE_STEPS = 4, 11
_LOOSE_GAIN = 20.0
"""Free exponents let a wrong filling imitate much, so they must cut the loss by this factor."""
_NUDGE = 1e-7
_SOLVED = 1e-13


class Setting(NamedTuple):
    """What surrounds the motif: `parts` are factors of a product if there is no link, and otherwise terms of a sum."""

    link: Link | None
    parts: Sequence[Expr]
    weights: Floats
    """Of the errors in y."""
    smoothed: Sequence[int] = ()
    """Columns of which any smooth function may stand beside the motif. The outcome's formula leaves those out."""


class Outcome(NamedTuple):
    formula: Expr
    part: Expr
    """The factor or term of it that the motif gave."""
    left: float
    """The share that the instance leaves of what the setting alone leaves."""


class Trial:
    """One motif in one setting. A batch of instances is `terms[instance, hole]` and `numbers[instance, :]`.

    The numbers are the logarithms of the factors on the motif's constants, and then for each hole the logarithm of its
    scale and its exponents.
    """

    def __init__(self, motif: Expr, setting: Setting, fillings: Fillings) -> None:
        self.motif, self.setting, self.fillings = motif, setting, fillings
        self.holes = holes_of(motif)
        self.constants = np.array([node.value for node in free_constants(motif)])
        self.work = 0.0
        self._count = len(self.holes) + (setting.link is not None)
        self._basis = np.vstack([np.ones(len(fillings.y)), fillings.logarithms])
        places = iter(range(len(self.constants)))
        self._numbered = transform(motif, lambda node: node._replace(value=next(places)) if node.is_free else node)

        y, X = fillings.y, fillings.X
        self._sign = -1.0 if y.max() < 0 else 1.0
        parts = np.array([evaluate(part, X) for part in setting.parts]).reshape(-1, len(y))
        if setting.link is None:
            self._target, weights = np.log(np.abs(y) + 1e-300), setting.weights * np.abs(y)
            parts = np.log(np.abs(parts) + 1e-300)
        else:
            self._target, slopes = setting.link.target(self._sign * y)
            weights = setting.weights * slopes
        self._weights = weights / weights.max()
        self._fixed = np.vstack([np.ones(len(y)), parts, *map(fillings.curves, setting.smoothed)]) * self._weights
        self._projector = _projector(self._fixed) * self._weights[:, None]
        left = self._target @ self._projector
        is_open = left @ left > 1e-22 * np.sum((self._target * self._weights) ** 2)
        self._left = left / np.linalg.norm(left) if is_open else None

    def run(self, rng: np.random.Generator) -> Outcome | None:
        if self._left is None:
            return None
        terms, signs, numbers = self._draw(rng)
        values = self.fillings.values[terms] * signs[:, :, None]
        scales = np.exp(numbers[:, len(self.constants) :: len(self._basis)])
        factors = np.exp(numbers[:, : len(self.constants)])
        losses = self._residuals(self._column(values * scales[:, :, None], factors))[1]
        # Instances that score alike are one function, and fitting it twice teaches nothing.
        best = np.unique(np.round(np.log(losses + _SOLVED), 4), return_index=True)[1][:_FITTED]
        best = best[losses[best] < 1]
        if not len(best):
            return None
        numbers, losses = self._fit(values[best], numbers[best], _PLAIN_STEPS, loosens=False)
        if losses.min() > _SOLVED:
            loose = self._fit(values[best], numbers.copy(), _LOOSE_STEPS, loosens=True)
            numbers, losses = loose if _LOOSE_GAIN * loose[1].min() < losses.min() else (numbers, losses)
        first = int(np.argmin(losses))
        return self._outcome(terms[best[first]], signs[best[first]], numbers[first], float(losses[first]))

    def _draw(self, rng: np.random.Generator) -> tuple[Indices, Floats, Floats]:
        terms, signs, scales = self.fillings.draw(_SCREENED, len(self.holes), columns_of(self.motif), rng)
        if self.setting.link is not None:
            prefactors = self.fillings.draw_prefactors(_SCREENED, rng)[:, None]
            terms, signs = np.c_[terms, prefactors], np.c_[signs, np.ones(_SCREENED)]
            scales = np.c_[scales, 1 / self.fillings.sizes[prefactors]]
        numbers = np.zeros((_SCREENED, len(self.constants) + self._count * len(self._basis)))
        numbers[:, len(self.constants) :: len(self._basis)] = np.log(scales)
        spread = rng.choice([0.0, 0.0, 0.4, 1.0], (_SCREENED, 1))
        numbers[:, : len(self.constants)] = spread * rng.normal(size=(_SCREENED, len(self.constants)))
        return terms, signs, numbers

    def _column(self, holes: Floats, factors: Floats) -> Floats:
        """The read-out's column for `holes[..., hole, row]` and `factors[..., constant]`."""

        def leaf(node: Expr) -> Floats | np.float64:
            if node.op is ops.HOLE:
                return holes[..., self.holes.index(node.name), :]
            if node.op is ops.VARIABLE:
                return self.fillings.X[:, node.column]
            if node.is_free:
                return self.constants[node.column] * factors[..., node.column, None]
            return np.float64(node.value)

        values = fold(self._numbered, NUMPY, leaf) + np.zeros((*holes.shape[:-2], holes.shape[-1]))
        self.work += (size(self.motif) + 8) * (3000 + 2.5 * values.size)
        return np.log(np.abs(values)) if self.setting.link is None else values * holes[..., -1, :]

    def _residuals(self, columns: Floats) -> tuple[Floats, Floats]:
        """What each column leaves of the target, and its squared length: 1 for a column that is of no use."""
        projected = columns @ self._projector
        lengths = (projected**2).sum(axis=-1, keepdims=True)
        usable = (lengths > 1e-16 * (columns**2 @ self._weights**2)[..., None]) & (lengths < np.inf)
        residuals = self._left - np.where(usable, projected * ((projected @ self._left)[..., None] / lengths), 0.0)
        return residuals, np.where(usable[..., 0], (residuals**2).sum(axis=-1), 1.0)

    def _linearised(self, values: Floats, numbers: Floats) -> tuple[Floats, Floats, Floats]:
        """The residuals, the losses, and the Jacobian [instance, number, row] with the linear part projected out."""
        count, constants = len(values), len(self.constants)
        holes = values * np.exp(numbers[:, constants:].reshape(count, self._count, len(self._basis)) @ self._basis)
        nudges = 1 + _NUDGE * np.eye(1 + constants + self._count)[:, None, 1:]
        factors = np.exp(numbers[:, :constants]) * nudges[..., :constants]
        columns = self._column(holes * nudges[..., constants:, None], factors)
        residuals, losses = self._residuals(columns[0])
        slopes = (columns[1:] - columns[0]).transpose(1, 0, 2) / _NUDGE
        by_holes = (slopes[:, constants:, None] * self._basis).reshape(count, -1, slopes.shape[-1])
        jacobian = np.concatenate([slopes[:, :constants], by_holes], axis=1) @ self._projector
        column = (columns[0] @ self._projector)[:, :, None]
        lengths = (column**2).sum(axis=1, keepdims=True)
        jacobian -= jacobian @ column / lengths * column.transpose(0, 2, 1)
        jacobian *= (self._left @ column)[:, None] / lengths
        self.work += 1.5e5 + jacobian.size * (12 + 0.3 * jacobian.shape[1])
        return residuals, np.where(np.isfinite(jacobian).all(axis=(1, 2)), losses, 1.0), np.nan_to_num(jacobian)

    def _fit(self, values: Floats, numbers: Floats, steps: int, *, loosens: bool) -> tuple[Floats, Floats]:
        """Levenberg-Marquardt on all the instances at once."""
        is_scale = np.ones(numbers.shape[1], bool)
        is_scale[len(self.constants) :] = np.arange(self._count * len(self._basis)) % len(self._basis) == 0
        residuals, losses, jacobian = self._linearised(values, numbers)
        damping = np.full(len(values), 0.1)
        for _ in range(steps if numbers.shape[1] else 0):
            moving = jacobian if loosens else jacobian * is_scale[:, None]
            normal = moving @ moving.transpose(0, 2, 1)
            # Every number is a logarithm or an exponent, so one damping suits them all.
            ridge = damping * losses + 1e-13 * np.trace(normal, axis1=1, axis2=2) + 1e-300
            normal += ridge[:, None, None] * np.eye(len(is_scale))
            tried = numbers + np.linalg.solve(normal, moving @ residuals[:, :, None])[:, :, 0]
            outcome = self._linearised(values, tried)
            better = outcome[1] < losses
            for kept, new in zip((numbers, residuals, losses, jacobian), (tried, *outcome), strict=True):
                kept[better] = new[better]
            damping *= np.where(better, 0.3, 8.0)
            if losses.min() < _SOLVED:
                break
        return numbers, losses

    def _outcome(self, terms: Indices, signs: Floats, numbers: Floats, left: float) -> Outcome | None:
        constants, X = len(self.constants), self.fillings.X
        rows = numbers[constants:].reshape(self._count, len(self._basis))
        filled = [
            self.fillings.written(*hole) for hole in zip(terms, signs * np.exp(rows[:, 0]), rows[:, 1:], strict=True)
        ]
        shape = with_constants(self.motif, self.constants * np.exp(numbers[:constants]))
        instance = fill(shape, dict(zip(self.holes, filled, strict=False)))
        link = self.setting.link
        last = instance if link is None else call(ops.MUL, filled[-1], instance)
        values = evaluate(last, X)
        column = (np.log(np.abs(values)) if link is None else values) * self._weights
        if not np.isfinite(column @ column):
            return None
        coefficients, _ = least_squares(np.vstack([self._fixed, column]), self._target * self._weights)
        coefficients = np.r_[coefficients[: 1 + len(self.setting.parts)], coefficients[-1]]
        if link is not None:
            inner = weighted_sum(coefficients, [exact(1), *self.setting.parts, last])
            return Outcome(link.wrap(inner, self._sign), last, left)
        powers = zip([*self.setting.parts, last], coefficients[1:], strict=True)
        factors = [
            signed_power(base, evaluate(base, X), power, 0.01 * abs(power))
            for base, power in powers
            if abs(power) > 1e-4
        ]
        scale = float(np.median(self.fillings.y / evaluate(product(factors), X)))
        if not np.isfinite(scale) or abs(coefficients[-1]) <= 1e-4:
            return None
        return Outcome(product([constant(scale), *factors]), factors[-1], left)


def _projector(fixed: Floats) -> Floats:
    """Takes from a row vector its part along the rows of `fixed`."""
    fixed = np.nan_to_num(fixed / np.linalg.norm(fixed, axis=1, keepdims=True), posinf=0.0, neginf=0.0)
    _, strengths, directions = np.linalg.svd(fixed, full_matrices=False)
    directions = directions[strengths > 1e-10]
    return np.eye(fixed.shape[1]) - directions.T @ directions
