"""What the search asks of a live assistant."""

import contextlib
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from abduce.proofs import terms
from abduce.proofs.assistants.document import Document, Theorem
from abduce.proofs.assistants.process import Child, Crashed
from abduce.proofs.state import Clock, Fact, Goal, OutOfTime, Proof, Rejected, State
from abduce.proofs.terms import Binders, Term

Trace = Callable[[dict[str, Any]], None]

BLOCK = 60
"""Test inputs are evaluated in blocks of this many, so that a truth value for each fits a machine word."""
SAME = "=="
"""The head of `(SAME, type, left, right)`, which `evaluate` reads as a test of equality."""
PATIENCE = 600.0
"""Seconds allowed for work that no search chose, such as replaying steps that ran before."""


@dataclass(frozen=True)
class Vocabulary:
    """The assistant's names for what the shared logic has to recognise."""

    eq: str
    and_: str
    or_: str
    not_: str
    iff: str
    exists: str
    boolean: str
    true: str
    false: str
    nat: str
    zero: str
    succ: str
    comparisons: tuple[str, str, str]
    """The boolean functions for =, ≤ and < on `nat`."""
    samples: Mapping[Term, Sequence[str]]
    """Test values for the types that have no constructors to build them from."""

    @functools.cached_property
    def operators(self) -> dict[str, Term]:
        """Arithmetic on `nat` that the decision procedures know, by role, each waiting for two arguments."""
        arithmetic: dict[str, Term] = {role: f"Nat.{role}" for role in ("add", "mul", "sub", "max", "min")}
        return arithmetic | dict(zip(("eq", "le", "lt"), self.comparisons, strict=True))


@dataclass(frozen=True)
class Symbol:
    """A global name. `own` ones belong to the user's file or project; `matched` arguments are taken apart.

    A "field" is a projection or an instance: it computes, but is not worth unfolding. "other" has no visible body.
    """

    name: str
    kind: Literal["inductive", "constructor", "function", "field", "other"]
    type: Term
    own: bool = False
    constructors: tuple[str, ...] = ()
    matched: tuple[int, ...] = ()
    recursive: bool = False
    uses: tuple[str, ...] = ()
    strides: bool = False
    """Whether it takes a number apart twice, as a recursion in steps of two does."""


@dataclass(frozen=True)
class Column:
    """The test values of one variable. Equal keys mean equal values."""

    key: str
    type: Term
    values: tuple[Term, ...]


class Session(ABC):
    vocabulary: ClassVar[Vocabulary]

    def __init__(self, document: Document) -> None:
        self.document = document
        self.clock = Clock(PATIENCE, math.inf)
        self.lemmas: list[Fact] = []
        """Statements taken as given from now on. Only the gate checks their proofs."""
        self.trace: Trace | None = None
        self.steps = self.timeouts = 0
        self.theorem: Theorem
        self._child: Child | None = None
        self._symbols: dict[str, Symbol | None] = {}
        self._present: dict[str, bool] = {}

    def enter(self, theorem: Theorem) -> None:
        """Move to the place just above this theorem."""
        self.theorem, self.lemmas, self._symbols, self._present = theorem, [], {}, {}
        self.clock, self.steps = Clock(PATIENCE, math.inf), 0

    @contextlib.contextmanager
    def within(self, clock: Clock) -> Iterator[None]:
        """A stage of the work, which ends quietly when its own time is up."""
        outer, self.clock = self.clock, clock
        try:
            with contextlib.suppress(OutOfTime):
                yield
        finally:
            self.clock = outer

    def close(self) -> None:
        if self._child:
            self._child.kill()
            self._child = None

    def _ask(self, request: str, until: bytes, seconds: float) -> str:
        assert self._child
        try:
            return self._child.ask(request, until, min(seconds, self.clock.patience))
        except (Crashed, KeyboardInterrupt) as error:
            self.close()
            if isinstance(error, Crashed) and self.clock.patience <= 0:
                raise OutOfTime from None
            raise

    def run(self, state: State, tactic: str, weight: float = 1, trusted: bool = True) -> State:
        """Apply a tactic to the first goal. Text that abduce did not write must not be `trusted`."""
        seconds = self.clock.allowance(weight)
        self.steps += 1
        outcome: dict[str, Any] = {}
        try:
            if not trusted:
                self.screen(tactic, "tactic")
            after = State(state.root, (*state.steps, tactic), self._run(state, tactic, seconds))
            outcome = {"outcome": "open" if after.goals else "closed", "after": str(after)}
            return after
        except Rejected as error:
            self.timeouts += str(error).lower().startswith("timeout")
            outcome = {"outcome": "error", "error": str(error)}
            raise
        finally:
            if self.trace and outcome:
                self.trace({"theorem": self.theorem.name, "state": str(state), "tactic": tactic, **outcome})

    def attempt(self, state: State, tactic: str, weight: float = 1, trusted: bool = True) -> State | None:
        try:
            return self.run(state, tactic, weight, trusted)
        except Rejected:
            return None

    def split(self, state: State) -> list[State]:
        """One state for each goal."""
        if len(state.goals) == 1:
            return [state]
        return [State(state.root, (*state.steps, index), (goal,)) for index, goal in enumerate(state.goals)]

    def check(self, state: State, proof: Proof, trusted: bool = True, weight: float = 3) -> bool:
        """Whether the proof closes the state."""
        after = self.attempt(state, proof.tactic, weight, trusted)
        if after is None:
            return False
        states = [after] if len(proof.children) == 1 and after.goals else self.split(after)
        return len(states) == len(proof.children) and all(
            self.check(child, subproof, trusted, weight) for child, subproof in zip(states, proof.children, strict=True)
        )

    def symbol(self, name: str) -> Symbol | None:
        if name not in self._symbols:
            known = name not in (terms.FORALL, terms.FUN, terms.MATCH) and terms.words(name)
            self._symbols[name] = self._describe(name) if known else None
        return self._symbols[name]

    def has(self, tactic: str) -> bool:
        """Whether this tactic exists here, and accepts any arguments that it is given."""
        if tactic not in self._present:
            self._present[tactic] = self._probe(tactic)
        return self._present[tactic]

    def read(self, statement: str) -> Term:
        return self.sequent(self.open(statement))[1]

    def write(self, term: Term) -> str:
        """A statement as a person would write it, unless that would be read back as another."""
        explicit = self.render(term)
        state = self.open(explicit)
        meant, pretty = self.sequent(state)[1], " ".join(state.goals[0].target.split())
        try:
            return pretty if self.read(pretty) == meant else explicit
        except Rejected:
            return explicit

    def imports_for(self, state: State, proof: Proof) -> set[str]:
        """The imports that a proof is likely to need."""
        return set()

    @abstractmethod
    def holes(self) -> list[list[State]]:
        """A state for each goal at each hole of the current theorem. Raises `Rejected` if one is no proof's."""

    @abstractmethod
    def open(self, statement: str) -> State: ...

    @abstractmethod
    def negation(self) -> str:
        """The statement that the current theorem is false."""

    @abstractmethod
    def screen(self, text: str, kind: Literal["tactic", "term"]) -> None:
        """Raise `Rejected` unless the text keeps to the list of allowed syntax."""

    @abstractmethod
    def split_script(self, script: str) -> list[str]:
        """The tactics of a proof as a model writes it."""

    @abstractmethod
    def sequent(self, state: State) -> tuple[Binders, Term]:
        """The context and target of the first goal."""

    @abstractmethod
    def render(self, term: Term) -> str: ...

    @abstractmethod
    def show(self, state: State, term: Term) -> str:
        """A term of this goal, with notations, in brackets where an argument needs them."""

    @abstractmethod
    def search(self, names: Sequence[str]) -> list[Fact]:
        """Lemmas about these symbols, by the assistant's own search."""

    @abstractmethod
    def fact(self, name: str) -> Fact | None:
        """The statement of a lemma, or the text of a definition."""

    @abstractmethod
    def decision(self, relation: Term, types: Sequence[Term]) -> Term | None:
        """A boolean function that decides a relation on these types, if one is known."""

    @abstractmethod
    def evaluate(
        self, columns: Mapping[str, Column], items: Sequence[tuple[Term, Term]], blocks: int, theory: Any
    ) -> list[int]:
        """A digest of the values of each (term, type) over the test inputs. For a boolean, bit i is its ith value."""

    @abstractmethod
    def _run(self, state: State, tactic: str, seconds: float) -> tuple[Goal, ...]: ...

    @abstractmethod
    def _describe(self, name: str) -> Symbol | None: ...

    @abstractmethod
    def _probe(self, tactic: str) -> bool: ...
