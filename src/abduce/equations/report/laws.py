"""A formula and its constants, typeset for the report."""

import math
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from markupsafe import Markup

from abduce.equations.export.typeset import MATHML, typeset_decimal, typeset_name, typeset_terms
from abduce.equations.expression.printing import decimal
from abduce.equations.expression.tree import Expr, free_constants, transform
from abduce.equations.result import Formula, Result
from abduce.equations.summary import Constant

_WRAP = Markup("<wbr>")
"""Browsers break no line within a <math>, so each term is one of its own."""


class Estimate(NamedTuple):
    symbol: Markup
    group: str | None
    value: Markup
    """With its standard error, if it has one."""
    share: float | None
    """The error over the value."""
    unit: str


def maths(content: str) -> Markup:
    """`content` comes from the typesetter, which escapes names."""
    return Markup(f'<math displaystyle="true">{content}</math>')


def formula_maths(result: Result, expr: Expr, precision: int | None = None) -> Markup:
    return _WRAP.join(map(maths, typeset_terms(expr, result.names, MATHML, precision)))


def equation(result: Result, expr: Expr, precision: int | None = None) -> Markup:
    left = maths(f'{typeset_name(result.target, MATHML)}<mo form="infix">=</mo>')
    return _WRAP.join([left, formula_maths(result, expr, precision)])


def lettered(result: Result, formula: Formula) -> Expr:
    """The formula with a symbol for each fitted constant: its own name, or c1, c2, ..."""
    taken = [*result.names, result.target, *(node.name for node in free_constants(formula.expr))]
    stems = {name.rstrip("0123456789_") for name in taken}
    letter, numbers = next((letter for letter in "ckabpqθ" if letter not in stems), "const"), count(1)

    def named(node: Expr) -> Expr:
        return node._replace(name=f"{letter}{next(numbers)}") if node.is_free and not node.name else node

    return transform(formula.expr, named)


def estimates(result: Result, formula: Formula, listed: Sequence[Constant]) -> list[Estimate]:
    """`listed` are the first of `constants(result, formula)`."""
    unnamed = (
        symbol.name
        for symbol, node in zip(free_constants(lettered(result, formula)), free_constants(formula.expr), strict=True)
        if not node.name
    )
    found = []
    for constant in listed:
        (name, value, error, unit, group), is_uncertain = constant, constant.is_uncertain
        symbol = maths(typeset_name(name or next(unnamed), MATHML))
        text = with_error(value, error) if is_uncertain else typeset_decimal(decimal(value).removesuffix(".0"), MATHML)
        found.append(
            Estimate(symbol, group, maths(text), error / (abs(value) or 1e-300) if is_uncertain else None, unit)
        )
    return found


def with_error(value: float, error: float) -> str:
    """The error to two digits and the value to the same place, under one power of ten."""
    if not error < 100 * abs(value):
        return typeset_decimal(f"{value:.3g}", MATHML)
    last = math.floor(math.log10(float(f"{error:.1e}"))) - 1
    power = math.floor(math.log10(max(abs(value), error)))
    power = 0 if power >= -3 and last <= 0 and power < 6 else power
    both = "<mo>±</mo>".join(typeset_decimal(f"{x / 10.0**power:.{power - last}f}", MATHML) for x in (value, error))
    return MATHML.brackets % both + MATHML.times + typeset_decimal(f"1e{power}", MATHML) if power else both
