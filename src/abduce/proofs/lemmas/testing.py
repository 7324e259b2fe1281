"""Test statements on small inputs. The assistant evaluates; here the inputs are chosen and the results combined."""

import functools
import itertools
import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from abduce.proofs import terms
from abduce.proofs.assistants.session import BLOCK, SAME, Column
from abduce.proofs.state import Rejected
from abduce.proofs.terms import FORALL, FUN, Binders, Term, arguments, head
from abduce.proofs.theory import SORTS, Context, Sequent, Theory

BLOCKS = 3
_EVERY_ROW = (1 << BLOCK * BLOCKS) - 1
_LEAST_SUPPORT = 6


@dataclass(frozen=True)
class Outcome:
    """Bit masks over the test inputs: where the hypotheses hold, and where the target then fails."""

    applies: int
    fails: int

    @property
    def passed(self) -> bool:
        return not self.fails and self.applies.bit_count() >= _LEAST_SUPPORT


class Tester:
    def __init__(self, theory: Theory, scope: Sequence[str]) -> None:
        self.theory, self.words = theory, theory.words
        self.column = functools.cache(self._column)
        self.can_sample = functools.cache(self._can_sample)
        self.is_steep = functools.cache(self._is_steep)
        self._numerals: list[Term] = [self.words.zero]
        for _ in range(5):
            self._numerals.append((self.words.succ, self._numerals[-1]))
        self._shapes = functools.cache(self._leaves_and_nodes)
        # Numbers are unary, so powers and factorials must be kept tiny.
        self._largest = 3 if any(map(self.is_steep, scope)) else 5

    def _is_steep(self, name: str) -> bool:
        theory = self.theory
        symbol = theory.session.symbol(name)
        if not symbol or symbol.kind != "function" or not theory.is_numeric(name):
            return False
        if not symbol.own:
            return name.rpartition(".")[2] in ("pow", "fact")
        return theory.rank(name) >= 3 or any(
            self.is_steep(used) or (symbol.recursive and used == self.words.operators["mul"])
            for used in symbol.uses
            if used != name
        )

    def ground(self, variables: Binders) -> dict[str, Term]:
        """Type variables are tested as numbers."""
        return {name: self.words.nat for name, type_ in variables if type_ in SORTS and type_ != "Prop"}

    def _can_sample(self, type_: Term) -> bool:
        try:
            generator = random.Random(0)
            for size in (0, 1, 2, 3, 4, 4, 4, 4):
                self._value(type_, size, generator, 0)
        except Rejected:
            return False
        return True

    def _column(self, type_: Term, number: int) -> Column:
        key = f"{type_} {number}"
        generator = random.Random(key)
        sizes = (generator.randint(0, 1 + min(row // 5, 4)) for row in range(BLOCK * BLOCKS))
        return Column(key, type_, tuple(self._value(type_, size, generator, 0) for size in sizes))

    def _value(self, type_: Term, size: int, generator: random.Random, depth: int) -> Term:
        if type_ == self.words.nat:
            return self._numerals[min(size, self._largest)]
        if type_ in self.words.samples:
            return generator.choice(self.words.samples[type_][: 2 + 2 * size])
        if head(type_) == FORALL and type_[1] == "_":
            return (FUN, "_", type_[2], self._value(type_[3], size, generator, depth + 1))
        if depth > 12:
            raise Rejected("no test values")
        leaves, nodes = self._shapes(type_)
        constructor, fields = generator.choice(nodes if nodes and (size > 0 or not leaves) else leaves)
        width = sum(field == type_ for _, field in fields)
        values = []
        for _, field in fields:
            if field == type_:
                part = size - 1 if width == 1 else generator.randint(0, (size + 1) // 2) - (size < 2)
            elif type_ in terms.subterms(field):
                part = size // 2
            else:
                part = (
                    size
                    if len(fields) == 1 and not nodes
                    else generator.choice((0, 1, 1, 2, 2, 3, 4)) >> (depth > size + 4)
                )
            values.append(self._value(field, max(part, 0), generator, depth + 1))
        return terms.apply(constructor, *values)

    def _leaves_and_nodes(self, type_: Term) -> tuple[list[tuple[Term, Binders]], list[tuple[Term, Binders]]]:
        """The constructors without and with a field of their own type."""
        constructors = self.theory.constructors(type_)
        is_dependent = any(
            name != "_" and name in terms.names(later)
            for _, fields in constructors
            for (name, _), (_, later) in itertools.combinations(fields, 2)
        )
        if not constructors or is_dependent:
            raise Rejected("no test values")
        leaves = [entry for entry in constructors if not any(type_ in terms.subterms(field) for _, field in entry[1])]
        return leaves, [entry for entry in constructors if entry not in leaves]

    def inputs(self, variables: Binders) -> dict[str, Column]:
        """A column of test values for each variable that is not a type."""
        types, counts = self.ground(variables), Counter[Term]()
        columns = {}
        for name, declared in variables:
            if name not in types:
                type_ = terms.substitute(declared, types)
                columns[name] = self.column(type_, counts[type_])
                counts[type_] += 1
        return columns

    def _inputs_of(self, sequent: Sequent) -> dict[str, Column]:
        return self.inputs(tuple(each for each in sequent.variables if each[0] in sequent.names or each[1] in SORTS))

    def test(self, sequents: Sequence[Sequent], trusted: bool = True) -> list[Outcome | None]:
        """One batch for all. None stands for a statement that cannot be evaluated."""
        columns: dict[str, Column] = {}
        atoms: dict[Term, int] = {}
        plans: list[list[Callable[[list[int]], int]] | None] = []
        for sequent in sequents:
            try:
                own = self._inputs_of(sequent)
                shared = {column.key: name for name, column in columns.items()}
                renaming = self.ground(sequent.variables)
                for name, column in own.items():
                    renaming[name] = new = shared.get(column.key) or f"abduce_x{len(columns)}"
                    columns[new] = column
                context = {name: column.type for name, column in columns.items()}
                formulas = (terms.substitute(formula, renaming) for formula in sequent.formulas)
                more = dict(atoms)
                plans.append([self._plan(formula, context, more, trusted) for formula in formulas])
                atoms = more
            except Rejected:
                plans.append(None)
        try:
            items = [(atom, self.words.boolean) for atom in atoms]
            masks = self.theory.session.evaluate(columns, items, BLOCKS, self.theory) if items else []
        except Rejected:
            return [None] * len(sequents)
        outcomes: list[Outcome | None] = []
        for plan in plans:
            applies = functools.reduce(int.__and__, (step(masks) for step in (plan or [])[1:]), _EVERY_ROW)
            outcomes.append(Outcome(applies, applies & ~plan[0](masks)) if plan else None)
        return outcomes

    def _plan(
        self, formula: Term, context: Context, atoms: dict[Term, int], trusted: bool
    ) -> Callable[[list[int]], int]:
        """A function from the atoms' masks to the formula's."""
        words, name = self.words, head(formula)
        parts = (formula[2], formula[3]) if name == FORALL and formula[1] == "_" else arguments(formula)
        connectives: dict[str, Callable[..., int]] = {
            words.and_: int.__and__,
            words.or_: int.__or__,
            words.not_: int.__invert__,
            words.iff: lambda a, b: ~(a ^ b),
            FORALL: lambda a, b: ~a | b,
            "True": lambda: -1,
            "False": lambda: 0,
        }
        if name == "Ne":
            return self._plan((words.not_, (words.eq, *parts)), context, atoms, trusted)
        if name in connectives and (parts or name != FORALL):
            plans = [self._plan(part, context, atoms, trusted) for part in parts]
            return lambda masks: connectives[name](*(plan(masks) for plan in plans))
        relation, inputs = self.theory.split(formula, context)
        if (
            not inputs
            or not terms.is_complete(formula)
            or not self.theory.computes(formula, context)
            or not all(self._is_data(part, context, trusted) for part in inputs)
        ):
            raise Rejected("not testable")
        if name == words.eq and head(formula[1]) != FORALL:
            atom: Term = (SAME, *parts)
        elif decision := self.theory.session.decision(
            relation, [self.theory.type_of(part, context) for part in inputs]
        ):
            atom = terms.apply(decision, *inputs)
        else:
            raise Rejected("not testable")
        index = atoms.setdefault(atom, len(atoms))
        return lambda masks: masks[index]

    def _is_data(self, term: Term, context: Context, trusted: bool) -> bool:
        """Whether it computes plain data from plain data. Only such a term is run for a model: it has no effects."""
        parts = set(self.theory.values(term, context))
        steep = (part for part in parts if head(part) not in context and self.is_steep(head(part)))
        if any(
            len(terms.names(argument)) > 2 and set(terms.names(argument)) & set(context)
            for part in steep
            for argument in arguments(part)[:1]
        ):
            return False
        return all(
            (trusted and head(part) == FUN)
            or head(part).removesuffix("%nat").isdigit()
            or self.can_sample(self.theory.type_of(part, context))
            for part in parts
        )

    def counterexample(self, sequent: Sequent, outcome: Outcome) -> dict[str, Term]:
        """The smallest input that fails."""
        columns = self._inputs_of(sequent)
        rows = (row for row in range(BLOCK * BLOCKS) if outcome.fails >> row & 1)
        row = min(rows, key=lambda row: sum(len(str(column.values[row])) for column in columns.values()))
        return {name: column.values[row] for name, column in columns.items()}
