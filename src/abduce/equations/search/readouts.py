"""Read-outs: formulas that linear least squares gives at once, from a few terms of the pool.

sum:      link(y) = c0 + c1*t1 + c2*t2 + ...
product:  log|y|  = c0 + a1*log|x1| + ... + b1*log|t1| + ... + d1*t2 + ...
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.tree import Expr, Floats, call, constant, evaluate, exact, product, total, variable
from abduce.equations.kernels import scanning
from abduce.equations.kernels.lanes import WIDTH
from abduce.equations.kernels.layout import DIRECTION, JACOBIAN, RESIDUAL, new_sheet
from abduce.equations.kernels.terms import LOGARITHM, PLAIN
from abduce.equations.search import lenses
from abduce.equations.search.arena import Arena
from abduce.equations.search.lenses import Lens
from abduce.equations.search.noise import Noise

_EXACT, _NOTHING = 1e-20, 1e-9
_BOWL = 0.01
_BEAM, _MOST_TERMS = 4, 6

Choice = tuple[int, int]
"""A table of the pool, and a term in it."""


class Selection(NamedTuple):
    choices: tuple[Choice, ...]
    columns: Floats
    """Weighted, the fixed ones first."""
    coefficients: Floats
    loss: float


def least_squares(columns: Floats, target: Floats) -> tuple[Floats, float]:
    """For columns given as rows: the coefficients, and the share of the target that is left."""
    lengths = np.sqrt((columns**2).sum(axis=1)) + 1e-300
    if not (np.isfinite(lengths).all() and np.isfinite(target).all()):
        return np.zeros(len(columns)), math.inf
    coefficients = np.linalg.lstsq(columns.T / lengths, target, rcond=1e-13)[0] / lengths
    residual = target - coefficients @ columns
    return coefficients, float(residual @ residual / (target @ target + 1e-300))


def unit_rows(rows: Floats) -> Floats:
    """Each at length 1, or all zeros if it has no finite length."""
    scaled = rows / np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    scaled[~np.isfinite(scaled.sum(axis=1))] = 0.0
    return scaled


def novelties(columns: Floats) -> Floats:
    """The share of each column that those before it do not span."""
    return np.abs(np.diag(np.linalg.qr(unit_rows(columns).T, "r")))


def _pursue(arena: Arena, target: Floats, weights: Floats, fixed: Floats, tables: list[int]) -> Iterator[Selection]:
    """Orthogonal matching pursuit with a beam. Yields the best selection of each length."""
    pool, rows, width = arena.pool, arena.rows, _BEAM
    weights = weights / weights.max()
    target = target * weights
    sheet, rules = new_sheet(arena.X[:, :0]), pool.rules
    sheet[DIRECTION, :rows] = weights
    hits, spans = np.zeros(width, scanning.HIT), np.array([[0, -(-len(pool) // WIDTH)]])
    beam = [Selection((), fixed * weights, *least_squares(fixed * weights, target))]
    for _ in range(min(_MOST_TERMS, (rows - len(fixed)) // 3)):
        options: dict[frozenset[Choice], tuple[float, Selection, Choice]] = {}
        for selection in beam:
            for table in tables:
                count = len(selection.columns)
                sheet[JACOBIAN : JACOBIAN + count, :rows], sheet[RESIDUAL, :rows] = selection.columns, target
                scanning.scan(hits, pool.terms.tables[table], spans, count, sheet, rules)
                for term, score, _ in hits[hits["term"] >= 0].tolist():
                    key = frozenset([*selection.choices, (table, term)])
                    options.setdefault(key, (score * selection.loss, selection, (table, term)))
        beam = []
        for _, selection, (table, term) in sorted(options.values(), key=lambda option: option[0])[:width]:
            values = pool.values(term)[:rows]
            columns = np.vstack([selection.columns, weights * (values if table == PLAIN else np.log(np.abs(values)))])
            if np.isfinite(columns[-1] @ columns[-1]):
                beam.append(Selection((*selection.choices, (table, term)), columns, *least_squares(columns, target)))
        if not beam:
            return
        yield (best := min(beam, key=lambda selection: selection.loss))
        if best.loss < _EXACT:
            return


def sums(arena: Arena, lens: Lens, noise: Noise | None) -> Iterator[tuple[Expr, float]]:
    """Formulas for the lens's target, each with its loss."""
    target, weights = arena.target(lens, noise)
    for selection in _pursue(arena, target, weights, np.ones((1, arena.rows)), [PLAIN]):
        terms = [exact(1), *(arena.pool.expr(term) for _, term in selection.choices)]
        yield weighted_sum(selection.coefficients, terms), selection.loss


def lines(arena: Arena) -> Iterator[Expr]:
    """Linear regression on the leaves, and on their logarithms. A better fit of the same size must not hide these."""
    target, weights = arena.target(Lens(), None)
    leaves = list(map(variable, range(arena.X.shape[1])))
    for terms, values in ((leaves, arena.X), ([call(ops.LOG, leaf) for leaf in leaves], np.log(arena.X))):
        if np.isfinite(values).all() and len(terms) + 1 < arena.rows:
            coefficients, _ = least_squares(np.c_[np.ones(arena.rows), values].T * weights, target * weights)
            yield weighted_sum(coefficients, [exact(1), *terms])


def bowl(arena: Arena, lens: Lens, noise: Noise | None) -> Expr | None:
    """A formula for y with a parabola in each leaf, behind the best link. Its terms say too little alone to pursue."""
    count, found = arena.X.shape[1], []
    columns = np.c_[np.ones(arena.rows), arena.X, arena.X**2].T
    for link in dict.fromkeys([*arena.links, lenses.LOGARITHM]) if 4 * count <= arena.rows else ():
        target, weights = arena.target(lens._replace(link=link), noise)
        # Noise takes the tails of a peak below 0, where they have no logarithm and little to say.
        rows = np.isfinite(target * weights)
        if rows.mean() < 0.7:
            continue
        target = (target * weights)[rows]
        coefficients, loss = least_squares((columns * weights)[:, rows], target)
        slopes, curvatures = coefficients[1:].reshape(2, count)
        shifts = slopes / (2 * curvatures)
        if loss < _BOWL and np.isfinite(shifts).all():
            squares = [call(ops.SQUARE, call(ops.ADD, variable(i), constant(shift))) for i, shift in enumerate(shifts)]
            inner = weighted_sum(np.r_[coefficients[0] - curvatures @ shifts**2, curvatures], [exact(1), *squares])
            found.append((loss * (target @ target) / len(target), arena.lift(inner, Lens(link))))
    return min(found, key=lambda entry: entry[0])[1] if found else None


def weighted_sum(coefficients: Floats, terms: list[Expr]) -> Expr:
    return total([call(ops.MUL, constant(c), term) for c, term in zip(coefficients, terms, strict=True) if c])


def signed_power(base: Expr, values: Floats, exponent: float, tolerance: float = _NOTHING) -> Expr:
    """|base|**exponent, keeping the sign of a base that changes sign, since the target's may follow it."""
    if values.min() < 0 < values.max() or abs(exponent - round(exponent)) < tolerance:
        return call(ops.POW, base, exact(round(exponent)))
    return call(ops.POW, call(ops.MUL, exact(math.copysign(1.0, values[0])), base), constant(exponent))


def products(arena: Arena, lens: Lens, noise: Noise | None, *, alone: bool = False) -> Iterator[tuple[Expr, float]]:
    """A power law in the leaves times powers and exponentials of terms; or, if `alone`, that power law by itself."""
    _, weights = arena.target(lens, noise)
    weights = weights * np.abs(arena.y)
    target = np.log(np.abs(np.where(arena.y == 0, 1.0, arena.y)))
    vanishes = (arena.X == 0) & (weights > 0)[:, None]
    leaves = np.flatnonzero(~vanishes.any(axis=0) & (np.ptp(np.abs(arena.X), axis=0) > 0))[: arena.rows - 1]
    logs = np.log(np.abs(np.where(arena.X == 0, 1.0, arena.X)))
    fixed = np.vstack([np.ones(arena.rows), logs.T[leaves]])
    if not weights.any():
        return
    if alone:
        weights = weights / weights.max()
        selections = iter([Selection((), fixed, *least_squares(fixed * weights, target * weights))])
    else:
        selections = _pursue(arena, target, weights, fixed, [LOGARITHM, PLAIN])
    for selection in selections:
        parts = [(LOGARITHM, variable(leaf)) for leaf in leaves]
        parts += [(table, arena.pool.expr(term)) for table, term in selection.choices]
        if found := weighted_product(arena, selection.coefficients[1:], parts, np.where(weights > 0, arena.y, np.nan)):
            yield found, selection.loss


def weighted_product(arena: Arena, coefficients: Floats, parts: list[tuple[int, Expr]], target: Floats) -> Expr | None:
    """Powers of the LOGARITHM parts times exponentials of the PLAIN ones, scaled to the target where it is a number."""
    factors = [
        signed_power(base, evaluate(base, arena.X), c)
        if table == LOGARITHM
        else call(ops.EXP, call(ops.MUL, constant(c), base))
        for (table, base), c in zip(parts, coefficients, strict=True)
        if abs(c) > _NOTHING or table == PLAIN
    ]
    ratios = target / evaluate(product(factors), arena.X)
    scale = float(np.median(ratios[~np.isnan(target)]))
    return product([constant(scale), *factors]) if math.isfinite(scale) and scale else None
