"""The work on one theorem, cheapest stage first."""

import contextlib
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from abduce.proofs import terms
from abduce.proofs.assistants.document import Solution, Theorem
from abduce.proofs.assistants.session import Session
from abduce.proofs.lemmas.refute import Refutation, Refuter
from abduce.proofs.library import Library
from abduce.proofs.model.conversation import Conversation, ModelSettings
from abduce.proofs.state import Clock, OutOfTime, Proof, Rejected, State
from abduce.proofs.workbench import Names, Workbench


@dataclass(frozen=True)
class Settings:
    seconds: float
    library: Library
    names: Names
    model: ModelSettings | None = None
    automation: bool = True


@dataclass
class Attempt:
    """What the search came to, before the gate."""

    solution: Solution | None = None
    counterexample: dict[str, str] | None = None
    reason: str = "no proof was found"
    furthest: State | None = None
    goals: list[tuple[State, Proof]] = field(default_factory=list)
    seconds: float = 0
    steps: int = 0


def attempt(session: Session, theorem: Theorem, settings: Settings, barred: Collection[str]) -> Attempt:
    """`barred` names the theorems above that are still admitted."""
    result, start = Attempt(), time.monotonic()
    try:
        session.enter(theorem)
        _Prover(session, settings, barred, result).run()
    except OutOfTime:
        result.reason = f"no proof was found in {settings.seconds:g} s"
    except Rejected as error:
        result.reason = " ".join(str(error).split())
    except Exception as error:
        # A fault on one theorem must not cost the proofs that were found for the others.
        result.reason = f"the search failed, which is a fault in abduce: {error!r}"
        session.close()
    result.seconds, result.steps = time.monotonic() - start, session.steps
    return result


class _Prover:
    def __init__(self, session: Session, settings: Settings, barred: Collection[str], result: Attempt) -> None:
        self._session, self._settings, self._barred, self._result = session, settings, barred, result
        self._holes = session.holes()
        self._bench = Workbench(session, settings.names)
        self._refuter: Refuter | None = None
        self._refutation: Refutation | None = None

    def run(self) -> None:
        session, bench, result = self._session, self._bench, self._result
        states = [state for hole in self._holes for state in hole]
        self._topic = " ".join(map(str, states))
        bench.survey(
            bench.theory.closure(name for state in states for name in self._globals(state)), self._topic, self._barred
        )
        session.clock = Clock(self._settings.seconds)
        for state in states:
            result.furthest, bench.search.furthest, proof = state, None, None
            with self._session.within(session.clock.share(0.92)):
                proof = self._prove(state)
            if not proof and not self._refutation:
                result.furthest = bench.search.furthest or state
                proof = self._last_resort(state)
            if self._refutation:
                return self._conclude([(self._refutation.root, self._refutation.proof)])
            if not proof:
                if session.clock.left < 0.08 * self._settings.seconds:
                    raise OutOfTime
                return None
            result.goals.append((state, proof))
        return self._conclude(result.goals)

    def _globals(self, state: State) -> tuple[str, ...]:
        sequent = self._bench.theory.sequent(state)
        return terms.names(terms.bind(sequent.variables + sequent.hypotheses, sequent.target))

    def _prove(self, state: State) -> Proof | None:
        bench, settings = self._bench, self._settings
        if settings.automation:
            if proof := settings.library.recall_proof(bench, state) or bench.search.close(
                state, bench.proposer.openers(state)
            ):
                return proof
            if self._is_false():
                return None
            settings.library.recall_lemmas(bench)
            if proof := bench.search.attempt(state):
                return proof
        # Most theorems never get here, and for an easy one imports are a good part of the run.
        if not settings.model:
            from abduce.proofs.lemmas.invent import Inventor

            return next(filter(None, Inventor(bench, state).steps()), None)
        from abduce.proofs.model.agent import Agent
        from abduce.proofs.model.decompose import decompose

        agent = Agent(Conversation(bench, settings.model, self._barred), settings.automation)
        return agent.prove(state) or decompose(agent, state)

    def _is_false(self) -> bool:
        if not self._refuter:
            with contextlib.suppress(Rejected), self._session.within(self._session.clock.share(0.3)):
                self._refuter = Refuter(self._bench)
                self._refutation = self._refuter.by_testing()
        return self._refutation is not None

    def _last_resort(self, state: State) -> Proof | None:
        """A guessed counterexample, or a proof from lemmas still admitted, so that the gate can name them."""
        bench = self._bench
        with self._session.within(
            self._session.clock.share(min(1, 0.08 * self._settings.seconds / max(self._session.clock.left, 1e-3)))
        ):
            if self._barred and self._settings.automation:
                in_view = len(bench.given)
                bench.survey(bench.scope, self._topic)
                if len(bench.given) > in_view and (proof := bench.search.attempt(state, 0.25, induct=False)):
                    return proof
            if self._refuter:
                self._refutation = self._refuter.by_guessing()
        return None

    def _conclude(self, goals: list[tuple[State, Proof]]) -> None:
        result = self._result
        self._session.clock = Clock(self._settings.seconds, 0.15)
        proofs, lemmas, imports = self._bench.finish(goals, shorten=not self._refutation)
        if self._refutation:
            result.goals, result.counterexample = [], self._refutation.counterexample
            result.solution = Solution(((proofs[0],),), tuple(lemmas), frozenset(imports), refutes=True)
            return
        result.goals = [(state, proof) for (state, _), proof in zip(goals, proofs, strict=True)]
        remaining = iter(proofs)
        grouped = tuple(tuple(next(remaining) for _ in hole) for hole in self._holes)
        result.solution = Solution(grouped, tuple(lemmas), frozenset(imports))
