"""Everything that the work on one theorem shares: the session, the rules in view, and the lemmas proved so far."""

import pkgutil
import re
import threading
from collections.abc import Collection, Mapping, Sequence

from abduce.proofs import terms
from abduce.proofs.assistants.document import Document
from abduce.proofs.assistants.session import Session, Symbol
from abduce.proofs.lemmas.testing import Tester
from abduce.proofs.minimise import minimise
from abduce.proofs.retrieval import own_lemmas
from abduce.proofs.search.engine import Search
from abduce.proofs.search.proposer import Proposer
from abduce.proofs.search.rules import Rule
from abduce.proofs.state import Fact, Proof, State
from abduce.proofs.terms import Term
from abduce.proofs.theory import Sequent, Theory

_PROPOSERS = {"coq": "abduce.proofs.search.coq:CoqProposer", "lean": "abduce.proofs.search.lean:LeanProposer"}


class Names:
    """Names for new lemmas, across a file's theorems. One statement in one scope always gets the same name."""

    def __init__(self, document: Document) -> None:
        self._taken = {part for word in terms.words(document.text(0, len(document.source))) for part in word.split(".")}
        self._given: dict[tuple[str, str], str] = {}
        self._lock = threading.Lock()

    def choose(self, stem: str, statement: str, session: Session) -> str:
        key = session.theorem.scope, statement
        # Lean takes only some of the letters that are not ASCII.
        if not re.fullmatch(r"(?a)[A-Za-z]\w*_\w+", stem):
            stem = re.sub(r"(?a)^[^A-Za-z]+|\W", "", stem + "_lemma")
        with self._lock:
            while key not in self._given:
                self._taken.add(name := terms.fresh(stem, self._taken))
                if not session.symbol(name):
                    self._given[key] = name
            return self._given[key]


class Workbench:
    def __init__(self, session: Session, names: Names) -> None:
        self.session, self.names = session, names
        self.theory = Theory(session)
        self.proposer: Proposer = pkgutil.resolve_name(_PROPOSERS[session.document.language])(self.theory)
        self.search = Search(self.proposer)
        self.scope: list[Symbol] = []
        self.tester = Tester(self.theory, [])
        self.given: list[Fact] = []
        """The user's own lemmas that are in view."""

    def survey(self, scope: Sequence[Symbol], topic: str, barred: Collection[str] = ()) -> None:
        """Bring into view the lemmas about these symbols, except the `barred` ones."""
        self.scope = list(scope)
        self.tester = Tester(self.theory, [symbol.name for symbol in scope])
        self.given = own_lemmas(self.theory, scope, topic, barred)
        self.proposer.rules = [
            Rule.of(fact.name, fact.term, self.theory) for fact in [*self.given, *self.session.lemmas]
        ]
        self.proposer.rules += self.proposer.background(scope)

    def learn(self, sequent: Sequent, proof: Proof) -> Rule:
        statement = self.session.write(term := sequent.statement())
        name = self.names.choose(self._telling_name(sequent), statement, self.session)
        return self.add(Fact(name, statement, term, proof))

    def add(self, lemma: Fact) -> Rule:
        rule = Rule.of(lemma.name, lemma.term, self.theory)
        if lemma not in self.session.lemmas:
            self.session.lemmas.append(lemma)
            self.proposer.rules.append(rule)
        return rule

    def show_values(self, state: State, values: Mapping[str, Term]) -> dict[str, str]:
        shown = {name: self.session.show(state, value) for name, value in values.items()}
        return {name: text[1:-1] if text.startswith("(") else text for name, text in shown.items()}

    def _telling_name(self, sequent: Sequent) -> str:
        rule = Rule.of("", sequent.statement(), self.theory)
        left, right = rule.sides[:: rule.direction or 1] if rule.sides else (sequent.target, "")
        heads = [
            [
                terms.head(part).rpartition(".")[2]
                for part in self.theory.values(side, sequent.context)
                if self.theory.kind(part, sequent.context)
            ]
            for side in (left, right)
        ]
        if len(heads[0]) == 1 and heads[0] == heads[1]:
            parts = [*heads[0], "comm"]
        elif len(heads[0]) == 2 and len({*heads[0], *heads[1]}) == 1 and len(heads[1]) != 1:
            parts = [heads[0][0], "assoc" if heads[1] else "involutive"]
        else:
            parts = (
                heads[0][:3]
                if len(heads[0]) > 1
                else [*heads[0], "eq", *heads[1][:2]]
                if heads[1]
                else [*heads[0], "spec"]
            )
        return re.sub(r"[^\w']", "", "_".join(parts))

    def finish(
        self, proofs: Sequence[tuple[State, Proof]], shorten: bool = True, cited: Collection[str] = ()
    ) -> tuple[list[Proof], list[Fact], set[str]]:
        """The proofs minimised while there is time, the lemmas that they still use, and the imports that all need."""
        session = self.session
        imports: set[str] = set()

        def tidy(state: State, proof: Proof) -> Proof:
            if shorten:
                proof = minimise(session, state, proof)
            imports.update(session.imports_for(state, proof))
            return proof

        shortened = [tidy(state, proof) for state, proof in proofs]
        cited = {*cited, *(word for proof in shortened for word in proof.words())}
        lemmas: list[Fact] = []
        for lemma in reversed(session.lemmas):
            if lemma.name in cited and lemma.proof:
                proof = tidy(State(lemma.statement, (), ()), lemma.proof)
                cited |= proof.words()
                lemmas.insert(0, Fact(lemma.name, lemma.statement, lemma.term, proof))
        return shortened, lemmas, imports
