"""`abduce.formalize`: a statement in words becomes a theorem that type-checks. Only the user can confirm it."""

import contextlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from abduce.errors import InputError
from abduce.proofs import terms
from abduce.proofs.assistants import open_document
from abduce.proofs.assistants.document import Document
from abduce.proofs.assistants.session import Session
from abduce.proofs.library import Library
from abduce.proofs.model.conversation import LANGUAGES, ModelSettings, code_of, model_settings
from abduce.proofs.prover import Settings
from abduce.proofs.run import SECONDS, TheoremResult, check_time, solve
from abduce.proofs.state import Clock, Fact, Proof, Rejected, State
from abduce.proofs.workbench import Names, Workbench
from abduce.runs.atomic import FilePath

NOTICE = (
    "Nothing can check that this theorem means what you wrote. Read it, and the reading below, before you rely on it."
)
_REPAIRS = 5
_LONGEST_TEXT = 10_000
_SUFFIXES = {"coq": ".v", "lean": ".lean"}
_COQ_CONTEXT = b"From Coq Require Import ZArith Reals List Arith.\nImport ListNotations.\n"


@dataclass(frozen=True)
class Formalization:
    """`source` is the context followed by the theorem, and `reading` is the model's translation back into words."""

    name: str
    statement: str
    theorem: str
    source: str
    reading: str | None
    warnings: list[str]
    result: TheoremResult | None
    llm: dict[str, int] = field(default_factory=dict)
    notice: str = NOTICE


def formalize(
    text: str,
    *,
    to: str | None = None,
    context: FilePath | None = None,
    prove: bool = False,
    time: float = SECONDS,
    **model: Any,
) -> Formalization:
    """State `text` in Coq or Lean, after the definitions in the file `context`. It needs `llm`, as in `prove`."""
    check_time(time)
    if not text.strip() or len(text) > _LONGEST_TEXT:
        raise InputError(f"the statement must have 1 to {_LONGEST_TEXT:,} characters")
    if to is not None and to not in _SUFFIXES:
        raise InputError(f"the language must be coq or lean, not {to!r}")
    path = Path(context) if context is not None else Path("Formalized").with_suffix(_SUFFIXES[to or "lean"])
    if to is not None and path.suffix.lower() != _SUFFIXES[to]:
        raise InputError(f"{path} is not a {LANGUAGES[to]} file")
    empty = None if context is not None else _COQ_CONTEXT if to == "coq" else b""
    with model_settings(**model) as talk:
        if talk is None:
            raise InputError("formalize needs a language model; name one with --llm")
        with open_document(path, source=empty) as document, contextlib.closing(document.session()) as session:
            session.enter(document.end())
            fact = _translate(text, document, session, talk)
            warnings = _doubts(fact, session, Clock(min(time, 20)))
            imports = session.imports_for(State(fact.statement, (), ()), Proof(""))
            theorem, source = document.spell(fact), document.appended([fact], imports)
        values = {"language": LANGUAGES[document.language], "theorem": fact.statement, "context": _excerpt(document)}
        reading = talk.model.ask(talk.prompts.render("reading", **values))
        result = None
        if prove:
            with open_document(path, source=source) as document:
                settings = Settings(time, Library(document.language, None), Names(document), talk)
                (result,), source, _ = solve(document, document.theorems[-1:], settings)
        usage = vars(talk.model.usage)
    return Formalization(
        fact.name, fact.statement, theorem, source.decode(errors="replace"), reading, warnings, result, dict(usage)
    )


def _excerpt(document: Document) -> str:
    return document.text(0, len(document.source))[-6000:]


def _translate(text: str, document: Document, session: Session, talk: ModelSettings) -> Fact:
    failures: list[tuple[str, str]] = []
    for _ in range(_REPAIRS):
        values = {"language": LANGUAGES[document.language], "context": _excerpt(document), "failures": failures}
        reply = talk.model.ask(talk.prompts.render("statement", text=text, **values))
        if reply is None:
            raise InputError(f"the model gave no statement: {talk.model.last_error or 'its budget is spent'}")
        name, statement = read_theorem(code_of(reply), "forall" if document.language == "coq" else "∀")
        try:
            session.screen(statement, "term")
            term = session.read(statement)
            if not Workbench(session, Names(document)).theory.is_proposition(term, {}):
                raise Rejected("it is not a proposition")
            return Fact(Names(document).choose(name, statement, session), statement, term)
        except Rejected as error:
            failures.append((statement, " ".join(str(error).split())[:600]))
    statement, why = (text[:200] for text in failures[-1])
    raise InputError(f"no statement type-checked in {_REPAIRS} tries; the last was `{statement}`: {why}")


def read_theorem(code: str, forall: str) -> tuple[str, str]:
    """The name and the proposition of a theorem, whose parameters become quantifiers. A bare proposition will do."""
    code = " ".join(code.split())
    found = re.search(r"\b(?:[Tt]heorem|[Ll]emma) ([\w']+) ?(.*?)(?:\. |\.$| := by\b| := sorry| :=$|$)", code)
    if not found:
        return "formalized_statement", code.removesuffix(".")
    depth, rest = 0, found[2]
    for index, character in enumerate(rest):
        depth += (character in "({[⦃") - (character in ")}]⦄")
        if character == ":" and depth == 0:
            binders, body = rest[:index].strip(), rest[index + 1 :].strip()
            return found[1], f"{forall} {binders}, {body}" if binders else body
    return found[1], rest


def _doubts(fact: Fact, session: Session, clock: Clock) -> list[str]:
    """Signs that the statement is not what was meant."""
    bench, doubts = Workbench(session, Names(session.document)), []
    with contextlib.suppress(Rejected), session.within(clock):
        admitted = [theorem.name for theorem in session.document.theorems]
        bench.survey(bench.theory.closure(terms.names(fact.term)), fact.statement, admitted)
        sequent = bench.theory.unpack(fact.term)
        outcome = bench.tester.test([sequent], trusted=False)[0]
        if outcome and outcome.fails:
            values = bench.show_values(session.open(fact.statement), bench.tester.counterexample(sequent, outcome))
            doubts.append(f"it fails a test{''.join(f', {name} = {value}' for name, value in values.items())}")
        if sequent.hypotheses and not (outcome and outcome.applies):
            absurd = session.open(session.render(terms.bind(terms.unbind(fact.term)[0], "False")))
            if bench.search.attempt(absurd):
                doubts.append("its hypotheses contradict each other, so it says nothing")
            elif outcome:
                doubts.append("no test input satisfies its hypotheses")
    return doubts
