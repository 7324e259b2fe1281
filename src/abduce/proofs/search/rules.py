"""Lemmas and hypotheses as rules: where they apply, and which way they simplify."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from abduce.proofs import terms
from abduce.proofs.terms import Term, arguments, head
from abduce.proofs.theory import Context, Sequent, Theory


@dataclass(frozen=True)
class Rule:
    """`direction` is 1 or -1 if rewriting that way always simplifies, and 0 otherwise."""

    name: str
    sequent: Sequent
    sides: tuple[Term, Term] | None
    direction: int = 0

    @staticmethod
    def of(name: str, statement: Term, theory: Theory, outer: Context | None = None) -> "Rule":
        """A lemma or, given the context that it stands in, a hypothesis."""
        sequent = theory.unpack(statement, outer)
        target = sequent.target
        is_equation = head(target) == theory.words.eq and len(arguments(target)) == 3
        sides = (target[2], target[3]) if is_equation else None
        direction = 0
        if sides and outer is None and not sequent.hypotheses and terms.is_complete(target):
            order = PathOrder(theory, sequent.context)
            # Against the way that it was written, a lemma may only regroup or shrink a term.
            grows = len(terms.names(sides[0])) > len(terms.names(sides[1]))
            direction = 1 if order.greater(*sides) else -1 if not grows and order.greater(*sides[::-1]) else 0
        return Rule(name, sequent, sides, direction)

    @property
    def is_unit_law(self) -> bool:
        """Whether it has the form `x + constant = x`."""
        if not self.sides or not self.direction:
            return False
        padded, plain = self.sides[:: self.direction]
        last = terms.names(padded[-1]) if len(arguments(padded)) > 1 and padded[-2] == plain else None
        return (
            last is not None
            and plain in self.sequent.context
            and plain not in last
            and last[0] not in self.sequent.context
        )

    def instances(self, direction: int, candidates: Sequence[Term]) -> Iterator[dict[str, Term]]:
        """The ways in which one side matches one of these terms and so decides the other side."""
        if not self.sides:
            return
        source, result = self.sides[::direction]
        variables = self.sequent.context
        if isinstance(source, str) and source in variables:
            return
        is_open = (wanted := head(source)) in variables
        for term in candidates:
            if is_open or term[0] == wanted or term == wanted:
                found: dict[str, Term] = {}
                decided = terms.match(source, term, variables, found)
                if decided and all(name in found for name in terms.names(result) if name in variables):
                    yield found

    def matches(self, direction: int, candidates: Sequence[Term]) -> bool:
        return next(self.instances(direction, candidates), None) is not None

    def concludes(self, target: Term) -> bool:
        return terms.match(self.sequent.target, target, self.sequent.context, {})

    def follows_from(self, fact: Term) -> bool:
        """Whether the fact is an instance of the last premise, and decides every variable."""
        found: dict[str, Term] = {}
        premises = self.sequent.hypotheses
        matched = bool(premises) and terms.match(premises[-1][1], fact, self.sequent.context, found)
        return matched and len(found) == len(self.sequent.context)


class PathOrder:
    """The lexicographic path order, under which a function outweighs those it calls. Rewriting down it ends."""

    def __init__(self, theory: Theory, variables: Context) -> None:
        self._theory, self._variables = theory, variables
        self.greater = functools.cache(self._greater)

    def _weight(self, name: str) -> tuple[object, ...]:
        return (0, True, name) if name in self._variables else self._theory.precedence(name)

    def _greater(self, left: Term, right: Term) -> bool:
        if isinstance(right, str) and right in self._variables:
            return left != right and right in terms.names(left)
        if isinstance(left, str) and left in self._variables:
            return False
        lefts, rights = (self._theory.split(term, self._variables)[1] for term in (left, right))
        if any(part == right or self.greater(part, right) for part in lefts):
            return True
        if not all(self.greater(left, part) for part in rights):
            return False
        if head(left) != head(right):
            return self._weight(head(left)) > self._weight(head(right))
        # Numbers count last, so that a rule may move work from data to arithmetic.
        nat, pairs = self._theory.words.nat, (pair for pair in zip(lefts, rights, strict=False) if pair[0] != pair[1])
        ordered = sorted(pairs, key=lambda pair: self._theory.type_of(pair[0], self._variables) == nat)
        return bool(ordered) and self.greater(*ordered[0])
