"""The immutable expression tree, and its value in NumPy."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from abduce.equations.expression.operators import ADD, CONSTANT, DIV, HOLE, MUL, REGION, SUB, VARIABLE, Operator

Floats = NDArray[np.float64]


class Expr(NamedTuple):
    op: Operator
    args: tuple["Expr", ...] = ()
    value: float = 0.0
    """A constant's value, a variable's column, or a region's number."""
    exact: bool = False
    """An exact constant, such as 2 or 4*pi, is part of the form: it is never refitted."""
    name: str = ""
    """Of a hole, a region or a named constant. Constants of one name are one constant."""

    @property
    def column(self) -> int:
        return int(self.value)

    @property
    def is_number(self) -> bool:
        return self.op is CONSTANT and not self.name

    @property
    def is_free(self) -> bool:
        return self.op is CONSTANT and not self.exact

    def with_args(self, args: Sequence["Expr"]) -> "Expr":
        return Expr(self.op, tuple(args), self.value, self.exact, self.name)


def constant(value: float, name: str = "") -> Expr:
    return Expr(CONSTANT, (), float(value), False, name)


def exact(value: float) -> Expr:
    return Expr(CONSTANT, (), float(value), True)


def variable(column: int) -> Expr:
    return Expr(VARIABLE, (), int(column))


def hole(name: str) -> Expr:
    return Expr(HOLE, name=name)


def call(op: Operator, *args: Expr) -> Expr:
    return Expr(op, args)


def total(terms: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: call(ADD, a, b), terms) if terms else exact(0)


def product(factors: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: call(MUL, a, b), factors) if factors else exact(1)


def walk(expr: Expr) -> Iterator[Expr]:
    """Every subtree, parents first and then left to right."""
    stack = [expr]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.args))


def size(expr: Expr) -> int:
    return 1 + sum(map(size, expr.args))


def columns_of(expr: Expr) -> set[int]:
    return {node.column for node in walk(expr) if node.op is VARIABLE}


def transform(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Apply `change` to every node, children first and left to right."""
    return change(expr.with_args([transform(arg, change) for arg in expr.args]) if expr.args else expr)


def substitute(expr: Expr, leaves: Sequence[Expr]) -> Expr:
    """Put `leaves[i]` wherever column i stands."""
    return transform(expr, lambda node: leaves[node.column] if node.op is VARIABLE else node)


def without_regions(expr: Expr) -> Expr:
    """A filled template as a plain formula. A part that only adds 0, or multiplies by 1, is left out."""

    def is_idle(part: Expr, op: Operator) -> bool:
        return part.op is REGION and part.args[0] == exact(op in (MUL, DIV))

    def without_idle_part(node: Expr) -> Expr:
        if node.op in (ADD, SUB, MUL, DIV) and is_idle(node.args[1], node.op):
            return node.args[0]
        if node.op in (ADD, SUB, MUL) and is_idle(node.args[0], node.op):
            return call(MUL, exact(-1), node.args[1]) if node.op is SUB else node.args[1]
        return node

    return transform(transform(expr, without_idle_part), lambda node: node.args[0] if node.op is REGION else node)


def free_constants(expr: Expr) -> list[Expr]:
    """The fitted constants, left to right; a named one counts once."""
    found: dict[object, Expr] = {}
    for position, node in enumerate(walk(expr)):
        if node.is_free:
            found.setdefault(node.name or position, node)
    return list(found.values())


def with_constants(expr: Expr, values: Sequence[float] | Floats) -> Expr:
    """Give new values to the constants that `free_constants` lists."""
    supply = iter(values)
    named: dict[str, float] = {}

    def refill(node: Expr) -> Expr:
        if not node.is_free:
            return node
        if not node.name:
            return constant(next(supply))
        if node.name not in named:
            named[node.name] = next(supply)
        return constant(named[node.name], node.name)

    return transform(expr, refill)


class _NumPy:
    def __getattr__(self, name: str) -> Any:
        if name == "erf":
            from scipy.special import erf

            return erf
        return getattr(np, name)


NUMPY = _NumPy()


def fold(expr: Expr, m: Any, leaf: Callable[[Expr], Any]) -> Any:
    """The value of `expr` in the namespace `m`, given the value of each leaf."""
    if not expr.args:
        return leaf(expr)
    return expr.op.value(m, *[fold(arg, m, leaf) for arg in expr.args])


def evaluate(expr: Expr, X: Floats) -> Floats:
    """The formula on each row of X. Outside its domain it is NaN or infinite, as in mathematics."""
    with np.errstate(all="ignore"):
        values = fold(expr, NUMPY, lambda node: X[:, node.column] if node.op is VARIABLE else np.float64(node.value))
        return values + np.zeros(len(X))
