"""Turn a stuck goal into a lemma that is more general, and so easier to prove by induction, but still passes tests."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from abduce.proofs import terms
from abduce.proofs.lemmas.testing import Tester
from abduce.proofs.search.rules import PathOrder
from abduce.proofs.terms import FORALL, Term, arguments, head
from abduce.proofs.theory import SORTS, Sequent, Theory

_ROUNDS = 8
_OPTIONS = 24


def tidy(sequent: Sequent, theory: Theory) -> Sequent:
    """The same statement with unused variables dropped and standard names, so that repeats can be recognised."""
    if head(target := sequent.target) == theory.words.eq and len(target) == 4:
        path_order = PathOrder(theory, sequent.context)
        larger = len(terms.names(target[3])) > len(terms.names(target[2])) and not path_order.greater(*target[2:])
        if larger or path_order.greater(target[3], target[2]):
            sequent = replace(sequent, target=(*target[:2], target[3], target[2]))
    order = [name for formula in [*sequent.formulas[1:], sequent.target] for name in terms.names(formula)]
    used = [name for name in dict.fromkeys(order) if name in sequent.context and sequent.context[name] not in SORTS]
    needed = {name for variable in used for name in terms.names(sequent.context[variable])} | set(order)
    types = tuple((name, type_) for name, type_ in sequent.variables if type_ in SORTS and name in needed)
    taken = (needed - set(used)) | {name for name, _ in types}
    names = {name: theory.variable_name(sequent.context[name], taken) for name in used}
    return Sequent(
        types + tuple((names[name], sequent.context[name]) for name in used),
        tuple(("_", terms.substitute(formula, names)) for _, formula in sequent.hypotheses),
        terms.substitute(sequent.target, names),
    )


class Generaliser:
    def __init__(self, tester: Tester) -> None:
        self.tester, self.theory = tester, tester.theory

    def generalise(self, goals: Sequence[Sequent]) -> list[Sequent]:
        """For each goal, what is left when no further step passes the tests; then the forms with a tail."""
        current = [self._plain(goal) for goal in goals if terms.is_complete(goal.target)]
        outcomes = dict(zip(current, self.tester.test(current), strict=True))
        finished = [wider for goal, outcome in outcomes.items() if not outcome and (wider := self._untested(goal))]
        current = [goal for goal, outcome in outcomes.items() if outcome and outcome.passed and not _is_trivial(goal)]
        for _ in range(_ROUNDS):
            options = [list(itertools.islice(self._steps(sequent), _OPTIONS)) for sequent in current]
            passing = set(self._passing([option for each in options for option in each]))
            best = [next((tidy(step, self.theory) for step in each if step in passing), None) for each in options]
            finished += [sequent for sequent, step in zip(current, best, strict=True) if step is None]
            current = list(dict.fromkeys(filter(None, best)))
        finished = list(dict.fromkeys(finished + current))
        return finished + self._passing(
            [tidy(tail, self.theory) for sequent in finished[:3] for tail in self._tails(sequent)]
        )

    def _untested(self, goal: Sequent) -> Sequent | None:
        """For a goal that cannot be evaluated, as with an inductive predicate: a variable for a repeated call."""
        found = [term for formula in goal.formulas for term in self._inputs(formula, goal)]
        calls = (term for term in found if self.theory.kind(term, goal.context) == "function" and found.count(term) > 1)
        return next((tidy(self._abstracted(goal, term), self.theory) for term in calls), None)

    def _abstracted(self, sequent: Sequent, term: Term) -> Sequent:
        wider, name = self._with_variable(sequent, term)
        hypotheses = tuple((label, terms.replace(formula, term, name)) for label, formula in wider.hypotheses)
        return replace(wider, hypotheses=hypotheses, target=terms.replace(wider.target, term, name))

    def _passing(self, sequents: list[Sequent]) -> list[Sequent]:
        sequents = [sequent for sequent in sequents if not _is_trivial(sequent)]
        outcomes = self.tester.test(sequents) if sequents else []
        return [sequent for sequent, outcome in zip(sequents, outcomes, strict=True) if outcome and outcome.passed]

    def _plain(self, goal: Sequent) -> Sequent:
        """Without the hypotheses that cannot be tested, such as a quantified induction hypothesis."""
        kept = tuple(
            (name, f) for name, f in goal.hypotheses if terms.is_complete(f) and (head(f) != FORALL or f[1] == "_")
        )
        return tidy(replace(goal, hypotheses=kept), self.theory)

    def _steps(self, sequent: Sequent) -> Iterator[Sequent]:
        return itertools.chain(self._weaker_premises(sequent), self._abstractions(sequent), self._apart(sequent))

    def _weaker_premises(self, sequent: Sequent) -> Iterator[Sequent]:
        hypotheses, target = sequent.hypotheses, sequent.target
        if len(hypotheses) > 1:
            yield replace(sequent, hypotheses=())
        for index in range(len(hypotheses)):
            yield replace(sequent, hypotheses=hypotheses[:index] + hypotheses[index + 1 :])
        if head(target) == self.theory.words.eq and head(target[2]) == head(target[3]):
            differing = [
                pair for pair in zip(arguments(target[2]), arguments(target[3]), strict=False) if pair[0] != pair[1]
            ]
            if len(differing) == 1:
                yield replace(
                    sequent, target=(target[0], self.theory.type_of(differing[0][0], sequent.context), *differing[0])
                )

    def _inputs(self, formula: Term, sequent: Sequent) -> list[Term]:
        values = self.theory.values(formula, sequent.context)
        return [
            term for term in values if head(term) != FORALL and not self.theory.is_proposition(term, sequent.context)
        ]

    def _with_variable(self, sequent: Sequent, like: Term) -> tuple[Sequent, str]:
        name = terms.fresh("v", sequent.taken)
        return replace(
            sequent, variables=(*sequent.variables, (name, self.theory.type_of(like, sequent.context)))
        ), name

    def _abstractions(self, sequent: Sequent) -> Iterator[Sequent]:
        """A variable for every occurrence of a repeated subterm or a constant."""
        found = [term for formula in sequent.formulas for term in self._inputs(formula, sequent)]
        candidates = [
            term
            for term in dict.fromkeys(found)
            if term not in sequent.context and term not in (self.theory.words.true, self.theory.words.false)
        ]
        for term in sorted(candidates, key=lambda term: (found.count(term) < 2, -len(str(term)))):
            yield self._abstracted(sequent, term)

    def _apart(self, sequent: Sequent) -> Iterator[Sequent]:
        """A new variable for one occurrence on each side of a term that occurs more often."""
        if head(sequent.target) != self.theory.words.eq:
            return
        equality, (type_, left, right) = head(sequent.target), arguments(sequent.target)
        lefts, rights = self._inputs(left, sequent), self._inputs(right, sequent)
        for term in dict.fromkeys(lefts):
            if term in rights and lefts.count(term) + rights.count(term) > 2:
                wider, name = self._with_variable(sequent, term)
                for pair in itertools.product(_once(left, term, name), _once(right, term, name)):
                    yield replace(wider, target=(equality, type_, *pair))

    def _tails(self, sequent: Sequent) -> Iterator[Sequent]:
        """From `f (g x) s = r`: `f (g x ++ tail) s = f tail r'` for a part r' of r, and `f (g x) acc = r + acc`."""
        theory, context = self.theory, sequent.context
        if head(sequent.target) != theory.words.eq:
            return
        equality, (type_, *sides) = head(sequent.target), arguments(sequent.target)
        for left, right in (sides, sides[::-1]):
            function, inputs = theory.split(left, context)
            for index, part in enumerate(inputs if theory.kind(left, context) == "function" else ()):
                wider, tail = self._with_variable(sequent, part)
                alone = [*inputs[:index], tail, *inputs[index + 1 :]]
                if theory.kind(part, context) == "function":
                    results = [
                        terms.apply(function, *alone[:i], value, *alone[i + 1 :])
                        for i, other in enumerate(inputs)
                        if i != index
                        for value in self._inputs(right, sequent)
                        if theory.type_of(value, context) == theory.type_of(other, context)
                    ]
                    results += self._joins(sequent, type_, right, terms.apply(function, *alone))
                    for joined, result in itertools.product(
                        self._joins(sequent, theory.type_of(part, context), part, tail)[::2], results
                    ):
                        yield replace(
                            wider,
                            target=(
                                equality,
                                type_,
                                terms.apply(function, *inputs[:index], joined, *inputs[index + 1 :]),
                                result,
                            ),
                        )
                elif (
                    not set(terms.names(part)) & {name for name in context if context[name] not in SORTS}
                    and theory.type_of(part, context) == type_
                ):
                    for result in self._joins(sequent, type_, right, tail):
                        yield replace(wider, target=(equality, type_, terms.apply(function, *alone), result))

    def _joins(self, sequent: Sequent, type_: Term, first: Term, second: Term) -> list[Term]:
        """The two terms combined, both ways round, by each binary operation on their type."""
        functions = (
            terms.apply(symbol.name, *arguments(type_)[: self.theory.statics(symbol.name)])
            for symbol in self.theory.scope(sequent)
            if symbol.kind == "function"
        )
        found = [f for f in functions if self.theory.signature(f, sequent.context) == ((type_, type_), type_)]
        return [terms.apply(f, *pair) for f in found for pair in ((first, second), (second, first))]


def _is_trivial(sequent: Sequent) -> bool:
    parts = arguments(sequent.target)
    return sequent.target in sequent.formulas[1:] or (len(parts) > 1 and parts[-1] == parts[-2])


def _once(term: Term, old: Term, new: Term) -> Iterator[Term]:
    """The term with one occurrence replaced, in each way."""
    if term == old:
        yield new
    for index, argument in enumerate(arguments(term), 1):
        for changed in _once(argument, old, new):
            yield (*term[:index], changed, *term[index + 1 :])
