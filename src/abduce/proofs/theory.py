"""Types and definitions around one theorem, as far as the assistant has told them."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from abduce.proofs import terms
from abduce.proofs.assistants.session import Session, Symbol
from abduce.proofs.state import State
from abduce.proofs.terms import FORALL, MATCH, OPAQUE, Binders, Term, arguments, head

SORTS = ("Type", "Set", "Prop", "Type*")
Context = Mapping[str, Term]


@dataclass(frozen=True)
class Sequent:
    variables: Binders
    hypotheses: Binders
    target: Term

    @functools.cached_property
    def context(self) -> dict[str, Term]:
        return dict(self.variables)

    @functools.cached_property
    def formulas(self) -> list[Term]:
        return [self.target, *(formula for _, formula in self.hypotheses)]

    @functools.cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(itertools.chain(*map(terms.names, self.formulas))))

    @functools.cached_property
    def subterms(self) -> list[Term]:
        return list(dict.fromkeys(itertools.chain(*map(terms.subterms, self.formulas))))

    @property
    def taken(self) -> set[str]:
        return {name for name, _ in self.variables + self.hypotheses} | set(self.names)

    def statement(self) -> Term:
        """The closed statement, without the variables that it does not mention."""
        body = terms.bind(tuple(("_", formula) for _, formula in self.hypotheses), self.target)
        for name, type_ in reversed(self.variables):
            if name in terms.names(body):
                body = (FORALL, name, type_, body)
        return body


class Theory:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.words = session.vocabulary
        self.statics = functools.cache(self._statics)
        self.constructors = functools.cache(self._constructors)
        self.rank = functools.cache(self._rank)
        self.precedence = functools.cache(self._precedence)
        self.is_numeric = functools.cache(self._is_numeric)
        self._closures = functools.cache(self._closure)

    def symbol(self, term: Term, context: Context) -> Symbol | None:
        """The global name at the head of a term."""
        name = head(term)
        return None if name in context or name in SORTS else self.session.symbol(name)

    def kind(self, term: Term, context: Context) -> str | None:
        symbol = self.symbol(term, context)
        return symbol.kind if symbol else None

    def sequent(self, state: State) -> Sequent:
        return self._sort(*self.session.sequent(state))

    def unpack(self, statement: Term, outer: Context | None = None) -> Sequent:
        """A statement with its variables and premises introduced."""
        return self._sort(*terms.unbind(statement), outer)

    def _sort(self, binders: Binders, target: Term, outer: Context | None = None) -> Sequent:
        context: dict[str, Term] = {}
        hypotheses = []
        for name, type_ in binders:
            if self.is_proposition(type_, {**outer, **context} if outer else context):
                hypotheses.append((name, type_))
            else:
                context[name] = type_
        return Sequent(tuple(context.items()), tuple(hypotheses), target)

    def is_proposition(self, term: Term, context: Context) -> bool:
        binders, body = terms.unbind(term)
        inner = {**context, **dict(binders)} if binders else context
        symbol = self.symbol(body, inner)
        declared = symbol.type if symbol else inner.get(head(body), OPAQUE)
        return head(body) in (MATCH, OPAQUE) or terms.unbind(declared)[1] == "Prop"

    def type_of(self, term: Term, context: Context) -> Term:
        symbol = self.symbol(term, context)
        type_ = symbol.type if symbol else context.get(head(term), OPAQUE)
        for argument in arguments(term):
            if head(type_) != FORALL:
                return OPAQUE
            type_ = type_[3] if type_[1] == "_" else terms.substitute(type_[3], {type_[1]: argument})
        return type_

    def signature(self, function: Term, context: Context) -> tuple[tuple[Term, ...], Term]:
        """The types of the inputs that it still takes, and of its result."""
        binders, result = terms.unbind(self.type_of(function, context))
        return tuple(type_ for _, type_ in binders), result

    def _statics(self, name: str) -> int:
        """How many leading arguments are types or instances, which belong to the function more than to its input."""
        symbol = self.session.symbol(name)
        binders = terms.unbind(symbol.type)[0] if symbol else ()
        static = [terms.unbind(type_)[1] in SORTS or bound.startswith("inst") for bound, type_ in binders]
        return max((index + 1 for index, flag in enumerate(static) if flag), default=0)

    def split(self, term: Term, context: Context) -> tuple[Term, tuple[Term, ...]]:
        """The function, with its static arguments, and its inputs."""
        if isinstance(term, str) or term[0] in (FORALL, terms.FUN):
            return term, ()
        count = 0 if term[0] in context or term[0] == MATCH else self.statics(term[0])
        return term[: 1 + count] if count else term[0], term[1 + count :]

    def taken_apart(self, term: Term, context: Context) -> list[Term]:
        """The arguments whose shape the call waits for."""
        symbol, inputs = self.symbol(term, context), arguments(term)
        if head(term) == MATCH:
            return list(inputs)
        if not symbol or symbol.kind != "function":
            return []
        if symbol.matched or symbol.own:
            return [inputs[position] for position in symbol.matched if position < len(inputs)]
        return [part for part in self.split(term, context)[1] if head(self.type_of(part, context)) != FORALL][:1]

    def values(self, term: Term, context: Context) -> Iterator[Term]:
        """The subterms, without those in static arguments."""
        yield term
        for argument in self.split(term, context)[1]:
            yield from self.values(argument, context)

    def bulk(self, sequent: Sequent) -> float:
        """The size of a statement. General ones, with distinct variables and few constructors, count as smaller."""
        values = [term for formula in sequent.formulas for term in self.values(formula, sequent.context)]
        constructors = sum(self.kind(term, sequent.context) == "constructor" for term in values)
        return len(values) + 0.5 * constructors - 0.5 * len(sequent.variables)

    def _constructors(self, type_: Term) -> tuple[tuple[Term, Binders], ...]:
        """The constructors of a plain data type, each applied to the type's parameters, with their fields."""
        symbol = self.symbol(type_, {})
        if not symbol or terms.unbind(symbol.type)[1] == "Prop":
            return ()
        found = []
        for name in symbol.constructors:
            constructor = terms.apply(name, *arguments(type_))
            fields, result = terms.unbind(self.type_of(constructor, {}))
            if result != type_:
                return ()
            found.append((constructor, fields))
        return tuple(found)

    def closure(self, roots: Iterable[str]) -> list[Symbol]:
        """The symbols that these names stand on, callees first. Only the user's own definitions are opened."""
        return list(self._closures(tuple(dict.fromkeys(roots))))

    def _closure(self, roots: tuple[str, ...]) -> list[Symbol]:
        found: dict[str, Symbol] = {}
        visited = set()

        def visit(name: str) -> None:
            if name not in visited and name not in SORTS and (symbol := self.session.symbol(name)):
                visited.add(name)
                for used in symbol.uses if symbol.own else ():
                    visit(used)
                found[name] = symbol

        for root in roots:
            visit(root)
        return list(found.values())

    def computes(self, term: Term, context: Context) -> bool:
        """Whether it stands on none of the user's parameters or opaque values."""
        symbols = self.closure(name for name in terms.names(term) if name not in context)
        return not any(s.own and s.kind == "other" and not self.is_proposition(s.type, {}) for s in symbols)

    def scope(self, sequent: Sequent) -> list[Symbol]:
        return self.closure(itertools.filterfalse(sequent.context.__contains__, sequent.names))

    def _rank(self, name: str) -> int:
        """The length of the longest chain of recursive functions that starts here."""
        called = [symbol for symbol in self.closure([name]) if symbol.kind == "function"]
        ranks: dict[str, int] = {}
        for symbol in called:
            ranks[symbol.name] = symbol.recursive + max((ranks.get(used, 0) for used in symbol.uses), default=0)
        return ranks.get(name, 0)

    def _precedence(self, name: str) -> tuple[object, ...]:
        """Constructors come first, then arithmetic, then each function after those that it calls."""
        symbol = self.symbol(name, {})
        if not symbol or symbol.kind == "constructor":
            return (0, symbol is None, name)
        if name in self.words.operators.values():
            return (1, name == self.words.operators["mul"], name)
        depth = len(self.closure([name])) if symbol.own else -1
        return (2 + (not self.is_numeric(name)), depth, self.rank(name), name)

    def _is_numeric(self, name: str) -> bool:
        """Whether the function takes and gives only natural numbers and truth values."""
        symbol = self.session.symbol(name)
        binders, result = terms.unbind(symbol.type if symbol else OPAQUE)
        return all(type_ in (self.words.nat, self.words.boolean) for type_ in (*(t for _, t in binders), result))

    def variable_name(self, type_: Term, taken: set[str]) -> str:
        """A name that suits the type. It is added to `taken`."""
        stem = head(type_).rpartition(".")[2].lower()
        usual = {"nat": "n m k j", "list": "xs ys zs ws", "bool": "b c d", FORALL: "f g h"}.get(stem)
        choices = (usual or ("x y z w" if len(stem) == 1 or not stem[0].isalpha() else stem[0])).split()
        name = next((name for name in choices if name not in taken), None) or terms.fresh(choices[0], taken)
        taken.add(name)
        return name
