"""What to try on a Lean goal. `simp_all` and `grind` do the small steps; the search picks inductions and cases."""

import re
from collections.abc import Iterator, Sequence

from abduce.proofs import terms
from abduce.proofs.search import lean_loops
from abduce.proofs.search.polynomials import common_divisor_bound, polynomial
from abduce.proofs.search.proposer import Move, Proposer, View, move
from abduce.proofs.search.rules import Rule
from abduce.proofs.state import State
from abduce.proofs.terms import FORALL, MATCH, Term, arguments, head

_FROM_LIBRARIES = ("norm_num", "linarith", "nlinarith", "positivity", "ring", "field_simp", "tauto", "aesop")
_ENCODED = ("String", "Char", "Float", "UInt8", "UInt16", "UInt32", "UInt64")
"""Taking one of these apart shows only how it is stored."""


def _call(tactic: str, names: Sequence[str], suffix: str = "") -> str:
    return f"{tactic} [{', '.join(dict.fromkeys(names))}]{suffix}" if names else tactic + suffix


class LeanProposer(Proposer):
    nodes, growth = 8, 4

    def _definitions(self, view: View, loops: bool = True) -> list[str]:
        """A loop is a recursion that tests a condition and matches no pattern, so it can be unfolded for ever."""
        own = (symbol for symbol in reversed(view.scope) if symbol.own and symbol.kind == "function")
        return [symbol.name for symbol in own if loops or symbol.matched or not symbol.recursive]

    def openers(self, state: State) -> Iterator[Move]:
        view = View(state, self.theory)
        if not any(symbol.own and symbol.recursive for symbol in view.scope):
            yield move("omega")
            yield move(self._grind(view), weight=4)
        if not view.context and not view.sequent.hypotheses:
            yield move("decide")

    def _grind(self, view: View, hints: Sequence[str] = (), loops: bool = True) -> str:
        predicates = [
            s.name for s in view.scope if s.own and s.kind == "inductive" and terms.unbind(s.type)[1] == "Prop"
        ]
        lemmas = [rule.name for rule in self.relevant(view)]
        names = [*self._definitions(view, loops), *predicates, *lemmas, *hints]
        # One name that it cannot use, such as a reducible definition, makes it fail at once.
        return _call("grind", [name for name in names if self.session.has(f"grind [{name}]")])

    def simplifications(self, view: View) -> Iterator[Move]:
        taken = view.sequent.taken
        if (
            hidden := [(name, type_) for name, type_ in self.session.sequent(view.state)[0] if "✝" in name]
            if "✝" in str(view.goal)
            else []
        ):
            names = [self._name(view, name, type_, taken) for name, type_ in hidden]
            if set(names) != {"_"}:
                yield move(f"rename_i {' '.join(names).lstrip('_ ')}")
        if binders := terms.unbind(view.target)[0]:
            yield move(f"intro {' '.join(self._name(view, name, type_, taken) for name, type_ in binders)}")
        for name, formula in view.sequent.hypotheses:
            if head(formula) == "Exists":
                yield move(f"obtain ⟨{view.fresh('w')}, {name}⟩ := {name}")
        rules = [f"{'← ' * (rule.direction < 0)}{rule.name}" for rule in self.relevant(view) if rule.direction]
        names = [*self._definitions(view, loops=False), *rules, *{"Array.empty"} & set(view.sequent.names)]
        if "String.mk" in view.goal.target:
            yield move("simp only [show String.mk = String.ofList from rfl, ← String.length_toList]")
        # A hypothesis that the target depended on is unfolded only by a second pass.
        folded = any(head(formula) in names for _, formula in view.sequent.hypotheses)
        recent = view.state.tactics[-1 - folded :]
        if len(recent) <= folded or not all(re.fullmatch(r"simp_all.*|simp only .* at \*", step) for step in recent):
            yield move(_call("simp_all", names), weight=0.6)
            if names and view.sequent.hypotheses:
                yield move(_call("simp only", names, " at *"), weight=0.6)
        if head(view.target) in ("And", "Iff") and not any(symbol.own and symbol.recursive for symbol in view.scope):
            yield move("constructor")

    def _name(self, view: View, name: str, type_: Term, taken: set[str]) -> str:
        stem = name.partition("✝")[0]
        if stem.startswith("inst"):
            return "_"
        if self.theory.is_proposition(type_, view.context):
            stem = "ih" if "ih" in stem else stem if stem.startswith("h") else "h"
        elif "✝" in name or name == "_":
            return self.theory.variable_name(type_, taken)
        taken.add(chosen := terms.fresh(stem, taken))
        return chosen

    def closers(self, view: View) -> Iterator[Move]:
        if any(name.startswith(("Nat.", "Int", "H")) for name in view.sequent.names):
            yield move("omega")
        yield move(self._grind(view, loops=not lean_loops.is_at_the_start(view)))
        if not any(symbol.own and symbol.recursive for symbol in view.scope):
            yield from (move(tactic, weight=2) for tactic in _FROM_LIBRARIES if self.session.has(tactic))
            yield from self._divisors(view)
            if not set(view.sequent.names) & set(view.context):
                yield move("decide")

    def moves(self, view: View) -> Iterator[Move]:
        if any(head(term) == MATCH for term in view.targets):
            yield move("split", cost=0 if len(view.state.steps) < 16 else 1, final=True)
        for name, formula in view.sequent.hypotheses:
            if head(formula) == "Or":
                yield move(f"rcases {name} with {name} | {name}")
            elif MATCH in map(head, terms.subterms(formula)):
                yield move(f"split at {name}")
        blockers, enumerable = (
            [term for term in found if view.type_of(term) not in _ENCODED] for found in (view.blockers, view.enumerable)
        )
        for term in blockers[:2]:
            yield (
                move(f"cases {term}", cost=1 + view.case_splits)
                if view.is_variable(term)
                else move(f"cases {view.fresh('h')} : {view.show(term)}", cost=2)
            )
        yield from (move(f"cases {name}", cost=2) for name in enumerable[:1])
        yield from self.rewrites(view, view.local_rules, [-1])
        yield from self.rewrites(view, [rule for rule in self.rules if not rule.direction])
        library = [
            Rule.of(symbol.name, symbol.type, self.theory)
            for symbol in [self.session.symbol("List.append_nil")]
            if symbol
        ]
        yield from self.padded_rewrites(view, [rule for rule in library + self.rules if rule.is_unit_law])
        if head(view.target) in ("And", "Iff"):
            yield move("constructor")
        yield from (move(f"cases {name}") for name in view.derivations)
        if head(view.target) == "Exists" and len(arguments(view.target)) == 2:
            yield from (move(f"refine ⟨{witness}, ?_⟩") for witness in self._witnesses(view))
        yield from self._library_moves(view)

    def _library_moves(self, view: View) -> Iterator[Move]:
        """Lemmas of the standard library that `grind` does not use unless told."""
        if hints := _hints(view):
            yield move(self._grind(view, hints, not lean_loops.is_at_the_start(view)), cost=0, weight=1.5)
            yield from (move(f"apply {name}", "omega", cost=0) for name in hints if name.startswith("Int."))
        if head(view.target) == "List.Pairwise":
            yield move("apply List.pairwise_of_forall_mem_list")
        for name, type_ in view.sequent.variables:
            if head(type_) == "Array" and name in view.sequent.names:
                yield move(f"rcases {name} with ⟨{name}⟩", final=True)
        if (sides := view.sides(view.target)) and head(view.type_of(sides[0])) in ("Array", FORALL):
            yield move("ext")

    def _witnesses(self, view: View) -> Iterator[str]:
        type_, body = arguments(view.target)
        if head(body) == terms.FUN and (sides := view.sides(body[3])):
            for known, wanted in (sides, sides[::-1]):
                form = polynomial(wanted)
                if body[1] not in terms.names(known) and form.atoms == [body[1]] and form.degree == 1:
                    exact = (polynomial(known) - polynomial(str(form[()]))).scaled(1 / form[(body[1],)])
                    if all(value.denominator == 1 for value in exact.coefficients.values()):
                        yield exact.text(view.show)
                    yield f"{view.show(known)} / {form[(body[1],)]}"
        found = [term for term in view.sequent.subterms if terms.is_complete(term) and view.type_of(term) == type_]
        yield from map(
            view.show, list(dict.fromkeys([*(n for n in view.context if view.context[n] == type_), *found]))[:4]
        )
        if type_ in ("Nat", "Int"):
            yield "0"

    def _divisors(self, view: View) -> Iterator[Move]:
        """The gcd of two linear forms divides a constant, so it has few possible values."""
        for term in view.sequent.subterms:
            if head(term) == "Nat.gcd" and len(term) == 3 and (bound := common_divisor_bound(term[1], term[2])):
                (p, q, constant), left, right = bound, view.show(term[1]), view.show(term[2])
                g, a, b, h = map(view.fresh, ("g", "ha", "hb", "h"))
                parts = [
                    (f"{left} * {p}", f"(Nat.dvd_mul_right_of_dvd {a} {p})"),
                    (f"{right} * {q}", f"(Nat.dvd_mul_right_of_dvd {b} {q})"),
                ]
                (larger, first), (smaller, second) = parts if constant > 0 else parts[::-1]
                size = abs(constant)
                cases = " ∨ ".join(f"{g} = {value}" for value in range(1, size + 1) if size % value == 0)
                divisors = f"(by decide +kernel : ∀ {g} ≤ {size}, {g} ∣ {size} → {cases})"
                yield move(
                    f"have {a} := Nat.gcd_dvd_left {left} {right}",
                    f"have {b} := Nat.gcd_dvd_right {left} {right}",
                    f"generalize Nat.gcd {left} {right} = {g} at *",
                    f"have {h} := Nat.dvd_sub {first} {second}",
                    f"rw [show {larger} - {smaller} = {size} by omega] at {h}",
                    f"have {h} := {divisors} {g} (Nat.le_of_dvd (by decide) {h}) {h}",
                    f"rcases {h} with {' | '.join(['rfl'] * (cases.count('∨') + 1))} <;> omega",
                    weight=3,
                )

    def inductions(self, view: View) -> Iterator[Move]:
        yield from lean_loops.invariants(view, lambda more: self._grind(view, [*_hints(view), *more], loops=False))
        for name in view.derivations:
            yield move(f"induction {name}", cost=0)
        arithmetic = self.words.operators.values()
        recursive = any(symbol.recursive and symbol.name not in arithmetic for symbol in view.scope)
        for rank, variable in enumerate(view.inductive_variables[:2]):
            others = " ".join(view.generalisable(variable))
            yield move(
                f"induction {variable}" + f" generalizing {others}" * bool(others),
                cost=rank if recursive else 2,
            )
        calls = [
            term
            for term in view.sequent.subterms
            if (symbol := self.theory.symbol(term, view.context))
            and symbol.own
            and symbol.recursive
            and arguments(term)
            and all(
                map(view.is_variable, (term[1 + position] for position in symbol.matched if 1 + position < len(term)))
            )
        ]
        for term in list(filter(terms.is_complete, calls))[:2]:
            yield move(f"fun_induction {view.show(term)[1:-1]}", cost=int(bool(view.inductive_variables)))

    def rewrite(self, rule: str, direction: int) -> str:
        return f"rw [{'← ' * (direction < 0)}{rule}]"

    def denial(self, values: Sequence[str | None]) -> Move:
        given = " ".join("(by first | decide +kernel | simp)" if value is None else value for value in values)
        return move("intro claim", f"have claim := @claim {given}")

    def contradictions(self) -> Iterator[Move]:
        yield move("revert claim", "decide +kernel")
        yield move("simp at claim")


def _hints(view: View) -> list[str]:
    return [lemma for pattern, lemmas in _HINTS if re.search(pattern, str(view.goal)) for lemma in lemmas]


_HINTS = (
    (
        r"\* ",
        (
            "Int.mul_neg_of_neg_of_pos",
            "Int.mul_neg_of_pos_of_neg",
            "Int.mul_nonneg",
            "Int.mul_nonneg_of_nonpos_of_nonpos",
        ),
    ),
    (r"Pairwise", ("List.pairwise_iff_getElem",)),
    (r"\.min\?", ("List.min?_eq_some_iff", "List.min?_eq_none_iff")),
    (r"\.max\?", ("List.max?_eq_some_iff", "List.max?_eq_none_iff")),
    (r"\.eraseIdx!", ("Array.eraseIdx!",)),
    (r"\.isPerm", ("List.isPerm_iff", "List.perm_iff_count")),
    (r" % [^\d]", ("Nat.div_add_mod", "Int.mul_ediv_add_emod", "Int.emod_nonneg", "Int.emod_lt_of_pos")),
    (r" / [^\d]", ("Int.ediv_nonneg",)),
    (r"∈", ("List.mem_iff_getElem", "Array.mem_iff_getElem")),
)
