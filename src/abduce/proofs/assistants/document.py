"""A user's file: its unfinished theorems, the edits that finish them, and the gate that judges the result."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from abduce.proofs.assistants.process import Workspace
from abduce.proofs.state import Fact, Proof

if TYPE_CHECKING:
    from abduce.proofs.assistants.session import Session


@dataclass(frozen=True)
class Edit:
    """Replace these bytes of the source."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Declaration:
    name: str
    place: int
    text: str


@dataclass(eq=False)
class Theorem:
    """A declaration with holes. `place` counts the sentences or commands above it; lemmas go at byte `above`."""

    name: str
    place: int
    start: int
    end: int
    above: int
    scope: str


@dataclass(frozen=True)
class Solution:
    """A proof for each goal of each hole or, for a refutation, one proof of the negation."""

    proofs: tuple[tuple[Proof, ...], ...]
    lemmas: tuple[Fact, ...] = ()
    imports: frozenset[str] = frozenset()
    refutes: bool = False


@dataclass(frozen=True)
class Verdict:
    """The gate's answer: why it refuses, or else the user's own axioms that the proof needs."""

    refusal: str | None = None
    axioms: tuple[str, ...] = ()
    leans_on: tuple[str, ...] = ()


class Document(ABC):
    language: ClassVar[str]
    comment: ClassVar[tuple[bytes, bytes]]

    def __init__(self, path: Path, source: bytes, workspace: Workspace) -> None:
        self.path, self.source, self.workspace = path, source, workspace
        self.theorems: list[Theorem] = []
        self.declared: list[Declaration] = []
        self.imports: list[str] = []
        """What the search may import from the standard library."""

    @abstractmethod
    def session(self) -> "Session":
        """A live assistant over this file. The caller closes it."""

    def close(self) -> None:  # noqa: B027
        """End whatever was started to read the file."""

    @abstractmethod
    def end(self) -> Theorem:
        """A theorem without holes after the last declaration, from where all of them are in view."""

    @abstractmethod
    def spell(self, lemma: Fact) -> str:
        """A lemma as source text, admitted if it has no proof."""

    @abstractmethod
    def fill(self, theorem: Theorem, proofs: Sequence[Sequence[Proof]]) -> list[Edit]: ...

    def require(self, imports: Iterable[str]) -> list[Edit]:
        return []

    @abstractmethod
    def audit(self, edits: Sequence[Edit], claims: Sequence[tuple[Theorem, Proof | None]]) -> list[Verdict]:
        """The gate: compile the edited file afresh and judge each theorem, or the given proof of its negation.

        It trusts nothing about the edits. Raises `Rejected` if the file as a whole fails.
        """

    def edits(self, solutions: Sequence[tuple[Theorem, Solution]]) -> list[Edit]:
        edits = self.require({name for _, solution in solutions for name in solution.imports})
        written: set[str] = set()
        for theorem, solution in solutions:
            indent = self.indent_at(theorem.start)
            for lemma in solution.lemmas:
                if lemma.name not in written:
                    written.add(lemma.name)
                    text = "".join(f"{indent}{line}\n" for line in self.spell(lemma).splitlines())
                    edits.append(
                        Edit(
                            theorem.above,
                            theorem.above,
                            f"{'' if self.column(theorem.above) == 0 else chr(10)}{text}\n",
                        )
                    )
            if not solution.refutes:
                edits += self.fill(theorem, solution.proofs)
        return edits

    def appended(self, statements: Sequence[Fact], imports: Iterable[str]) -> bytes:
        """The source with these statements, admitted, after the last declaration."""
        position = self.end().start
        text = "".join(f"\n{self.spell(Fact(fact.name, fact.statement))}\n" for fact in statements)
        return self.apply([*self.require(imports), Edit(position, position, text if position else text.lstrip())])

    def encode(self, text: str) -> bytes:
        return text.encode().replace(b"\n", b"\r\n" if b"\r\n" in self.source else b"\n")

    def apply(self, edits: Iterable[Edit]) -> bytes:
        pieces, position = [], 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            pieces += [self.source[position : edit.start], self.encode(edit.text)]
            position = edit.end
        return b"".join([*pieces, self.source[position:]])

    def text(self, start: int, end: int) -> str:
        return self.source[start:end].decode(errors="replace").replace("\r\n", "\n")

    def line(self, position: int) -> int:
        return self.source.count(b"\n", 0, position) + 1

    def before(self, position: int) -> str:
        """The text of the line up to this byte."""
        return self.text(self.source.rfind(b"\n", 0, position) + 1, position).removeprefix("\ufeff")

    def column(self, position: int) -> int:
        return len(self.before(position))

    def indent_at(self, position: int) -> str:
        line = self.before(position)
        return line[: len(line) - len(line.lstrip())]

    def place_above(self, previous_end: int, start: int) -> int:
        """Where a lemma goes: above the theorem, and above the comment lines that touch it."""
        if self.before(start).strip():
            return start
        place = cursor = start - len(self.before(start).encode())
        while (line_start := self.source.rfind(b"\n", 0, max(cursor - 1, 0)) + 1) >= previous_end and cursor > 3:
            if not self.source[line_start:cursor].strip():
                break
            cursor = line_start + 3 * self.source.startswith(b"\xef\xbb\xbf", line_start)
            skipped = self.source[cursor:start]
            if skipped.count(self.comment[0]) == skipped.count(self.comment[1]):
                place = cursor
        return place
