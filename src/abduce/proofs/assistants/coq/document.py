"""A Coq file: its admitted theorems, found from the sentences that coqc reports, and the edits that finish them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from abduce.proofs.assistants.coq import gate, layout
from abduce.proofs.assistants.coq.project import Project
from abduce.proofs.assistants.coq.session import CoqSession
from abduce.proofs.assistants.coq.theorem import BULLET, OPENER, CoqTheorem
from abduce.proofs.assistants.document import Declaration, Document, Edit, Theorem, Verdict
from abduce.proofs.assistants.process import Workspace
from abduce.proofs.state import Fact, Proof, hang


class CoqDocument(Document):
    language = "coq"
    comment = (b"(*", b"*)")

    def __init__(self, path: Path, source: bytes, workspace: Workspace) -> None:
        super().__init__(path, source, workspace)
        self.project = Project(path, workspace)
        self.original = self.project.compile(source)
        self.spans = self.original.sentences
        self.sentences = [self.text(start, end) for start, end in self.spans]
        self.imports = self._useful_imports()
        self._find_theorems()

    def _useful_imports(self) -> list[str]:
        referred = "\n".join(what for _, what in self.original.references)
        wanted = ["Arith", "Lia"]
        if re.search(r"\b(modulo|div|pow|gcd|divide|fact|Z|ZArith)\b|'(mod|/|\^)'", referred):
            wanted += ["ZArith", "ZifyNat"]
        wanted.append("ZifyBool")
        if re.search(r"^(Coq\.Reals|Coquelicot|Coq\.QArith)", referred, re.M):
            wanted.append("Lra")
        required = " ".join(text for text in self.sentences if re.match(r"(From \S+ )?Require (Import|Export)", text))
        return [name for name in wanted if not re.search(rf"\b{name}(\s|\.(\s|$))", required)]

    def _find_theorems(self) -> None:
        scopes: list[tuple[str, str, int]] = []
        opener = None
        for index, text in enumerate(self.sentences):
            modules = "".join(f"{module}." for kind, module, _ in scopes if kind == "Module")
            if found := re.match(r"(Module|Section)\s+(?:(?:Type|Import|Export)\s+)?([\w']+)(?!.*:=)", text, re.S):
                scopes.append((found[1], found[2], index))
            elif re.match(r"End\s", text) and scopes:
                scopes.pop()
            elif found := OPENER.match(text):
                opener = (index, found)
                if found["name"]:
                    self.declared.append(Declaration(modules + found["name"], index, text))
            elif found := re.match(r"(?:Axiom|Hypothesis|Parameter|Conjecture)\s+\(?([\w']+)", text):
                self.declared.append(Declaration(modules + found[1], index, text))
            elif re.fullmatch(r"Admitted\s*\.", text) and opener:
                place, found = opener
                start = self.spans[place][0]
                name = found["name"] or f"line_{self.line(start)}"
                self.theorems.append(
                    CoqTheorem(
                        modules + name,
                        place,
                        start,
                        self.spans[index][1],
                        self.place_above(self.spans[place - 1][1] if place else 0, start),
                        str(scopes),
                        found["keyword"],
                        found["name"],
                        index,
                    )
                )

    def session(self) -> CoqSession:
        return CoqSession(self)

    def end(self) -> Theorem:
        size, place = len(self.source), len(self.sentences)
        while place and re.match(r"End\s", self.sentences[place - 1]):
            place -= 1
            size = self.spans[place][0]
        return CoqTheorem("", place, size, size, size, "end", "Lemma", None, place)

    def spell(self, lemma: Fact) -> str:
        if lemma.proof is None:
            return f"Lemma {lemma.name} : {lemma.statement}.\nAdmitted."
        body = "".join(f"  {line}\n" for line in layout.lines(lemma.proof))
        return f"Lemma {lemma.name} : {lemma.statement}.\nProof.\n{body}Qed."

    def require(self, imports: Iterable[str]) -> list[Edit]:
        # Above the file's own imports, so that those keep the last word on every name.
        names = " ".join(name for name in self.imports if name in set(imports))
        first = self.spans[0][0] if self.spans else 0
        start = first if self.sentences and "Require" in self.sentences[0] else self.place_above(0, first)
        return [Edit(start, start, f"From Coq Require Import {names}.\n")] if names else []

    def fill(self, theorem: Theorem, proofs: Sequence[Sequence[Proof]]) -> list[Edit]:
        assert isinstance(theorem, CoqTheorem)
        written = self.sentences[theorem.place + 1 : theorem.last]
        used = {text for text in written if BULLET.fullmatch(text)}
        edits, tail = [], _Tail(self.indent_at(theorem.start))
        for hole, (first, *more) in zip(theorem.holes, proofs, strict=True):
            if hole.span and hole.nested:
                options = dict.fromkeys(map(layout.inline, (first, *more)))
                text = f"first [{' | '.join(f'solve [{option}]' for option in options)}]" if len(options) > 1 else None
                only = next(iter(options))
                edits.append(Edit(*hole.span, text or (only if only.isidentifier() else f"({only})")))
                continue
            block = layout.lines(first, used)
            if hole.crowded and len(block) > 1:
                block = hang("{ ", [*block[:-1], block[-1] + " }"])
            if hole.span:
                edits.append(Edit(*hole.span, f"\n{' ' * self.column(hole.span[0])}".join(block)))
            else:
                tail.add(hole.lead, block)
        tail.add(theorem.closing, [])
        return [*edits, self._ending(theorem, tail, bool(written))]

    def _ending(self, theorem: CoqTheorem, tail: "_Tail", has_proof: bool) -> Edit:
        """What takes the place of `Admitted.`"""
        start, end = self.spans[theorem.last]
        block = [*([] if has_proof else [f"{tail.indent}Proof."]), *tail.lines, tail.indent + theorem.ender]
        before = self.before(start)
        start -= len(before.encode()) - len(before.rstrip(" \t").encode())
        return Edit(start, end, "\n" * bool(before.strip()) + "\n".join(block))

    def audit(self, edits: Sequence[Edit], claims: Sequence[tuple[Theorem, Proof | None]]) -> list[Verdict]:
        return gate.audit(self, edits, claims)


@dataclass
class _Tail:
    """The lines that go after whatever the user's proof already has."""

    indent: str
    lines: list[str] = field(default_factory=list)

    def add(self, lead: Sequence[str], block: list[str]) -> None:
        if lead:
            block = hang(" ".join(lead) + " " * bool(block), block or [""])
        self.lines += [f"{self.indent}  {line}" for line in block]
