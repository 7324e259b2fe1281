"""What the user lets a formula be: its operators, its size, and the limits on arguments and nesting."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

from abduce.equations.expression.custom import Custom, define
from abduce.equations.expression.operators import (
    ABS,
    ADD,
    BY_NAME,
    CONSTANT,
    CUBE,
    DIV,
    MUL,
    OPERATORS,
    POW,
    REGION,
    SQRT,
    SQUARE,
    SUB,
    VARIABLE,
    Operator,
)
from abduce.equations.expression.tree import Expr, call, exact, free_constants, product, variable, walk
from abduce.errors import InputError

DEFAULT_MAXSIZE = 40
LARGEST_MAXSIZE = 100
MOST_CUSTOM_OPERATORS = 30
_NAMED_POWERS = frozenset(map(exact, (0.5, 1, 2, 3)))


@dataclass(frozen=True)
class Grammar:
    operators: tuple[Operator, ...] = tuple(op for op in OPERATORS if op.default)
    maxsize: float = DEFAULT_MAXSIZE
    costs: Mapping[Operator, float] = field(default_factory=dict)
    argument_limits: Mapping[Operator, tuple[float, ...]] = field(default_factory=dict)
    nesting_limits: Mapping[tuple[Operator, Operator], int] = field(default_factory=dict)
    template: Expr | None = None
    """A fixed form. Its named constants are fitted, and the search writes only inside its REGION nodes."""
    region_columns: tuple[frozenset[int], ...] = ()
    maxdepth: int | None = None

    @property
    def known(self) -> tuple[Operator, ...]:
        """Every operator that a formula may hold, a template's too."""
        return tuple(dict.fromkeys([*self.operators, *(node.op for node in walk(self.template or exact(0)))]))

    @cached_property
    def by_name(self) -> dict[str, Operator]:
        return {**BY_NAME, **{op.name: op for op in self.operators}}

    @cached_property
    def _defined(self) -> list[Custom]:
        return [op for op in self.operators if isinstance(op, Custom) and op.body is not None and op.body.args]

    @cached_property
    def constant_names(self) -> list[str]:
        return [node.name for node in free_constants(self.template or exact(0))]

    @property
    def can_scale(self) -> bool:
        return MUL in self.operators or DIV in self.operators

    def can_write(self, op: Operator) -> bool:
        """A sum and a difference are one operator but for a sign."""
        return op in self.operators or (op in (ADD, SUB) and (ADD in self.operators or SUB in self.operators))

    def can_write_all(self, expr: Expr) -> bool:
        return all(self.can_write(node.op) for node in walk(expr) if node.args)

    def cost(self, op: Operator) -> float:
        return 0 if op is REGION else self.costs.get(op, 1)

    def complexity(self, expr: Expr) -> float:
        return self.cost(expr.op) + sum(map(self.complexity, expr.args))

    def is_scaffolded(self, expr: Expr) -> bool:
        """Whether the formula is the template, filled in."""
        return self.template is not None and _fills(expr, self.template)

    def conform(self, expr: Expr) -> Expr | None:
        """The formula written in the allowed operators, or None if it cannot be or breaks a limit."""
        if self.template is None:
            written = self._respell(expr)
        else:
            written = self._respell_regions(expr) if self.is_scaffolded(expr) else None
        if written is None or (self.maxdepth and _depth(written) > self.maxdepth):
            return None
        return written if self.complexity(written) <= self.maxsize else None

    def _respell_regions(self, expr: Expr) -> Expr | None:
        if expr.op is REGION and any(
            node.op is VARIABLE and node.column not in self.region_columns[expr.column] for node in walk(expr)
        ):
            return None
        args = [(self._respell if expr.op is REGION else self._respell_regions)(arg) for arg in expr.args]
        return None if None in args else expr.with_args([arg for arg in args if arg is not None])

    @cached_property
    def _as_written(self) -> frozenset[Operator]:
        """The nodes for which no other spelling could be shorter or more legal."""
        has_rules = self.argument_limits or self.nesting_limits or self._defined or set(self.costs.values()) - {1}
        return frozenset() if has_rules else frozenset([CONSTANT, VARIABLE, *self.operators])

    def _stays(self, expr: Expr) -> bool:
        if expr.op not in self._as_written or (expr.op is POW and expr.args[1] in _NAMED_POWERS):
            return False
        return _with_abs(expr) is None and all(map(self._stays, expr.args))

    def _respell(self, expr: Expr) -> Expr | None:
        if self._stays(expr):
            return expr
        args = [arg for arg in map(self._respell, expr.args) if arg is not None]
        spellings = _spellings(expr.with_args(args)) if len(args) == len(expr.args) else []
        options = [option for option in spellings if self._is_legal(option, args)]
        if (plainer := _with_abs(expr)) and (written := self._respell(plainer)):
            options.insert(0, written)
        if self._defined and expr.args:
            options += [option for option in self._by_definition(expr, args) if self._is_legal(option, args)]
        return min(options, key=self.complexity) if len(options) > 1 else next(iter(options), None)

    def _by_definition(self, expr: Expr, args: Sequence[Expr]) -> Iterator[Expr]:
        """The node as a call of the user's own operators. `args` are its arguments, respelt."""
        for op in self._defined:
            bound: dict[int, Expr] = {}
            if op.body and _matches(op.body, expr, bound) and len(bound) == op.arity:
                respelt = dict(zip(expr.args, args, strict=True)) if len(args) == len(expr.args) else {}
                inner = [respelt.get(bound[i]) or self._respell(bound[i]) for i in range(op.arity)]
                if None not in inner:
                    yield call(op, *filter(None, inner))
            if expr.op is DIV and len(args) == 2 and op.body == call(DIV, exact(1), variable(0)):
                yield call(MUL, args[0], call(op, args[1]))

    def _is_legal(self, expr: Expr, checked: Sequence[Expr]) -> bool:
        if not expr.args:
            return expr.op in (CONSTANT, VARIABLE)
        if any(expr is known for known in checked):
            return True
        limits = self.argument_limits.get(expr.op, ())
        return (
            expr.op in self.operators
            and all(self.complexity(arg) <= limit for arg, limit in zip(expr.args, limits, strict=False))
            and all(
                max(_nesting(arg, inside) for arg in expr.args) <= depth
                for (outer, inside), depth in self.nesting_limits.items()
                if outer is expr.op
            )
            and all(self._is_legal(arg, checked) for arg in expr.args)
        )


def _matches(body: Expr, expr: Expr, bound: dict[int, Expr]) -> bool:
    """Whether the formula is an operator's body, given the arguments that this adds to `bound`."""
    if body.op is VARIABLE:
        return bound.setdefault(body.column, expr) == expr
    if body.op is not expr.op or not body.args:
        return body == expr
    for args in (expr.args, expr.args[::-1])[: 1 + (body.op in (ADD, MUL))]:
        trial = dict(bound)
        if all(_matches(part, arg, trial) for part, arg in zip(body.args, args, strict=True)):
            bound.update(trial)
            return True
    return False


def _fills(expr: Expr, template: Expr) -> bool:
    if template.is_free:
        return expr.is_free and expr.name == template.name
    same = expr.op is template.op and expr.value == template.value
    return same and (template.op is REGION or all(map(_fills, expr.args, template.args)))


def _depth(expr: Expr) -> int:
    return (expr.op is not REGION) + max(map(_depth, expr.args), default=0)


def _nesting(expr: Expr, op: Operator) -> int:
    return (expr.op is op) + max((_nesting(arg, op) for arg in expr.args), default=0)


def _negated(expr: Expr) -> Expr:
    if expr.is_number:
        return expr._replace(value=-expr.value)
    if expr.op in (MUL, DIV) and expr.args[0].is_number:
        return expr.with_args([_negated(expr.args[0]), expr.args[1]])
    return call(MUL, exact(-1), expr)


def _with_abs(expr: Expr) -> Expr | None:
    """abs(a) for sqrt(a**2), and abs(a/b)**0.7 for (a**2/b**2)**0.35."""
    if expr.op is SQRT:
        return (root := _root(expr.args[0])) and call(ABS, root)
    if expr.op is POW and (power := expr.args[1]).is_number and (root := _root(expr.args[0])):
        return call(POW, call(ABS, root), power._replace(value=2 * power.value)) if power.value % 1 else None
    return None


def _root(expr: Expr) -> Expr | None:
    """What the formula is plainly the square of."""
    if expr.op is SQUARE or (expr.op is POW and expr.args[1] == exact(2)):
        return expr.args[0]
    if expr.op is POW and expr.args[1].exact and expr.args[1].value % 2 == 0:
        return call(POW, expr.args[0], exact(expr.args[1].value / 2))
    if expr.op in (MUL, DIV) and (first := _root(expr.args[0])) and (second := _root(expr.args[1])):
        return call(expr.op, first, second)
    return None


def _spellings(expr: Expr) -> list[Expr]:
    """The node, and the same function with other operators at the top."""
    op, options = expr.op, [expr]
    if op in (ADD, SUB):
        a, b = expr.args
        options.append(call(SUB if op is ADD else ADD, a, _negated(b)))
    elif op in (MUL, DIV):
        a, b = expr.args
        if op is DIV:
            inverse = call(POW, b, exact(-1))
            options.append(inverse if a == exact(1) else call(MUL, a, inverse))
        elif a.is_number and a.value:
            options += [call(MUL, b, a), call(DIV, b, a._replace(value=1 / a.value))]
            options += [call(ADD, b, b)] * (a == exact(2)) + [call(SUB, exact(0), b)] * (a == exact(-1))
        else:
            options += [call(MUL, b, a), call(DIV, a, call(DIV, exact(1), b))]
    elif op in (SQUARE, CUBE, SQRT) or (op is POW and expr.args[1].is_number and expr.args[1].exact):
        base, power = expr.args[0], op.power or expr.args[1].value
        options.append(call(POW, base, exact(power)))
        root, times = (call(SQRT, base), 2 * power) if power % 1 == 0.5 else (base, power)
        if times in range(1, 13):
            count = int(times)
            options += [product([root] * count), product([base] * int(power) + [root] * (root is not base))]
            options += [product([call(SQUARE, root)] * (count // 2) + [root] * (count % 2))]
            options += [call(CUBE, root)] * (count == 3)
    return options


def build_grammar(
    binary_operators: Sequence[str | Operator] | None = None,
    unary_operators: Sequence[str | Operator] | None = None,
    maxsize: float = DEFAULT_MAXSIZE,
    constraints: Mapping[str, Any] | None = None,
    nested_constraints: Mapping[str, Mapping[str, int]] | None = None,
    complexity_of_operators: Mapping[str, float] | None = None,
    complexity_of_constants: float = 1,
    complexity_of_variables: float = 1,
    maxdepth: int | None = None,
) -> Grammar:
    """From settings in PySR's form, where a limit of -1 means none."""
    chosen = [*_operators(binary_operators, 2), *_operators(unary_operators, 1)]
    by_name = {**BY_NAME, **{op.name: op for op in chosen}}
    if twin := next((op for op in chosen if by_name[op.name] is not op), None):
        raise InputError(f"two different operators are named {twin.name}")
    if len(by_name) > len(BY_NAME) + MOST_CUSTOM_OPERATORS:
        raise InputError(f"there may be at most {MOST_CUSTOM_OPERATORS} operators of your own")
    if not 1 <= _number(maxsize, "maxsize") <= LARGEST_MAXSIZE:
        raise InputError(f"maxsize must be between 1 and {LARGEST_MAXSIZE}, not {maxsize}")
    costs = _by_operator(complexity_of_operators, "complexity_of_operators", by_name)
    costs |= {CONSTANT: complexity_of_constants, VARIABLE: complexity_of_variables}
    if min(_number(cost, "each complexity") for cost in costs.values()) < 0:
        raise InputError("a complexity cannot be negative")
    if complexity_of_variables > maxsize:
        raise InputError(f"a column alone has complexity {complexity_of_variables:g}, and maxsize is {maxsize:g}")
    argument_limits = {}
    for op, given in _by_operator(constraints, "constraints", by_name).items():
        limits = [_number(limit, "a constraint") for limit in (given if isinstance(given, Sequence) else [given])]
        if len(limits) != op.arity:
            raise InputError(f"constraints for {op.name!r} need one limit for each of its {op.arity} argument(s)")
        argument_limits[op] = tuple(math.inf if limit < 0 else limit for limit in limits)
    nesting_limits = {
        (outer, inside): depth
        for outer, inner in _by_operator(nested_constraints, "nested_constraints", by_name).items()
        for inside, depth in _by_operator(inner, f"nested_constraints[{outer.name!r}]", by_name).items()
        if _number(depth, "a nested constraint") >= 0
    }
    return Grammar(tuple(dict.fromkeys(chosen)), maxsize, costs, argument_limits, nesting_limits, maxdepth=maxdepth)


def _number(value: Any, what: str) -> float:
    if not isinstance(value, Real) or math.isnan(value):
        raise InputError(f"{what} is one number, not {value!r:.60}")
    return float(value)


def _by_operator(given: Any, what: str, by_name: Mapping[str, Operator]) -> dict[Operator, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{what} is a dict by operator, not {given!r:.60}")
    return {_named(name, by_name): value for name, value in (given or {}).items()}


def _named(name: str, by_name: Mapping[str, Operator]) -> Operator:
    if name not in by_name:
        raise InputError(f"there is no operator {name!r}; the operators are {' '.join(op.name for op in OPERATORS)}")
    return by_name[name]


def operator_of(text: str) -> Operator:
    """From a name, or a definition such as "sat(t) = t/(1+t)"."""
    return define(text) if "=" in text else _named(text, BY_NAME)


def _operators(given: Sequence[str | Operator] | None, arity: int) -> list[Operator]:
    if given is None:
        return [op for op in OPERATORS if op.default and op.arity == arity]
    if isinstance(given, str):
        raise InputError(f"operators are given as a list, such as [{given!r}]")
    found = [op if isinstance(op, Operator) else operator_of(op) for op in given]
    for op in found:
        if op.arity != arity:
            raise InputError(f"{op.name} belongs in {'unary' if op.arity == 1 else 'binary'}_operators")
    return found
