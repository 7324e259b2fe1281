"""Put the search's solutions before the gate, and keep those that it accepts together."""

from collections.abc import Mapping
from dataclasses import replace

from abduce.proofs.assistants.document import Document, Solution, Theorem, Verdict
from abduce.proofs.state import Rejected


def judge(document: Document, solutions: Mapping[Theorem, Solution]) -> tuple[dict[Theorem, Verdict], bytes]:
    """A verdict for each solution, and the source with exactly the proofs that passed, as they passed together."""
    verdicts: dict[Theorem, Verdict] = {}
    standing = {theorem: solutions[theorem] for theorem in document.theorems if theorem in solutions}
    while standing:
        try:
            verdicts |= _audit(document, standing)
        except Rejected as error:
            standing = _sift(document, standing, verdicts, str(error))
            continue
        if all(verdicts[theorem].refusal is None for theorem in standing):
            break
        standing = {theorem: solution for theorem, solution in standing.items() if verdicts[theorem].refusal is None}
    proofs = [(theorem, solution) for theorem, solution in standing.items() if not solution.refutes]
    return verdicts, document.apply(document.edits(proofs))


def _audit(document: Document, solutions: Mapping[Theorem, Solution]) -> dict[Theorem, Verdict]:
    claims = [(theorem, solution.proofs[0][0] if solution.refutes else None) for theorem, solution in solutions.items()]
    proofs = {theorem: solution for theorem, solution in solutions.items() if not solution.refutes}
    verdicts = dict(zip(solutions, document.audit(document.edits(list(solutions.items())), claims), strict=True))
    if proofs and document.edits(list(proofs.items())) != document.edits(list(solutions.items())):
        # A refutation brought imports or lemmas that will not be written, so the proofs must stand without them.
        verdicts |= _audit(document, proofs)
    return verdicts


def _sift(
    document: Document, solutions: Mapping[Theorem, Solution], verdicts: dict[Theorem, Verdict], error: str
) -> dict[Theorem, Solution]:
    """The file failed as a whole. Find the solutions at fault by halving, and try each of those with every import."""
    kept: dict[Theorem, Solution] = {}

    def add(more: Mapping[Theorem, Solution]) -> str | None:
        """The reason why they cannot be kept."""
        if {**kept, **more} == solutions:
            return error
        try:
            _audit(document, {**kept, **more})
        except Rejected as refusal:
            return str(refusal)
        kept.update(more)
        return None

    def sort_out(theorems: list[Theorem]) -> None:
        if not (refusal := add({theorem: solutions[theorem] for theorem in theorems})):
            return
        if half := len(theorems) // 2:
            sort_out(theorems[:half])
            sort_out(theorems[half:])
            return
        (theorem,) = theorems
        generous = replace(solutions[theorem], imports=frozenset(document.imports))
        if generous == solutions[theorem] or (refusal := add({theorem: generous})):
            verdicts[theorem] = Verdict(f"the gate refuses the proof: {refusal}")

    sort_out(list(solutions))
    return kept
