"""The gate for Coq: a fresh compilation, the same statement, only allowed axioms, and a replay in coqchk."""

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from abduce.proofs.assistants.coq.project import Compilation
from abduce.proofs.assistants.coq.syntax import without_comments
from abduce.proofs.assistants.coq.theorem import CoqTheorem
from abduce.proofs.assistants.document import Edit, Theorem, Verdict
from abduce.proofs.state import Fact, Proof, Rejected

if TYPE_CHECKING:
    from abduce.proofs.assistants.coq.document import CoqDocument

ALLOWED_AXIOMS = (
    "Coq.Logic.Classical_Prop.classic",
    "Coq.Logic.FunctionalExtensionality.functional_extensionality_dep",
    "Coq.Reals.ClassicalDedekindReals.sig_forall_dec",
    "Coq.Reals.ClassicalDedekindReals.sig_not_dec",
)
# Commands start with a capital or an attribute. These are the only ones that an edit may add.
_ADDED = re.compile(
    r"[-+*{}(a-z].*|Lemma \w.*|Proof\.|Qed\.|Defined\."
    r"|From Coq Require Import( (Arith|Lia|Lra|ZArith|ZifyNat|ZifyBool))+\.",
    re.S,
)
_EXPLICIT = "Set Printing All. Set Printing Depth 1000000."
_ASSUMED = r"\b(?:Axioms?|Parameters?|Conjectures?|Hypothes[ie]s|Variables?|Context|Declare Instance)\s"


def negation(theorem: CoqTheorem) -> str:
    return f"ltac:(let statement := type of (@{theorem.local_name}) in exact (Coq.Init.Logic.not statement))"


def audit(
    document: "CoqDocument", edits: Sequence[Edit], claims: Sequence[tuple[Theorem, Proof | None]]
) -> list[Verdict]:
    # Listing assumptions walks the libraries anew each time, which costs more than the proof did. So the theorems of
    # one scope are asked about together, and one by one only if that turns anything up.
    last = {theorem.scope: index for index, (theorem, _) in enumerate(claims)}
    if len(last) < len(claims):
        with contextlib.suppress(Rejected):
            verdicts = _audit(document, edits, claims, [last[theorem.scope] for theorem, _ in claims])
            if set(verdicts) == {Verdict()}:
                return verdicts
    return _audit(document, edits, claims, range(len(claims)))


def _audit(
    document: "CoqDocument", edits: Sequence[Edit], claims: Sequence[tuple[Theorem, Proof | None]], asked: Sequence[int]
) -> list[Verdict]:
    """`asked` gives for each claim the one, itself or a later one, at which its assumptions are listed."""
    # The answers go to files whose names the edits cannot know.
    secret = f"abduce_{os.urandom(8).hex()}"
    statements, probes, groups = [], [], defaultdict[int, list[str]](list)
    for index, (theorem, refutation) in enumerate(claims):
        assert isinstance(theorem, CoqTheorem)
        name, file = theorem.local_name, f"{secret}_{index}"
        text = f'\n{_EXPLICIT} Redirect "{file}_type" Check @{name}. Unset Printing All.\n'
        statements.append(Edit(theorem.end, theorem.end, text))
        if refutation:
            text += document.spell(Fact(name := file, negation(theorem), proof=refutation))
        if asked[index] != index or groups[index]:
            # By the end of the group the theorem's own name may stand for something else.
            text += f"\nLocal Notation {file}_proof := (@{name}) (only parsing)."
            groups[asked[index]].append(f"let {file}_part := {file}_proof in ")
        if groups[index]:
            text += f"\nDefinition {(name := f'{file}_all')} := {''.join(groups[index])}Coq.Init.Logic.I."
        if asked[index] == index:
            text += f'\nRedirect "{file}_axioms" Print Assumptions {name}.'
            for number, axiom in enumerate(ALLOWED_AXIOMS):
                text += f'\nRedirect "{file}_{number}" Locate {axiom}.'
        probes.append(Edit(theorem.end, theorem.end, text + "\n"))

    source = document.apply([*probes, *edits])
    candidate = document.project.compile(source)
    _compare_text(document, source, candidate, probes, edits)
    document.project.recheck(candidate)
    original = document.project.compile(document.apply(statements))

    verdicts = []
    for index, place in enumerate(asked):
        statement, file = f"{secret}_{index}_type", f"{secret}_{place}"
        if _plain(_answer(candidate, statement)) != _plain(_answer(original, statement)):
            verdicts.append(Verdict("the statement is not the original one"))
            continue
        located = "".join(_answer(candidate, f"{file}_{number}") for number in range(len(ALLOWED_AXIOMS)))
        verdicts.append(_judge_axioms(document, _answer(candidate, f"{file}_axioms"), located))
    return verdicts


def _answer(compilation: Compilation, name: str) -> str:
    try:
        return (compilation.folder / f"{name}.out").read_text(errors="replace")
    except FileNotFoundError:
        raise Rejected("the file ends before the theorem does") from None


def _plain(statement: str) -> list[str]:
    """An import changes how much of a name's path is printed. `_compare_text` checks what the names refer to."""
    return re.sub(r"[\w']+\.(?=[^\W\d])", "", statement).replace("(", " ( ").replace(")", " ) ").split()


def _compare_text(
    document: "CoqDocument", source: bytes, candidate: Compilation, probes: Sequence[Edit], edits: Sequence[Edit]
) -> None:
    """Every name in the kept text must mean what it did, and the new text must hold only proofs."""
    position = shift = 0
    kept: list[tuple[int, int, int]] = []
    added: list[tuple[int, int]] = []
    for edit in sorted([*probes, *edits], key=lambda edit: (edit.start, edit.end)):
        kept.append((position, edit.start, shift))
        size = len(document.encode(edit.text))
        if edit not in probes:
            added.append((edit.start + shift, edit.start + shift + size))
        position, shift = edit.end, shift + size - (edit.end - edit.start)
    kept.append((position, len(document.source), shift))

    for start, end in candidate.sentences:
        text = source[start:end].decode(errors="replace")
        if any(low <= start < high for low, high in added) and not _ADDED.fullmatch(text):
            raise Rejected(f"`{text.split()[0]}` is not part of a proof")
    before: set[tuple[int, tuple[str, ...]]] = set()
    after: set[tuple[int, tuple[str, ...]]] = set()
    for start, end, shift in kept:
        before |= {(at, _meaning(what)) for at, what in document.original.references if start <= at < end}
        after |= {(at - shift, _meaning(what)) for at, what in candidate.references if start <= at - shift < end}
    if changed := before - after:
        raise Rejected(f"a name on line {document.line(min(changed)[0])} would change its meaning")


def _meaning(reference: str) -> tuple[str, ...]:
    # PeanoNat.Nat includes Init.Nat, so those are two names of one constant. Bound variables are numbered in order.
    library, module, name, *_ = reference.replace("Coq.Arith.PeanoNat Nat ", "Coq.Init.Nat <> ").split()
    return library, module, re.sub(r":\d+$", "", name)


def _judge_axioms(document: "CoqDocument", report: str, located: str) -> Verdict:
    allowed = set()
    for full, short in re.findall(r"^Constant\s+(\S+)(?:\s+\(shorter name[^)]*\sis\s+(\S+)\))?", located, re.M):
        if full in ALLOWED_AXIOMS:
            allowed.add(short or full)
    report = re.sub(r"Section Variables:.*?(?=^Axioms:|^Theory:|\Z)", "", report, flags=re.S | re.M)
    own: list[str] = []
    admitted: list[str] = []
    # An entry starts in the first column, and its type is indented or starts with a colon.
    for entry in re.findall(r"^[^\s:].*(?:\n[\s:].*)*", report, re.M):
        if entry.strip() in ("Axioms:", "Closed under the global context") or entry.startswith("Fetching"):
            continue
        if not (found := re.match(r"(\S+)\s+:", entry)):
            return Verdict(f"a kernel check is switched off: {' '.join(entry.split())}")
        if found[1] not in allowed:
            (own if _is_users_axiom(document, found[1].rpartition(".")[2]) else admitted).append(found[1])
    if admitted:
        return Verdict(f"it leans on {', '.join(admitted)}, admitted or not an allowed axiom", (), tuple(admitted))
    return Verdict(None, tuple(own))


def _is_users_axiom(document: "CoqDocument", name: str) -> bool:
    """Whether the project declares an axiom of this name, and nothing else of this name."""
    kinds = {kind for _, kind, declared in document.original.declarations if declared == name}
    others = (without_comments(file.read_text(errors="replace")) for file in document.project.sources())
    word = rf"(?<![\w']){re.escape(name)}(?![\w'])"
    for text in [" ".join(document.sentences), *others]:
        if re.search(rf"\b(?!Axiom|Parameter|Conjecture|Hypothesis|Variable|Context)[A-Z]\w+\s+{word}\s*[:({{]", text):
            kinds.add("other")
        if re.search(rf"{_ASSUMED}(?:[^.]*\()?[\w'\s]*{word}[\w'\s]*[:(]", text):
            kinds.add("ax")
    return "ax" in kinds and kinds <= {"ax", "var", "binder"}
