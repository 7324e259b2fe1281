"""Ask what a stuck call is equal to: fix the left side of a lemma, and search for a right side with the same values.

The right sides use each variable that matters exactly once. That keeps them few enough to reach laws that are too
large for theory exploration, such as `run env (compile e k) s = run env k (eval env e :: s)`.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

from abduce.proofs import terms
from abduce.proofs.lemmas.explore import Function
from abduce.proofs.lemmas.generalise import tidy
from abduce.proofs.lemmas.testing import Tester
from abduce.proofs.state import Rejected
from abduce.proofs.terms import FORALL, Term, head
from abduce.proofs.theory import SORTS, Context, Sequent

_CALLS = 4
_MOST_VARIABLES = 5
_MOST_SYMBOLS = 4
_CANDIDATES = 250


class Speculator:
    def __init__(self, tester: Tester, functions: Sequence[Function]) -> None:
        self._tester, self._theory, self._functions = tester, tester.theory, list(functions)
        nat, add = tester.words.nat, tester.words.operators["add"]
        if all(function.term != add for function in functions):
            self._functions.append(Function(add, (nat, nat), nat, False))
        self._asked: set[Sequent] = set()

    def lemmas(self, goals: Sequence[Sequent]) -> list[Sequent]:
        """At most one for each of the first few stuck calls of these goals."""
        found: list[Sequent] = []
        calls = 0
        for goal in goals:
            for call in reversed(goal.subterms):
                if calls < _CALLS and self._is_stuck(call, goal.context):
                    asked = len(self._asked)
                    found += itertools.islice(filter(None, map(self._complete, self._left_sides(call, goal))), 1)
                    calls += len(self._asked) > asked
        return found

    def _is_call(self, term: Term, context: Context) -> bool:
        return self._theory.kind(term, context) == "function" and bool(self._theory.split(term, context)[1])

    def _is_stuck(self, term: Term, context: Context) -> bool:
        """Whether it waits for another call, or has an accumulator that is not a variable."""
        theory = self._theory
        symbol = theory.symbol(term, context)
        if not (symbol and symbol.recursive and self._is_call(term, context) and terms.is_complete(term)):
            return False
        if head(term) in theory.words.operators.values():
            return False
        if any(self._is_call(part, context) for part in theory.taken_apart(term, context)):
            return True
        result = theory.type_of(term, context)
        others = [part for part in theory.split(term, context)[1] if part not in theory.taken_apart(term, context)]
        return any(part not in context and theory.type_of(part, context) == result for part in others)

    def _waits(self, term: Term, context: Context) -> int:
        """How often a function other than arithmetic waits for a call."""
        theory = self._theory
        calls = (part for part in terms.subterms(term) if head(part) not in theory.words.operators.values())
        return sum(self._is_call(part, context) for call in calls for part in theory.taken_apart(call, context))

    def _left_sides(self, call: Term, goal: Sequent) -> Iterator[Sequent]:
        """The call with variables in place of ever fewer of its parts."""
        for depth in (1, 2):
            variables: dict[str, Term] = {name: type_ for name, type_ in goal.variables if type_ in SORTS}
            target = self._widen(call, depth, goal.context, variables)
            if (side := tidy(Sequent(tuple(variables.items()), (), target), self._theory)) not in self._asked:
                self._asked.add(side)
                yield side

    def _widen(self, term: Term, depth: int, context: Context, variables: dict[str, Term]) -> Term:
        """Keep the calls that are waited for, down to this depth. Each other part becomes one of the `variables`."""
        theory = self._theory
        if depth >= 0 and self._is_call(term, context):
            (function, inputs), waited = theory.split(term, context), theory.taken_apart(term, context)
            parts = (self._widen(part, depth - 1 if part in waited else -1, context, variables) for part in inputs)
            return terms.apply(function, *parts)
        if self._is_flag(term, context):
            return term
        type_ = theory.type_of(term, context)
        name = head(term) if head(type_) == FORALL else f"abduce_v{len(variables)}"
        variables[name] = type_
        return name

    def _is_flag(self, term: Term, context: Context) -> bool:
        """A truth value or a named function selects a behaviour, so it stays."""
        words = self._theory.words
        is_function = term not in context and head(self._theory.type_of(term, context)) == FORALL
        return is_function or term in (words.true, words.false)

    def _complete(self, side: Sequent) -> Sequent | None:
        theory, left = self._theory, side.target
        type_ = theory.type_of(left, side.context)
        data = [(name, kind) for name, kind in side.variables if kind not in SORTS and head(kind) != FORALL]
        if len(data) > _MOST_VARIABLES or not theory.computes(left, side.context):
            return None
        try:
            twins = tuple((f"abduce_{name}", kind) for name, kind in data)
            varied = [terms.substitute(left, {name: f"abduce_{name}"}) for name, _ in data]
            wanted, *others = self._digests(side.variables + twins, [left, *varied], type_)
            needed = frozenset(name for (name, _), digest in zip(data, others, strict=True) if digest != wanted)
            options = _RightSides(side, self._functions, theory.split(left, side.context))
            waits = functools.cache(functools.partial(self._waits, context=side.context))
            for symbols in (range(_MOST_SYMBOLS), [_MOST_SYMBOLS]):
                rights = (term for count in symbols for term in options.using(type_, needed, count))
                fresh = sorted((t for t in rights if options.is_new(t) and waits(t) <= waits(left)), key=waits)
                del fresh[_CANDIDATES:]
                digests = self._digests(side.variables, fresh, type_)
                equal = [term for term, digest in zip(fresh, digests, strict=True) if digest == wanted]
                claims = [Sequent(side.variables, (), (theory.words.eq, type_, left, term)) for term in equal[:4]]
                for claim, outcome in zip(claims, self._tester.test(claims), strict=True):
                    if outcome and outcome.passed:
                        return claim
        except Rejected:
            pass
        return None

    def _digests(self, variables: terms.Binders, items: list[Term], type_: Term) -> list[int]:
        ground, theory = self._tester.ground(variables), self._theory
        typed = [(terms.substitute(item, ground), terms.substitute(type_, ground)) for item in items]
        return theory.session.evaluate(self._tester.inputs(variables), typed, 1, theory) if items else []


class _RightSides:
    """Terms in which given variables occur once. Functions, and the outer call's own arguments there, are free."""

    def __init__(self, side: Sequent, functions: Sequence[Function], call: tuple[Term, tuple[Term, ...]]) -> None:
        self._side, self._functions, self._call = side, functions, call
        self._terms = functools.cache(self._build)

    def using(self, type_: Term, variables: frozenset[str], symbols: int) -> list[Term]:
        inner = variables - set(self._call[1])
        found = (term for chosen in (variables, inner) for term in self._terms(type_, chosen, symbols))
        return [term for term in dict.fromkeys(found) if variables <= set(terms.names(term))]

    def is_new(self, term: Term) -> bool:
        """Whether it is rid of the left side, and cheap to evaluate."""
        steep = {head(function.term) for function in self._functions if function.steep}
        return not any(
            terms.match(self._side.target, part, self._side.context, {})
            or (head(part) in steep and any(map(terms.arguments, terms.arguments(part))))
            for part in terms.subterms(term)
        )

    def _build(self, type_: Term, variables: frozenset[str], symbols: int) -> list[Term]:
        context = self._side.context
        if not symbols:
            if head(type_) == FORALL and not variables:
                return [name for name in context if context[name] == type_]
            return [name for name in variables if len(variables) == 1 and context[name] == type_]
        found: list[Term] = []
        for function in self._functions:
            if function.result == type_ and (function.inputs or (symbols == 1 and not variables)):
                found += self._calls(function, sorted(variables), symbols - 1)
        return found[: 4 * _CANDIDATES]

    def _calls(self, function: Function, variables: list[str], symbols: int) -> Iterator[Term]:
        places = range(len(function.inputs))
        for owners in itertools.product(places, repeat=len(variables)):
            shares = [frozenset(name for name, at in zip(variables, owners, strict=True) if at == i) for i in places]
            for sizes in itertools.product(range(symbols + 1), repeat=len(places)):
                if sum(sizes) == symbols:
                    pools = (self._pool(function, place, shares[place], sizes[place]) for place in places)
                    yield from (terms.apply(function.term, *parts) for parts in itertools.product(*pools))

    def _pool(self, function: Function, place: int, variables: frozenset[str], symbols: int) -> list[Term]:
        outer, inputs = self._call
        if not variables and function.inputs == (function.result,) * 2:
            # A constant here is most often a unit, which would only restate the left side.
            return []
        if function.term == outer and not variables and not symbols and not terms.arguments(inputs[place]):
            return [inputs[place]]
        return self._terms(function.inputs[place], variables, symbols)
