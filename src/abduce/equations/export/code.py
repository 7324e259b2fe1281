"""What the exports to code share: a SymPy tree that computes what `predict` does, and names that are safe in code."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import sympy

from abduce.equations.expression import operators as ops
from abduce.equations.expression.custom import Custom, inlined
from abduce.equations.expression.printing import decimal
from abduce.equations.expression.tree import (
    Expr,
    call,
    columns_of,
    evaluate,
    exact,
    fold,
    transform,
    walk,
    without_regions,
)
from abduce.errors import InputError


class _Calls:
    """Functions under NumPy's names, of which SymPy knows nothing."""

    pow = sympy.Pow

    @staticmethod
    def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
        if condition.is_Relational:
            return sympy.Function("where")(condition, chosen, otherwise)
        return sympy.sympify(chosen if condition else otherwise)

    def __getattr__(self, name: str) -> Any:
        return sympy.Function(name)


def written_out(expr: Expr) -> Expr:
    """The formula in built-in operators alone."""
    expr = without_regions(inlined(expr))
    for node in walk(expr):
        if isinstance(node.op, Custom):
            raise InputError(
                f"the operator {node.op.name!r} is a Python function that cannot be exported; "
                f"define it by a formula, such as '{node.op.name}(t) = t/(1+t)'"
            )
    return expr


def literal(expr: Expr, symbol: Callable[[Expr], str | None]) -> sympy.Expr:
    """Unsimplified, as `sqrt(x)**2` is NaN where `x` is not. `symbol` spells a leaf, or gives None for a number."""

    def prepared(node: Expr) -> Expr:
        if node.args and all(arg.op is ops.CONSTANT and symbol(arg) is None for arg in node.args):
            # Python raises on 1.0/0.0, and PyTorch's functions take no plain numbers.
            return exact(evaluate(node, np.zeros((1, 0)))[0])
        return call(ops.POW, *node.args, exact(node.op.power or 1)) if node.op in (ops.SQUARE, ops.CUBE) else node

    def leaf(node: Expr) -> sympy.Expr:
        if (text := symbol(node)) is not None:
            return sympy.Symbol(text)
        if np.isfinite(node.value):
            return sympy.Integer(-1) if node.value == -1 else sympy.Float(node.value, precision=53)
        special = sympy.Function("nan" if np.isnan(node.value) else "inf")()
        return -special if node.value < 0 else special

    with sympy.evaluate(False):
        return _flattened(fold(transform(written_out(expr), prepared), _Calls(), leaf))


def _flattened(tree: Any) -> Any:
    """Sums and products as lists, which print without needless brackets."""
    if tree.is_Add:
        return sympy.Add(*(term for arg in tree.args for term in sympy.Add.make_args(_flattened(arg))))
    if not tree.is_Mul and not (tree.is_Pow and tree.exp is sympy.S.NegativeOne):
        return tree.func(*map(_flattened, tree.args)) if tree.args else tree
    factors, negative = [], False
    for factor, below in _factors(tree, False):
        negative ^= bool(factor.is_Number and factor < 0)
        factor = abs(factor) if factor.is_Number else _flattened(factor)
        if not (factor.is_Number and float(factor) == 1):
            factors.append(sympy.Pow(factor, -1) if below else factor)
    return sympy.Mul(*[sympy.S.NegativeOne] * negative, *factors)


def _factors(tree: Any, below: bool) -> Iterator[tuple[Any, bool]]:
    if tree.is_Mul:
        for arg in tree.args:
            yield from _factors(arg, below)
    elif tree.is_Pow and tree.exp is sympy.S.NegativeOne:
        yield from _factors(tree.base, not below)
    else:
        yield tree, below


class Spelling:
    """A mixin for SymPy's code printers that prints the tree of `literal`."""

    call = "{name}({arguments})"
    calls: ClassVar[Mapping[str, str]] = {}
    """The functions that are spelt in another way, by their arguments `{0}`, `{1}`, ..."""
    _print: Callable[[Any], str]

    def __init__(self) -> None:
        super().__init__({"order": "none"})  # type: ignore[call-arg]
        self.called: set[str] = set()

    def argument(self, tree: Any) -> str:
        return self._print(tree)

    def _print_AppliedUndef(self, tree: Any) -> str:
        name, arguments = tree.func.__name__, [self.argument(arg) for arg in tree.args]
        self.called.add(name)
        return self.calls.get(name, self.call).format(*arguments, name=name, arguments=", ".join(arguments))

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return str(symbol.name)

    def _print_Relational(self, relation: Any) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op} {self._print(relation.rhs)}"

    def _print_Float(self, number: Any) -> str:
        return decimal(float(number))

    _print_Integer = _print_Zero = _print_One = _print_NegativeOne = _print_Float


def identifiers(expr: Expr, names: Sequence[str], reserved: Container[str], *, ascii_only: bool) -> dict[int, str]:
    """A distinct identifier for each column that the formula uses, in the table's order. A usable name is kept."""
    wanted = {column: _identifier(names[column], ascii_only) for column in sorted(columns_of(expr))}
    kept = {name for column, name in wanted.items() if name == names[column] and name not in reserved}
    chosen: dict[int, str] = {}
    for column, name in wanted.items():
        if name != names[column] or name in reserved:
            while name in reserved or name in kept or name in chosen.values():
                name += "_"
        chosen[column] = name
    return chosen


def _identifier(name: str, ascii_only: bool) -> str:
    def spelt(character: str) -> str:
        if character.isascii() or not ascii_only:
            return character if f"a{character}".isidentifier() else " "
        if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, "")):
            return f" {greek[2].lower() if greek[1] == 'SMALL' else greek[2].title()} ".replace("amda", "ambda")
        return "" if unicodedata.combining(character) else " "

    # Python itself reads identifiers in this normal form, so two names that differ only outside it are one.
    words = "".join(map(spelt, unicodedata.normalize("NFKD" if ascii_only else "NFKC", name))).split()
    text = unicodedata.normalize("NFKC", "_".join(words))
    return text if text.isidentifier() and not text.startswith("_") else f"x{text}"


def legend(chosen: Mapping[int, str], names: Sequence[str], target: str) -> list[str]:
    """Lines for a comment. `repr` keeps each name on its line."""
    renamed = [f"{name} is the column {names[column]!r}." for column, name in chosen.items() if name != names[column]]
    return [f"Predicts {target!r}. Written by abduce.", *renamed]
