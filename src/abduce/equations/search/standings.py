"""What the search has found so far: the front, what its residuals look like, and who deserves the credit."""

import math
from collections import defaultdict

import numpy as np

from abduce.equations.expression.tree import Expr, constant, evaluate, free_constants, size
from abduce.equations.search.finishing import polish
from abduce.equations.search.front import Front
from abduce.equations.search.islands import Proposal
from abduce.equations.search.judge import Fit, Judge
from abduce.equations.search.residuals import pattern
from abduce.equations.search.stopping import SECOND, StopReason

_ASSESSMENT_WORK = 1e6
"""The Python around each assessment."""
_FEWEST_INDEPENDENT_ROWS, _LEAST_INDEPENDENCE = 40, 0.18
_NEIGHBOURHOOD = 12
"""A pattern in the residuals is taken to tie each row to this many others."""
_NEWSWORTHY_NATS = 4.0
_PRECISE = 1e-5
"""Noise below this share of the target is taken for the rounding of its digits."""
_CLOSE = 0.01
_LEAST_SEARCH = [(1e-3, 0.5), (0.1, 1.2), (0.7, 2.0), (math.inf, 4.0)]
"""By the share that is unexplained."""


class Standings:
    def __init__(self, judge: Judge) -> None:
        self.judge, self.front = judge, Front()
        self.pattern = 1.0
        """Of the residuals; see `residuals.pattern`."""
        self.gains: defaultdict[int, float] = defaultdict(float)
        """The nats by which each origin's formulas shortened the best description."""
        self.news_at = 0.0
        """The work done when the pick last improved by much."""
        self._assessed: set[int] = set()
        self._reviewed: Fit | None = None
        self._news: Fit | None = None
        if fit := judge.score(judge.problem.grammar.template or constant(1.0)):
            self.front.add(fit)

    @property
    def work(self) -> float:
        return float(self.judge.rules["work"]) + _ASSESSMENT_WORK * len(self._assessed)

    @property
    def is_exact(self) -> bool:
        return bool(self.front) and self.front.pick.noise.is_rounding and not self.pattern

    @property
    def is_noisy(self) -> bool:
        """What the pick leaves looks more like noise than like a missing term."""
        return bool(self.front) and self.pattern < 0.35 and not self.front.pick.noise.is_rounding

    @property
    def unexplained(self) -> float:
        """The pick's error as a share of the target's spread."""
        noise = self.front.pick.noise
        spread = float(np.std(noise.scale.transform(self.judge.problem.y)))
        return noise.level / spread if spread else 0.0

    def consider(self, proposal: Proposal, *, as_written: bool = False) -> None:
        # Hashes keep a long run's memory flat. Python gives -1.0 and -2.0 the same one, but not their text.
        if (key := hash(repr(proposal.expr))) in self._assessed:
            return
        self._assessed.add(key)
        before = self.front.pick if self.front else None
        like = before.noise if before else None
        fits = [self.judge.assess(proposal.expr, like, proposal.origin)]
        fits += [self.judge.score(proposal.expr, like, proposal.origin)] if as_written else []
        for fit in filter(None, fits):
            if self.front.add(fit) and fit is self.front.pick:
                self.front.add(polish(fit, self.judge, 0))
        if before:
            self.gains[proposal.origin] += max(self.front.length(before) - self.front.length(self.front.pick), 0.0)

    def review(self, work: float) -> None:
        """Look at the residuals again, if the formula that fits best has changed."""
        if not self.front:
            return
        best = self.front.closest
        if best is not self._reviewed:
            self._reviewed, problem = best, self.judge.problem
            residuals = self.judge.meter.residuals(evaluate(best.expr, problem.X), best.noise.scale)
            if best.noise.is_rounding:
                # Only the outliers are left, and they are a pattern if they lie together.
                residuals = np.isin(np.arange(len(residuals)), best.noise.outliers).astype(float)
            self.pattern = pattern(residuals, problem.X, best.expr)
            least = max(_FEWEST_INDEPENDENT_ROWS / self.judge.rows, _LEAST_INDEPENDENCE)
            independence = max(1 / (1 + _NEIGHBOURHOOD * self.pattern), least)
            self.front.independence = self.judge.independence = min(independence, 1.0)
        if self._news is None or self.front.length(self.front.pick) < self.front.length(self._news) - _NEWSWORTHY_NATS:
            self._news, self.news_at = self.front.pick, work

    def verdict(self, work: float) -> StopReason | None:
        """Why to stop now, if the data are explained and the search for a shorter formula has had its time."""
        if not self.front or self.pattern:
            return None
        pick, share = self.front.pick, self.unexplained
        is_plain = len(free_constants(pick.expr)) <= 1 and _is_monomial(pick.expr)
        if self.is_exact:
            patience = 0.0 if is_plain else 0.02 * SECOND + 0.2 * self.news_at + 2e6 * size(pick.expr)
            return StopReason.EXACT if work >= self.news_at + patience else None
        # The less is explained, and the more rows there are, the likelier that a law hides in what looks like noise.
        least = next(seconds for below, seconds in _LEAST_SEARCH if share < below)
        if is_plain and share < _CLOSE and self.judge.rows < _FEWEST_INDEPENDENT_ROWS:
            least = 0.1
        if work < max(least * SECOND, 2.5 * self.news_at):
            return None
        return StopReason.EXACT if share < _PRECISE else StopReason.NOISE


def _is_monomial(expr: Expr) -> bool:
    is_product = expr.op.name in ("*", "/", "^") or expr.op.power is not None
    return not expr.args or (is_product and all(map(_is_monomial, expr.args)))
