"""Takes parts of a formula as leaves. An approximation often holds the law's inner parts long before its outer form."""

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.tree import Expr, columns_of, free_constants, size, variable, walk
from abduce.equations.search.arena import View

_LARGEST_PART = 12


def view_of_parts(formula: Expr, rng: np.random.Generator) -> View | None:
    """One or two parts, and the columns that the formula uses outside them."""
    chosen: list[Expr] = []
    for _ in range(1 + (rng.random() < 0.4)):
        options = [part for part in dict.fromkeys(_outside(formula, chosen)) if _is_worth_a_leaf(part)]
        if options:
            odds = np.array([_odds(part, formula, chosen) for part in options])
            chosen.append(options[rng.choice(len(options), p=odds / odds.sum())])
    leaves = [part for part in chosen if part in _outside(formula, [other for other in chosen if other != part])]
    return View((*map(variable, sorted(_columns_outside(formula, chosen))), *leaves)) if leaves else None


def _is_worth_a_leaf(part: Expr) -> bool:
    is_scaled = part.op in (ops.MUL, ops.DIV) and any(arg.is_number for arg in part.args)
    return 1 < size(part) <= _LARGEST_PART and bool(columns_of(part)) and not is_scaled


def _odds(part: Expr, formula: Expr, chosen: list[Expr]) -> float:
    """A part is likelier to be right if it recurs, if it alone holds some columns, and if it has few constants."""
    freed = len(_columns_outside(formula, chosen) - _columns_outside(formula, [*chosen, part]))
    repeats = sum(node == part for node in walk(formula))
    return float(size(part) * repeats**2 * 3**freed / 2.5 ** len(free_constants(part)))


def _outside(expr: Expr, parts: list[Expr]) -> list[Expr]:
    """The subtrees that are not within any of these parts."""
    return [] if expr in parts else [expr, *(node for arg in expr.args for node in _outside(arg, parts))]


def _columns_outside(expr: Expr, parts: list[Expr]) -> set[int]:
    return {node.column for node in _outside(expr, parts) if node.op is ops.VARIABLE}
