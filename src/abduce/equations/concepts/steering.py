"""Spends a share of the search's work on motifs, following their evidence."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from abduce.equations.concepts.concept import VOUCHED, Concept, Source, Verdict
from abduce.equations.concepts.fillings import MAX_COLUMNS, Fillings
from abduce.equations.concepts.shapes import ShapeAlgebra, compounds, holes_of, is_power_law, key, writable
from abduce.equations.concepts.trials import Outcome, Setting, Trial
from abduce.equations.concepts.verbatim import best_verbatim, is_verbatim, prefactors
from abduce.equations.expression import operators as ops
from abduce.equations.expression.terms import ONE, Term
from abduce.equations.expression.tree import Expr, call, columns_of, evaluate, exact, size, variable, walk
from abduce.equations.search import readouts
from abduce.equations.search.arena import Arena, Motif, View
from abduce.equations.search.engine import Search
from abduce.equations.search.lenses import IDENTITY, LOGARITHM, RECIPROCAL, SQUARED, Lens
from abduce.equations.search.noise import ABSOLUTE
from abduce.equations.search.stopping import SECOND

_ROWS, _NOISY_ROWS = 80, 160
_NOISY_PATTERN = 0.35
_STRIKING, _EXPLAINED = 5e-3, 1e-5
"""Shares that a trial leaves: one that deserves a search for the rest, and one that deserves the judge at once."""
_SHARE, _KEEN_SHARE = 0.12, 1.0
"""Of the search's work: for ordinary motifs, and for those that the user, a library or a model vouches for."""
_ADVANCE = 0.08 * SECOND
"""The work that those may have before the search has done any."""
_PATIENCE = 0.08 * SECOND
"""For each of them, the work after which their share has halved."""
_ORDINARY_PATIENCE = 0.1 * SECOND
"""The same for all the ordinary motifs together: about one trial of each."""
_MOST_IN_A_ROUND = 0.15 * SECOND
_FIRST_SWEEP, _SWEEP_GROWTH, _MOST_SWEPT = 0.3 * SECOND, 4.0, 20
_LONGEST_QUEUE = 60


@dataclass(eq=False)
class _Candidate:
    concept: Concept
    motif: Expr
    trials: int = 0
    least_left: float = 1.0
    """The least share that a trial of it left unexplained."""
    least_completed: dict[bool, float] = field(default_factory=dict)
    """The same of the trials whose surroundings were then sought, as a factor and as a term."""


class Steering:
    def __init__(self, search: Search, rng: np.random.Generator) -> None:
        self.search, self.rng, self.problem = search, rng, search.judge.problem
        self._candidates: dict[str, _Candidate] = {}
        self._queue: list[_Candidate] = []
        self._credit = {False: 0.0, True: _ADVANCE}
        self._work = 0.0
        self._spent = {False: 0.0, True: 0.0}
        self._fillings: Fillings | None = None
        self._next_sweep = _FIRST_SWEEP
        self._filled_at = 0.0
        y = -self.problem.y if self.problem.y.max() < 0 else self.problem.y
        self._links = [link for link in (LOGARITHM, RECIPROCAL, SQUARED) if link.suits(y, self.problem.grammar)]

    def add(self, concept: Concept, motifs: Iterable[Expr]) -> None:
        """Try these motifs in the concept's name, unless a likelier concept has them."""
        for motif in motifs:
            known = self._candidates.get(name := key(motif))
            is_new = known is None or known.concept.prior < concept.prior
            if is_new and (written := writable(motif, self.problem.grammar)) is not None:
                self._candidates[name] = _Candidate(concept, written)
                if not holes_of(written):
                    self.search.offer_term(written, concept.origin)

    def try_once(self, concept: Concept, motif: Expr) -> None:
        """Try it as a factor and as a term, when there is work to spare."""
        if (written := writable(motif, self.problem.grammar)) is not None:
            self._queue = [*self._queue[-_LONGEST_QUEUE:], *(_Candidate(concept, written, turn) for turn in (1, 0))]

    def advise(self) -> None:
        search = self.search
        living = [each for each in self._candidates.values() if each.concept.evidence.verdict is not Verdict.REFUTED]
        if search.round < 4 or search.round % 4 == 0:
            shapes = [each for each in living if not columns_of(each.motif)]
            search.set_motifs([Motif(each.motif, self._odds(each), each.concept.origin) for each in shapes])
        if self.problem.grammar.template is not None or len(self.problem.y) < 6:
            return
        if search.standings.is_noisy and self._fillings and search.work >= self._next_sweep:
            self._next_sweep = _SWEEP_GROWTH * search.work
            self._sweep([each for each in living if is_verbatim(each.motif)], self._fillings.columns)
        done, self._work = search.work - self._work, search.work
        # Advice that has not paid off gets less and less, so that a wrong hint costs little.
        patience = _PATIENCE * np.clip(sum(each.concept.prior > VOUCHED for each in living), 5, 25)
        self._credit[True] += done * _KEEN_SHARE / (1 + self._spent[True] / patience)
        self._credit[False] += done * _SHARE / (1 + self._spent[False] / _ORDINARY_PATIENCE)
        for keen in (True, False):
            choice = [each for each in living if keen == (each.concept.prior > VOUCHED)]
            self._credit[keen] = min(self._credit[keen], _MOST_IN_A_ROUND)
            while self._credit[keen] > 0 and not (search.standings.is_exact or search.limits.reason):
                due = max(choice, key=lambda each: self._odds(each) / (each.trials + 1), default=None)
                if not (due := self._queue.pop() if self._queue else due):
                    break
                work = self._try(due)
                search.charge(work)
                self._work += work
                self._credit[keen] -= work
                self._spent[keen] += work

    def _odds(self, candidate: _Candidate) -> float:
        gain = self.search.standings.gains[candidate.concept.origin]
        promise = -math.log10(max(candidate.least_left, 1e-6))
        is_oversized = (
            len(holes_of(candidate.motif)) > self.problem.X.shape[1] and candidate.concept.source is Source.LIBRARY
        )
        return candidate.concept.prior * 0.1**is_oversized * (1 + 0.3 * math.log1p(gain) + 0.3 * promise)

    def _try(self, candidate: _Candidate) -> float:
        """Returns the work done."""
        work = 5e5
        if self._fillings is None or self.search.work > 1.3 * self._filled_at + 0.1 * SECOND:
            self._fillings, self._filled_at = self._new_fillings(), self.search.work
            work += self._fillings.work
        setting = self._setting(candidate, self._fillings)
        trial = Trial(candidate.motif, setting, self._fillings)
        candidate.trials += 1
        if outcome := trial.run(self.rng):
            if not setting.smoothed or outcome.left < _EXPLAINED:
                self._pass_on(outcome, candidate)
            # Noise keeps even the right motif from leaving little, so one that is vouched for has a lower bar.
            bar = _STRIKING * (20 if candidate.concept.prior > VOUCHED else 1)
            bar = 0.3 * candidate.least_completed.get(setting.link is None, bar / 0.3)
            if setting.smoothed and outcome.left < bar and not self.search.standings.is_exact:
                candidate.least_completed[setting.link is None] = outcome.left
                work += self._complete(outcome.part, setting, self._fillings.columns, candidate.concept.origin)
            candidate.least_left = min(candidate.least_left, outcome.left)
        return work + trial.work

    def _sweep(self, candidates: list[_Candidate], columns: list[int]) -> None:
        """Try these motifs verbatim."""
        front, problem = self.search.standings.front, self.problem
        fillings = Fillings(problem, len(problem.y), columns, [])
        pick = front.pick
        prediction = evaluate(pick.expr, problem.X)
        weights = self.search.judge.meter.row_weights(pick.noise.scale, pick.noise.outliers, prediction)
        bases = prefactors([fit.expr for fit in sorted(front, key=front.length)[:4]], columns) or [exact(1)]
        # A shorter formula may fit a little worse than the pick and still describe the data better.
        bar = float(np.sum((weights * (problem.y - prediction)) ** 2)) * (1 + 30 / len(problem.y))
        for candidate in candidates[:_MOST_SWEPT]:
            if not self.search.limits.reason:
                self.search.charge(fillings.values.size * (30.0 + 0.5 * len(bases)))
                for loss, formula in best_verbatim(candidate.motif, fillings, bases, weights):
                    if loss < bar:
                        self._propose(formula, candidate.concept.origin)

    def _pass_on(self, outcome: Outcome, candidate: _Candidate) -> None:
        search, origin = self.search, candidate.concept.origin
        prediction = evaluate(outcome.formula, self.problem.X)
        pick = search.standings.front.pick
        is_close = np.isfinite(prediction).all() and search.judge.meter.measure(prediction).nats < pick.noise.nats + 10
        if is_close or outcome.left < _EXPLAINED:
            self._propose(outcome.formula, origin)
        elif outcome.left < min(0.5, 3 * candidate.least_left):
            search.sow(outcome.formula, origin)
            search.offer_term(outcome.part, origin)

    def _propose(self, formula: Expr, origin: int) -> None:
        self.search.propose(formula, origin)
        self.search.standings.review(self.search.work)

    def _complete(self, part: Expr, setting: Setting, columns: list[int], origin: int) -> float:
        """Read the smooth surroundings of a factor or term off a pool of terms. Returns the work done."""
        judge, leaves = self.search.judge, tuple(map(variable, columns))
        self.search.offer_term(part, origin)
        view = View(leaves, part) if setting.link is None else View((*leaves, part))
        arena = Arena(view, judge.meter, len(setting.weights), judge.codec)
        if not np.isfinite(arena.y).all():
            return 0.0
        lens = Lens(IDENTITY, setting.link is None)
        for formula, _ in islice((readouts.sums if setting.link else readouts.products)(arena, lens, None), 3):
            if not self.search.standings.is_exact:
                self._propose(arena.lift(formula, lens), origin)
        return float(arena.pool.rules["work"])

    def _new_fillings(self) -> Fillings:
        standings, problem = self.search.standings, self.problem
        pick = standings.front.pick
        columns = np.flatnonzero(np.ptp(problem.X, axis=0) > 0).tolist()
        if len(columns) > MAX_COLUMNS:
            used = sorted(columns_of(pick.expr))
            columns = list(dict.fromkeys([*used, *self.rng.permutation(columns).tolist()]))[: min(len(used) + 3, 9)]
        others = [part for part in dict.fromkeys(walk(pick.expr)) if 2 <= size(part) <= 9 and columns_of(part)]
        others += [each.motif for each in self._candidates.values() if not holes_of(each.motif)][-20:]
        others += problem.units.small_groups(8) if problem.units else []
        is_noisy = standings.pattern < _NOISY_PATTERN
        return Fillings(problem, _NOISY_ROWS if is_noisy else _ROWS, columns, others)

    def _setting(self, candidate: _Candidate, fillings: Fillings) -> Setting:
        """The four plainest settings come first. Later ones are drawn, and may borrow from formulas on the front."""
        rng, standings, meter = self.rng, self.search.standings, self.search.judge.meter
        turn, rows, columns = candidate.trials, len(fillings.y), fillings.columns
        is_product = not is_power_law(candidate.motif) and (turn % 2 == 0 if turn < 4 else rng.random() < 0.45)
        link = None if is_product else IDENTITY
        leaves = [variable(column) for column in columns]
        parts = [leaf for leaf in leaves if fillings.X[:, leaf.column].all()] if is_product else []
        smoothed: list[int] = []
        # With many columns a motif's surroundings are seldom plain, so the smoothed settings lead.
        is_smoothed = (turn < 2) == (
            len(columns) > 2 and bool(holes_of(candidate.motif)) and not columns_of(candidate.motif)
        )
        draw = rng.random() if turn >= 4 else 0.0 if is_smoothed else 1.0
        if draw < 0.4 and len(columns) > 1 and rows >= 40:
            # A motif of one column would vanish into that column's own curve, so one is often left out.
            count = min(len(columns) - (len(columns) == 2 or (turn > 3 and rng.random() < 0.5)), rows // 16)
            smoothed = rng.permutation(columns)[:count].tolist()
        elif draw < 0.7:
            fits = standings.front.improving()
            donor = standings.front.pick if rng.random() < 0.5 else fits[rng.integers(len(fits))]
            parts += self._some_parts(donor.expr, is_product)
        elif draw < 0.9 and not is_product and self._links:
            link = self._links[rng.integers(len(self._links))]
            parts += [call(ops.LOG, leaf) for leaf in leaves] * (link is LOGARITHM)
        parts = [part for part in parts if np.isfinite(evaluate(part, fillings.X)).all()][: rows // 3]
        noise, is_noisy = standings.front.pick.noise, standings.pattern < _NOISY_PATTERN
        is_relative = noise.scale.is_relative if is_noisy else is_product or rng.random() < 0.5
        weights = meter.row_weights(meter.scales[-1] if is_relative else ABSOLUTE, noise.outliers if is_noisy else None)
        return Setting(link, parts, weights[:rows], smoothed)

    def _some_parts(self, formula: Expr, is_product: bool) -> list[Expr]:
        algebra = ShapeAlgebra()
        if is_product:
            parts = list(compounds(algebra.term(formula)))
        else:
            parts = [algebra.build([Term(ONE, term.factors)]) for term in algebra.terms(formula) if term.factors]
        return [part for part in parts if self.rng.random() < (0.7 if size(part) < 8 else 0.4)]
