"""A Lean file: its `sorry`s, found by Lean's elaborator, the edits that replace them, and the gate."""

import bisect
import codecs
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from abduce.errors import InputError
from abduce.proofs.assistants.document import Declaration, Document, Edit, Theorem, Verdict
from abduce.proofs.assistants.lean import layout
from abduce.proofs.assistants.lean.project import GATE, Project
from abduce.proofs.assistants.lean.session import Hole, LeanSession, LeanTheorem, exchange
from abduce.proofs.assistants.process import Workspace
from abduce.proofs.state import Fact, Proof

ALLOWED_AXIOMS = ("propext", "Classical.choice", "Quot.sound")


class LeanDocument(Document):
    language = "lean"
    comment = (b"/-", b"-/")

    def __init__(self, path: Path, source: bytes, workspace: Workspace) -> None:
        super().__init__(path, source, workspace)
        if source.startswith(codecs.BOM_UTF8):
            raise InputError(f"{path} starts with a byte order mark, which Lean refuses; save it as plain UTF-8")
        if b"\r" in source and b"\n" not in source:
            raise InputError(f"{path} has old Mac line ends (CR), which Lean does not count as line ends")
        self.project = Project(path, workspace)
        # Lean counts bytes after turning CRLF into LF.
        self._returns = [found.start() - index for index, found in enumerate(re.finditer(b"\r\n", source))]
        self._spare = [LeanSession(self)]
        try:
            commands = self._spare[0].load()
        except BaseException:
            self.close()
            raise
        self._spans = [(self._offset(command["start"]), self._offset(command["stop"])) for command in commands]
        self._find_theorems(commands)

    def _offset(self, position: int) -> int:
        return position + bisect.bisect_left(self._returns, position)

    def _find_theorems(self, commands: list[dict[str, Any]]) -> None:
        previous_end, scope = 0, 0
        for place, command in enumerate(commands):
            start, end = self._spans[place]
            scope += self.text(start, end).split()[0] in ("namespace", "section", "end", "variable", "open")
            if command["name"]:
                name = f"{command['within']}.{command['name']}".removeprefix("[anonymous].").rpartition("_root_.")[2]
                self.declared.append(Declaration(name, place, self.text(start, end)))
            holes: dict[int, Hole] = {}
            for hole in sorted(command["holes"], key=lambda hole: hole["start"]):
                span = self._offset(hole["start"]), self._offset(hole["stop"])
                holes.setdefault(span[0], Hole(span, hole["tactic"], [])).numbers.append(hole["number"])
            if holes:
                anonymous = command["anonymous"]
                constants = list(dict.fromkeys(hole["declaration"] for hole in command["holes"]))
                self.theorems.append(
                    LeanTheorem(
                        constants[0] if anonymous is None else f"line_{self.line(start)}",
                        place,
                        start,
                        end,
                        self.place_above(previous_end, start),
                        str(scope),
                        list(holes.values()),
                        constants,
                        None if anonymous is None else self._offset(anonymous),
                    )
                )
            previous_end = end

    def session(self) -> LeanSession:
        try:
            return self._spare.pop()
        except IndexError:
            return LeanSession(self)

    def close(self) -> None:
        for session in self._spare:
            session.close()

    def end(self) -> Theorem:
        size = len(self.source)
        return LeanTheorem("", len(self._spans), size, size, size, "end", [], [], None)

    def spell(self, lemma: Fact) -> str:
        body = layout.lines(lemma.proof) if lemma.proof else ["sorry"]
        return "\n  ".join([f"theorem {lemma.name} : {lemma.statement} := by", *body])

    def fill(self, theorem: Theorem, proofs: Sequence[Sequence[Proof]]) -> list[Edit]:
        assert isinstance(theorem, LeanTheorem)
        return [self._fill(hole, list(dict.fromkeys(each))) for hole, each in zip(theorem.holes, proofs, strict=True)]

    def _fill(self, hole: Hole, proofs: list[Proof]) -> Edit:
        start, end = hole.span
        before, column = self.before(start), self.column(start)
        line_end = self.source.find(b"\n", end)
        last_on_line = not self.text(end, line_end if line_end >= 0 else len(self.source)).partition("--")[0].strip()
        block = layout.lines(proofs[0]) if len(proofs) == 1 else layout.alternatives(proofs)
        opens_block = re.search(r"(?:(?<![\w'.])by|=>)\s+$" if hole.is_tactic else r"(?::=|=>)\s+$", before)
        if last_on_line and opens_block and (len(block) > 1 or len(before) + len(block[0]) > 97):
            # Under `· have h : p := by`, the new lines must be deeper than `have`.
            indent = "\n" + " " * (len(before) - len(before.lstrip(" ·")) + 2)
            start -= len(before) - len(before.rstrip())
            return Edit(start, end, ("" if hole.is_tactic else " by") + indent + indent.join(block))
        if hole.is_tactic and last_on_line and not before.strip(" ·"):
            prefix, suffix = "", ""
        elif hole.is_tactic:
            prefix, suffix = ("", "") if len(block) == 1 and (last_on_line or " <;> " not in block[0]) else ("(", ")")
        else:
            prefix, suffix = ("by ", "") if last_on_line and opens_block else ("(by ", ")")
        return Edit(start, end, prefix + f"\n{' ' * (column + len(prefix))}".join(block) + suffix)

    def audit(self, edits: Sequence[Edit], claims: Sequence[tuple[Theorem, Proof | None]]) -> list[Verdict]:
        secret = f"abduce_{os.urandom(8).hex()}"
        naming, refutations, pairs = [], [], []
        for index, (theorem, refutation) in enumerate(claims):
            assert isinstance(theorem, LeanTheorem)
            name, constants = f"{secret}_{index}", theorem.constants
            if theorem.anonymous is not None:
                # An example leaves no constant behind, so for the check it becomes a definition.
                constants = [name]
                naming.append(Edit(theorem.anonymous, theorem.anonymous + len("example"), f"def _root_.{name}"))
            if refutation:
                text = self.spell(Fact(f"_root_.{name}", theorem.negation, proof=refutation))
                refutations.append(Edit(theorem.end, theorem.end, f"\n{text}\n"))
            pairs.append([(constant, name if refutation else constant) for constant in constants])
        candidate = self.project.compile(self.apply([*naming, *edits, *refutations]))
        original = self.project.compile(self.apply(naming))
        request = {"original": str(original), "candidate": str(candidate), "claims": list(itertools.chain(*pairs))}
        gate = self.project.start(GATE)
        try:
            reports = iter(exchange(gate.ask, {**request, "allowed": ALLOWED_AXIOMS}, float("inf")))
        finally:
            gate.kill()
        return [_judge([next(reports) for _ in each], [proof for _, proof in each]) for each in pairs]


def _judge(reports: list[dict[str, Any]], proofs: list[str]) -> Verdict:
    admitted, axioms, declared = (
        {name for report in reports for name in report[key]} for key in ("admitted", "axioms", "declared")
    )
    if admitted & set(proofs):
        return Verdict("the proof holds a sorry")
    if admitted:
        return Verdict(f"it leans on {', '.join(sorted(admitted))}, which is admitted", (), tuple(sorted(admitted)))
    if foreign := axioms - declared - set(ALLOWED_AXIOMS):
        return Verdict(f"it needs an axiom that is not allowed: {', '.join(sorted(foreign))}")
    if not all(report["same"] for report in reports):
        return Verdict("the statement is not the original one")
    return Verdict(None, tuple(sorted(declared)))
