"""Where a formula's decimals stand, and how many digits they need."""

import math

from abduce.equations.expression import operators as ops
from abduce.equations.expression.algebra import Algebra
from abduce.equations.expression.numbers import closed_form
from abduce.equations.expression.terms import is_sum, summands
from abduce.equations.expression.tree import Expr, Floats, call, constant, exact, free_constants, transform

_TELLING_DIGITS = 3
"""A spelling that saves this many digits is no accident."""


def shortest_decimal(value: float, slack: float) -> tuple[int, float]:
    """The fewest digits that keep the relative error within `slack`, and the number that they spell."""
    spellings = ((digits, float(f"{value:.{digits - 1}e}")) for digits in range(1, 17))
    return next((spelling for spelling in spellings if abs(spelling[1] - value) <= slack * abs(value)), (17, value))


def leading(term: Expr) -> Expr:
    """Where a term's coefficient stands."""
    return leading(term.args[0]) if term.op in (ops.MUL, ops.DIV) else term


def with_short_decimals(expr: Expr, slacks: Floats) -> Expr:
    """x/3.7 for 0.27027027*x, (v/343)**2 for 8.49986e-6*v**2, and exp(x + 1.1) for 3.0041660*exp(x).

    `slacks` are the relative errors that `free_constants(expr)` may have.
    """
    slack_of = {
        node: slack for node, slack in zip(free_constants(expr), slacks, strict=True) if node.value and not node.name
    }

    def into_exponent(node: Expr) -> Expr:
        number = leading(node)
        if node.op is not ops.MUL or node.args[1].op is not ops.EXP or number not in slack_of or number.value <= 0:
            return node
        offset, slack = math.log(number.value), slack_of[number]
        digits, short = shortest_decimal(offset, slack / abs(offset or 1))
        if digits >= shortest_decimal(number.value, slack)[0] - _TELLING_DIGITS:
            return node
        shift = exact(short) if short.is_integer() else constant(offset)
        growth = call(ops.EXP, Algebra().simplify(call(ops.ADD, node.args[1].args[0], shift)))
        return growth if node.args[0] is number else call(ops.MUL, _without_leading(node.args[0]), growth)

    def below_the_bar(node: Expr) -> Expr:
        if node.op is not ops.MUL or node.args[0] not in slack_of:
            return node
        value, slack, rest = node.args[0].value, slack_of[node.args[0]], node.args[1]
        spellings = {1 / value: call(ops.DIV, rest, constant(1 / value))}
        if rest.op is ops.SQUARE and value > 0:
            spellings[value**-0.5] = call(ops.SQUARE, call(ops.DIV, rest.args[0], constant(value**-0.5)))
        best = min(spellings, key=lambda number: shortest_decimal(number, slack))
        is_telling = shortest_decimal(best, slack)[0] <= shortest_decimal(value, slack)[0] - _TELLING_DIGITS
        return spellings[best] if is_telling else node

    return transform(transform(expr, into_exponent), below_the_bar)


def _without_leading(term: Expr) -> Expr:
    first, rest = term.args
    if first.args:
        return call(term.op, _without_leading(first), rest)
    return rest if term.op is ops.MUL else call(ops.DIV, exact(1), rest)


def in_one_style(expr: Expr, frees_exponents: bool) -> Expr:
    """In a formula with decimals, people write 0.3*x + 0.5*y for 0.3*x + y/2, and x**0.6 for x**(3/5)."""

    def visit(node: Expr, is_beside_decimal: bool = False) -> Expr:
        if node.exact:
            form = closed_form(node.value)
            if not form or not form.is_decimal:
                return node
            return constant(node.value) if is_beside_decimal or form.denominator > 8 else node
        if is_sum(node):
            is_beside_decimal |= any(leading(term).is_free for term in summands(node))
            return node.with_args([visit(arg, is_beside_decimal) for arg in node.args])
        if node.op is ops.POW and (exponent := node.args[1]).exact:
            is_fifth = abs(5 * exponent.value - round(5 * exponent.value)) < 1e-9
            exponent = visit(exponent, True) if is_fifth and frees_exponents else exponent
            return node.with_args([visit(node.args[0]), exponent])
        leads = is_beside_decimal and node.op in (ops.MUL, ops.DIV)
        return node.with_args([visit(arg, leads and not i and not is_sum(arg)) for i, arg in enumerate(node.args)])

    return visit(expr)
