"""What every part of the prover passes around: goals, states, proofs and the clock."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from abduce.proofs.terms import Term, rename, words

_GRACE = 1.0


class Rejected(Exception):
    """The assistant, or the list of allowed syntax, refused a piece of text. The message says why."""


class OutOfTime(Exception):
    """The theorem's time is spent."""


class Clock:
    """The time for one theorem."""

    def __init__(self, seconds: float, fraction: float = 1) -> None:
        self.seconds = seconds
        self._end = self._last_end = time.monotonic() + fraction * seconds

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def share(self, fraction: float) -> "Clock":
        """A clock for one stage, which may use this much of what is left."""
        stage = Clock(self.left * fraction)
        stage.seconds, stage._last_end = self.seconds, self._last_end
        return stage

    @property
    def patience(self) -> float:
        """How long an assistant that will not stop may be waited for: a little past the end of the last stage."""
        return self._last_end + _GRACE - time.monotonic()

    def allowance(self, weight: float = 1) -> float:
        """The time for one tactic: it grows with the budget, more slowly, so that no tactic takes it all."""
        if (left := self.left) <= 0:
            raise OutOfTime
        return min(left, weight * (self.seconds / 10) ** 0.5)


class Goal(NamedTuple):
    hypotheses: tuple[str, ...]
    target: str

    def __str__(self) -> str:
        return "\n".join([*self.hypotheses, f"⊢ {self.target}"])


class State(NamedTuple):
    """Open goals and the way to them, so that a restarted assistant can be brought back to any state.

    The root is a hole's number in the current theorem, or a statement. A step is a tactic, or the goal to focus on.
    """

    root: int | str
    steps: tuple[str | int, ...]
    goals: tuple[Goal, ...]

    @property
    def tactics(self) -> list[str]:
        return [step for step in self.steps if isinstance(step, str)]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.goals))


@dataclass(frozen=True)
class Proof:
    """A tactic and a proof for each goal that it leaves. A single child takes all the goals, without focusing."""

    tactic: str
    children: tuple["Proof", ...] = ()

    def tactics(self) -> Iterator[str]:
        yield self.tactic
        for child in self.children:
            yield from child.tactics()

    def words(self) -> set[str]:
        return set(words(" ".join(self.tactics())))

    def renamed(self, names: Mapping[str, str]) -> "Proof":
        return Proof(rename(self.tactic, names), tuple(child.renamed(names) for child in self.children))

    def to_json(self) -> list[Any]:
        return [self.tactic, *(child.to_json() for child in self.children)]

    @staticmethod
    def from_json(tree: list[Any]) -> "Proof":
        return Proof(str(tree[0]), tuple(map(Proof.from_json, tree[1:])))


@dataclass(frozen=True)
class Fact:
    """A named statement that a proof may cite. An invented lemma carries its proof."""

    name: str
    statement: str
    term: Term = field(default="?", compare=False)
    proof: Proof | None = field(default=None, compare=False)


def hang(prefix: str, block: Sequence[str]) -> list[str]:
    """Lines of a proof behind a bullet."""
    return [prefix + block[0], *(" " * len(prefix) + line for line in block[1:])]
