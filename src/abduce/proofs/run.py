"""`abduce.prove`: search for every missing proof of a file, and report what the gate accepts."""

import contextlib
import difflib
import json
import math
import os
import threading
import time as clock
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from abduce.errors import InputError
from abduce.proofs import gate
from abduce.proofs.assistants import MEGABYTES, open_document
from abduce.proofs.assistants.document import Document, Solution, Theorem, Verdict
from abduce.proofs.assistants.session import Trace
from abduce.proofs.library import Library
from abduce.proofs.model.conversation import model_settings
from abduce.proofs.prover import Attempt, Settings
from abduce.proofs.team import Team
from abduce.proofs.workbench import Names
from abduce.runs import write_atomic
from abduce.runs.atomic import FilePath

SECONDS = 60.0


@dataclass(frozen=True)
class TheoremResult:
    """`axioms` are the user's own that a proof needs; `state` is the goal on which an unproved theorem is stuck."""

    name: str
    status: Literal["proved", "refuted", "unproved"]
    line: int
    seconds: float = 0
    steps: int = 0
    proof: str | None = None
    lemmas: list[dict[str, str]] = field(default_factory=list)
    axioms: list[str] = field(default_factory=list)
    counterexample: dict[str, str] | None = None
    reason: str | None = None
    leans_on: list[str] = field(default_factory=list)
    tactics: list[str] = field(default_factory=list)
    state: str | None = None


@dataclass(frozen=True)
class ProofResult:
    """`source` is the file with the proofs that passed the gate."""

    path: Path
    theorems: list[TheoremResult]
    original: bytes = field(repr=False)
    source: bytes = field(repr=False)
    interrupted: bool
    llm: dict[str, int]
    seconds: float
    assistant_seconds: float

    @property
    def proved(self) -> bool:
        return all(theorem.status == "proved" for theorem in self.theorems)

    @property
    def diff(self) -> bytes:
        """A unified diff that `patch` accepts."""
        name = os.fsencode(self.path)
        before, after = (
            [line + b"\n" for line in text.split(b"\n")[:-1]] + text.split(b"\n")[-1:] * (not text.endswith(b"\n"))
            for text in (self.original, self.source)
        )
        lines = difflib.diff_bytes(difflib.unified_diff, before, after, name, name)
        return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)

    def write(self) -> None:
        """Replace the file, atomically, unless it has changed since it was read."""
        if self.source == self.original:
            return
        if self.path.read_bytes() != self.original:
            rescue = self.path.with_name(f"{self.path.stem}_proved_{os.urandom(2).hex()}{self.path.suffix}")
            write_atomic(rescue, self.source)
            raise InputError(f"{self.path} changed during the search and is left as it is; the proofs are in {rescue}")
        write_atomic(self.path, self.source)

    def to_json(self) -> dict[str, Any]:
        timing = {"seconds": round(self.seconds, 3), "assistant_seconds": round(self.assistant_seconds, 3)}
        theorems = [asdict(theorem) for theorem in self.theorems]
        diff = self.diff.decode(errors="replace")
        return {"theorems": theorems, "diff": diff, "interrupted": self.interrupted, "llm": self.llm, **timing}


def check_time(seconds: float) -> None:
    if not 0 < seconds <= 1e6 or math.isnan(seconds):
        raise InputError(f"the time must be above 0 and at most a million seconds, not {seconds}")


def prove(
    path: FilePath,
    *,
    theorem: str | Sequence[str] = (),
    time: float = SECONDS,
    jobs: int | None = None,
    output: FilePath | None = None,
    write: bool = False,
    hints: str | Sequence[str] = (),
    library: FilePath | None = None,
    traces: FilePath | None = None,
    automation: bool = True,
    memory: int = MEGABYTES,
    progress: Callable[[str], None] | None = None,
    **model: Any,
) -> ProofResult:
    """Fill in the `Admitted` or `sorry` of a Coq or Lean 4 file, with `time` seconds for each theorem.

    Nothing is written without `output` (a copy) or `write` (in place). Ctrl-C ends the search and returns what was
    proved by then. The model's options are `llm`, `llm_url`, `llm_max_calls`, `llm_max_tokens` and `prompts`.
    """
    started, path = clock.monotonic(), Path(path)
    check_time(time)
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if output is not None and write:
        raise InputError("choose one of --output and --write")
    if not automation and not model.get("llm"):
        raise InputError("without automation a language model is needed; name one with --llm")
    _check_destinations(path, output=output, library=library, traces=traces)
    with contextlib.ExitStack() as stack:
        talk = stack.enter_context(model_settings(_listed(hints), **model))
        document = stack.enter_context(open_document(path, memory))
        chosen = _select(document, _listed(theorem))
        shelf = Library(document.language, Path(library) if library else None)
        settings = Settings(time, shelf, Names(document), talk, automation)
        trace = stack.enter_context(_tracer(traces))
        theorems, source, interrupted = solve(document, chosen, settings, jobs or _cores(), trace, progress)
        result = ProofResult(
            path,
            theorems,
            document.source,
            source,
            interrupted,
            asdict(talk.model.usage) if talk else {"calls": 0, "failures": 0, "tokens": 0},
            clock.monotonic() - started,
            document.workspace.waited,
        )
    try:
        if write or (output is not None and _same_file(path, Path(output))):
            result.write()
        elif output is not None:
            write_atomic(output, result.source)
    finally:
        shelf.save()
    return result


def solve(
    document: Document,
    chosen: list[Theorem],
    settings: Settings,
    jobs: int = 1,
    trace: Trace | None = None,
    progress: Callable[[str], None] | None = None,
) -> tuple[list[TheoremResult], bytes, bool]:
    """A result for each theorem, the source with the accepted proofs, and whether the search was interrupted."""
    team = Team(document, trace, progress or (lambda _: None))
    passes = [settings]
    if settings.model and settings.automation:
        # A local model takes the processor, and keeps it long after its call is cancelled. So the whole file first gets
        # the very search that it would have had with no model.
        passes.insert(0, replace(settings, model=None))
    left, solutions, interrupted = chosen, dict[Theorem, Solution](), False
    verdicts, source = dict[Theorem, Verdict](), document.source
    for each in passes:
        interrupted = team.search(left, each, jobs)
        judged, solutions = solutions, {item: found.solution for item, found in team.attempts.items() if found.solution}
        try:
            verdicts, source = (verdicts, source) if solutions == judged else gate.judge(document, solutions)
        except KeyboardInterrupt:
            # Only a second Ctrl-C gives up the proofs that were found.
            if interrupted:
                raise
            interrupted, (verdicts, source) = True, gate.judge(document, solutions)
        left = [item for item in chosen if item not in verdicts or verdicts[item].refusal]
        settings.library.forget([goal for item in left if item in solutions for goal in team.attempts[item].goals])
        if interrupted:
            break
    results = [_report(document, item, team.attempts.get(item), verdicts.get(item)) for item in chosen]
    return results, source, interrupted


def _listed(value: str | Sequence[str]) -> list[str]:
    return [value] if isinstance(value, str) else list(value)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


def _check_destinations(source: Path, **destinations: FilePath | None) -> None:
    """Refuse now what would lose data or fail only after the search."""
    given = {role: Path(path) for role, path in destinations.items() if path is not None}
    for role, path in given.items():
        if path.is_dir():
            raise InputError(f"--{role} needs a file, but {path} is a folder")
        others = [other for name, other in given.items() if name != role] + [source] * (role != "output")
        if any(_same_file(path, other) for other in others):
            raise InputError(f"--{role} would overwrite {path}, which is in use for something else")


def _select(document: Document, names: Sequence[str]) -> list[Theorem]:
    def is_named(theorem: Theorem, name: str) -> bool:
        return f".{theorem.name}".endswith(f".{name}")

    for name in names:
        if not any(is_named(theorem, name) for theorem in document.theorems):
            unfinished = ", ".join(theorem.name for theorem in document.theorems[:10]) or "none"
            raise InputError(f"{document.path} has no unfinished theorem named {name}; it has: {unfinished}")
    return [item for item in document.theorems if not names or any(is_named(item, name) for name in names)]


@contextlib.contextmanager
def _tracer(path: FilePath | None) -> Iterator[Trace | None]:
    if path is None:
        yield None
        return
    lock = threading.Lock()
    with open(path, "a", encoding="utf-8", errors="replace") as file:

        def write(record: dict[str, Any]) -> None:
            with lock:
                print(json.dumps({"kind": "proof step", "version": 1, **record}, ensure_ascii=False), file=file)

        yield write


def _report(document: Document, theorem: Theorem, found: Attempt | None, verdict: Verdict | None) -> TheoremResult:
    line = document.line(theorem.start)
    if found is None:
        return TheoremResult(theorem.name, "unproved", line, reason="the search was interrupted")
    common: dict[str, Any] = {
        "name": theorem.name,
        "line": line,
        "seconds": round(found.seconds, 3),
        "steps": found.steps,
    }
    if not found.solution or not verdict:
        furthest = found.furthest
        where: dict[str, Any] = {"tactics": furthest.tactics, "state": str(furthest)} if furthest else {}
        return TheoremResult(status="unproved", reason=found.reason, **where, **common)
    if verdict.refusal:
        return TheoremResult(status="unproved", reason=verdict.refusal, leans_on=list(verdict.leans_on), **common)
    common["axioms"] = list(verdict.axioms)
    if found.solution.refutes:
        return TheoremResult(status="refuted", counterexample=found.counterexample, **common)
    edited = document.apply(document.fill(theorem, found.solution.proofs))
    proof = edited[theorem.start : len(edited) - (len(document.source) - theorem.end)].decode(errors="replace")
    lemmas = [{"name": lemma.name, "statement": lemma.statement} for lemma in found.solution.lemmas]
    return TheoremResult(status="proved", proof=proof, lemmas=lemmas, **common)
