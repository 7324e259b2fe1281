"""Reading a goal for what to try: the part that is the same in both assistants."""

import functools
import itertools
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from abduce.proofs import terms
from abduce.proofs.assistants.session import Symbol
from abduce.proofs.search.rules import Rule
from abduce.proofs.state import State
from abduce.proofs.terms import MATCH, Term, arguments, head
from abduce.proofs.theory import Theory


class Move(NamedTuple):
    """Tactics to run in turn. A `final` move loses nothing, so that no later move is worth a try if it applies."""

    tactics: tuple[str, ...]
    cost: int = 1
    final: bool = False
    weight: float = 1


def move(*tactics: str, cost: int = 1, final: bool = False, weight: float = 1) -> Move:
    return Move(tuple(filter(None, tactics)), cost, final, weight)


class View:
    """One goal, with what has been worked out about it."""

    def __init__(self, state: State, theory: Theory) -> None:
        self.state, self.theory = state, theory
        self.goal = state.goals[0]
        self.sequent = theory.sequent(state)
        self.context, self.target = self.sequent.context, self.sequent.target

    def show(self, term: Term) -> str:
        return self.theory.session.show(self.state, term)

    def fresh(self, stem: str) -> str:
        return terms.fresh(stem, self.sequent.taken)

    def is_variable(self, term: Term) -> bool:
        return isinstance(term, str) and term in self.context

    def type_of(self, term: Term) -> Term:
        return self.theory.type_of(term, self.context)

    def sides(self, formula: Term) -> tuple[Term, Term] | None:
        return (formula[2], formula[3]) if head(formula) == self.theory.words.eq and len(formula) == 4 else None

    @functools.cached_property
    def case_splits(self) -> int:
        """Half the number of variables that were taken apart on the way here. It could go on for ever."""
        return (
            1
            + sum(
                bool(re.fullmatch(r"(destruct|cases) [\w']+", tactic)) and tactic.split()[1][0] != "H"
                for tactic in self.state.tactics
            )
        ) // 2

    @functools.cached_property
    def scope(self) -> list[Symbol]:
        return self.theory.scope(self.sequent)

    @functools.cached_property
    def targets(self) -> list[Term]:
        return list(dict.fromkeys(terms.subterms(self.target)))

    @functools.cached_property
    def local_rules(self) -> list[Rule]:
        return [Rule.of(name, formula, self.theory, self.context) for name, formula in self.sequent.hypotheses]

    @functools.cached_property
    def scrutinees(self) -> list[Term]:
        """What the visible matches wait for."""
        found = (term[1] for term in self.sequent.subterms if head(term) == MATCH and arguments(term))
        return [term for term in dict.fromkeys(found) if terms.is_complete(term)]

    @functools.cached_property
    def blockers(self) -> list[Term]:
        """The terms whose shape keeps a function from computing, most important first and variables before calls."""
        score: defaultdict[Term, float] = defaultdict(float)

        def blame(term: Term, weight: float) -> None:
            kind = self.theory.kind(term, self.context)
            if self.is_variable(term):
                score[term] += weight
            elif kind == "constructor":
                for field in self.theory.split(term, self.context)[1]:
                    if self.type_of(field) == self.type_of(term):
                        blame(field, weight / 4)
            elif kind == "function" and terms.is_complete(term):
                score[term] += weight / 100

        for index, formula in enumerate(self.sequent.formulas):
            for term in terms.subterms(formula):
                for rank, argument in enumerate(self.theory.taken_apart(term, self.context)):
                    blame(argument, (1 if index == 0 else 0.3) * (1 if rank == 0 else 0.6))
        ranked = sorted(score, key=lambda term: -score[term])
        return [term for term in ranked if self.theory.constructors(self.type_of(term))]

    @functools.cached_property
    def enumerable(self) -> list[str]:
        """The variables that are worth taking apart although no function waits for them."""
        found = (name for name in self.sequent.names if name in self.context and name not in self.blockers)
        return [name for name in found if self.theory.constructors(self.context[name]) and not self._is_recursive(name)]

    @functools.cached_property
    def inductive_variables(self) -> list[str]:
        """The variables to try induction on, best first."""
        candidates = [*self.blockers, *(name for name in self.sequent.names if name in self.context)]
        blocking = [name for name in dict.fromkeys(candidates) if isinstance(name, str) and self._is_recursive(name)]
        return [name for name in blocking if name in self.blockers] or blocking

    def _is_recursive(self, name: str) -> bool:
        type_ = self.context.get(name, terms.OPAQUE)
        return any(field == type_ for _, fields in self.theory.constructors(type_) for _, field in fields)

    def generalisable(self, variable: str) -> list[str]:
        """The other variables that an induction hypothesis may have to hold for."""
        types = {name for _, type_ in self.sequent.variables for name in terms.names(type_)}
        return [
            name
            for name, type_ in self.sequent.variables
            if name != variable and name in self.sequent.names and name not in types and head(type_) != terms.FORALL
        ]

    @functools.cached_property
    def derivations(self) -> list[str]:
        """The hypotheses that are the user's own inductive predicates."""
        symbols = ((name, self.theory.symbol(formula, self.context)) for name, formula in self.sequent.hypotheses)
        return [name for name, symbol in symbols if symbol and symbol.own and symbol.kind == "inductive"]


class Proposer(ABC):
    """What to try on a goal. `rules` are the lemmas in view."""

    nodes: int
    """How many goals a first attempt may look at."""

    growth: float
    """How much larger than usual its goals may get."""

    def __init__(self, theory: Theory) -> None:
        self.theory, self.session, self.words = theory, theory.session, theory.words
        self.rules: list[Rule] = []

    @abstractmethod
    def openers(self, state: State) -> Iterator[Move]:
        """Automation that is worth a try on a theorem as it stands."""

    @abstractmethod
    def simplifications(self, view: View) -> Iterator[Move]:
        """Steps that are never undone. The first that changes the goal is taken."""

    @abstractmethod
    def closers(self, view: View) -> Iterator[Move]:
        """Steps that count only if they leave no goal."""

    @abstractmethod
    def moves(self, view: View) -> Iterator[Move]: ...

    @abstractmethod
    def inductions(self, view: View) -> Iterator[Move]: ...

    @abstractmethod
    def rewrite(self, rule: str, direction: int) -> str: ...

    @abstractmethod
    def denial(self, values: Sequence[str | None]) -> Move:
        """Assume a theorem as `claim`, at these values of its binders. None stands for a premise."""

    @abstractmethod
    def contradictions(self) -> Iterator[Move]:
        """Ways to show that `claim` is absurd."""

    def background(self, scope: Sequence[Symbol]) -> list[Rule]:
        """The library's equations about these symbols, where automation does not know them already."""
        return []

    def rewrites(self, view: View, rules: Sequence[Rule], directions: Sequence[int] = (1, -1)) -> Iterator[Move]:
        for direction in directions:
            for rule in rules:
                if not rule.sides or rule.direction == direction:
                    continue
                source = rule.sides[::direction][0]
                is_plain = all(self.theory.kind(name, view.context) != "function" for name in terms.names(source))
                if is_plain and (view.is_variable(source) or head(source) not in view.context):
                    continue
                cost = 1 + (rule.direction != 0)
                instances = list(rule.instances(direction, view.targets))
                if instances:
                    yield move(self.rewrite(rule.name, direction), cost=cost)
                for found in instances[1:3]:
                    values = [found.get(name, "_") for name in rule.sequent.context]
                    if all(map(terms.is_complete, values)):
                        yield move(
                            self.rewrite(f"(@{rule.name} {' '.join(map(view.show, values))})", direction), cost=cost
                        )

    def padded_rewrites(self, view: View, units: Sequence[Rule]) -> Iterator[Move]:
        """Use a rule about `f (x ++ tail)` on `f x`, by first writing x as `x ++ []`."""
        for unit, rule in itertools.product(units, self.rules):
            padded, plain = unit.sides[:: unit.direction] if unit.sides else ("", "")
            source = rule.sides[:: rule.direction or 1][0] if rule.sides and rule is not unit else ""
            for part in list(terms.subterms(source))[1:]:
                if head(part) != head(padded) or part[-1] not in rule.sequent.context or padded[-2] != plain:
                    continue
                pattern = terms.replace(source, part, part[-2])
                for term in view.targets:
                    found: dict[str, Term] = {}
                    if terms.match(pattern, term, rule.sequent.context, found) and terms.is_complete(term):
                        given = ["_"] * (len(unit.sequent.variables) - 1) + [
                            view.show(terms.substitute(part[-2], found))
                        ]
                        yield move(
                            self.rewrite(f"(@{unit.name} {' '.join(given)})", -unit.direction),
                            self.rewrite(rule.name, rule.direction or 1),
                        )

    def relevant(self, view: View) -> list[Rule]:
        """The lemmas that speak only of what the goal stands on, or of arithmetic."""
        known = {symbol.name for symbol in view.scope}

        def about(rule: Rule) -> bool:
            parts = rule.sides or (rule.sequent.target,)
            for part in parts:
                functions = {
                    name
                    for name in terms.names(part)
                    if self.theory.kind(name, rule.sequent.context) in ("function", "inductive")
                }
                if functions and functions <= known | {self.words.nat, self.words.boolean}:
                    return True
            return False

        return [rule for rule in self.rules if about(rule)]
