"""How surprising a formula is as a law, in nats, before any data are seen.

Laws from theory have only exact constants. Empirical laws have fitted ones, and then their units are arbitrary: a
coefficient is expected wherever a change of units would bring one in, and it is its absence that surprises.
"""

import math

from abduce.equations.expression import operators as ops
from abduce.equations.expression.numbers import closed_form
from abduce.equations.expression.terms import summands
from abduce.equations.expression.tree import Expr, columns_of, free_constants, walk

NATS_PER_NODE = 2.3
"""At this rate the operators' prices make a prefix code, so a lucky fit cannot repay its length."""
_EMPIRICAL, _CONSTANT, _MISSING_COEFFICIENT = 2.5, 1.5, 2.5
"""For having fitted constants at all; for each one's order of magnitude; for each that is expected and absent."""
_PATCH = 3.5
"""Approximations use a column again and again with new constants. Only the first repeats are a surprise."""
_NESTING = 3.5
"""Laws seldom put one transcendental function inside another, and approximations often do."""
_STRAIGHT_LINE, _POWER_LAW, _TEXTBOOK_CURVE = 7.5, 5.5, 3.0
"""The head start of the forms that anyone would try first on one column. A curve is a + b*f(c*x)."""
_SUMS, _PRODUCTS = (ops.ADD, ops.SUB), (ops.MUL, ops.DIV)
_ALGEBRAIC = (*_SUMS, *_PRODUCTS, ops.SQUARE, ops.CUBE, ops.SQRT, ops.ABS, ops.REGION)


def form_nats(expr: Expr, columns: int) -> float:
    """For a table with this many columns."""
    used = len(columns_of(expr))
    repeats = sum(node.op is ops.VARIABLE for node in walk(expr)) - used
    # Which columns it uses, any number of them being as likely as another; then roughly where each one goes.
    choice = math.log(math.comb(columns, used)) + 0.5 * math.lgamma(used + 1) + repeats * math.log(max(used, 1))
    nats = choice + _shape_nats(expr, is_nested=False)
    if fitted := len(free_constants(expr)):
        patches = math.sqrt(repeats) * max(fitted - 2, 0)
        nats += _EMPIRICAL + _MISSING_COEFFICIENT * _missing_coefficients(expr) + _PATCH * patches
    if used + repeats <= 1:
        return nats - _head_start(expr)
    # A sum of such forms, one for each column, has a head start too.
    terms = summands(expr)
    is_additive = not repeats and all(len(columns_of(term)) <= 1 for term in terms)
    return nats - (min(_POWER_LAW, *map(_head_start, terms)) if is_additive else 0.0)


def _missing_coefficients(expr: Expr) -> int:
    """New units scale each outermost term, and each transcendental function's argument but a logarithm's."""
    functions = [node for node in walk(expr) if _is_transcendental(node) and node.op is not ops.LOG]
    arguments = [node.args[-1] for node in functions if not node.args[0].is_free]
    inner = [term for argument in arguments for term in summands(argument) if columns_of(term)]
    # An exact offset counts twice, which undoes the idiom's discount.
    return sum((1 + term.exact) * (not _has_coefficient(term)) for term in [*summands(expr), *inner])


def _shape_nats(node: Expr, *, is_nested: bool) -> float:
    nats, args = NATS_PER_NODE * node.op.price, node.args
    if node.op is ops.CONSTANT:
        form = closed_form(node.value) if node.exact else None
        return nats + 0.5 * min(form.surprise, 12.0) if form else _CONSTANT
    if node.op in _PRODUCTS and any(arg.is_free for arg in args):
        nats = 0.0
    elif node.op in _SUMS and any(arg.exact and abs(arg.value) == 1 for arg in args):
        # A correction to 1 is the commonest idiom of all.
        nats -= NATS_PER_NODE
    elif node.op in (*_SUMS, *_PRODUCTS) and args[0].op is args[1].op is ops.SQUARE:
        # The square of a ratio, or a norm: one idea, written twice.
        nats -= 0.8 * NATS_PER_NODE
    elif node.op is ops.SQRT and args[0].op in _SUMS and any(map(_is_square, summands(args[0]))):
        nats -= NATS_PER_NODE
    elif node.op is ops.POW and columns_of(args[1]):
        nats += _NESTING if columns_of(args[0]) else NATS_PER_NODE * (ops.EXP.price - ops.POW.price)
    if node.op is ops.DIV and args[1].op in (ops.SIN, ops.COS, ops.LOG):
        # It has a pole, which fits a few odd rows at the edge of the data better than it should.
        nats += NATS_PER_NODE
    is_transcendental = _is_transcendental(node)
    nats += _NESTING * (is_transcendental and is_nested)
    return nats + sum(_shape_nats(arg, is_nested=is_nested or is_transcendental) for arg in args)


def _head_start(expr: Expr) -> float:
    """For a formula that holds one column once, or none."""
    steps = [node for node in walk(expr) if node.args and node.op is not ops.REGION]
    bends = [node for node in steps if node.op not in _SUMS and node.op is not ops.MUL]
    if not bends:
        return _STRAIGHT_LINE
    if len(bends) > 1 or any(arg.op in _SUMS for arg in bends[0].args):
        return 0.0
    bend = bends[0]
    is_power = bend.op in (ops.DIV, ops.SQUARE, ops.CUBE, ops.SQRT) or (bend.op is ops.POW and bend.args[1].is_number)
    if is_power and expr.op not in _SUMS:
        return _POWER_LAW
    return _TEXTBOOK_CURVE if is_power or bend.op in (ops.POW, ops.EXP, ops.LOG) else 0.0


def _has_coefficient(term: Expr) -> bool:
    """Whether a fitted constant can scale it."""
    if term.op in _SUMS:
        return all(map(_has_coefficient, term.args))
    scales = term.op in _PRODUCTS or term.op.power is not None or term.op is ops.REGION
    return term.is_free or any(map(_has_coefficient, term.args if scales else term.args[: term.op is ops.POW]))


def _is_square(term: Expr) -> bool:
    return term.op is ops.SQUARE or (term.op in _PRODUCTS and all(map(_is_square, term.args)))


def _is_transcendental(node: Expr) -> bool:
    return bool(node.args) and node.op not in _ALGEBRAIC and not (node.op is ops.POW and node.args[1].exact)
