"""A term is a coefficient times powers of bases. Its numbers remember whether they were fitted."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.numbers import closed_form
from abduce.equations.expression.tree import Expr, constant, exact


class Exact(float):
    """A number that was not fitted. Arithmetic with a fitted number gives a fitted one."""

    __slots__ = ()

    def __add__(self, other: float) -> float:
        return Exact(float(self) + other) if type(other) is Exact else float(self) + other

    def __mul__(self, other: float) -> float:
        return Exact(float(self) * other) if type(other) is Exact else float(self) * other

    def __truediv__(self, other: float) -> float:
        return Exact(float(self) / other) if type(other) is Exact else float(self) / other

    def __neg__(self) -> "Exact":
        return Exact(-float(self))

    def __abs__(self) -> "Exact":
        return Exact(math.fabs(self))


ZERO, HALF, ONE, TWO = Exact(0), Exact(0.5), Exact(1), Exact(2)


class Term(NamedTuple):
    coefficient: float
    factors: dict[Expr, float]
    """The exponent of each base."""

    def __neg__(self) -> "Term":
        return Term(-self.coefficient, self.factors)

    def times(self, other: "Term") -> "Term":
        factors = self.factors.copy()
        for base, exponent in other.factors.items():
            if (present := factors.get(base)) is None:
                factors[base] = exponent
            elif not math.fabs(total := present + exponent) < 1e-13:
                factors[base] = total
            else:
                del factors[base]
        return Term(self.coefficient * other.coefficient, factors)

    def scaled(self, factor: float) -> "Term":
        return Term(self.coefficient * factor, self.factors)

    def to_the(self, exponent: float) -> "Term":
        """Right for a whole exponent, or where every base is positive."""
        value = self.coefficient
        if value != 1:
            with np.errstate(all="ignore"):
                power = float(np.float64(value) ** exponent)
            value = Exact(power) if isinstance(value, Exact) and isinstance(exponent, Exact) else power
        return Term(value, {base: raised for base, e in self.factors.items() if (raised := e * exponent)})

    def over(self, other: "Term") -> "Term":
        inverse = ONE / other.coefficient if other.coefficient else math.inf
        return self.times(Term(inverse, {base: -e for base, e in other.factors.items()}))

    def without(self, *bases: Expr) -> "Term":
        return Term(self.coefficient, {base: e for base, e in self.factors.items() if base not in bases})


def is_whole(number: float) -> bool:
    return isinstance(number, Exact) and number.is_integer()


def is_root(number: float) -> bool:
    """Such as sqrt(2*pi)."""
    form = closed_form(number) if isinstance(number, Exact) else None
    return form is not None and form.root


def is_rational(number: float) -> bool:
    form = closed_form(number) if isinstance(number, Exact) else None
    return form is not None and form.is_rational


def is_sum(expr: Expr) -> bool:
    return expr.op is ops.ADD or expr.op is ops.SUB


def summands(expr: Expr) -> list[Expr]:
    """The terms of a sum as they are written, without their signs."""
    return [term for arg in expr.args for term in summands(arg)] if is_sum(expr) else [expr]


@lru_cache(1024, typed=True)
def number(value: float) -> Expr:
    form = closed_form(value) if isinstance(value, Exact) else None
    return exact(math.copysign(form.value, value) + 0.0) if form else constant(value)


@lru_cache(4096)
def order(expr: Expr) -> tuple[Any, ...]:
    """A key that sorts bases the same way in every process: columns first."""
    return expr.op is not ops.VARIABLE, expr.op.name, expr.name, expr.value, tuple(map(order, expr.args))
