"""A normal form for formulas: a sum of terms, each a coefficient times powers of bases.

SymPy's simplifier would cost more to import than most searches take, and its time has no bound.
"""

import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from abduce.equations.expression import operators as ops
from abduce.equations.expression.terms import (
    HALF,
    ONE,
    TWO,
    ZERO,
    Exact,
    Term,
    is_rational,
    is_root,
    is_sum,
    is_whole,
    number,
    order,
)
from abduce.equations.expression.tree import Expr, Floats, call, evaluate, exact, product

Factors = list[tuple[Expr, float]]

_SMALL_POWERS = {1, 2, 3, -1, -2, -3}
_NAMED_POWERS = {2.0: ops.SQUARE, 3.0: ops.CUBE, 0.5: ops.SQRT}
_INVERSES = {(ops.LOG, ops.EXP), (ops.SIN, ops.ASIN), (ops.COS, ops.ACOS), (ops.TAN, ops.ATAN)}
_LEAST_SHARED_POWER = 4
"""People write v**2/c**2, but (s/r)**6."""
_LEAST_SQUARED_BASES = 4


class Algebra:
    def __init__(self, positive: Collection[int] = (), tolerance: float = 0.0, X: Floats | None = None) -> None:
        """`positive` lists the columns known to be so. Fitted numbers within `tolerance` of each other count as equal.

        Given rows `X`, whatever keeps one sign on them is taken to keep it everywhere.
        """
        self.positive, self.tolerance, self.X = positive, max(tolerance, 1e-13), X
        self._settles = tolerance > 0
        self._known: dict[Expr, list[Term]] = {}
        self._signs: dict[Expr, int] = {}

    def simplify(self, expr: Expr) -> Expr:
        terms = self.terms(expr)
        return self.build(terms, falling=_is_polynomial(terms))

    def close(self, a: float, b: float) -> bool:
        return abs(a - b) <= self.tolerance * max(math.fabs(a), math.fabs(b))

    def is_positive(self, expr: Expr) -> bool:
        """Never negative, wherever it is defined on the data's side of zero."""
        if expr.op is ops.VARIABLE:
            return expr.column in self.positive
        if expr.op is ops.CONSTANT:
            return expr.is_number and expr.value > 0
        if expr.op in (ops.EXP, ops.SQRT, ops.SQUARE, ops.ABS, ops.COSH):
            return True
        if self.X is not None:
            return self.sign_on_rows(expr) > 0
        if expr.op is ops.POW:
            power = expr.args[1]
            return self.is_positive(expr.args[0]) or (power.is_number and power.value % 2 != 1)
        return expr.op in (ops.ADD, ops.MUL, ops.DIV) and all(map(self.is_positive, expr.args))

    def sign_on_rows(self, expr: Expr) -> int:
        """1 or -1 if the rows agree on it, and otherwise 0."""
        if self.X is None:
            return 0
        if (sign := self._signs.get(expr)) is None:
            values = evaluate(expr, self.X)
            sign = self._signs[expr] = 1 if values.min() >= 0 else -1 if values.max() <= 0 else 0
        return sign

    def terms(self, expr: Expr) -> list[Term]:
        if (found := self._known.get(expr)) is None:
            found = self._known[expr] = self.collect(self._terms(expr))
        return found

    def term(self, expr: Expr) -> Term:
        return self.as_one(self.terms(expr))

    def as_one(self, terms: list[Term]) -> Term:
        """A sum as one factor. With rows to go by, a - b and b - a come out as the same base."""
        if len(terms) < 2:
            return terms[0] if terms else Term(ZERO, {})
        base = self.build(terms)
        negatives = sum(term.coefficient < 0 for term in terms)
        if self.X is None or negatives in (0, len(terms)):
            flips = negatives == len(terms)
        else:
            flips = (self.sign_on_rows(base) or _in_order(terms, _is_polynomial(terms))[0].coefficient) < 0
        return Term(-ONE, {self.build([-term for term in terms]): ONE}) if flips else Term(ONE, {base: ONE})

    def collect(self, terms: Iterable[Term]) -> list[Term]:
        """Merge like terms, and open a sum that is a term by itself."""
        merged: dict[frozenset[tuple[Expr, float]], Term] = {}
        for term in terms:
            for part in self._opened(Term(self._settled(term.coefficient), term.factors)):
                key = frozenset(part.factors.items())
                if (like := merged.get(key)) is None:
                    merged[key] = part
                elif self.close(like.coefficient, -part.coefficient):
                    del merged[key]
                else:
                    merged[key] = Term(self._settled(like.coefficient + part.coefficient), part.factors)
        return [term for term in merged.values() if term.coefficient]

    def _opened(self, term: Term) -> list[Term]:
        if len(term.factors) == 1 and term.coefficient in (1, -1) and isinstance(term.coefficient, Exact):
            ((base, exponent),) = term.factors.items()
            if exponent == 1 and is_sum(base):
                return [part if term.coefficient > 0 else -part for part in self.terms(base)]
        return [term]

    def _settled(self, value: float) -> float:
        if self._settles and not isinstance(value, Exact) and self.close(abs(value), 1):
            return ONE if value > 0 else -ONE
        return value

    def _terms(self, expr: Expr) -> list[Term]:
        op = expr.op
        if expr.is_number:
            return [Term(Exact(expr.value) if expr.exact else expr.value, {})]
        if not expr.args:
            return [Term(ONE, {expr: ONE})]
        a, b = expr.args[0], expr.args[-1]
        if is_sum(expr):
            return self.terms(a) + [term if op is ops.ADD else -term for term in self.terms(b)]
        if op is ops.MUL:
            return [self.merge_exponentials(self.term(a).times(self.term(b)))]
        if op is ops.DIV and self.terms(b):
            return [self.merge_exponentials(self.term(a).over(self.term(b)))]
        if op in (ops.SQUARE, ops.CUBE, ops.SQRT):
            return [self.power(self.term(a), Exact(op.power or 1))]
        if op is ops.POW and not self.term(b).factors:
            return [self.power(self.term(a), self.term(b).coefficient)]
        args = [self.simplify(arg) for arg in expr.args]
        if op is not ops.REGION and all(arg.is_number for arg in args):
            value = float(evaluate(expr.with_args(args), np.zeros((1, 0)))[0])
            return [Term(Exact(value) if all(arg.exact for arg in args) else value, {})]
        if op is ops.EXP:
            return [self._exponential(self.terms(a))]
        if op.arity == 1 and op is not ops.REGION:
            return self._function(op, self.terms(a))
        return [Term(ONE, {expr.with_args(args): ONE})]

    def power(self, base: Term, exponent: float) -> Term:
        if is_whole(exponent):
            return self.merge_exponentials(base.to_the(exponent)) if exponent else Term(ONE, {})
        unsure = {b: e for b, e in base.factors.items() if e.is_integer() and not self.is_positive(b)}
        # An even power has no sign to lose if it stays even, and a lone odd one is positive wherever this is defined.
        unsure = {b: e for b, e in unsure.items() if e % 2 or not is_whole(e * exponent / TWO)}
        if base.coefficient > 0 and not exponent.is_integer() and [e % 2 for e in unsure.values()] == [1]:
            unsure = {}
        outside = {b: e for b, e in base.factors.items() if b not in unsure}
        inside = Term(ONE if base.coefficient >= 0 else -ONE, unsure)
        result = Term(abs(base.coefficient), outside).to_the(exponent)
        if inside.factors or inside.coefficient < 0:
            result = result.times(Term(ONE, {self.build(self.collect([inside])): exponent}))
        return self.merge_exponentials(result)

    def merge_exponentials(self, term: Term) -> Term:
        growths = {base: e for base, e in term.factors.items() if base.op is ops.EXP}
        if not growths or list(growths.values()) == [1]:
            return term
        rest = Term(term.coefficient, {base: e for base, e in term.factors.items() if base not in growths})
        parts = [part.times(Term(e, {})) for base, e in growths.items() for part in self.terms(base.args[0])]
        return rest.times(self._exponential(self.collect(parts)))

    def _exponential(self, exponent: list[Term]) -> Term:
        outside, inside = Term(ONE, {}), []
        for term in [part for whole in exponent for part in self._opened_for_logarithms(whole)]:
            bases = list(term.factors.items())
            if not bases and not isinstance(term.coefficient, Exact) and abs(term.coefficient) < 300:
                outside = outside.times(Term(math.exp(term.coefficient), {}))
            elif len(bases) == 1 and bases[0][0].op is ops.LOG and bases[0][1] == 1:
                outside = outside.times(self.power(self.term(bases[0][0].args[0]), term.coefficient))
            else:
                inside.append(term)
        return outside.times(Term(ONE, {call(ops.EXP, self.build(inside)): ONE})) if inside else outside

    def _opened_for_logarithms(self, term: Term) -> list[Term]:
        if len(term.factors) == 1 and 1 in term.factors.values() and is_sum(base := next(iter(term.factors))):
            parts = self.terms(base)
            if any(len(part.factors) == 1 and next(iter(part.factors)).op is ops.LOG for part in parts):
                return [part.scaled(term.coefficient) for part in parts]
        return [term]

    def _function(self, op: ops.Operator, argument: list[Term]) -> list[Term]:
        sign = ONE
        if op in (ops.SIN, ops.COS):
            op, sign, argument = self._without_quarter_turns(op, argument)
        if op.parity == "even" and len(argument) == 1:
            signs = [base for base, e in argument[0].factors.items() if base.op is ops.ABS and is_whole(e)]
            for base in signs:
                inside = self.power(self.term(base.args[0]), argument[0].factors[base])
                argument = [argument[0].without(base).times(inside)]
            argument = self.collect(argument)
        varying = [term for term in argument if term.factors]
        if op.parity and all(term.coefficient < 0 for term in varying):
            argument, sign = [-term for term in argument], -sign if op.parity == "odd" else sign
        elif op.parity == "even" and varying and _in_order(varying)[0].coefficient < 0:
            argument = [-term for term in argument]
        inner = self.build(argument)
        if op is ops.ABS and (self.is_positive(inner) or self.sign_on_rows(inner)):
            return argument if self.is_positive(inner) else [-term for term in argument]
        if (op, inner.op) in _INVERSES:
            return [term if sign > 0 else -term for term in self.terms(inner.args[0])]
        if op is ops.LOG and inner.op is ops.POW and self.is_positive(inner.args[0]):
            return self.terms(call(ops.MUL, inner.args[1], call(op, inner.args[0])))
        if op is ops.LOG and len(argument) == 1 and argument[0].coefficient == 1 and len(argument[0].factors) == 1:
            ((base, exponent),) = argument[0].factors.items()
            if self.is_positive(base):
                return [Term(exponent, {call(op, base): ONE})]
        return [Term(sign, {call(op, inner): ONE})]

    def _without_quarter_turns(self, op: ops.Operator, angle: list[Term]) -> tuple[ops.Operator, Exact, list[Term]]:
        phase = next((term.coefficient for term in angle if not term.factors), 0.0)
        if not abs(phase) < 1e6:
            return op, ONE, angle
        turns = round(phase / (math.pi / 2))
        left = phase - turns * math.pi / 2
        vanishes = abs(left) <= self.tolerance * max(1, abs(turns))
        if not vanishes and (isinstance(phase, Exact) or self.close(phase, round(phase))):
            return op, ONE, angle
        turns += op is ops.COS
        angle = [term for term in angle if term.factors] + [Term(left, {})] * (not vanishes)
        return ops.COS if turns % 2 else ops.SIN, -ONE if turns % 4 > 1 else ONE, angle

    def build(self, terms: list[Term], *, falling: bool = False) -> Expr:
        """A positive term comes first. `falling` writes 3*x + 1, where a bracket would hold 1 + 3*x."""
        if len(terms) < 2:
            return self._build_term(terms[0]) if terms else exact(0)
        rest = _in_order(terms, falling)
        expr = self._build_term(rest.pop(next((i for i, term in enumerate(rest) if term.coefficient > 0), 0)))
        for term in rest:
            subtracts = term.coefficient < 0
            expr = call(ops.SUB if subtracts else ops.ADD, expr, self._build_term(-term if subtracts else term))
        return expr

    def _build_term(self, term: Term) -> Expr:
        coefficient, factors = term.coefficient, sorted(term.factors.items(), key=lambda item: order(item[0]))
        for i, (base, exponent) in enumerate(factors if coefficient < 0 else ()):
            if is_whole(exponent) and exponent % 2 and self._takes_a_sign(base, exponent, coefficient):
                coefficient, factors[i] = -coefficient, (self.build([-part for part in self.terms(base)]), exponent)
                break
        if len(factors) >= _LEAST_SQUARED_BASES and all(is_whole(e / TWO) for _, e in factors):
            root = Term(ONE, dict(factors)).to_the(HALF)
            if is_rational(side := Exact(math.sqrt(abs(coefficient)))) and isinstance(coefficient, Exact):
                root, coefficient = root.scaled(side), ONE if coefficient > 0 else -ONE
            factors = [(self._build_term(root), TWO)]
        if not all(isinstance(e, Exact) and e in _SMALL_POWERS for _, e in factors):
            coefficient, factors = self._with_shared_powers(coefficient, factors)
        above: list[Expr] = [] if coefficient == 1 and is_whole(coefficient) else [number(coefficient)]
        below: list[Expr] = []
        for base, exponent in factors:
            (below if exponent < 0 else above).append(_raised(base, abs(exponent)))
        return call(ops.DIV, product(above), product(below)) if below else product(above)

    def _takes_a_sign(self, base: Expr, exponent: float, coefficient: float) -> bool:
        """-(a - b) reads better as b - a, but -k*(x - c) is left alone, and so is a positive denominator."""
        if base.op is not ops.SUB or (base.args[1].is_free and coefficient != -1):
            return False
        return exponent > 0 or self.sign_on_rows(base) <= 0

    def _with_shared_powers(self, coefficient: float, factors: Factors) -> tuple[float, Factors]:
        """Put roots under one sign, and bases under the exponent that they share, so that it is fitted once."""
        groups: dict[tuple[bool, float], Factors] = {}
        for base, exponent in factors:
            size = abs(exponent)
            if not isinstance(exponent, Exact):
                key = next((key for key in groups if not key[0] and self.close(key[1], size)), (False, size))
            elif size.is_integer():
                key = True, size if size >= _LEAST_SHARED_POWER else ONE
            else:
                key = True, next((Exact(1 / q) for q in range(2, 7) if abs(size * q - round(size * q, 0)) < 1e-9), size)
            groups.setdefault(key, []).append((base, exponent))
        shared: Factors = []
        for (is_exact, root), group in groups.items():
            inside: float = ONE
            takes_number = is_exact and root == 0.5 and is_root(coefficient)
            unsure = 0 if is_whole(root) else sum(not self.is_positive(base) for base, _ in group)
            is_plain = is_whole(root) and (root == 1 or len({e for _, e in group}) == 1)
            if is_plain or len(group) + takes_number < 2 or unsure > 1:
                shared += group
                continue
            if takes_number:
                inside, coefficient = coefficient * coefficient, ONE if coefficient > 0 else -ONE
            elif is_exact and len({abs(e) for _, e in group}) == 1:
                root = abs(group[0][1])
            if all(e < 0 for _, e in group):
                inside, root = ONE / inside, -root
            powers: dict[Expr, float] = {base: Exact(round(e / root, 0)) for base, e in group}
            shared.append((self._build_term(Term(inside, powers)), root))
        return coefficient, shared


def _is_polynomial(terms: list[Term]) -> bool:
    return all(not base.args and e > 0 for term in terms for base, e in term.factors.items())


def _in_order(terms: list[Term], falling: bool = False) -> list[Term]:
    """Plain terms come before those with functions. After a leading 1 the powers rise; otherwise they fall."""
    rising = not falling and any(not t.factors and is_whole(t.coefficient) and abs(t.coefficient) == 1 for t in terms)

    def rank(term: Term) -> tuple[Any, ...]:
        if not term.factors:
            return (0 if rising else 3,)
        powers = sorted((order(base), float(e) if rising else -float(e)) for base, e in term.factors.items())
        return 1 + any(base.args for base in term.factors), powers

    return sorted(terms, key=rank)


def _raised(base: Expr, exponent: float) -> Expr:
    power = number(exponent)
    if power.exact and power.value == 1:
        return base
    named = _NAMED_POWERS.get(power.value) if power.exact else None
    return call(named, base) if named else call(ops.POW, base, power)
