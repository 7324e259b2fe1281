"""A live Lean driver. It numbers its proof states; after a restart they are rebuilt from their steps."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from abduce.proofs import terms
from abduce.proofs.assistants.document import Theorem
from abduce.proofs.assistants.lean import syntax
from abduce.proofs.assistants.lean.project import DRIVER
from abduce.proofs.assistants.session import BLOCK, PATIENCE, SAME, Column, Session, Symbol, Vocabulary
from abduce.proofs.state import Fact, Goal, Rejected, State
from abduce.proofs.terms import Binders, Term

if TYPE_CHECKING:
    from abduce.proofs.assistants.lean.document import LeanDocument

# The driver prints these operators under plain names, but simp and omega know them by their notation.
_NOTATION = {
    "Nat.add": "({} + {} : Nat)",
    "Nat.sub": "({} - {} : Nat)",
    "Nat.mul": "({} * {} : Nat)",
    "Nat.max": "(max {} {} : Nat)",
    "Nat.min": "(min {} {} : Nat)",
    "Nat.beq": "(({} : Nat) == {})",
    "Nat.ble": "(decide (({} : Nat) ≤ {}))",
    "Nat.blt": "(decide (({} : Nat) < {}))",
    "Nat.le": "(({} : Nat) ≤ {})",
    "Nat.lt": "(({} : Nat) < {})",
    "List.append": "({1} ++ {2} : List {0})",
    "Type*": "(Type _)",
}
_VOCABULARY = Vocabulary(
    *("Eq", "And", "Or", "Not", "Iff", "Exists", "Bool", "Bool.true", "Bool.false", "Nat", "Nat.zero", "Nat.succ"),
    comparisons=("Nat.beq", "Nat.ble", "Nat.blt"),
    samples={
        "Int": [f"({number} : Int)" for number in (0, 1, -1, 2, -2, 3)],
        "Char": ["'a'", "'b'", "'A'", "'0'", "' '"],
        "String": ['""', '"a"', '"b"', '"ab"', '"A b"'],
        ("forall", "_", "Nat", "Nat"): [f"(fun n : Nat => {body})" for body in ("n + 1", "n - 1", "2 * n", "3 - n")],
        ("forall", "_", "Nat", "Bool"): [
            f"(fun n : Nat => {body})" for body in ("n % 2 == 0", "n % 2 == 1", "n != 0", "n == 1")
        ],
    },
)


@dataclass(frozen=True)
class Hole:
    """A `sorry`, with the driver's number for each goal that it stands for."""

    span: tuple[int, int]
    is_tactic: bool
    numbers: list[int]


@dataclass(eq=False)
class LeanTheorem(Theorem):
    """`constants` are the declarations that hold the holes. `anonymous` is where the keyword `example` starts."""

    holes: list[Hole]
    constants: list[str]
    anonymous: int | None
    negation: str = ""


def exchange(ask: Callable[[str, bytes, float], str], request: dict[str, Any], seconds: float) -> Any:
    # Whatever Lean or the file prints comes before the reply's own line.
    reply = json.loads(ask(json.dumps(request, ensure_ascii=False) + "\n", b"\n\x04", seconds).split("\n")[-2])
    if "error" in reply:
        raise Rejected(reply["error"].strip())
    return reply["value"]


class LeanSession(Session):
    vocabulary = _VOCABULARY
    theorem: LeanTheorem
    document: "LeanDocument"

    def __init__(self, document: "LeanDocument") -> None:
        super().__init__(document)
        self._numbers: dict[tuple[int | str, tuple[str | int, ...]], int] = {}
        self._columns: set[str] = set()

    def load(self) -> list[dict[str, Any]]:
        self.clock.allowance()
        project = self.document.project
        self._child, self._numbers, self._columns = project.start(DRIVER), {}, set()
        # A byte that is not UTF-8 is sent as one question mark, so that the offsets stay true.
        request = {"source": self.document.source.decode(errors="surrogateescape"), "module": project.module}
        return exchange(self._ask, {"do": "load", **request, "options": list(project.options.items())}, float("inf"))

    def _request(self, action: str, seconds: float = PATIENCE, **fields: Any) -> Any:
        if not self._child:
            self.load()
        request = {"do": action, "place": self.theorem.place, "milliseconds": int(1000 * seconds), **fields}
        return exchange(self._ask, request, 1.5 * seconds + 1)

    def enter(self, theorem: Theorem) -> None:
        super().enter(theorem)
        self._numbers, self._columns = {}, set()
        self._request("forget")

    def _reach(self, root: int | str, steps: tuple[str | int, ...], seconds: float = PATIENCE) -> tuple[Goal, ...]:
        """Take the last step, from a state that is rebuilt if need be."""
        if not steps and isinstance(root, int):
            reply = self._request("hole", number=root)
        elif not steps:
            reply = self._request(
                "open", seconds, text=root, place=self.theorem.place + (root == self.theorem.negation)
            )
        elif isinstance(steps[-1], int):
            reply = self._request("focus", state=self._number(root, steps[:-1]), number=steps[-1])
        else:
            lemmas = [(lemma.name, lemma.statement) for lemma in self.lemmas]
            reply = self._request("run", seconds, state=self._number(root, steps[:-1]), text=steps[-1], lemmas=lemmas)
        self._numbers[root, steps] = reply["state"]
        return tuple(map(_goal, reply["goals"]))

    def _number(self, root: int | str, steps: tuple[str | int, ...]) -> int:
        if not self._child:
            self.load()
        if (root, steps) not in self._numbers:
            self._reach(root, steps)
        return self._numbers[root, steps]

    def _run(self, state: State, tactic: str, seconds: float) -> tuple[Goal, ...]:
        return self._reach(state.root, (*state.steps, tactic), seconds)

    def holes(self) -> list[list[State]]:
        return [[State(number, (), self._reach(number, ())) for number in hole.numbers] for hole in self.theorem.holes]

    def open(self, statement: str) -> State:
        return State(statement, (), self._reach(statement, (), 10 * self.clock.allowance()))

    def negation(self) -> str:
        theorem = self.theorem
        if theorem.anonymous is not None:
            raise Rejected("an example has no name by which to deny it")
        if not theorem.negation:
            _, universes = self._request("fact", text=theorem.constants[0], place=theorem.place + 1)
            levels = f".{{{', '.join('0' * universes)}}}" if universes else ""
            theorem.negation = f"¬ type_of% @{theorem.constants[0]}{levels}"
        return theorem.negation

    def screen(self, text: str, kind: Literal["tactic", "term"]) -> None:
        syntax.screen(self._request("keywords", text=text, category=kind))

    def split_script(self, script: str) -> list[str]:
        return syntax.split_script(script)

    def sequent(self, state: State) -> tuple[Binders, Term]:
        binders, target = self._request("sequent", state=self._number(state.root, state.steps))
        return tuple((name, terms.parse(type_)) for name, type_ in binders), terms.parse(target)

    def render(self, term: Term) -> str:
        return _render(term)

    def write(self, term: Term) -> str:
        text = super().write(term)
        return re.sub(r"\b(Type|Sort) u_\d+", r"\1 _", text)

    def show(self, state: State, term: Term) -> str:
        if isinstance(term, str) and term.isidentifier():
            return term
        text = self._request("show", state=self._number(state.root, state.steps), text=self.render(term))
        return text if re.fullmatch(r"[\w']+", text) else f"({text})"

    def _describe(self, name: str) -> Symbol | None:
        try:
            found = self._request("describe", text=name)
        except Rejected:
            return None
        bound = set(re.findall(r"(?:fun|forall) \((\S+) :", found["body"])) | {"fun", "forall", "match", "with", "end"}
        uses = tuple(word for word in dict.fromkeys(terms.words(found["body"])) if word not in bound | {name, "_"})
        details = tuple(found["constructors"]), tuple(found["matched"]), found["recursive"], uses
        return Symbol(name, found["kind"], terms.parse(found["type"]), found["own"], *details)

    def _probe(self, tactic: str) -> bool:
        try:
            self._request("keywords", text=tactic, category="tactic")
            if " " in tactic:
                self._run(State("True", (), ()), tactic, PATIENCE)
        except Rejected:
            return False
        return True

    def search(self, names: Sequence[str]) -> list[Fact]:
        return [Fact(name, " ".join(statement.split())) for name, statement in self._request("search", names=names)]

    def fact(self, name: str) -> Fact | None:
        if not (symbol := self.symbol(name)):
            return None
        source = next(
            (entry.text for entry in self.document.declared if entry.name == name and symbol.kind != "other"), None
        )
        return Fact(name, source or self._request("fact", text=name)[0], symbol.type)

    def decision(self, relation: Term, types: Sequence[Term]) -> Term | None:
        binders = tuple((f"a{index}", type_) for index, type_ in enumerate(types))
        return terms.bind(binders, ("decide", terms.apply(relation, *(name for name, _ in binders)), "_"), terms.FUN)

    def evaluate(
        self, columns: Mapping[str, Column], items: Sequence[tuple[Term, Term]], blocks: int, theory: Any
    ) -> list[int]:
        nodes: list[Any] = []
        numbers: dict[Term, int] = {}
        if not self._child:
            self.load()

        def tree(value: Term) -> list[Any]:
            function, inputs = theory.split(value, {})
            return [self.render(function), *map(tree, inputs)]

        def node(term: Term) -> int:
            if term not in numbers:
                function, inputs = theory.split(term, columns)
                if terms.head(term) == SAME:
                    made: Any = {"same": [node(term[2]), node(term[3])]}
                elif terms.head(term) == "decide" or terms.head(term) == terms.FUN:
                    free = tuple(
                        (name, columns[name].type) for name in dict.fromkeys(terms.names(term)) if name in columns
                    )
                    closed = self.render(terms.bind(free, term, terms.FUN))
                    made = [node(closed), *(node(name) for name, _ in free)]
                elif inputs:
                    made = [node(function), *map(node, inputs)]
                elif isinstance(term, str) and term in columns:
                    column = columns[term]
                    made = {"key": column.key} | (
                        {} if column.key in self._columns else {"values": list(map(tree, column.values))}
                    )
                else:
                    made = self.render(term)
                numbers[term] = len(nodes)
                nodes.append(made)
            return numbers[term]

        outputs = [(node(term), type_ == "Bool") for term, type_ in items]
        digests = self._request("evaluate", self.clock.allowance(4), nodes=nodes, outputs=outputs, rows=BLOCK * blocks)
        self._columns |= {made["key"] for made in nodes if isinstance(made, dict) and "key" in made}
        return digests


def _render(term: Term) -> str:
    return terms.render(term, _notation, "∀")


def _notation(term: Term) -> str | None:
    if terms.head(term) == "OfNat.ofNat" and len(term) == 4:
        return f"({term[2]} : {_render(term[1])})"
    base, count = term, 0
    while terms.head(base) == "Nat.succ" and terms.arguments(base):
        base, count = base[1], count + 1
    if count or base == "Nat.zero":
        return f"({count} : Nat)" if base == "Nat.zero" else f"({_render(base)} + {count} : Nat)"
    template, arguments = _NOTATION.get(terms.head(term)), terms.arguments(term)
    if template is None or template.count("{") != len(arguments):
        return f"({term} : Nat)" if isinstance(term, str) and term.isdigit() else None
    return template.format(*map(_render, arguments))


def _goal(printed: str) -> Goal:
    context, _, target = f"\n{printed}".partition("\n⊢ ")
    lines = re.split(r"\n(?=\S)", context)
    hypotheses = (" ".join(line.split()) for line in lines if line.strip() and not line.startswith("case "))
    return Goal(tuple(hypotheses), " ".join(target.split()))
