"""A formula as a form: every constant has a name, so that it can differ by group, be shared, or be fixed."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.terms import is_sum, summands
from abduce.equations.expression.tree import Expr, Floats, call, constant, exact, free_constants, transform, walk


class Form(NamedTuple):
    expr: Expr
    defaults: dict[str, float]
    """The exact value of each constant that was added to the formula, in case it differs by group."""
    origin: int = 0

    @property
    def names(self) -> list[str]:
        return [node.name for node in free_constants(self.expr)]

    @property
    def values(self) -> Floats:
        return np.array([node.value for node in free_constants(self.expr)])

    @property
    def shape(self) -> Expr:
        return transform(self.expr, lambda node: constant(0.0, node.name) if node.is_free else node)

    def fixing(self, name: str) -> "Form":
        """With one added constant back at its default."""
        return self.holding({name: self.defaults[name]})

    def holding(self, values: Mapping[str, float]) -> "Form":
        fixed = transform(self.expr, lambda node: exact(values[node.name]) if node.name in values else node)
        return self._replace(expr=transform(fixed, _without_neutral))


def _without_neutral(node: Expr) -> Expr:
    if node.op is ops.MUL and node.args[0] == exact(1):
        return node.args[1]
    return node.args[0] if node.op is ops.ADD and node.args[1] == exact(0) else node


_ADDED = "+"
"""Marks a constant between `loosened` and `form_of`; no template can spell this name."""


def form_of(expr: Expr, origin: int = 0) -> Form:
    numbers, defaults = count(), {}

    def name(node: Expr) -> Expr:
        if not node.is_free or node.name not in ("", _ADDED):
            return node
        named = constant(node.value, f"#{next(numbers)}")
        if node.name:
            defaults[named.name] = node.value
        return named

    return Form(transform(expr, name), defaults, origin)


def loosened(expr: Expr) -> Expr:
    """With the constants that one group's fit may have lost: factors of 1, exact coefficients and an offset of 0."""
    if any(node.op is ops.REGION for node in walk(expr)):
        return transform(expr, lambda node: node.with_args([loosened(node.args[0])]) if node.op is ops.REGION else node)
    loose = _loose_sum(expr)
    has_offset = any(term.op is ops.CONSTANT for term in summands(loose))
    return loose if has_offset else call(ops.ADD, loose, constant(0.0, _ADDED))


def _loose_sum(expr: Expr) -> Expr:
    if is_sum(expr):
        return expr.with_args([_loose_sum(arg) for arg in expr.args])
    loose = _loose_product(expr, frees=not _has_coefficient(expr))
    return loose if _has_coefficient(loose) else call(ops.MUL, constant(1.0, _ADDED), loose)


def _has_coefficient(expr: Expr) -> bool:
    return any(map(_has_coefficient, expr.args)) if expr.op in (ops.MUL, ops.DIV) else expr.is_free


def _loose_product(expr: Expr, *, frees: bool) -> Expr:
    if expr.op is ops.CONSTANT:
        return constant(expr.value, _ADDED) if frees and expr.exact else expr
    if expr.op in (ops.MUL, ops.DIV):
        first = _loose_product(expr.args[0], frees=frees)
        frees = frees and not _has_coefficient(first)
        return expr.with_args([first, _loose_product(expr.args[1], frees=frees)])
    if is_sum(expr):
        # The term's own coefficient scales this sum, so one of its terms stays as it is.
        last = max(expr.args, key=lambda arg: arg.op is not ops.CONSTANT)
        return expr.with_args(
            [_loose_product(arg, frees=False) if arg is last else _loose_sum(arg) for arg in expr.args]
        )
    if expr.op.arity == 1 and expr.op.power is None and expr.op is not ops.LOG:
        return expr.with_args([_loose_sum(expr.args[0])])
    return expr.with_args([_loose_product(arg, frees=False) for arg in expr.args])


def renamed(expr: Expr, varying: Sequence[str], taken: Sequence[str]) -> tuple[Expr, list[str]]:
    """For the user: the constants that differ are c1, c2, ..., and only a template's others keep their names."""
    used = {*taken, *(node.name for node in walk(expr))}
    fresh = (name for number in count(1) if (name := f"c{number}") not in used)
    names = {name: next(fresh) if name.startswith("#") else name for name in varying}

    def rename(node: Expr) -> Expr:
        return node._replace(name=names.get(node.name, "" if node.name.startswith("#") else node.name))

    return transform(expr, rename), list(names.values())
