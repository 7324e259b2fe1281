"""The read-outs that work only on data with all their digits, and what the best formula so far lends them."""

from collections.abc import Iterator

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.tree import Expr, call, free_constants, walk
from abduce.equations.search.arena import Arena, View
from abduce.equations.search.pairs import with_pairs
from abduce.equations.search.ratios import RATIO_ROWS, ratios
from abduce.equations.search.standings import Standings

_PAIR_WORK, _RATIO_WORK = 1.2e3, 6e6
_FEWEST_ROWS = 32
_RATIONAL = (ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.SQUARE, ops.CUBE)


class ExactReadouts:
    def __init__(self, standings: Standings, rng: np.random.Generator) -> None:
        self.standings, self.judge, self.rng = standings, standings.judge, rng
        self.work = 0.0
        problem = self.judge.problem
        # Measured or rounded values cannot be fitted exactly.
        has_all_digits = sum(value != float(f"{value:.11g}") for value in problem.y[:16].tolist()) > 8
        self._suit = has_all_digits and problem.grammar.template is None and self.judge.rows >= _FEWEST_ROWS
        self._ratios_tried: set[tuple[View, frozenset[Expr]]] = set()

    @property
    def are_worth_trying(self) -> bool:
        return self._suit and not self.standings.is_noisy and not self.standings.is_exact

    def pairs(self, arena: Arena) -> Iterator[Expr]:
        self.work += _PAIR_WORK * len(arena.pool)
        return with_pairs(arena, self._parts(arena.view), self.rng)

    def ratios(self, view: View, most_parts: int = 0) -> Iterator[Expr]:
        """In the leaves, and in some functions of them."""
        parts = [part for part in self._parts(view) if part.args and part.op not in _RATIONAL]
        # An approximation writes a logarithm as a small power, so it is offered unasked.
        positive = [leaf for leaf in view.leaves if not leaf.args and leaf.column in self.judge.problem.positive]
        parts = list(dict.fromkeys([*parts, *filter(None, (view.lower(call(ops.LOG, leaf)) for leaf in positive))]))
        parts = [parts[place] for place in self.rng.permutation(len(parts))[:most_parts]]
        if (attempt := (view, frozenset(parts))) not in self._ratios_tried:
            self._ratios_tried.add(attempt)
            self.work += _RATIO_WORK
            yield from ratios(Arena(view, self.judge.meter, RATIO_ROWS, self.judge.codec), parts)

    def _parts(self, view: View) -> list[Expr]:
        """The closest formula's parts that have no fitted constant, in the view's leaves."""
        closest = self.standings.front.closest.expr
        parts = [part for part in dict.fromkeys(walk(closest)) if part.args and not free_constants(part)]
        return list(filter(None, map(view.lower, parts)))
