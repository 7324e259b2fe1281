"""Formulas as SymPy expressions.

SymPy asks of whatever it builds whether the parts are real or positive, and may expand them for minutes to find out. So
it does the arithmetic with a stand-in for all that is in brackets, and the stand-ins are then filled in unevaluated.
"""

from collections.abc import Mapping, Sequence
from functools import cmp_to_key
from typing import Any

import sympy

from abduce.equations.expression import operators as ops
from abduce.equations.expression.custom import inlined
from abduce.equations.expression.numbers import closed_form
from abduce.equations.expression.terms import is_sum
from abduce.equations.expression.tree import Expr, walk, without_regions


class _SymPy:
    """NumPy's names for SymPy's functions."""

    pow, abs, minimum, maximum = sympy.Pow, sympy.Abs, sympy.Min, sympy.Max

    @staticmethod
    def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
        return sympy.Piecewise((chosen, condition), (otherwise, True))

    def cbrt(self, a: Any) -> Any:
        # SymPy's own cube root of a negative number is complex.
        return self.sign(a) * self.abs(a) ** sympy.Rational(1, 3)

    @staticmethod
    def log10(a: Any) -> Any:
        return sympy.log(a, 10)

    def __getattr__(self, name: str) -> Any:
        return getattr(sympy, name)


def to_sympy(expr: Expr, names: Sequence[str], *, symbols: bool = False) -> sympy.Expr:
    """Columns become plain symbols, whatever SymPy means by their names. `symbols` does the same to named constants."""
    stand_ins: dict[sympy.Expr, sympy.Dummy] = {}

    def leaf(node: Expr) -> sympy.Expr:
        if node.op is ops.VARIABLE:
            return sympy.Symbol(names[node.column])
        if node.op is ops.HOLE or (node.name and symbols):
            return sympy.Symbol(node.name)
        form = closed_form(node.value) if node.exact else None
        if form is None:
            return sympy.Float(node.value, precision=53)
        value = sympy.Rational(form.numerator, form.denominator) * sympy.pi**form.pi_power
        return (-1 if node.value < 0 else 1) * (sympy.sqrt(value) if form.root else value)

    def bracketed(value: sympy.Expr) -> sympy.Expr:
        number, rest = value.as_coeff_Mul()
        return value if rest.is_Atom else number * stand_ins.setdefault(rest, sympy.Dummy())

    def built(node: Expr) -> sympy.Expr:
        if not node.args:
            return leaf(node)
        args = [built(arg) for arg in node.args]
        if not is_sum(node):
            args = [arg if _is_product(node) and not arg.is_Add else bracketed(arg) for arg in args]
        compared = node.args[: {ops.COND: 1, ops.GREATER: 2}.get(node.op, 0)]
        if any(part.op in (ops.COND, ops.GREATER) for arg in compared for part in walk(arg)):
            # A Piecewise compares each branch of one within its condition, and raises on a branch that is not real.
            test, chosen = args if node.op is ops.COND else (args[0] - args[1], 1)
            return sympy.Heaviside(test, 0) * chosen
        return sympy.sympify(node.op.value(_SymPy(), *args))

    outline = built(without_regions(inlined(expr)))
    with sympy.evaluate(False):
        return _filled(outline, {stand_in: value for value, stand_in in stand_ins.items()})


def _is_product(node: Expr) -> bool:
    is_whole_power = node.op is ops.POW and node.args[1].exact and node.args[1].value.is_integer()
    return is_whole_power or node.op in (ops.MUL, ops.DIV, ops.SQUARE, ops.CUBE)


def _filled(outline: sympy.Expr, values: Mapping[sympy.Dummy, sympy.Expr]) -> sympy.Expr:
    if outline in values:
        return _filled(values[outline], values)
    args = [_filled(arg, values) for arg in outline.args]
    if outline.is_Add or outline.is_Mul:
        # Flat and in SymPy's own order, so that it equals the same formula typed in.
        args = sorted((part for arg in args for part in outline.make_args(arg)), key=cmp_to_key(sympy.Basic.compare))
    return outline.func(*args) if args else outline
