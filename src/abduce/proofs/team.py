"""Work on several theorems at once."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from abduce.proofs.assistants.document import Document, Solution, Theorem
from abduce.proofs.assistants.session import Session, Trace
from abduce.proofs.prover import Attempt, Settings, attempt


def _cites(solution: Solution, theorems: set[Theorem]) -> bool:
    names = {theorem.name.rpartition(".")[2] for theorem in theorems}
    proofs = [*(proof for hole in solution.proofs for proof in hole), *(lemma.proof for lemma in solution.lemmas)]
    return any(word.rpartition(".")[2] in names for proof in proofs if proof for word in proof.words())


class Team:
    """Workers take theorems in order, each with its own assistant."""

    def __init__(self, document: Document, trace: Trace | None, progress: Callable[[str], None]) -> None:
        self._document, self._trace, self._progress = document, trace, progress
        self.attempts: dict[Theorem, Attempt] = {}
        self._pending: list[Theorem] = []
        self._open = set(document.theorems)
        """The theorems that are known to stay admitted."""
        self._barred: dict[Theorem, set[Theorem]] = {}
        self._lock = threading.Lock()

    def search(self, theorems: Sequence[Theorem], settings: Settings, jobs: int) -> bool:
        """Returns whether it was interrupted. A solution from an earlier search stays unless another is found."""
        stop, self._pending = self._document.workspace.stop, list(reversed(theorems))
        self._open -= set(theorems)
        try:
            with ThreadPoolExecutor(jobs) as pool:
                try:
                    while self._pending:
                        for worker in [pool.submit(self._work, settings) for _ in self._pending[:jobs]]:
                            worker.result()
                        self._pending = [item for item in reversed(theorems) if self._was_misled(item)]
                finally:
                    stop.set()
        except KeyboardInterrupt:
            return True
        finally:
            stop.clear()
        return False

    def _was_misled(self, theorem: Theorem) -> bool:
        """Whether its proof cites a theorem that another worker was on at the time, and that stayed admitted."""
        solution = self.attempts[theorem].solution
        return bool(solution and _cites(solution, self._open_above(theorem) - self._barred[theorem]))

    def _open_above(self, theorem: Theorem) -> set[Theorem]:
        with self._lock:
            return {item for item in self._open if item.place < theorem.place}

    def _work(self, settings: Settings) -> None:
        with contextlib.closing(self._document.session()) as session:
            session.trace = self._trace
            while theorem := self._take():
                self._attempt(session, theorem, settings)

    def _take(self) -> Theorem | None:
        with self._lock:
            return self._pending.pop() if self._pending else None

    def _attempt(self, session: Session, theorem: Theorem, settings: Settings) -> None:
        self._barred[theorem] = barred = self._open_above(theorem)
        found = attempt(session, theorem, settings, {item.name for item in barred})
        solution, earlier = found.solution, self.attempts.get(theorem, Attempt())
        if solution and not solution.refutes and not _cites(solution, barred):
            settings.library.remember(found.goals, list(solution.lemmas))
        else:
            with self._lock:
                self._open.add(theorem)
        outcome = "nothing found" if not solution else "counterexample" if solution.refutes else "candidate proof"
        kept = earlier if earlier.solution and not solution else found
        kept.seconds, kept.steps = earlier.seconds + found.seconds, earlier.steps + found.steps
        self.attempts[theorem] = kept
        self._progress(f"{theorem.name}: {outcome} after {kept.seconds:.1f} s")
