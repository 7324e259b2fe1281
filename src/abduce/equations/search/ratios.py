"""The ratio read-out: y*Q = P for polynomials P and Q, which is linear in the coefficients of both.

On exact data nothing needs to be selected. Every monomial, and y times it, is a column, in order of degree. The first
column that those before it span gives the ratio in its lowest terms.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.algebra import Algebra
from abduce.equations.expression.rewriting import plainest
from abduce.equations.expression.tree import Expr, Floats, call, constant, evaluate, product, variable
from abduce.equations.search.arena import Arena
from abduce.equations.search.lenses import IDENTITY, LOGARITHM, SQUARED, Lens
from abduce.equations.search.readouts import least_squares, novelties, weighted_sum

RATIO_ROWS = 480
_SPARE_ROWS = 12
_HIGHEST_DEGREE, _MOST_TERMS = 6, 16
_SPANNED, _GAP = 1e-13, 1e5
"""Ratios of rising degree approach any smooth function step by step. The true one is reached in a single leap."""
_NEGLIGIBLE = 1e-7
_EFFORT = 30


def ratios(arena: Arena, parts: Sequence[Expr]) -> Iterator[Expr]:
    """Formulas for y, or for its square or logarithm. `parts` count as further leaves."""
    atoms = [*map(variable, range(arena.X.shape[1])), *parts]
    degree = _degree(len(atoms), arena.rows)
    powers = [list(chosen) for d in range(degree + 1) for chosen in combinations_with_replacement(range(len(atoms)), d)]
    values = np.column_stack([evaluate(atom, arena.X) for atom in atoms])
    rows = min(2 * len(powers) + _SPARE_ROWS, arena.rows)
    monomials = np.array([values[:rows, chosen].prod(axis=1) for chosen in powers])
    if not degree or not np.isfinite(monomials).all():
        return
    # Parts can obey identities of their own, as a sine and a cosine do.
    kept = np.flatnonzero(novelties(monomials) > _SPANNED)
    for link in (link for link in (IDENTITY, SQUARED, LOGARITHM) if link in arena.links):
        target = arena.target(Lens(link), None)[0][:rows]
        columns = np.stack([monomials[kept], monomials[kept] * target], axis=1).reshape(-1, rows)
        coefficients = _first_relation(columns / (np.abs(target) + np.median(np.abs(target))))
        if coefficients is not None:
            terms = [product([atoms[atom] for atom in powers[place]]) for place in kept]
            above, below = coefficients.reshape(-1, 2).T
            for form in _forms(-above, below, terms) if above.any() and below.any() else ():
                algebra = Algebra(arena.meter.problem.positive, _NEGLIGIBLE, arena.meter.problem.X)
                yield plainest(arena.lift(form, Lens(link)), algebra, _EFFORT)[0]
            return


def _degree(atoms: int, rows: int) -> int:
    fitting = [d for d in range(_HIGHEST_DEGREE + 1) if 2 * math.comb(atoms + d, d) + _SPARE_ROWS <= rows]
    return max(fitting, default=0)


def _first_relation(columns: Floats) -> Floats | None:
    """Coefficients, most of them 0, under which the columns sum to nothing."""
    novelty = novelties(columns)
    last = int(np.argmax(novelty < _SPANNED))
    if not last or novelty[:last].min() < _GAP * max(novelty[last], 1e-16):
        return None
    lengths, used = np.linalg.norm(columns, axis=1), np.arange(last)
    for _ in range(3):
        shares = np.abs(least_squares(columns[used], columns[last])[0] * lengths[used])
        used = used[shares > _NEGLIGIBLE * shares.max()]
    solution, loss = least_squares(columns[used], columns[last])
    coefficients = np.zeros(len(columns))
    coefficients[used], coefficients[last] = solution, -1.0
    return coefficients if len(used) < _MOST_TERMS and loss < _SPANNED**2 * _GAP else None


def _forms(above: Floats, below: Floats, terms: list[Expr]) -> Iterator[Expr]:
    """The ratio, and a constant plus a shorter one if there is such."""
    scale = below[np.flatnonzero(below)[0]]
    above, below = above / scale, below / scale
    denominator = weighted_sum(below, terms)
    yield call(ops.DIV, weighted_sum(above, terms), denominator)
    for whole in above[below != 0] / below[below != 0]:
        rest = np.where(np.isclose(above, whole * below, _NEGLIGIBLE, 0), 0.0, above - whole * below)
        if np.count_nonzero(rest) < np.count_nonzero(above) - 1:
            yield call(ops.ADD, constant(whole), call(ops.DIV, weighted_sum(rest, terms), denominator))
            return
