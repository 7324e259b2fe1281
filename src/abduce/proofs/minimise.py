"""Shorten a proof: drop the steps and arguments that it does as well without."""

import re
from collections.abc import Iterator

from abduce.proofs.assistants.session import Session
from abduce.proofs.state import OutOfTime, Proof, State

_OPTIONAL = re.compile(
    r"(?<=congruence) 30|(?<=eauto) 2| with datatypes| generalizing .*| eqn:\w+$| using [\w., ']+$| in \*$| with arith$"
)
_LISTING = re.compile(r"(simp_all|simp|grind) \[([^\[\]]*)\]")


def minimise(session: Session, state: State, proof: Proof) -> Proof:
    """When the session's time runs out, the rest of the proof is kept as it is."""
    try:
        # Each variant is smaller, so this ends.
        while shorter := next(
            (variant for variant in _variants(session, proof) if session.check(state, variant, weight=0.5)), None
        ):
            proof = shorter
        after = session.attempt(state, proof.tactic, 3) if proof.children else None
    except OutOfTime:
        return proof
    states = [] if not after else [after] if len(proof.children) == 1 else session.split(after)
    if len(states) != len(proof.children):
        return proof
    return Proof(proof.tactic, tuple(minimise(session, *pair) for pair in zip(states, proof.children, strict=True)))


def _variants(session: Session, proof: Proof) -> Iterator[Proof]:
    if len(proof.children) == 1:
        yield proof.children[0]
    for tactic in _shorter(proof.tactic, {lemma.name for lemma in session.lemmas}):
        yield Proof(tactic, proof.children)


def _shorter(tactic: str, lemmas: set[str]) -> Iterator[str]:
    if (plain := _OPTIONAL.sub("", tactic, count=1)) != tactic:
        yield plain
    if "(@" in tactic:
        yield tactic.replace("(@", "(")
    if listing := _LISTING.fullmatch(tactic):
        items = listing[2].split(", ")
        invented = [item for item in items if item.removeprefix("← ") in lemmas]
        for dropped in [*([invented] if len(invented) > 1 else []), *([item] for item in reversed(items))]:
            kept = [item for item in items if item not in dropped]
            yield f"{listing[1]} [{', '.join(kept)}]" if kept else listing[1]
    elif tactic.startswith(("pose proof ", "eauto using ", "revert ")):
        start, separator = {"p": ("", "; "), "e": ("eauto using ", ", "), "r": ("revert ", " ")}[tactic[0]]
        items = tactic.removeprefix(start).split(separator)
        for index in range(len(items) if len(items) > 1 else 0):
            yield start + separator.join(items[:index] + items[index + 1 :])
