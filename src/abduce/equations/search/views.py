"""Chooses the leaves that an arena searches over: columns, dimensionless groups, or what the best formula suggests."""

import numpy as np

from abduce.equations.expression.algebra import Algebra
from abduce.equations.expression.tree import Expr, columns_of, evaluate, product, variable
from abduce.equations.expression.units import Units
from abduce.equations.kernels.layout import MAX_LEAVES
from abduce.equations.search.arena import View
from abduce.equations.search.screening import FEW_COLUMNS, screen, signals
from abduce.equations.search.separation import separate
from abduce.equations.search.standings import Standings
from abduce.equations.search.substitutions import lowered_view

CLOSE = 0.01
"""Parts of a formula that leaves less than this unexplained can be taken as known."""


def plain_view(columns: list[int]) -> View:
    return View(tuple(map(variable, sorted(columns))))


class Views:
    def __init__(self, standings: Standings, rng: np.random.Generator) -> None:
        self.standings, self.rng, self.problem = standings, rng, standings.judge.problem

    def first(self) -> list[View]:
        if self.problem.grammar.template is not None:
            return [plain_view(list(range(min(self.problem.X.shape[1], MAX_LEAVES))))]
        grouped = self.problem.units and self._usable(self._groups(self.problem.units, plainest=True))
        return [self.columns(guesses=False), *filter(None, [grouped])]

    def another(self) -> View:
        if self.problem.grammar.template is not None:
            return self.first()[0]
        rng, units, best = self.rng, self.problem.units, self.standings.front.closest
        view = self._lowered(best.expr)
        if rng.random() < (0.5 if view else 0.8) and self.standings.unexplained < CLOSE:
            view = self._separated(best.expr) or view
        if units and rng.random() < (0.3 if view else 0.8) * (1 if units.binding else 0.5):
            view = self._usable(self._groups(units, plainest=False)) or view
        if view is None and rng.random() < 0.5 and (used := columns_of(self.standings.front.pick.expr)):
            view = plain_view(sorted(used)[:MAX_LEAVES])
        return view or self.columns(guesses=True)

    def _lowered(self, formula: Expr) -> View | None:
        if self.rng.random() > 0.7:
            return None
        return self._usable(lowered_view(formula, self.problem.X[:128], 0.06 * 4 ** self.rng.uniform(-1, 1)))

    def _separated(self, formula: Expr) -> View | None:
        split = separate(formula, Algebra(self.problem.positive), self.rng, by_columns=self.rng.random() < 0.5)
        if split is None:
            return None
        inner = self._lowered(split.doubtful) or plain_view(list(columns_of(split.doubtful)))
        prefactor = product([split.prefactor, *filter(None, [inner.prefactor])])
        return self._usable(View(inner.leaves, prefactor, split.offset))

    def columns(self, *, guesses: bool) -> View:
        """All that vary if they are few; else those that show an effect, and some others at random if `guesses`."""
        X = self.problem.X
        columns = np.flatnonzero(np.ptp(X, axis=0) > 0).tolist() or [0]
        if len(columns) <= FEW_COLUMNS or not self.standings.front:
            return plain_view(columns[:MAX_LEAVES])
        pick = self.standings.front.pick
        used = sorted(columns_of(pick.expr))
        residuals = self.standings.judge.meter.residuals(evaluate(pick.expr, X), pick.noise.scale)
        chosen = dict.fromkeys([*used, *screen(X, signals(residuals if used else self.problem.y), columns)])
        others = self.rng.permutation([column for column in columns if column not in chosen]).tolist()
        spare = max(2, 6 - len(chosen)) if guesses or not chosen else 0
        return plain_view([*chosen, *others[:spare]][: min(max(FEW_COLUMNS, len(used) + 2), MAX_LEAVES)])

    def _groups(self, units: Units, *, plainest: bool) -> View | None:
        """Buckingham's theorem: y is a monomial with its units times a function of the dimensionless groups."""
        if self.problem.X.shape[1] > 2 * FEW_COLUMNS:
            return None
        prefactor, groups = units.groups()
        if not plainest:
            prefactors = units.prefactors(4)
            prefactor = prefactors[self.rng.integers(len(prefactors))] if prefactors else None
            groups = list(dict.fromkeys([*groups, *units.small_groups(len(groups) + int(self.rng.integers(4)))]))
        if not groups or (prefactor is None and units.target is not None):
            return None
        return View(tuple(groups), prefactor if prefactor and columns_of(prefactor) else None)

    def _usable(self, view: View | None) -> View | None:
        if view is None:
            return None
        parts = [*view.leaves, *filter(None, [view.offset, view.prefactor])]
        values = [evaluate(part, self.problem.X) for part in parts]
        is_allowed = all(self.problem.grammar.conform(part) is not None for part in parts)
        return view if is_allowed and np.isfinite(values).all() and (not view.prefactor or values[-1].all()) else None
