"""`abduce.conjecture`: what is true of a file's definitions.

As in Minimo (Poesia et al., 2024), conjecturer and prover take turns. Each round conjectures larger equations, and
tries first those that resemble the theorems which were hard but provable.
"""

import contextlib
import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from abduce.errors import InputError
from abduce.proofs import gate, terms
from abduce.proofs.assistants import MEGABYTES, open_document
from abduce.proofs.assistants.document import Document, Solution
from abduce.proofs.assistants.session import Symbol
from abduce.proofs.lemmas.explore import Explorer
from abduce.proofs.lemmas.invent import Inventor, fit, is_inductive
from abduce.proofs.run import SECONDS, check_time
from abduce.proofs.search.engine import Search
from abduce.proofs.state import Clock, Fact, Rejected
from abduce.proofs.terms import Term
from abduce.proofs.theory import SORTS, Sequent
from abduce.proofs.workbench import Names, Workbench
from abduce.runs.atomic import FilePath

LIMIT = 30
_FIRST_TERM, _LARGEST_TERM = 5, 7
_INVENTIONS = 20
_GROUP = 10
"""Functions explored together, with those that they call. The terms grow as a power of their number."""


@dataclass(frozen=True)
class Conjectures:
    """`text` is the theorems with their proofs, for the end of the file, and `imports` what goes at its top."""

    theorems: list[dict[str, str]]
    unproved: list[str]
    imports: str
    text: str


def conjecture(
    path: FilePath, *, time: float = SECONDS, limit: int = LIMIT, progress: Callable[[str], None] | None = None
) -> Conjectures:
    """Find and prove up to `limit` theorems about the functions of a Coq or Lean 4 file."""
    check_time(time)
    if limit < 1:
        raise InputError(f"the limit must be at least 1, not {limit}")
    with open_document(Path(path), MEGABYTES) as document, contextlib.closing(document.session()) as session:
        session.enter(document.end())
        bench = Workbench(session, Names(document))
        declared = (session.symbol(entry.name) for entry in document.declared)
        functions = (s for s in declared if s and s.kind == "function" and terms.unbind(s.type)[1] not in SORTS)
        if not (group := list(itertools.islice(functions, _GROUP))):
            raise InputError(f"{path} defines no function to make conjectures about")
        rounds = _Rounds(bench, limit, progress or (lambda _: None))
        with session.within(Clock(time, 0.65)):
            while group and len(session.lemmas) < limit and session.clock.left > 0:
                following = list(itertools.islice(functions, _GROUP))
                with session.within(session.clock.share(0.5 if following else 1)):
                    rounds.play(group)
                group = following
        with session.within(Clock(time, 0.1)):
            rounds.prune()
        with session.within(Clock(time, 0.1)):
            _, lemmas, imports = bench.finish([], cited=[lemma.name for lemma in session.lemmas])
        unproved = [session.write(sequent.statement()) for sequent in rounds.open[:limit]]
        session.close()
        return _certified(document, lemmas, imports, unproved)


def _certified(document: Document, lemmas: list[Fact], imports: set[str], unproved: list[str]) -> Conjectures:
    """Put the theorems at the end of the file, and before the same gate as any other proof."""
    with open_document(document.path, source=document.appended(lemmas, imports)) as extended:
        theorems = extended.theorems[len(extended.theorems) - len(lemmas) :]
        solutions = {}
        for theorem, lemma in zip(theorems, lemmas, strict=True):
            assert lemma.proof
            solutions[theorem] = Solution(((lemma.proof,),))
        verdicts, source = gate.judge(extended, solutions)
    # Where a proof needed more imports than was thought, the gate added all that there are.
    if any(source.startswith(extended.encode(edit.text), edit.start) for edit in extended.require(extended.imports)):
        imports = set(document.imports)
    passed = [lemma for theorem, lemma in zip(theorems, lemmas, strict=True) if not verdicts[theorem].refusal]
    return Conjectures(
        [{"name": lemma.name, "statement": lemma.statement, "proof": document.spell(lemma)} for lemma in passed],
        [lemma.statement for lemma in lemmas if lemma not in passed] + unproved,
        "".join(edit.text for edit in document.require(imports)),
        "\n".join(f"{document.spell(lemma)}\n" for lemma in passed),
    )


class _Rounds:
    def __init__(self, bench: Workbench, limit: int, progress: Callable[[str], None]) -> None:
        self._bench, self._limit, self._progress = bench, limit, progress
        self._rewards: dict[str, list[float]] = defaultdict(list)
        self._seen: set[tuple[Term, ...]] = set()
        self._stuck: dict[Sequent, list[Sequent]] = {}
        self.open: list[Sequent] = []
        """Conjectures that passed the tests and that a first attempt could not prove."""

    def play(self, functions: Sequence[Symbol]) -> None:
        bench, earlier = self._bench, set(self.open)
        roots = [name for function in functions for name in (function.name, *terms.names(function.type))]
        if bench.theory.words.nat in roots:
            roots.append(terms.head(bench.theory.words.operators["add"]))
        bench.survey(bench.theory.closure(roots), "", [theorem.name for theorem in bench.session.document.theorems])
        explorer = Explorer(bench.tester, *_types(bench, functions), bench.scope)
        self._prove(explorer.bridges())
        # Small laws often need larger ones, as reversing twice needs the reverse of an append, so they start together.
        self._prove([sequent for _ in range(_FIRST_TERM) for sequent in explorer.grow()])
        for _ in range(_FIRST_TERM, _LARGEST_TERM):
            self._prove(explorer.grow())
        self._prove(explorer.implications())
        for sequent in [sequent for sequent in self.open if sequent not in earlier]:
            with bench.session.within(bench.session.clock.share(0.3)):
                self._try(sequent, invent=True)

    def _prove(self, conjectures: list[Sequent]) -> None:
        """One round: the new conjectures, and each open one again when a new theorem touches it."""
        session, pending = self._bench.session, [sequent for sequent in conjectures if self._is_unseen(sequent)]
        while pending:
            rules = len(self._bench.proposer.rules)
            pending.remove(sequent := min(pending, key=self._promise))
            self._try(sequent)
            for rule in self._bench.proposer.rules[rules:]:
                pending += [s for s in self.open if s not in pending and fit(rule, self._stuck[s]) is not None]
        self._progress(f"{len(session.lemmas)} proved, {len(self.open)} open")

    def _is_unseen(self, sequent: Sequent) -> bool:
        """Whether it is more than an earlier conjecture with its type variables renamed."""
        sorts = [name for name in sequent.names if sequent.context.get(name) in SORTS]
        renaming: dict[str, Term] = {name: f"abduce_type{index}" for index, name in enumerate(sorts)}
        seen = len(self._seen)
        self._seen.add(tuple(terms.substitute(formula, renaming) for formula in sequent.formulas))
        return len(self._seen) > seen

    def _promise(self, sequent: Sequent) -> float:
        """Lower is better: general statements, about basic functions whose theorems have been rewarding."""
        theory = self._bench.theory
        rewards = [reward for name in sequent.names for reward in self._rewards.get(name, ())]
        rank = max(theory.rank(name) for name in sequent.names if name not in sequent.context)
        return 6 * rank + theory.bulk(sequent) - 2 * len(sequent.variables) - statistics.fmean(rewards or [0])

    def _try(self, sequent: Sequent, invent: bool = False) -> None:
        bench, session = self._bench, self._bench.session
        if len(session.lemmas) >= self._limit:
            return
        try:
            state = session.open(session.render(sequent.statement()))
        except Rejected:
            return
        proof = bench.search.attempt(state, 0.15, induct=False) or bench.search.attempt(state, 0.5)
        if not proof:
            self._stuck[sequent] = [view.sequent for view in bench.search.stuck(state)[:4]]
        if not proof and invent:
            proof = next(filter(None, itertools.islice(Inventor(bench, state).steps(), _INVENTIONS)), None)
        is_new = bool(proof and is_inductive(proof))
        if proof and is_new:
            bench.learn(sequent, proof)
        self.open = (
            [other for other in self.open if other != sequent] if proof else list(dict.fromkeys([*self.open, sequent]))
        )
        for name in sequent.names:
            if bench.theory.kind(name, sequent.context) == "function":
                self._rewards[name].append(min(len(list(proof.tactics())) / 8, 1) if proof and is_new else 0)

    def prune(self) -> None:
        """Drop the theorems that later ones made redundant, unless a proof cites them."""
        session, proposer = self._bench.session, self._bench.proposer
        for lemma in list(session.lemmas):
            if any(other.proof and lemma.name in other.proof.words() for other in session.lemmas):
                continue
            rules, proposer.rules = proposer.rules, [rule for rule in proposer.rules if rule.name != lemma.name]
            if Search(proposer).attempt(session.open(lemma.statement), 0.15, induct=False):
                session.lemmas.remove(lemma)
            else:
                proposer.rules = rules


def _types(bench: Workbench, functions: Sequence[Symbol]) -> tuple[terms.Binders, list[Term]]:
    """Type variables, and the types of the functions' arguments in terms of them."""
    theory, types = bench.theory, []
    variables = [name for name in ("A", "B", "C", "T", "U", "V") if not bench.session.symbol(name)][:3]
    for function in functions:
        inputs, result = theory.signature(terms.apply(function.name, *variables[: theory.statics(function.name)]), {})
        types += [*inputs, result]
    return tuple((name, "Type") for name in variables), types
