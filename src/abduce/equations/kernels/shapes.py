"""Mutations that bring in a whole shape: a concept's motif, or a term of the pool with its constants set free."""

import math
from typing import Any

from abduce.equations.expression.tree import Floats
from abduce.equations.kernels.chance import around, below, early, either_sign, uniform
from abduce.equations.kernels.compiling import inner
from abduce.equations.kernels.evaluation import forward
from abduce.equations.kernels.layout import ADD, DIV, HOLE, MAX_NODES, MUL, POW, VALUES, VARIABLE, Program, Rules
from abduce.equations.kernels.surgery import copy, join, program, replace
from abduce.equations.kernels.terms import ENUMERATED, Terms, fill
from abduce.equations.kernels.variation import NUDGE, loosen, match, pick_node, typical


@inner
def _fill_holes(shape: Program, tree: Program, wrapped: int, terms: Terms, sheet: Floats, rules: Rules) -> bool:
    """With small terms, and one of them with the tree's node `wrapped` unless that is -1. False if it gets too long."""
    filling, holes, occurrences = program(), 0, 0
    for i in range(shape[0].size):
        if shape[i].op == HOLE:
            holes, occurrences = max(holes, shape[i].column + 1), occurrences + 1
        elif shape[i].free and uniform(rules) < 0.5:
            shape[i].weight *= around(rules, 1.5)
    taker = below(rules, holes) if wrapped >= 0 else -1
    natural = uniform(rules) < 0.4 or not rules.can_scale
    for hole in range(holes):
        if hole == taker:
            copy(filling, 0, tree, wrapped)
        elif uniform(rules) < 0.5:
            copy(filling, 0, terms.nodes, terms.entries[1 + below(rules, rules.columns)].start)
            if rules.allowed[DIV] and uniform(rules) < 0.2:
                join(filling, 0, DIV, 1, 1.0)
        elif uniform(rules) < 0.3:
            copy(filling, 0, tree, pick_node(tree, rules))
        else:
            copy(filling, 0, terms.nodes, terms.entries[early(rules, min(terms.counts[ENUMERATED], 400))].start)
        if tree[0].size + shape[0].size + occurrences * filling[0].size + 4 >= MAX_NODES:
            return False
        filling[0].weight = 1.0
        forward(filling, 0, sheet, rules)
        fill(shape, hole, filling, 0, 1.0 if natural else 0.7 * around(rules, 3.0) / typical(sheet, VALUES))
    return True


@inner
def apply_motif(tree: Program, at: int, motif: Any, terms: Terms, sheet: Floats, rules: Rules) -> int:
    """Wrap the node in a concept's motif, or bring the motif in on small terms."""
    shape, wraps = program(), uniform(rules) < 0.5
    copy(shape, 0, motif, 0)
    if not _fill_holes(shape, tree, at if wraps else -1, terms, sheet, rules):
        return -1
    draw, place = uniform(rules), at
    op = ADD if draw < 0.25 else MUL if draw < 0.55 else DIV
    if not wraps and draw < 0.7 and rules.allowed[op]:
        place = join(tree, at, op, 0, 1.0)
    replace(tree, place, shape, 0)
    match(tree, place if tree[at].op == ADD else at, sheet, rules)
    return 0


@inner
def start_afresh(tree: Program, motifs: Program, chosen: int, terms: Terms, sheet: Floats, rules: Rules) -> int:
    """Discard the formula for one shape, times a free power law or plus a constant. -1 chooses no motif but a term.

    A short law is often no small step from the approximations that fill a population.
    """
    shape = program()
    if chosen >= 0:
        copy(shape, 0, motifs[chosen], 0)
        if not _fill_holes(shape, tree, -1, terms, sheet, rules):
            return -1
    else:
        copy(shape, 0, terms.nodes, terms.entries[early(rules, terms.counts[ENUMERATED])].start)
        _rescale_leaves(shape, sheet, rules)
    copy(tree, 0, shape, 0)
    is_term = rules.allowed[ADD] and uniform(rules) < 0.35
    if rules.allowed[POW] and not is_term:
        forward(tree, 0, sheet, rules)
        tree[0].weight *= math.copysign(1.0, sheet[VALUES, 0])
        join(tree, 0, POW, 0, either_sign(rules) * (NUDGE if uniform(rules) < 0.5 else 1.0))
    if uniform(rules) < (0.5 if is_term else 0.9):
        loosen(tree, 0, rules)
    if is_term:
        join(tree, 0, ADD, 0, NUDGE)
    return 0


@inner
def _rescale_leaves(shape: Program, sheet: Floats, rules: Rules) -> None:
    forward(shape, 0, sheet, rules)
    factor = around(rules, 4.0)
    for i in range(shape[0].size if rules.can_scale else 0):
        if shape[i].op == VARIABLE:
            shape[i].weight *= factor / typical(sheet, VALUES + i)
