"""Sum and product read-outs that hold exactly, with any two terms of the pool and any parts known so far."""

from collections.abc import Iterator, Sequence

import numpy as np

from abduce.equations.expression.tree import Expr, Floats, evaluate, exact, variable
from abduce.equations.kernels.terms import LOGARITHM, PLAIN
from abduce.equations.search.arena import Arena
from abduce.equations.search.collisions import exact_pairs
from abduce.equations.search.lenses import IDENTITY, Lens
from abduce.equations.search.readouts import least_squares, novelties, unit_rows, weighted_product, weighted_sum

_EXACT = 1e-22
_MOST_PARTS = 5


def with_pairs(arena: Arena, parts: Sequence[Expr], rng: np.random.Generator) -> Iterator[Expr]:
    """Formulas for y. `parts` are in the arena's leaves; some of them are taken as known in each attempt."""
    values = arena.pool.all_values()[:, : arena.rows]
    logs = np.log(np.abs(values))
    factors = unit_rows(np.vstack([logs - logs.mean(axis=1, keepdims=True), values]))
    leaves = list(map(variable, range(arena.X.shape[1])))

    def some_parts() -> list[Expr]:
        return [parts[i] for i in rng.permutation(len(parts))[:_MOST_PARTS]]

    def term(row: int) -> Expr:
        return arena.pool.expr(row % len(values))

    for link in arena.links:
        lens = Lens(link, relative=True)
        target, weights = arena.target(lens, None)
        weights = weights / weights.max()
        if not np.isfinite(target * weights).all():
            continue
        addends = _independent(arena, [(PLAIN, part) for part in [exact(1), *some_parts(), *leaves]], weights)
        known = np.array([_column(arena, *addend) * weights for addend in addends])
        for rows in exact_pairs(unit_rows(values * weights), known, target * weights, rng):
            coefficients, loss = least_squares(np.vstack([known, values[list(rows)] * weights]), target * weights)
            if loss < _EXACT:
                yield arena.lift(weighted_sum(coefficients, [*(part for _, part in addends), *map(term, rows)]), lens)
        if not target.all():
            continue
        given = [(LOGARITHM, part) for part in [*leaves, *some_parts()]]
        given += [(PLAIN, leaf) for leaf in leaves] * (link is IDENTITY)
        given = _independent(arena, [(PLAIN, exact(1)), *given], np.ones(arena.rows))
        known, magnitudes = np.array([_column(arena, *factor) for factor in given]), np.log(np.abs(target))
        for rows in exact_pairs(factors, known, magnitudes, rng):
            chosen = [*given, *((LOGARITHM if row < len(values) else PLAIN, term(row)) for row in rows)]
            coefficients, loss = least_squares(np.array([_column(arena, *factor) for factor in chosen]), magnitudes)
            if loss < _EXACT and (found := weighted_product(arena, coefficients[1:], chosen[1:], target)):
                yield arena.lift(found, lens)


def _column(arena: Arena, table: int, expr: Expr) -> Floats:
    values = evaluate(expr, arena.X)
    return values if table == PLAIN else np.log(np.abs(values))


def _independent(arena: Arena, options: list[tuple[int, Expr]], weights: Floats) -> list[tuple[int, Expr]]:
    """Those that are finite and add something to the ones before, up to half as many as there are rows."""
    options = [option for option in options if np.isfinite(_column(arena, *option)).all()][: arena.rows // 2]
    columns = np.array([_column(arena, *option) * weights for option in options])
    return [option for option, new in zip(options, novelties(columns), strict=True) if new > 1e-7]
