"""An island: a population that evolves on one arena, through one lens, at one price of size."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from abduce.equations.expression.tree import Expr, Floats
from abduce.equations.kernels import evolution
from abduce.equations.kernels.evolution import MEMBER, Motifs, Population
from abduce.equations.kernels.layout import MAX_NODES, MUTATIONS, NODE, WEIGHT_PRICE, Program, Rules
from abduce.equations.kernels.programs import Codec
from abduce.equations.kernels.terms import Terms
from abduce.equations.search.arena import Arena, View
from abduce.equations.search.lenses import Lens
from abduce.equations.search.noise import Noise
from abduce.equations.search.stopping import SECOND

_SLACK = 1.3
"""An island keeps formulas this much over maxsize, as snapping and factoring often shorten them."""
_PROGRESS = 0.15
"""The fall in log loss that counts as progress."""
_CAPACITY = 40
_MUTATION_ODDS = {
    evolution.GRAFT: 25,
    evolution.FUNCTION: 12,
    evolution.BEND: 10,
    evolution.LOOSEN: 2,
    evolution.TERM: 8,
    evolution.CROSS: 8,
    evolution.REPEAT: 4,
    evolution.REMOVE: 12,
    evolution.EXCHANGE: 8,
    evolution.MOVE: 6,
    evolution.SHAKE: 2,
    evolution.MOTIF: 10,
    evolution.AFRESH: 60,
}
_YOUTH = 0.02 * SECOND
"""The age at which an island's odds of starting afresh have halved."""


class Proposal(NamedTuple):
    expr: Expr
    origin: int = 0


class Taste(NamedTuple):
    """How an island weighs size against fit."""

    parsimony: float
    """The least fall in log loss that pays for one node."""
    thrift: float = 0.0
    """A node must also gain this share of what the island's nodes have gained on average. Smooth data can be
    approximated ever better by ever longer formulas, and the law is not found that way."""
    nodes: float = math.inf
    weight_price: float = WEIGHT_PRICE
    """Of a fitted constant, in nodes."""


class Find(NamedTuple):
    """A formula from an island, not yet judged on the full sample."""

    outlook: tuple[View, Lens, float, int]
    """All that its loss depends on: the island's view and lens, the target's sign, and the number of rows."""
    size: int
    loss: float
    fitness: float
    program: Program
    origin: int

    def proposal(self, codec: Codec) -> Proposal:
        view, lens, sign, _ = self.outlook
        return Proposal(view.lift(lens.link.wrap(codec.decode(self.program), sign)), self.origin)


class Brood(NamedTuple):
    """All that an island's round changes, so that the round can run anywhere."""

    population: Population
    sheet: Floats
    rules: Rules
    arrivals: Program
    origins: NDArray[np.int64]


class Task(NamedTuple):
    brood: Brood
    terms: Terms
    """Only read. It is the arena's, and changes between rounds only when `terms.counts` does."""
    motifs: Motifs
    work: float


def breed(task: Task, halt: NDArray[np.bool_]) -> Brood:
    population, sheet, rules, arrivals, origins = task.brood
    until = rules["work"] + task.work
    evolution.evolve(population, arrivals, origins, task.terms, task.motifs, sheet, rules, until, halt)
    return task.brood


class Island:
    def __init__(self, arena: Arena, lens: Lens, noise: Noise | None, taste: Taste, seed: int) -> None:
        self.arena, self.lens, self.taste = arena, lens, taste
        places = _CAPACITY + math.ceil(_SLACK * arena.codec.grammar.maxsize) + 3
        members = np.zeros(places, MEMBER)
        members["loss"] = members["fitness"] = math.inf
        trees = np.zeros((places, MAX_NODES), NODE)
        population = Population(trees, members, _CAPACITY, np.zeros(2, np.int64), np.zeros(1 << 15, np.int32))
        rules = arena.rules.copy()
        rules["parsimony"], rules["random"] = taste.parsimony, seed
        rules["maxsize"], rules["weight_price"] = min(rules["maxsize"], taste.nodes), taste.weight_price
        self.brood = Brood(population, arena.sheet(lens, noise), rules, trees[:0], np.zeros(0, np.int64))
        self.waiting: list[Proposal] = []
        self.best, self.progress_at, self.reported = math.inf, 0.0, math.inf
        self._age_before = 0.0

    @property
    def age(self) -> float:
        return float(self.brood.rules["work"])

    @property
    def archive(self) -> NDArray[Any]:
        return self.brood.population.members[self.brood.population.capacity :]

    def task(self, work: float) -> Task:
        """The next round, with the waiting formulas as its arrivals."""
        arrivals, kept = self.arena.codec.encode_all([proposal.expr for proposal in self.waiting])
        origins = np.array([self.waiting[i].origin for i in kept], np.int64)
        self.waiting, self._age_before = [], self.age
        odds = np.array([_MUTATION_ODDS[kind] for kind in range(MUTATIONS)], float)
        # With many leaves, a law is seldom one shape, and the shape's argument is hard to guess.
        odds[evolution.AFRESH] /= len(self.arena.view.leaves) ** 2 * (1 + self.age / _YOUTH)
        odds[evolution.AFRESH] *= self.arena.codec.grammar.template is None
        odds[evolution.MOTIF] *= len(self.arena.motifs.trees) > 0
        self.brood.rules["mutation_odds"] = odds.cumsum()
        return Task(
            self.brood._replace(arrivals=arrivals, origins=origins), self.arena.pool.terms, self.arena.motifs, work
        )

    def arrive(self, brood: Brood) -> None:
        self.arena.island_work += float(brood.rules["work"]) - self._age_before
        self.brood = brood
        self.arena.least_loss = min(self.arena.least_loss, float(self.archive["loss"].min()))
        self._reprice()
        best = float(self.archive["fitness"].min())
        if best < self.best - _PROGRESS * min(1.0, 10 * brood.rules["parsimony"]):
            self.best, self.progress_at = best, self.age

    def _reprice(self) -> None:
        members, rules = self.brood.population.members, self.brood.rules
        known = members["loss"] < math.inf
        if not known.any():
            return
        errors = np.log(members["loss"][known] + rules["floor"])
        prices = (members["fitness"][known] - errors) / rules["parsimony"]
        best = np.argmin(members["fitness"][known])
        rise = self.taste.thrift * -errors[best] / (prices[best] + 4) - rules["parsimony"]
        if rise > 0:
            rules["parsimony"] += rise
            members["fitness"][known] += rise * prices
            self.best, self.reported = self.best + rise * prices[best], self.reported + rise * prices[best]

    def receive(self, proposals: Sequence[Proposal]) -> None:
        """Formulas in the arena's leaves, for the lens's target."""
        self.waiting += proposals

    def adopt(self, proposals: Sequence[Proposal]) -> None:
        """Formulas for y in the table's columns, of which it takes those that it can express."""
        lowered = [(self.arena.lower(expr, self.lens), origin) for expr, origin in proposals]
        self.receive([Proposal(expr, origin) for expr, origin in lowered if expr is not None])

    def news(self) -> Iterator[Find]:
        """The new formulas on the island's own front."""
        archive, population = self.archive, self.brood.population
        losses, outlook = archive["loss"], (self.arena.view, self.lens, self.arena.sign, self.arena.rows)
        leads = losses < np.r_[math.inf, np.minimum.accumulate(losses)[:-1]]
        for size in np.flatnonzero(leads & archive["news"]).tolist():
            loss, fitness, origin, _ = archive[size].tolist()
            program = population.trees[population.capacity + size].copy()
            yield Find(outlook, size, loss, fitness, program, origin)
        archive["news"] = False
