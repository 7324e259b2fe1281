"""A live coqidetop. Its states form a stack, so going to a state means cutting back and adding sentences."""

import functools
import itertools
import math
import operator
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from abduce.proofs import terms
from abduce.proofs.assistants.coq import evaluation, gate, protocol, syntax
from abduce.proofs.assistants.coq.theorem import BULLET, CoqTheorem, Hole
from abduce.proofs.assistants.document import Theorem
from abduce.proofs.assistants.process import Child
from abduce.proofs.assistants.session import PATIENCE, Column, Session, Symbol, Vocabulary
from abduce.proofs.state import Fact, Goal, Proof, Rejected, State
from abduce.proofs.terms import Binders, Term

if TYPE_CHECKING:
    from abduce.proofs.assistants.coq.document import CoqDocument

_EXPLICIT = "Set Printing All."
_ADMIT = re.compile(rb"\(\*.*?\*\)|(?<![\w'.])(admit|give_up)(?![\w'])", re.S)
_VOCABULARY = Vocabulary(
    *("eq", "and", "or", "not", "iff", "ex", "bool", "true", "false", "nat", "O", "S"),
    comparisons=("Nat.eqb", "Nat.leb", "Nat.ltb"),
    samples={
        "R": [f"({number})%R" for number in ("0", "1", "-1", "2", "1 / 2", "3")],
        ("forall", "_", "nat", "nat"): ["S", "Nat.pred", "Nat.double", "(Nat.sub (S (S (S O))))"],
        ("forall", "_", "nat", "bool"): ["Nat.even", "Nat.odd", "(Nat.leb (S O))", "(Nat.eqb (S O))"],
    },
)


class CoqSession(Session):
    vocabulary = _VOCABULARY
    theorem: CoqTheorem
    document: "CoqDocument"

    def __init__(self, document: "CoqDocument") -> None:
        super().__init__(document)
        self._sentences: list[str] = []
        self._ids: list[int] = []
        self._prefix: list[str] = []
        self._helpers: list[str] = []
        self._section_variables = 0

    def enter(self, theorem: Theorem) -> None:
        super().enter(theorem)
        self._helpers = []
        document = self.document
        header = [f"From Coq Require Import {name}." for name in document.imports]
        self._prefix = [*header, *document.sentences[: theorem.place]]
        try:
            self._section_variables = 0
            self._section_variables = len(self._goals([*self._prefix, "Goal Coq.Init.Logic.True."])[0].hypotheses)
        except Rejected:
            if not header:
                raise
            document.imports = []
            self.enter(theorem)

    def _call(self, request: str, seconds: float = PATIENCE) -> str:
        return self._ask(request, protocol.END, seconds)

    def _go(self, path: list[str]) -> None:
        """Make these sentences the document. Coq runs them when it is next asked something."""
        if not self._child:
            self.clock.allowance()
            project = self.document.project
            command = [project.coqidetop, *project.flags, "-top", project.library]
            command += ["-main-channel", "stdfds", "-async-proofs", "off", protocol.FORMAT]
            self._child = Child(project.workspace, command, project.scratch())
            self._sentences, self._ids = [], [protocol.state_id(self._call(protocol.INIT))]
        differences = itertools.compress(itertools.count(), map(operator.ne, path, self._sentences))
        shared = next(differences, min(len(path), len(self._sentences)))
        self._cut(shared)
        for sentence in path[shared:]:
            reply = self._call(protocol.add(sentence, self._ids[-1]))
            try:
                self._ids.append(protocol.state_id(reply))
            except Rejected:
                # A command that Coq runs at once stays in its document even though it failed.
                self._call(protocol.edit_at(self._ids[-1]))
                raise
            self._sentences.append(sentence)

    def _cut(self, size: int) -> None:
        if size < len(self._sentences):
            del self._sentences[size:], self._ids[size + 1 :]
            protocol.value(self._call(protocol.edit_at(self._ids[-1])))

    def _goals(self, path: list[str], seconds: float = PATIENCE) -> tuple[Goal, ...]:
        self._go(path)
        return protocol.goals(self._call(protocol.GOALS, seconds))

    def _query(self, path: list[str], command: str, seconds: float = PATIENCE) -> list[str]:
        self._go(path)
        return protocol.messages(self._call(protocol.query(command, self._ids[-1]), seconds))

    def _base(self) -> list[str]:
        return [*self._prefix, *self._helpers, *(f"Axiom {lemma.name} : {lemma.statement}." for lemma in self.lemmas)]

    def _path(self, state: State) -> list[str]:
        if isinstance(state.root, int):
            root = list(self.theorem.holes[state.root].path)
        elif state.root == self.negation():
            root = [*self.document.sentences[self.theorem.place : self.theorem.last + 1], f"Goal {state.root}."]
        else:
            root = [f"Goal ({state.root})."]
        return [*self._base(), *root, *map(_sentence, state.steps)]

    def _run(self, state: State, tactic: str, seconds: float) -> tuple[Goal, ...]:
        path = self._path(state)
        if not self._child:
            self._goals(path)
        goals = self._goals([*path, f"Timeout {math.ceil(seconds)} {_sentence(tactic)}"], 2 * seconds + 3)
        # The next call finds this step under its plain name, and does not run it again.
        self._sentences[-1] = _sentence(tactic)
        return goals

    def open(self, statement: str) -> State:
        return State(statement, (), self._goals(self._path(State(statement, (), ())), 10 * self.clock.allowance()))

    def negation(self) -> str:
        return gate.negation(self.theorem)

    def holes(self) -> list[list[State]]:
        theorem, document, base = self.theorem, self.document, self._base()
        path = [document.sentences[theorem.place]]
        if theorem.local_name is None:
            theorem.local_name = self._query([*base, *path], "Show Conjectures.")[0]
        holes = []
        for index in range(theorem.place + 1, theorem.last):
            (start, end), sentence = document.spans[index], document.sentences[index]
            for found in (found for found in _ADMIT.finditer(document.source, start, end) if found[1]):
                if document.text(start, end - 1).strip() == found[1].decode():
                    crowded = len(self._goals([*base, *path])) > 1
                    holes.append(Hole((*path, "1: {"), (start, end), crowded=crowded))
                    continue
                selector, tactic = re.findall(r"(?s)^((?:all|[\d,\s-]+):)?(.*)", document.text(start, found.start()))[0]
                shelved = f"{selector}unshelve ({tactic}shelve{document.text(found.end(), end - 1)})."
                count = len(self._goals([*base, *path, shelved])) - len(self._goals([*base, *path, sentence]))
                if count:
                    holes.append(Hole((*path, shelved, *["1: {"] * (count == 1)), found.span(), count, nested=True))
            path.append(sentence)
        theorem.holes = holes + self._open_ends(base, path)
        states = []
        for number, hole in enumerate(theorem.holes):
            states.append(self.split(State(number, (), self._goals([*base, *hole.path])[: hole.goals])))
            is_proposition = "match goal with |- ?G => let S := type of G in unify S Prop end"
            if not theorem.is_opaque and not self.attempt(states[-1][0], is_proposition):
                raise Rejected("what is missing is a definition, not a proof")
        return states

    def _open_ends(self, base: list[str], path: list[str]) -> list[Hole]:
        """The goals that the user's proof never reached, inside whatever bullets and braces it left open."""
        stack: list[str] = []
        for sentence in path:
            if sentence == "}":
                del stack[len(stack) - 1 - stack[::-1].index("}") :]
            elif sentence.endswith("{"):
                stack.append("}")
            elif BULLET.fullmatch(sentence):
                inner = stack[len(stack) - stack[::-1].index("}") :] if "}" in stack else stack
                stack[len(stack) - len(inner) :] = [
                    *inner[: inner.index(sentence) if sentence in inner else None],
                    sentence,
                ]
        holes: list[Hole] = []
        lead: list[str] = []
        while True:
            goals = self._goals([*base, *path])
            for _ in goals:
                holes.append(Hole((*path, "1: {"), None, crowded=len(goals) > 1, lead=tuple(lead)))
                path, lead = [*path, "1: admit."], []
            while stack:
                mark = stack.pop() if stack[-1] == "}" else stack[-1]
                try:
                    self._goals([*base, *path, mark])
                except Rejected:
                    del stack[-1:]
                    continue
                path, lead = [*path, mark], [*lead, mark]
                break
            else:
                self.theorem.closing = tuple(lead)
                return holes

    def screen(self, text: str, kind: Literal["tactic", "term"]) -> None:
        syntax.screen(text, kind)

    def split_script(self, script: str) -> list[str]:
        return syntax.split_script(script)

    def sequent(self, state: State) -> tuple[Binders, Term]:
        goal = self._goals([*self._path(state), _EXPLICIT])[0]
        return sum(map(_binders, goal.hypotheses[self._section_variables :]), ()), _parse(goal.target)

    def render(self, term: Term) -> str:
        return terms.render(term)

    def show(self, state: State, term: Term) -> str:
        if isinstance(term, str) and term.isidentifier() and term not in ("O", "Z0"):
            return term
        text = self._query(self._path(state), f"Check {self.render(term)}.")[-1].rpartition(" : ")[0]
        return text if re.fullmatch(r"[\w']+", text) else f"({text})"

    def _describe(self, name: str) -> Symbol | None:
        try:
            path = [*self._base(), _EXPLICIT]
            about = self._query(path, f"About {name}.")[-1]
            if not (found := re.search(r"Expands to: (Constant|Inductive|Constructor|Variable) (\S+)", about)):
                return None
            type_ = _parse(self._query(path, f"Check @{name}.")[-1].partition(" : ")[2])
            own = not found[2].startswith(("Coq.", "Coquelicot."))
            if found[1] == "Constructor":
                return Symbol(name, "constructor", type_, own)
            if found[1] != "Inductive" and " is transparent" not in about:
                return Symbol(name, "other", type_, own)
            text = self._query(path, f"Print {name}.")[-1].partition(" Arguments ")[0]
        except Rejected:
            return None
        return _definition(name, found[1] == "Inductive", type_, own, _canonical(text))

    def _probe(self, tactic: str) -> bool:
        try:
            self._goals([*self._base(), "Goal Coq.Init.Logic.True.", f"try (fail; {tactic})."])
        except Rejected:
            return False
        return True

    def search(self, names: Sequence[str]) -> list[Fact]:
        found: dict[str, Fact] = {}
        for name in names:
            try:
                explicit = self._query([*self._base(), _EXPLICIT], f"Search {name}.")
            except Rejected:
                continue
            for lemma, _, statement in (text.partition(": ") for text in explicit):
                found.setdefault(lemma, Fact(lemma, statement, _parse(statement)))
        return list(found.values())

    def fact(self, name: str) -> Fact | None:
        symbol = self.symbol(name)
        if not symbol:
            return None
        defined = symbol.own and symbol.kind in ("function", "inductive")
        text = self._query(self._base(), f"{'Print ' if defined else 'Check @'}{name}.")[-1].partition(" Arguments ")[0]
        return Fact(name, text if defined else text.partition(" : ")[2], symbol.type)

    def decision(self, relation: Term, types: Sequence[Term]) -> Term | None:
        module, _, name = terms.head(relation).rpartition(".")
        if name in ("le", "lt", "ge", "gt") and list(types) in (["nat"] * 2, ["Z"] * 2):
            test = f"{'Z' if module == 'Z' else 'Nat'}.{'leb' if name[1] == 'e' else 'ltb'}"
            body = (test, "a", "b") if name[0] == "l" else (test, "b", "a")
            return terms.bind((("a", types[0]), ("b", types[1])), body, terms.FUN)
        return None

    def evaluate(
        self, columns: Mapping[str, Column], items: Sequence[tuple[Term, Term]], blocks: int, theory: Any
    ) -> list[int]:
        known, helpers = self._helpers, list(self._helpers)
        commands = evaluation.Program(theory, helpers).commands(columns, items, blocks)
        self._helpers = helpers
        try:
            self._goals(self._base())
        except Rejected:
            self.close()
            self._helpers = known
            raise
        digests: list[int] = []
        for command in commands:
            seconds = self.clock.allowance(2)
            printed = self._query(self._base(), f"Timeout {math.ceil(seconds)} {command}", 2 * seconds + 3)[-1]
            digests += evaluation.digests(printed, blocks)
        return digests

    def imports_for(self, state: State, proof: Proof) -> set[str]:
        tactic = " ".join(proof.tactics())
        cited = (f"{lemma.statement} " for lemma in self.lemmas if lemma.name in proof.words())
        goals = f"{state} {state.root} {''.join(cited)}"
        arithmetic = re.search(r"\b(lia|nia|zify)\b", tactic)
        needs = {
            "Lia": arithmetic,
            "Lra": re.search(r"\b(lra|nra)\b", tactic),
            "ZArith": re.search(r"\b(Z|Nat2Z)\.|%Z", f"{state.root} {tactic}"),
            "Arith": re.search(r"\bNat\.\w+_|with arith", tactic)
            or (re.search(r"\bring", tactic) and ": nat" in goals)
            or re.search(r"[=<]\?| mod ", f"{state.root} {tactic}")
            or re.search(r" [/^] ", str(state.root)),
            "ZifyNat": arithmetic and re.search(r"\b(mod|modulo|div|pow)\b| / | \^ ", goals + tactic),
            "ZifyBool": arithmetic and re.search(r"[=<]\?|\b(true|false|eqb|leb|ltb)\b", goals + tactic),
        }
        return {name for name, needed in needs.items() if needed}


@functools.lru_cache(1 << 12)
def _sentence(step: str | int) -> str:
    return f"{step + 1}: {{" if isinstance(step, int) else f"1: ({step})."


def _canonical(text: str) -> str:
    """Functions on nat have two names, and which is printed depends on the imports."""
    return re.sub(r"\b(?:Coq\.)?(?:Init|PeanoNat)\.Nat\.", "Nat.", text)


@functools.lru_cache(1 << 12)
def _parse(text: str) -> Term:
    return terms.parse(_canonical(text).replace("[", "(").replace("]", ")"))


@functools.lru_cache(1 << 12)
def _binders(hypothesis: str) -> Binders:
    names, _, type_ = hypothesis.partition(" : ")
    if " := " in names:
        names, type_ = names.partition(" := ")[0], hypothesis.rpartition(" : ")[2]
    return tuple((name, _parse(type_)) for name in names.split(", "))


def _definition(name: str, inductive: bool, type_: Term, own: bool, text: str) -> Symbol:
    """Read what `Print` shows."""
    head, _, body = text.partition(":=" if inductive else " = ")
    bound = {word for names in re.findall(r"(?:\(|fun |forall |let )([\w' ]+?) :", text) for word in names.split()}
    bound |= set(re.findall(r"\bfix (\S+)", text))
    bound |= {word for pattern in re.findall(r"\| \S+ ([\w' ]+) =>", body) for word in pattern.split()}
    keywords = {"fix", "fun", "forall", "match", "with", "end", "return", "struct", "let", "in", "as", "_", name}
    uses = tuple(word for word in dict.fromkeys(terms.words(body)) if word not in bound | keywords)
    if inductive:
        body = body.partition(" with ")[0]
        listed = re.findall(r"^ (\S+) \{", body) if head.startswith("Record") else re.findall(r"(?:^|\|) (\S+) :", body)
        prefix = name.rpartition(".")[0] + "." * ("." in name)
        constructors = tuple(item if "." in item else prefix + item for item in listed)
        return Symbol(name, "inductive", type_, own, constructors, uses=uses)
    signature = re.split(r" :=|=> (?!fix|fun)", body, maxsplit=1)[0]
    groups = re.findall(r"(?:\(|fun )([\w' ]+?) :", re.sub(r"forall (?:\([^:]*:|_ :)", "", signature))
    parameters = [word for group in groups for word in group.split()]
    taken_apart = [*re.findall(r"\{struct ([\w']+)\}", signature), *re.findall(r"match ([\w']+) ", body)]
    matched = tuple(parameters.index(word) for word in dict.fromkeys(taken_apart) if word in parameters)
    strides = own and bool(re.search(r"\| S ([\w']+) => match \1 ", body))
    return Symbol(name, "function", type_, own, matched=matched, recursive="fix " in body, uses=uses, strides=strides)
