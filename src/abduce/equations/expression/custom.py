"""The user's own operators. One that has a formula is evaluated, differentiated, stored and exported through it."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.parsing import parse
from abduce.equations.expression.tree import (
    NUMPY,
    Expr,
    call,
    columns_of,
    evaluate,
    exact,
    fold,
    substitute,
    transform,
)
from abduce.errors import InputError

PRICE = 1.5
"""As cheap as exp: the user expects to see it."""
PROBES = np.array([[-7.3, -2.1, -0.9, -0.31, 0.0, 0.013, 0.27, 0.83, 1.0, 1.9, 4.7, 31.0]]).T
_HEAD = re.compile(r"\s*(\w+)\s*\(([^()]*)\)\s*=(?!=)(.*)", re.DOTALL)


@dataclass(frozen=True, eq=False, repr=False)
class Custom(ops.Operator):
    definition: str | None = None
    """Such as "sat(t) = t/(1+t)". None for a function that no formula describes."""
    body: Expr | None = None
    """The definition's right side, in which column i is argument i."""
    source: tuple[Any, ...] = ()
    """The call that makes it again in another process."""

    def __reduce__(self) -> tuple[Any, ...]:
        return self.source


def probes(arity: int) -> np.ndarray:
    """Rows of arguments on which functions are compared."""
    return np.stack(np.meshgrid(*[PROBES[:, 0]] * arity), axis=-1).reshape(-1, arity)


def read_definition(text: str, example: str) -> tuple[str, list[str], Expr]:
    """The name, parameters and body of "name(a, b) = formula". Its numbers are never fitted."""
    match = _HEAD.fullmatch(text[:5000])
    parameters = [name.strip() for name in match[2].split(",")] if match else []
    if not match or not all(name.isidentifier() for name in [match[1], *parameters]):
        raise InputError(f"cannot read the definition {text[:200]!r}; write it like {example!r}")
    if len(set(parameters)) < len(parameters):
        raise InputError(f"the definition of {match[1]} names an argument twice")
    return match[1], parameters, transform(parse(text[match.start(3) :].strip(), parameters), _plainly)


def _plainly(node: Expr) -> Expr:
    if node.op is ops.POW and node.args[1].is_number:
        named = {2.0: ops.SQUARE, 3.0: ops.CUBE, 0.5: ops.SQRT}.get(node.args[1].value)
        return call(named, node.args[0]) if named else node
    return exact(node.value) if node.is_number else node


@cache
def define(text: str) -> ops.Operator:
    """The operator of a definition such as "sat(t) = t/(1+t)". One text always gives the same object."""
    name, parameters, body = read_definition(text, "sat(t) = t/(1+t)")
    arity = len(parameters)
    if arity > 2:
        raise InputError(f"an operator takes one or two arguments, and {name} takes {arity}")
    if not columns_of(body):
        raise InputError(f"the operator {name} does not use its arguments")
    if name in ops.BY_NAME:
        builtin, X = ops.BY_NAME[name], probes(arity)
        with np.errstate(all="ignore"):
            if builtin.arity == arity and np.allclose(builtin.value(NUMPY, *X.T), evaluate(body, X), equal_nan=True):
                return builtin
        raise InputError(f"{name} is a built-in operator; give yours another name")

    def leaves(m: Any, args: Sequence[Any]) -> Callable[[Expr], Any]:
        return lambda node: args[node.column] if node.op is ops.VARIABLE else _number(m, args[0], node)

    def value(m: Any, *args: Any) -> Any:
        return fold(body, m, leaves(m, args))

    def slopes(m: Any, _: Any, *args: Any) -> tuple[Any, ...]:
        found = differentiate(body, m, leaves(m, args), lambda node: node.column if node.op is ops.VARIABLE else None)
        return tuple(found[1].get(column, 0.0) for column in range(arity))

    traits = symmetries(lambda a: value(NUMPY, a)) if arity == 1 else {}
    return Custom(name, arity, value, slopes, PRICE, **traits, definition=text, body=body, source=(define, (text,)))


def _number(m: Any, like: Any, node: Expr) -> Any:
    """In NumPy or in the kernels' vectors. Other namespaces get the operator `inlined`."""
    return np.float64(node.value) if m is NUMPY else like.like(node.value)


def symmetries(function: Callable[[Any], Any]) -> dict[str, Any]:
    """The `parity` and `power` of a unary operator, where it has them at every size of argument."""
    sizes = 1.37 * 10.0 ** np.linspace(-12, 12, 97)
    with np.errstate(all="ignore"):
        above, below = function(sizes), function(-sizes)
        power = round(float(np.log(above[60] / above[48]) / np.log(sizes[60] / sizes[48])), 12)
        scaled = [side / sizes**power for side in (above, below)]
    mirrors = {"even": above, "odd": -above}
    parity = next((name for name, image in mirrors.items() if np.allclose(below, image, 1e-12, 0, True)), None)
    is_power = np.isfinite(scaled[0]).all() and all(np.allclose(side, side[48], 1e-9, 0, True) for side in scaled)
    return {"parity": parity, "power": power if is_power else None}


def differentiate(
    expr: Expr, m: Any, leaf: Callable[[Expr], Any], key: Callable[[Expr], Hashable | None]
) -> tuple[Any, dict[Hashable, Any]]:
    """The value of `expr` in the namespace `m`, and its slope by each leaf that has a `key`."""
    if not expr.args:
        return leaf(expr), {} if (name := key(expr)) is None else {name: 1.0}
    args, inner = zip(*(differentiate(arg, m, leaf, key) for arg in expr.args), strict=True)
    result = expr.op.value(m, *args)
    if expr.op is ops.COND:
        # The branch that is not taken may be NaN, which a factor of 0 would let through.
        return result, {name: m.where(args[0] > 0, slope, 0) for name, slope in inner[1].items()}
    slopes: dict[Hashable, Any] = {}
    for outer, found in zip(expr.op.slopes(m, result, *args) if any(inner) else (), inner, strict=False):
        for name, slope in found.items():
            slopes[name] = slopes[name] + outer * slope if name in slopes else outer * slope
    return result, slopes


def inlined(expr: Expr) -> Expr:
    """The same function in built-in operators, but for the user's functions that have no formula."""

    def written_out(node: Expr) -> Expr:
        return substitute(node.op.body, node.args) if isinstance(node.op, Custom) and node.op.body else node

    return transform(expr, written_out)
