"""Decides what each new island looks at, favours and starts from. No one choice suits every law, so each is drawn."""

import math
from collections.abc import Sequence

import numpy as np

from abduce.equations.expression.tree import columns_of, size, walk
from abduce.equations.search.arena import Arena, Motif
from abduce.equations.search.founders import founders
from abduce.equations.search.islands import Island, Proposal, Taste
from abduce.equations.search.lenses import IDENTITY, LOGARITHM, RECIPROCAL, SQUARED, Lens
from abduce.equations.search.prior import NATS_PER_NODE
from abduce.equations.search.standings import Standings
from abduce.equations.search.stopping import SECOND
from abduce.equations.search.surveys import NOISY_ROWS, Surveyor

_PATIENCE = 0.04 * SECOND
"""The least work without progress after which an island is replaced."""
_MIGRATION = 0.04
"""More would spread one good approximation over all the islands."""
_ROUGH, _REFINERS = 3e-3, 0.25
"""While more than the first share is unexplained, up to the second share of new islands refine the front."""
_SUFFICIENT, _TO_THE_NARROWEST = 1e-8, 0.6
"""Once islands reach this loss with fewer leaves than the table has columns, this share of new islands joins them."""


def _difficulty(arena: Arena) -> float:
    """A leaf counts as much as three digits of loss, or as a third of a second that has been spent there in vain."""
    return len(arena.view.leaves) + math.log10(arena.least_loss + 1e-16) / 3 + 3 * arena.island_work / SECOND


class Planner:
    def __init__(self, standings: Standings, count: int, seed: int) -> None:
        self.standings, self.judge, self.count = standings, standings.judge, count
        self.rng = np.random.default_rng(seed)
        self.surveyor = Surveyor(standings, self.rng)
        self.islands: list[Island] = []
        self.motifs: Sequence[Motif] = ()
        self._has_template = self.judge.problem.grammar.template is not None
        self._refinery: Arena | None = None
        self._narrowest: Arena | None = None
        self._spent = 0.0

    @property
    def work(self) -> float:
        return self._spent + self.surveyor.work + sum(island.age for island in self.islands)

    def renew(self, arrivals: Sequence[Proposal], terms: Sequence[Proposal]) -> None:
        """Between rounds: replace the islands that have stalled, and let formulas and terms migrate."""
        rng, surveyor, front = self.rng, self.surveyor, self.standings.front
        for rank in range(len(self.islands), self.count):
            arena = surveyor.recent[-1] if rank % 3 < 2 else surveyor.home
            self.islands.append(self._leader(arena, rank == 0) if rank < 2 else self._explorer(arena, is_first=True))
        arenas = [*(island.arena for island in self.islands), self._narrowest or surveyor.home]
        self._narrowest = min(filter(self._is_a_reduction, arenas), key=_difficulty, default=None)
        for place, island in enumerate(self.islands):
            if island.age - island.progress_at > max(
                _PATIENCE * max(1, island.arena.rows / 128), island.progress_at / 2
            ):
                self._replace(place, self._successor())
        while surveyor.unsettled:
            self._replace(int(rng.integers(self.count)), self._leader(surveyor.unsettled.pop(), relative=True))
        known = self._known()
        for place, island in enumerate(self.islands):
            if self.standings.is_exact:
                island.adopt([Proposal(front.pick.expr, front.pick.origin)])
            elif known and rng.random() < _MIGRATION:
                island.adopt([known[rng.integers(len(known))]])
            island.adopt(arrivals if place < 2 or rng.random() < 0.3 else ())
        parts = [] if self._has_template or not front else [part for part in walk(front.pick.expr) if size(part) > 2]
        self._stock([*terms, *(Proposal(part, front.pick.origin) for part in parts), *map(Proposal, surveyor.waves)])

    def _stock(self, terms: Sequence[Proposal]) -> None:
        for arena in dict.fromkeys(island.arena for island in self.islands):
            arena.set_motifs(self.motifs)
            arena.pool.forget_outside_terms()
            for expr, origin in terms:
                if (lowered := arena.view.lower(expr)) is not None:
                    arena.pool.offer(lowered, origin)
            self._spent += arena.take_work()

    def _replace(self, place: int, island: Island) -> None:
        self._spent += self.islands[place].age
        self.islands[place] = island

    def _is_a_reduction(self, arena: Arena) -> bool:
        """Its islands have fitted the rows so closely that its leaves must be all that matters."""
        return arena.least_loss < _SUFFICIENT and len(arena.view.leaves) < len(self.surveyor.home.view.leaves)

    def _known(self) -> list[Proposal]:
        return [Proposal(fit.expr, fit.origin) for fit in self.standings.front.improving()]

    def _successor(self) -> Island:
        # The longer a fit stays rough, the likelier that it is the best to be had.
        is_rough = bool(self.standings.front) and self.standings.unexplained > _ROUGH and not self._has_template
        if is_rough and self.rng.random() < _REFINERS * min(self.work / SECOND, 1.0):
            return self._refiner()
        if self._narrowest and self.rng.random() < _TO_THE_NARROWEST:
            return self._explorer(self._narrowest, is_first=False)
        arenas = [self.surveyor.home, *self.surveyor.recent, self.surveyor.recent[-1]]
        # The first arena has too few rows for noisy data.
        return self._explorer(arenas[self.rng.integers(self.standings.is_noisy, len(arenas))], is_first=False)

    def _leader(self, arena: Arena, relative: bool) -> Island:
        """Looks straight at the target, and starts from all that is known."""
        if self.standings.is_noisy:
            relative = self.standings.front.pick.noise.scale.is_relative
        island = self._island(arena, Lens(IDENTITY, relative, self.rng.random() < 0.5), self._taste(arena))
        island.receive([Proposal(expr) for expr in arena.seeds[IDENTITY]])
        island.adopt(self._known())
        return island

    def _explorer(self, arena: Arena, *, is_first: bool) -> Island:
        """Looks through any lens at formulas up to any size, and half the time starts from nothing."""
        rng, known = self.rng, self._known()
        links = [link for link in arena.links if link in (LOGARITHM, RECIPROCAL, SQUARED)]
        link = links[rng.integers(len(links))] if links and rng.random() < 0.35 else IDENTITY
        relative = rng.random() < 0.6
        if self.standings.is_noisy and rng.random() < 0.8:
            relative = self.standings.front.pick.noise.scale.is_relative
        grammar = self.judge.problem.grammar
        smallest = 8 + 2 * len(arena.view.leaves) + (grammar.complexity(grammar.template) if grammar.template else 0)
        nodes = smallest * max(grammar.maxsize / smallest, 1) ** rng.random()
        island = self._island(arena, Lens(link, relative, rng.random() < 0.5), self._taste(arena)._replace(nodes=nodes))
        if rng.random() < 0.5:
            seeds = [Proposal(expr) for expr in arena.seeds[link]]
            if is_first:
                island.receive(seeds)
            elif link is IDENTITY and known and rng.random() < 0.7:
                island.adopt(known[: 1 + rng.integers(len(known))])
            elif seeds:
                island.receive([seeds[rng.integers(len(seeds))]])
        return island

    def _refiner(self) -> Island:
        """Improves the front by the judge's own measure, for data that no short law explains."""
        front, judge, known = self.standings.front, self.judge, self._known()
        used = columns_of(front.closest.expr)
        if self._refinery is None or not used <= {leaf.column for leaf in self._refinery.view.leaves}:
            self._refinery = Arena(self.surveyor.views.columns(guesses=False), judge.meter, NOISY_ROWS, judge.codec)
        evidence = min(self._refinery.rows, judge.rows * judge.independence)
        taste = Taste(2 * NATS_PER_NODE / evidence * 2 ** self.rng.uniform(-1, 0.5))
        island = self._island(self._refinery, Lens(IDENTITY, front.pick.noise.scale.is_relative), taste)
        island.adopt(known if self.rng.random() < 0.5 else known[: 1 + self.rng.integers(len(known))])
        return island

    def _taste(self, arena: Arena) -> Taste:
        rng = self.rng
        if self.standings.is_noisy:
            return Taste(2 * NATS_PER_NODE / arena.rows * 2.5 ** rng.uniform(-0.7, 1))
        return Taste(0.12 * 2.5 ** rng.uniform(-1, 1), rng.uniform(0, 0.8), math.inf, 1.5 * 5 ** rng.random())

    def _island(self, arena: Arena, lens: Lens, taste: Taste) -> Island:
        noise = self.standings.front.pick.noise if self.standings.front else None
        island = Island(arena, lens, noise, taste, int(self.rng.integers(2**62)))
        island.receive([Proposal(expr) for expr in founders(arena, self.rng)])
        return island
