"""Isolates the least convincing part of a formula that separates into terms or factors.

That part is then a problem of its own, often with fewer columns, while the rest is taken as known.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.algebra import ONE, Algebra, Term, is_sum
from abduce.equations.expression.tree import Expr, call, columns_of, free_constants

Part = TypeVar("Part")


class Separation(NamedTuple):
    """formula = offset + prefactor * doubtful"""

    doubtful: Expr
    prefactor: Expr
    offset: Expr | None


def separate(formula: Expr, algebra: Algebra, rng: np.random.Generator, *, by_columns: bool) -> Separation | None:
    """None if nothing can be taken as known. With `by_columns`, what is known shares no column with the rest."""
    split = _split_by_columns if by_columns else _split_by_constants
    terms, scale, known = algebra.terms(formula), Term(ONE, {}), []
    while True:
        terms, others = split(terms, lambda chosen: algebra.build(list(chosen)), rng)
        known += [term.times(scale) for term in others]
        if len(terms) != 1:
            break
        factors, others = split(_factors(terms[0], algebra), lambda chosen: algebra.build([_product(chosen)]), rng)
        scale = _product([scale, Term(terms[0].coefficient, {}), *others])
        terms = [_product(factors)]
        if list(terms[0].factors.values()) != [1] or not is_sum(base := next(iter(terms[0].factors))):
            break
        terms = algebra.terms(base)
    doubtful, prefactor, offset = algebra.build(terms), algebra.build([scale]), algebra.build(known)
    if not columns_of(doubtful) or not columns_of(prefactor) | columns_of(offset):
        return None
    return Separation(doubtful, prefactor, offset if columns_of(offset) else None)


def _product(factors: Sequence[Term]) -> Term:
    result = Term(ONE, {})
    for factor in factors:
        result = result.times(factor)
    return result


def _factors(term: Term, algebra: Algebra) -> list[Term]:
    """The exponential of a sum counts as a product."""
    factors = []
    for base, exponent in term.factors.items():
        is_growth = base.op is ops.EXP
        bases = [call(ops.EXP, algebra.build([part])) for part in algebra.terms(base.args[0])] if is_growth else [base]
        factors += [Term(ONE, {each: exponent}) for each in bases]
    return factors


def _split_by_constants(
    parts: list[Part], join: Callable[[Sequence[Part]], Expr], rng: np.random.Generator
) -> tuple[list[Part], list[Part]]:
    """The parts that need the most constants, and the others. A mere number stays with the first."""
    counts = [len(free_constants(part)) if columns_of(part) else np.inf for part in (join([part]) for part in parts)]
    most = int(max((count for count in counts if count < np.inf), default=0))
    bar = rng.integers(min(2, most), most + 1) if rng.random() < 0.7 else min(1, most)
    counted = list(zip(parts, counts, strict=True))
    return [part for part, count in counted if count >= bar], [part for part, count in counted if count < bar]


def _split_by_columns(
    parts: list[Part], join: Callable[[Sequence[Part]], Expr], rng: np.random.Generator
) -> tuple[list[Part], list[Part]]:
    """One cluster of parts that share columns, likelier the more constants it needs; and all the other parts."""
    clusters: list[tuple[set[int], list[Part]]] = []
    for part in parts:
        columns, members = columns_of(join([part])), [part]
        for cluster in [cluster for cluster in clusters if cluster[0] & columns]:
            clusters.remove(cluster)
            columns, members = columns | cluster[0], members + cluster[1]
        clusters.append((columns, members))
    odds = np.array([bool(columns) * (0.3 + len(free_constants(join(members)))) ** 2 for columns, members in clusters])
    if not odds.any():
        return [], parts
    chosen = clusters.pop(rng.choice(len(clusters), p=odds / odds.sum()))[1]
    return chosen, [part for _, members in clusters for part in members]
