"""Mutation and crossover. Each takes a fitted program whose values are on the sheet, and edits it in place."""

import math

from abduce.equations.expression.tree import Floats
from abduce.equations.kernels.chance import around, below, choose, either_sign, uniform
from abduce.equations.kernels.compiling import inner
from abduce.equations.kernels.evaluation import forward
from abduce.equations.kernels.lanes import assign, dot
from abduce.equations.kernels.layout import (
    ADD,
    CONSTANT,
    COS,
    DIV,
    EXP,
    KEPT,
    LOG,
    MAX_NODES,
    MUL,
    POW,
    SIN,
    VALUES,
    VARIABLE,
    Program,
    Rules,
)
from abduce.equations.kernels.normal_form import exponent_of
from abduce.equations.kernels.surgery import copy, hoist, join, parent, program, replace, replace_by_leaf, second, wrap

NUDGE = 1.0 + 2.0**-20
"""Moves a weight off 1, or an exponent off a round number, which frees it."""
FAINT = 1e-7


@inner
def pick_node(tree: Program, rules: Rules) -> int:
    """Any node outside a template's scaffold; -1 if there is none."""
    count, chosen = 0, -1
    for at in range(tree[0].size):
        count += not tree[at].fixed
    mark = below(rules, count)
    for at in range(tree[0].size):
        if not tree[at].fixed:
            chosen = at if mark == 0 else chosen
            mark -= 1
    return chosen


@inner
def typical(sheet: Floats, row: int) -> float:
    """A size for the row's values that one huge value does not set."""
    a, b, c = 0.0, 0.0, 0.0
    for r in range(5):
        a, b, c = a + abs(sheet[row, r]), b + abs(sheet[row, r + 5]), c + abs(sheet[row, r + 10])
    size = 0.2 * max(min(a, b), min(max(a, b), c))
    return size if 0.0 < size < math.inf else 1.0


@inner
def match(tree: Program, at: int, sheet: Floats, rules: Rules) -> None:
    """Scale a new subtree to resemble row KEPT."""
    forward(tree, at, sheet, rules)
    sign = -1.0 if dot(sheet, (KEPT, VALUES + at)) < 0 else 1.0
    if rules.can_scale or tree[at].op == CONSTANT:
        tree[at].weight *= sign * typical(sheet, KEPT) / typical(sheet, VALUES + at)


@inner
def _fit_argument(tree: Program, at: int, sheet: Floats, rules: Rules) -> None:
    """Give the argument of the new function at `at` a scale at which the function does something."""
    op, power = tree[at].op, rules.power[tree[at].op]
    forward(tree, at + 1, sheet, rules)
    size = typical(sheet, VALUES + at + 1)
    if op == LOG or power == power:
        tree[at + 1].weight *= -1.0 if sheet[VALUES + at + 1, 0] < 0 else 1.0
        if op != LOG:
            return
    draw = uniform(rules)
    if draw < 0.4 or not rules.can_scale:
        if tree[at + 1].op != ADD:
            tree[at + 1].weight = math.copysign(1.0, tree[at + 1].weight)
    elif draw > 0.5 or not 0.01 < size < 30.0:
        tree[at + 1].weight *= around(rules, 4.0) * (2.0 if SIN <= op <= COS else 0.6) / size
    if op == EXP:
        tree[at + 1].weight *= either_sign(rules)
    if rules.allowed[ADD] and uniform(rules) < (0.4 if op == LOG else 0.2 if SIN <= op <= COS else 0.0):
        join(tree, at + 1, ADD, 0, 1.0 if op == LOG else 3.0 * uniform(rules) * either_sign(rules))


@inner
def apply_function(tree: Program, at: int, sheet: Floats, rules: Rules) -> int:
    """Wrap the node in a function, or exchange the function that it has."""
    op = choose(rules, rules.odds[1])
    if op < 0:
        return -1
    if rules.arity[tree[at].op] == 1 and uniform(rules) < 0.6:
        tree[at].op = op
        if uniform(rules) < 0.5:
            _fit_argument(tree, at, sheet, rules)
    else:
        wrap(tree, at, op)
        _fit_argument(tree, at, sheet, rules)
    if uniform(rules) < 0.7:
        match(tree, at, sheet, rules)
    if rules.allowed[ADD] and uniform(rules) < 0.15:
        join(tree, at, ADD, 0, -tree[at].weight if op == EXP else FAINT * typical(sheet, KEPT))
    return 0


@inner
def bend(tree: Program, at: int, sheet: Floats, rules: Rules) -> int:
    """Give the node one more constant that starts with no effect: a free exponent, an offset or a saturation."""
    draw = uniform(rules)
    if draw < 0.4 and rules.allowed[POW]:
        power = exponent_of(tree, at, rules)
        weight = tree[at].weight
        if power == power:
            hoist(tree, at, at + 1, 1.0)
        else:
            power, weight = 1.0, math.copysign(1.0, sheet[KEPT, 0])
            tree[at].weight *= weight
        join(tree, at, POW, 0, power * NUDGE)
        tree[at].weight = weight
    elif not rules.allowed[ADD]:
        return -1
    elif draw < 0.7:
        join(tree, at, ADD, 0, FAINT * typical(sheet, KEPT))
    elif draw < 0.9 or not rules.allowed[DIV]:
        shift = 1.0 if uniform(rules) < 0.4 else around(rules, 4.0) * typical(sheet, KEPT)
        join(tree, at, ADD, 0, shift * either_sign(rules))
        if uniform(rules) < 0.5:
            match(tree, at, sheet, rules)
    elif tree[0].size + tree[at].size + 3 <= MAX_NODES:
        twin = program()
        copy(twin, 0, tree, at)
        twin[0].weight *= 0.3 * around(rules, 3.0) / typical(sheet, KEPT)
        replace(tree, join(tree, join(tree, at, DIV, 0, 1.0), ADD, 0, 1.0), twin, 0)
    return 0


@inner
def loosen(tree: Program, at: int, rules: Rules) -> int:
    """Multiply the node by a power law in the positive columns, with every exponent free and near 0."""
    if not (rules.allowed[POW] and rules.allowed[MUL]):
        return -1
    while at and MUL <= tree[parent(tree, at)].op <= DIV and not tree[parent(tree, at)].fixed:
        at = parent(tree, at)
    share = min(1.0, 9.0 / rules.columns)
    for column in range(rules.columns):
        if (rules.positive >> column) & 1 and uniform(rules) < share and tree[0].size + 4 <= MAX_NODES:
            place = join(tree, at, MUL, 0, 1.0)
            replace_by_leaf(tree, place, VARIABLE, column, 1.0)
            join(tree, place, POW, 0, FAINT)
    return 0


@inner
def insert(tree: Program, at: int, source: Program, top: int, sheet: Floats, rules: Rules) -> int:
    """Put a subtree of another program in place of the node, or beside it under a binary operator."""
    if tree[0].size + source[top].size + 1 > MAX_NODES:
        return -1
    op = choose(rules, rules.odds[2])
    beside = op >= 0 and uniform(rules) < 0.65
    place = join(tree, at, op, below(rules, 4) == 0 and op != ADD, 1.0) if beside else at
    replace(tree, place, source, top)
    scaled = uniform(rules) < 0.6
    if tree[place].op != ADD and (beside or not scaled):
        tree[place].weight = either_sign(rules) if op == ADD else 1.0
    if scaled and beside and op == ADD:
        match(tree, place, sheet, rules)
        tree[place].weight *= either_sign(rules) * (0.2 * around(rules, 5.0) if rules.can_scale else 1.0)
    elif scaled:
        match(tree, at, sheet, rules)
    return 0


@inner
def remove(tree: Program, at: int, sheet: Floats, rules: Rules) -> int:
    """Replace the node by one of its descendants, or by a constant."""
    if tree[at].size > 1 and uniform(rules) < 0.8:
        draw = uniform(rules)
        kept = at + 1 + below(rules, tree[at].size - 1) if draw < 0.3 else at + 1
        if rules.arity[tree[at].op] == 2 and draw > 0.65:
            kept = second(tree, at)
        keeps_scale = tree[at].op == ADD and uniform(rules) < 0.5
        hoist(tree, at, kept, 1.0)
        if not keeps_scale and uniform(rules) < 0.75:
            match(tree, at, sheet, rules)
    else:
        replace_by_leaf(tree, at, CONSTANT, 0, 1.0)
        if uniform(rules) < 0.75:
            match(tree, at, sheet, rules)
    return 0


@inner
def exchange(tree: Program, at: int, sheet: Floats, rules: Rules) -> int:
    """Change a leaf's column or a binary operator."""
    node = tree[at]
    if node.size == 1:
        node.op, node.column = VARIABLE, below(rules, rules.columns)
    elif rules.arity[node.op] == 2:
        node.op = choose(rules, rules.odds[2])
        if node.op < 0:
            return -1
        if uniform(rules) < 0.3:
            left, right = program(), program()
            copy(left, 0, tree, at + 1)
            copy(right, 0, tree, second(tree, at))
            copy(tree, at + 1, right, 0)
            copy(tree, second(tree, at), left, 0)
        if node.op == ADD:
            tree[at + 1].weight *= either_sign(rules)
    else:
        return apply_function(tree, at, sheet, rules)
    if uniform(rules) < 0.5:
        match(tree, at, sheet, rules)
    return 0


@inner
def move(tree: Program, at: int, sheet: Floats, rules: Rules) -> int:
    """Take a term or a factor out and attach it elsewhere, which re-brackets the formula."""
    above = parent(tree, at)
    if above < 0 or not ADD <= tree[above].op <= DIV or tree[above].fixed:
        return -1
    op, moved = tree[above].op, program()
    copy(moved, 0, tree, at)
    if op == DIV and at == above + 1:
        op = MUL
        replace_by_leaf(tree, at, CONSTANT, 0, 1.0)
    else:
        hoist(tree, above, second(tree, above) if at == above + 1 else above + 1, tree[above].weight)
    if op != ADD and rules.allowed[MUL + DIV - op] and uniform(rules) < 0.25:
        op = MUL + DIV - op
    at = pick_node(tree, rules)
    forward(tree, at, sheet, rules)
    assign(sheet, (KEPT, VALUES + at))
    replace(tree, join(tree, at, op, 0, 1.0), moved, 0)
    if op != ADD and uniform(rules) < 0.5:
        match(tree, at, sheet, rules)
    return 0


@inner
def shake(tree: Program, rules: Rules) -> int:
    """Start the constants somewhere else."""
    share = uniform(rules)
    for at in range(tree[0].size):
        if tree[at].free and uniform(rules) < share:
            factor = around(rules, 4.0 if uniform(rules) < 0.8 else 100.0) * (-1.0 if uniform(rules) < 0.2 else 1.0)
            for i in range(tree[0].size):
                if i == at or (tree[at].tie and tree[i].tie == tree[at].tie):
                    tree[i].weight *= factor
    return 0
