"""What worked before: proofs of earlier goals and invented lemmas. Nothing in it is used before it is checked again."""

import re
import threading
from pathlib import Path
from typing import Any

from abduce.errors import InputError
from abduce.proofs import terms
from abduce.proofs.retrieval import ranked
from abduce.proofs.state import Fact, Proof, Rejected, State
from abduce.proofs.workbench import Workbench
from abduce.runs import read_json, update_json

KIND, VERSION = "proof library", 1
_SIMILAR = 3
_LEMMAS = 24


class Library:
    """Without a path it lasts for one run, and serves the later theorems of a file."""

    def __init__(self, language: str, path: Path | None) -> None:
        self._language, self._path = language, path
        self._lock = threading.Lock()
        self._goals: dict[str, Proof] = {}
        self._lemmas: dict[str, Fact] = {}
        self._trusted: set[Proof] = set()
        if path and path.exists() and path.stat().st_size:
            try:
                stored = read_json(path, KIND, VERSION).get(language, {})
                self._goals = {str(goal): Proof.from_json(tree) for goal, tree in stored.get("goals", {}).items()}
                for text, entry in stored.get("lemmas", {}).items():
                    self._lemmas[text] = Fact(str(entry["name"]), text, proof=Proof.from_json(entry["proof"]))
            except (AttributeError, KeyError, IndexError, TypeError, RecursionError):
                raise InputError(f"{path} is damaged: it does not hold goals and lemmas") from None

    def remember(self, goals: list[tuple[State, Proof]], lemmas: list[Fact]) -> None:
        with self._lock:
            self._goals |= {str(state): proof for state, proof in goals}
            self._lemmas |= {lemma.statement: lemma for lemma in lemmas}
            self._trusted |= {proof for _, proof in goals} | {lemma.proof for lemma in lemmas if lemma.proof}

    def forget(self, goals: list[tuple[State, Proof]]) -> None:
        """Drop the proofs that the gate refused."""
        for state, proof in goals:
            if self._goals.get(str(state)) == proof:
                del self._goals[str(state)]

    def save(self) -> None:
        def merge(content: dict[str, Any]) -> dict[str, Any]:
            stored = content.get(self._language, {})
            goals = {goal: proof.to_json() for goal, proof in self._goals.items()}
            lemmas = {
                text: {"name": fact.name, "proof": fact.proof.to_json()}
                for text, fact in self._lemmas.items()
                if fact.proof
            }
            merged = {"goals": stored.get("goals", {}) | goals, "lemmas": stored.get("lemmas", {}) | lemmas}
            return content | {self._language: merged}

        if self._path:
            update_json(self._path, KIND, VERSION, merge)

    def recall_proof(self, bench: Workbench, state: State) -> Proof | None:
        """The proof of a similar goal, if it proves this one."""
        with self._lock:
            goals = list(self._goals.items())
        similar = dict.fromkeys(goals[index][1] for index in ranked([goal for goal, _ in goals], str(state), _SIMILAR))
        return next(
            (proof for proof in similar if bench.session.check(state, proof, proof in self._trusted, 0.5)), None
        )

    def recall_lemmas(self, bench: Workbench) -> None:
        """Bring into view the lemmas about this theorem's functions that can still be proved."""
        session, known = bench.session, {symbol.name.rpartition(".")[2] for symbol in bench.scope if symbol.own}
        with self._lock:
            lemmas = list(self._lemmas.values())
        renamed: dict[str, str] = {}
        for lemma in [lemma for lemma in lemmas if known & set(re.findall(r"[\w']+", lemma.statement))][-_LEMMAS:]:
            assert lemma.proof
            trusted, proof = lemma.proof in self._trusted, lemma.proof.renamed(renamed)
            try:
                session.screen(lemma.statement, "term")
                state = session.open(lemma.statement)
            except Rejected:
                continue
            term = session.sequent(state)[1]
            if any(symbol.own and symbol not in bench.scope for symbol in bench.theory.closure(terms.names(term))):
                continue
            if found := proof if session.check(state, proof, trusted) else bench.search.attempt(state):
                renamed[lemma.name] = name = bench.names.choose(lemma.name, lemma.statement, session)
                bench.add(Fact(name, lemma.statement, term, found))
