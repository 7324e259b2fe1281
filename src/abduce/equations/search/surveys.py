"""Opens arenas as the search learns, and reads off each what least squares gives at once."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.tree import Expr, call, constant, evaluate
from abduce.equations.search import readouts
from abduce.equations.search.arena import Arena, View
from abduce.equations.search.exact_readouts import ExactReadouts
from abduce.equations.search.judge import Fit
from abduce.equations.search.lenses import IDENTITY, Lens
from abduce.equations.search.periodogram import waves
from abduce.equations.search.standings import Standings
from abduce.equations.search.stopping import SECOND
from abduce.equations.search.views import CLOSE, Views

CLEAN_ROWS, NOISY_ROWS = 32, 256
"""A wrong formula shows on a few clean rows, but noise hides a law's last terms from them."""
_FIRST_SURVEY, _PAUSE = 0.12 * SECOND, 0.1 * SECOND
_PERIODOGRAM_WORK, _READOUT_WORK = 4e6, 3e5
_EXACT, _NEAR, _LEAP = 1e-20, 1e-6, 1e-4
"""A read-out goes to the judge at once, not only to the islands, if it is exact or comes close in one leap."""
_FEW_TERMS = 2


class Surveyor:
    def __init__(self, standings: Standings, rng: np.random.Generator) -> None:
        self.standings, self.rng, self.judge = standings, rng, standings.judge
        self.views, self._exact = Views(standings, rng), ExactReadouts(standings, rng)
        self.home: Arena
        """The arena of plain columns."""
        self.recent: deque[Arena] = deque(maxlen=2)
        self._opened: deque[Arena] = deque(maxlen=4)
        self.unsettled: list[Arena] = []
        """Opened, and waiting for a first island."""
        self.waves: deque[Expr] = deque(maxlen=4)
        self._work = 0.0
        self._listened_to: Fit | None = None
        self._due = _FIRST_SURVEY
        self._is_close = False
        """There is a close approximation already, so only a short law is worth reading off."""

    @property
    def work(self) -> float:
        return self._work + self._exact.work

    def scout(self) -> Iterator[Expr]:
        """Open the first arenas, and yield their read-outs from the cheapest on."""
        for view in self.views.first():
            arena = self._open(view, CLEAN_ROWS)
            self.home = self.recent[0]
            yield from self._read_out(arena)

    def survey(self, work: float) -> Iterator[Expr]:
        """Now and then, open an arena that suits what has been learnt, and yield its read-outs."""
        if work < self._due or not self.standings.front:
            return
        is_first, self._due = self._due == _FIRST_SURVEY, 1.1 * work + _PAUSE
        yield from self._with_waves()
        if self._exact.are_worth_trying and is_first:
            yield from self._exact.pairs(self.home)
        elif self._exact.are_worth_trying:
            # Not at first, as a ratio comes multiplied out, and the islands may find a neater form.
            columns = self.views.columns(guesses=False)
            yield from self._exact.ratios(columns)
            yield from self._exact.ratios(columns, most_parts=1 + int(self.rng.integers(3)))
        self._is_close = not self.standings.is_noisy and self.standings.unexplained < CLOSE
        yield from self._look_through(self.views.another())

    def _look_through(self, view: View) -> Iterator[Expr]:
        rows = min(self._rows(), self.judge.rows)
        known = [arena for arena in (self.home, *self._opened) if (arena.view, arena.rows) == (view, rows)]
        if known:
            self.recent.append(known[0])
        else:
            self.unsettled.append(arena := self._open(view, rows))
            yield from self._read_out(arena)
            if rows == CLEAN_ROWS and self._exact.are_worth_trying:
                yield from self._exact.pairs(arena)
                yield from self._exact.ratios(view)

    def _open(self, view: View, rows: int) -> Arena:
        self.recent.append(Arena(view, self.judge.meter, rows, self.judge.codec))
        self._opened.append(self.recent[-1])
        return self.recent[-1]

    def _rows(self) -> int:
        is_rough = self.standings.unexplained > 0.05
        if self.standings.is_noisy:
            return NOISY_ROWS * int(self.rng.choice([1, 2] if is_rough else [1]))
        return CLEAN_ROWS * int(self.rng.choice([2, 4] if is_rough else [1, 1, 1, 2]))

    def _read_out(self, arena: Arena) -> Iterator[Expr]:
        if self.judge.problem.grammar.template is not None:
            return
        noise = self.standings.front.pick.noise if self.standings.front else None
        plain = Lens(IDENTITY, noise.scale.is_relative if noise and self.standings.is_noisy else True)
        for expr, _ in readouts.products(arena, plain, noise, alone=True):
            arena.seeds[IDENTITY].append(expr)
            yield arena.lift(expr, plain)
        if arena is self.home:
            yield from map(arena.view.lift, readouts.lines(arena))
        lenses = [plain._replace(link=link) for link in arena.links]
        sums = [(lens, readouts.sums(arena, lens, noise)) for lens in lenses]
        bar = min(_NEAR, self.standings.unexplained**2 / _LEAP) if noise else _NEAR
        for lens, source in [(plain, readouts.products(arena, plain, noise)), *sums]:
            before = 1.0
            for expr, loss in islice(source, _FEW_TERMS if self._is_close else None):
                self._work += _READOUT_WORK + arena.take_work()
                arena.seeds[lens.link].append(expr)
                if loss < max(_EXACT, min(bar, _LEAP * before)):
                    yield arena.lift(expr, lens)
                before = loss
        yield from filter(None, [readouts.bowl(arena, plain, noise)])

    def _with_waves(self) -> Iterator[Expr]:
        """The pick with a wave added to it or modulating it, if its residuals hold one."""
        pick, problem, heard = self.standings.front.pick, self.judge.problem, self._listened_to
        is_new = heard is None or pick.noise.nats < heard.noise.nats - 0.2 * self.judge.rows
        if not is_new or pick.noise.is_rounding:
            return
        self._listened_to, self._work = pick, self._work + _PERIODOGRAM_WORK
        residuals = self.judge.meter.residuals(evaluate(pick.expr, problem.X), pick.noise.scale)
        for wave in waves(residuals, problem.X, [leaf.column for leaf in self.views.columns(guesses=False).leaves]):
            self.waves.append(wave)
            faint = call(ops.MUL, constant(0.01), wave)
            yield call(ops.ADD, pick.expr, faint)
            yield call(ops.MUL, pick.expr, call(ops.ADD, constant(1.0), faint))
