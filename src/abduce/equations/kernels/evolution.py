"""Regularised evolution (Real et al.) on one island, with every child's constants fitted and pruned."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from abduce.equations.expression.tree import Floats
from abduce.equations.kernels import shapes, variation
from abduce.equations.kernels.chance import below, choose, early, scramble, uniform
from abduce.equations.kernels.compiling import inner, kernel
from abduce.equations.kernels.evaluation import forward
from abduce.equations.kernels.fitting import descend, measure
from abduce.equations.kernels.grafting import graft
from abduce.equations.kernels.lanes import assign
from abduce.equations.kernels.layout import KEPT, MAX_NODES, VALUES, Program, Rules
from abduce.equations.kernels.normal_form import (
    AS_VALUED,
    EVERY,
    OUTER,
    complexity,
    normalise,
    obeys,
    price,
    release,
    shape_key,
)
from abduce.equations.kernels.pruning import fitness, prune
from abduce.equations.kernels.surgery import copy, program
from abduce.equations.kernels.terms import ENUMERATED, Terms, shorten

GRAFT, FUNCTION, BEND, LOOSEN, TERM, CROSS, REPEAT, REMOVE, EXCHANGE, MOVE, SHAKE, MOTIF, AFRESH = range(13)
MEMBER = np.dtype([("loss", np.float64), ("fitness", np.float64), ("origin", np.int64), ("news", np.bool_)], align=True)
LIVING, OLDEST = range(2)
_ITERATIONS, _RIVALS = 25, 3
_FROM_ARCHIVE, _MUTATE_AGAIN, _FROM_A_MOTIF = 0.15, 0.25, 0.7
_RETRY = 0.1
"""The odds of fitting a form that was tried before, whose constants may have stuck in a poor minimum."""
_TEMPERATURE = 3.0
"""How many nodes' worth worse than its parent a child may typically be, and live."""


class Population(NamedTuple):
    trees: Program
    """The living, up to `capacity`; and after them the best ever seen of each complexity."""
    members: NDArray[Any]
    capacity: int
    counters: NDArray[np.int64]
    seen: NDArray[np.int32]
    """Hashes of the forms tried and the functions met, each overwriting the last in its place."""


class Motifs(NamedTuple):
    trees: Program
    odds: Floats
    origins: NDArray[np.int64]


@inner
def _is_repeat(seen: Any, key: int) -> bool:
    place, mark = key & (len(seen) - 1), key >> 33
    repeat = seen[place] == mark
    seen[place] = mark
    return repeat


@inner
def _record(population: Population, tree: Program, rules: Rules) -> tuple[int, float]:
    """Where the program would stand among the best of each complexity, or -1, and the loss to beat there."""
    nodes, weights = complexity(tree, 0, rules)
    place = population.capacity + math.ceil(nodes + weights)
    if place >= len(population.members) or not obeys(tree, rules):
        return -1, 0.0
    best = math.inf
    for smaller in range(population.capacity, place + 1):
        best = min(best, population.members[smaller].loss)
    return place, best


@inner
def _store(population: Population, place: int, tree: Program, loss: float, origin: int, rules: Rules) -> None:
    copy(population.trees[place], 0, tree, 0)
    member = population.members[place]
    member.loss, member.fitness, member.origin, member.news = loss, fitness(tree, loss, rules), origin, True


@inner
def _raise(
    population: Population, tree: Program, bar: float, origin: int, terms: Terms, sheet: Floats, rules: Rules
) -> None:
    """Fit and prune a child, and let it live if it is new and its fitness is under `bar`."""
    nodes, _ = price(tree, rules)
    goal = math.exp(bar - rules.parsimony * nodes)
    goal = max(goal, 0.0 if nodes > 12 else _record(population, tree, rules)[1])
    loss = descend(tree, sheet, rules, _ITERATIONS, goal, 0.02 * rules.parsimony)
    if loss > goal or loss == math.inf:
        return
    loss = prune(tree, sheet, rules, loss, 8)
    for _ in range(4):
        measure(tree, sheet, rules)
        if not shorten(tree, terms, sheet, rules):
            break
        normalise(tree, rules)
        release(tree, AS_VALUED, rules)
        loss = descend(tree, sheet, rules, 4, math.inf, 1e-2 * rules.parsimony)
    place, best = _record(population, tree, rules)
    if place < 0 or loss == math.inf:
        return
    if loss + rules.floor < (best + rules.floor) * (1.0 - 1e-3 * rules.parsimony):
        _store(population, place, tree, loss, origin, rules)
    standing = fitness(tree, loss, rules)
    if standing > bar or _is_repeat(population.seen, scramble(int(standing / rules.parsimony * 50.0))):
        return
    oldest = population.counters[OLDEST]
    _store(population, oldest, tree, loss, origin, rules)
    population.counters[OLDEST] = (oldest + 1) % population.capacity
    population.counters[LIVING] = max(population.counters[LIVING], oldest + 1)


@inner
def _select(population: Population, rules: Rules) -> int:
    members = population.members
    if uniform(rules) < _FROM_ARCHIVE:
        for _ in range(20):
            chosen = population.capacity + below(rules, len(members) - population.capacity)
            if members[chosen].loss < math.inf:
                return chosen
    chosen = below(rules, population.counters[LIVING])
    for _ in range(_RIVALS):
        rival = below(rules, population.counters[LIVING])
        chosen = rival if members[rival].fitness < members[chosen].fitness else chosen
    return chosen


@inner
def _mutate(
    tree: Program, kind: int, population: Population, terms: Terms, motifs: Motifs, sheet: Floats, rules: Rules
) -> int:
    """Returns the origin of what it brought in, 0 for none, or -1 if it failed."""
    at = variation.pick_node(tree, rules)
    if kind == SHAKE or at < 0:
        return variation.shake(tree, rules)
    if tree[0].size + 8 > MAX_NODES:
        return -1
    if kind == AFRESH:
        chosen = choose(rules, motifs.odds) if uniform(rules) < _FROM_A_MOTIF else -1
        if shapes.start_afresh(tree, motifs.trees, chosen, terms, sheet, rules) < 0:
            return -1
        return motifs.origins[chosen] if chosen >= 0 else 0
    if kind == GRAFT:
        measure(tree, sheet, rules)
        return graft(tree, at, terms, sheet, rules)
    forward(tree, at, sheet, rules)
    assign(sheet, (KEPT, VALUES + at))
    if kind == FUNCTION:
        return variation.apply_function(tree, at, sheet, rules)
    if kind == BEND:
        return variation.bend(tree, at, sheet, rules)
    if kind == LOOSEN:
        return variation.loosen(tree, at, rules)
    if kind == REMOVE:
        return variation.remove(tree, at, sheet, rules)
    if kind == EXCHANGE:
        return variation.exchange(tree, at, sheet, rules)
    if kind == MOVE:
        return variation.move(tree, at, sheet, rules)
    if kind == MOTIF:
        chosen = choose(rules, motifs.odds)
        failed = chosen < 0 or shapes.apply_motif(tree, at, motifs.trees[chosen], terms, sheet, rules) < 0
        return -1 if failed else motifs.origins[chosen]
    donor = program()
    if kind == TERM:
        copy(donor, 0, terms.nodes, terms.entries[early(rules, min(terms.counts[ENUMERATED], 300))].start)
    else:
        copy(donor, 0, population.trees[_select(population, rules)] if kind == CROSS else tree, 0)
    top = 0 if kind == TERM else variation.pick_node(donor, rules)
    return variation.insert(tree, at, donor, top, sheet, rules)


@kernel
def evolve(
    population: Population,
    arrivals: Program,
    origins: NDArray[np.int64],
    terms: Terms,
    motifs: Motifs,
    sheet: Floats,
    rules: Rules,
    budget: float,
    halt: NDArray[np.bool_],
) -> None:
    """Take in the arrivals, then breed until the work is spent or another thread sets `halt`."""
    child, arrived = program(), 0
    while arrived < len(arrivals) or (rules.work < budget and population.counters[LIVING]):
        if halt[0]:
            return
        rules.work += 600.0
        if arrived < len(arrivals):
            copy(child, 0, arrivals[arrived], 0)
            kind, bar, origin, which = SHAKE, math.inf, origins[arrived], OUTER
            arrived += 1
        else:
            chosen = _select(population, rules)
            member = population.members[chosen]
            copy(child, 0, population.trees[chosen], 0)
            kind = choose(rules, rules.mutation_odds)
            origin = _mutate(child, kind, population, terms, motifs, sheet, rules)
            while origin == 0 and kind != LOOSEN and uniform(rules) < _MUTATE_AGAIN:
                normalise(child, rules)
                release(child, AS_VALUED, rules)
                if kind == GRAFT or uniform(rules) < 0.5:
                    descend(child, sheet, rules, 2, math.inf, 1e-2)
                kind = choose(rules, rules.mutation_odds)
                origin = _mutate(child, kind, population, terms, motifs, sheet, rules)
            if origin < 0:
                continue
            origin = origin or member.origin * (kind != AFRESH)
            bar = member.fitness - _TEMPERATURE * rules.parsimony * math.log(uniform(rules))
            which = EVERY if uniform(rules) < 0.5 else OUTER
        normalise(child, rules)
        release(child, which, rules)
        if kind != LOOSEN and kind != AFRESH and bar < math.inf and complexity(child, 0, rules)[0] > rules.maxsize:
            continue
        if kind == SHAKE or not _is_repeat(population.seen, shape_key(child, rules)) or uniform(rules) < _RETRY:
            _raise(population, child, bar, origin, terms, sheet, rules)
    # An island where nothing can live must still age, or the search would never end.
    rules.work = max(rules.work, budget)
