"""What to try on a Coq goal about programs and logic. Goals about numbers alone are passed on."""

import functools
from collections.abc import Iterator, Sequence

from abduce.proofs import terms
from abduce.proofs.assistants.session import Symbol
from abduce.proofs.search import coq_integers, coq_reals
from abduce.proofs.search.proposer import Move, Proposer, View, move
from abduce.proofs.search.rules import Rule
from abduce.proofs.state import State
from abduce.proofs.terms import FORALL, Term, arguments, head

_NUMBERS = {"nat", "Z", "R", "Q", "C", "N", "positive", "prod", "Prop"}
_REFLECTIONS = {"Nat.eqb": "Nat.eqb_eq", "eqb": "Nat.eqb_eq", "Z.eqb": "Z.eqb_eq", "andb": "andb_prop"}
_ABSURD = "intuition (lia || congruence)"
_EVERY_CASE = "repeat match goal with |- context [match ?x with _ => _ end] => destruct x end"
_ARITHMETIC_RULES = ("Nat.add_0_r", "Nat.add_succ_r", "Nat.mul_0_r", "Nat.sub_0_r")


@functools.lru_cache(1)
def _is_numeric(view: View) -> bool:
    """Whether the goal is for the decision procedures, rather than for computation and induction."""
    if any(symbol.own and (symbol.recursive or symbol.kind == "inductive") for symbol in view.scope):
        return coq_reals.applies(view)
    return all(head(terms.unbind(type_)[1]) in _NUMBERS for type_ in view.context.values()) and not view.scrutinees


class CoqProposer(Proposer):
    nodes, growth = 40, 1

    def openers(self, state: State) -> Iterator[Move]:
        for tactic in ("auto", "tauto", "lia", "lra"):
            if self.session.has(tactic):
                yield move(tactic) if tactic in ("auto", "tauto") else move(f"intros; {tactic}")

    def simplifications(self, view: View) -> Iterator[Move]:
        target, numeric = view.target, _is_numeric(view)
        if head(target) == FORALL:
            yield move("intros")
        if head(target) in ("and", "iff"):
            yield move("split")
        for name, formula in view.sequent.hypotheses:
            yield from self._decompose(view, name, formula)
        yield from self._simplify_by_rules(view, [rule for rule in self.rules if not numeric or "." not in rule.name])
        if numeric:
            yield from coq_reals.simplifications(view)
        elif any(name in view.sequent.names for name in ("Z", "Zpos", "Z0")):
            own = (symbol.name for symbol in view.scope if symbol.own and symbol.kind == "function")
            yield move(f"cbn [{' '.join(own)}] in *")
        else:
            yield move("simpl in *")
        for name, formula in view.sequent.hypotheses:
            sides = view.sides(formula)
            if numeric or not sides or not self._kind(view, sides[1]) == "constructor" != self._kind(view, sides[0]):
                continue
            if any(sides[0] in terms.subterms(other) for other in view.sequent.formulas if other is not formula):
                yield move(f"rewrite {name} in *")
        for symbol in self._definitions(view):
            if numeric or not symbol.matched or terms.unbind(symbol.type)[1] in ("bool", "Prop"):
                yield move(f"unfold {symbol.name} in *")

    def _kind(self, view: View, term: Term) -> str | None:
        return self.theory.kind(term, view.context)

    def _definitions(self, view: View) -> list[Symbol]:
        """The user's definitions that the goal mentions, and that unfolding removes."""
        plain = (symbol for symbol in view.scope if symbol.own and symbol.kind == "function" and not symbol.recursive)
        return [s for s in plain if s.name in view.sequent.names and terms.unbind(s.type)[1] not in ("Type", "Set")]

    def _decompose(self, view: View, name: str, formula: Term) -> Iterator[Move]:
        if head(formula) in ("and", "ex", "False") or head(formula).endswith("divide"):
            yield move(f"destruct {name}")
        if not (sides := view.sides(formula)):
            return
        left, right = sides
        if left == right:
            yield move(f"clear {name}")
        for variable, value in (sides, sides[::-1]):
            if view.is_variable(variable) and variable not in terms.names(value):
                yield move(f"subst {variable}")
        if self._kind(view, left) == self._kind(view, right) == "constructor":
            yield move(f"injection {name}; clear {name}; intros" if head(left) == head(right) else "discriminate")
        if right == "true" and head(left) in _REFLECTIONS:
            yield move(f"apply {_REFLECTIONS[head(left)]} in {name}")

    def _simplify_by_rules(self, view: View, rules: Sequence[Rule]) -> Iterator[Move]:
        for rule in rules:
            if rule.sides and rule.direction and rule.matches(rule.direction, view.sequent.subterms):
                source, result = rule.sides[:: rule.direction]
                if arguments(source) == arguments(result):
                    # If the two definitions are the same, `rewrite` cannot tell them apart and stops early.
                    yield move(f"change {head(source)} with {head(result)} in *")
                in_target = rule.matches(rule.direction, view.targets)
                repeated = "!" * (len(list(rule.instances(rule.direction, view.targets))) > 1)
                yield move(self.rewrite(repeated + rule.name, rule.direction) + ("" if in_target else " in *"))

    def closers(self, view: View) -> Iterator[Move]:
        if _is_numeric(view):
            yield from (coq_reals if coq_reals.applies(view) else coq_integers).closers(view)
            hints = [rule.name for rule in self.rules if rule.concludes(view.target)]
            yield move(f"eauto using {', '.join(hints)}" if hints else "auto with arith")
            return
        sides = view.sides(view.target)
        if sides and sides[0] == sides[1]:
            yield move("reflexivity")
        quantified = any(head(formula) == FORALL for formula in view.sequent.formulas)
        # Left alone, congruence makes a thousand instances of each quantified hypothesis.
        congruence = "congruence 30" if quantified else "congruence"
        yield move(congruence)
        names = view.sequent.names
        arithmetic = any(name in names for name in ("le", "lt", "ge", "gt", "Z", *self.words.operators.values()))
        if arithmetic:
            yield move("lia")
            if "Nat.mul" in names or "Z.mul" in names:
                yield move("nia", weight=0.5)
            if sides and head(sides[0]) == head(sides[1]):
                yield move("repeat (lia || f_equal)")
        hints = [rule.name for rule in self.relevant(view) if not rule.direction and "." not in rule.name]
        hints += [
            name
            for symbol in view.scope
            if symbol.own and terms.unbind(symbol.type)[1] == "Prop"
            for name in symbol.constructors
        ]
        using = f" using {', '.join(hints)}" if hints else ""
        if not sides:
            yield move(f"eauto{using}{' with datatypes' * ('list' in names or 'app' in names)}")
        elif any(rule.concludes(view.target) for rule in [*view.local_rules, *self.rules]):
            yield move(f"eauto 2{using}")
        if not sides or any(
            head(formula) in ("not", "iff", "or") or formula[:2] == (FORALL, "_") for formula in view.sequent.formulas
        ):
            yield move(f"intuition ({'lia || ' * arithmetic}{congruence}{f' || auto{using}' * (not sides)})")
        if any(len(self.theory.constructors(view.type_of(term))) > 2 for term in view.scrutinees):
            yield move(f"{_EVERY_CASE}; simpl in *; (lia || {congruence} || nia)")
        # It takes a second to fail, which would leave no time for conjectures, so it is kept for the theorem itself.
        if self.session.has("sauto") and isinstance(view.state.root, int) and len(view.state.steps) < 4:
            yield move("sauto")

    def moves(self, view: View) -> Iterator[Move]:
        numeric = _is_numeric(view)
        if not numeric:
            yield from self.rewrites(view, view.local_rules, [1])
        for name, formula in view.sequent.hypotheses:
            if head(formula) == "or":
                yield move(f"destruct {name} as [{name} | {name}]", cost=0, final=True)
        for term in view.scrutinees[:3]:
            is_test = len(self.theory.constructors(view.type_of(term))) != 2 or view.type_of(term) == "bool"
            is_test = view.type_of(term) == "bool" or (is_test and head(view.type_of(term)) == "sumbool")
            yield self._destruct(view, term, 0 if is_test else 1, is_test and len(view.state.steps) < 30)
        if numeric:
            yield from (coq_reals if coq_reals.applies(view) else coq_integers).moves(view)
        else:
            yield from self.rewrites(view, view.local_rules, [-1])
            for term in [term for term in view.blockers if term not in view.scrutinees][:3]:
                yield self._destruct(view, term, 1 if view.is_variable(term) else 2)
            for symbol in self._definitions(view):
                yield move(f"unfold {symbol.name} in *")
            yield from (self._destruct(view, name, 1) for name in view.enumerable[:2])
        lemmas = [rule for rule in self.rules if not numeric or "." not in rule.name]
        yield from self.rewrites(view, lemmas)
        yield from self.padded_rewrites(view, [rule for rule in lemmas if rule.is_unit_law])
        yield from self._logic(view, [*view.local_rules, *lemmas])

    def _destruct(self, view: View, term: Term, cost: int, final: bool = False) -> Move:
        plain = view.is_variable(term) or head(view.type_of(term)) == "sumbool"
        cost += view.case_splits * view.is_variable(term) * (not final)
        equation = "" if plain else f" eqn:{view.fresh('E')}"
        return move(
            f"destruct {view.show(term)}{equation}", cost=cost if len(view.state.steps) < 30 else 1, final=final
        )

    def _logic(self, view: View, rules: Sequence[Rule]) -> Iterator[Move]:
        target, symbol = view.target, self.theory.symbol(view.target, view.context)
        for rule in rules:
            if rule.sequent.hypotheses and rule.concludes(target):
                yield move(f"apply {rule.name}")
            for name, formula in view.sequent.hypotheses:
                if name != rule.name and rule.follows_from(formula):
                    yield move(f"apply {rule.name} in {name} as {view.fresh('H')}")
        sides = view.sides(target)
        if sides and head(sides[0]) == head(sides[1]) and self._kind(view, sides[0]) == "constructor":
            yield move("f_equal", cost=0)
        if head(target) == "not":
            yield move("intro", cost=0, final=True)
        elif head(target) == "ex" and len(arguments(target)) == 2:
            yield from (move(f"exists {witness}") for witness in self._witnesses(view, target[1]))
        elif symbol and symbol.kind == "inductive" and not sides and (symbol.own or head(target) == "or"):
            yield from (
                move(f"apply {name}" if symbol.own else side)
                for name, side in zip(symbol.constructors, ["left", "right", *symbol.constructors], strict=False)
            )
        for name in view.derivations:
            yield move(f"inversion {name}; subst; clear {name}")

    def _witnesses(self, view: View, type_: Term) -> Iterator[str]:
        found = [term for term in view.sequent.subterms if terms.is_complete(term) and view.type_of(term) == type_]
        found = [*(name for name in view.context if view.context[name] == type_), *found]
        if type_ == "nat":
            found += [("S", name) for name in found if view.is_variable(name)]
        found += [constructor for constructor, fields in self.theory.constructors(type_) if not fields]
        return map(view.show, list(dict.fromkeys(found))[:8])

    def inductions(self, view: View) -> Iterator[Move]:
        numeric = _is_numeric(view)
        for name in view.derivations:
            yield move(f"induction {name}", cost=0)
        for rank, variable in enumerate(view.inductive_variables[: 1 if numeric else 3]):
            if numeric and not coq_integers.recurses_on(view, variable):
                continue
            others = view.generalisable(variable)
            premises = [name for name, formula in view.sequent.hypotheses if set(others) & set(terms.names(formula))]
            revert = f"revert {' '.join(others + premises)}" if others and not numeric else ""
            yield move(revert, f"induction {variable}", cost=1 if numeric else min(rank, 1))
            if view.context[variable] == "nat" and any(symbol.strides for symbol in view.scope):
                two_steps = f"pattern {variable}; apply Nat.pair_induction; clear {variable}; [now intros ? ? -> | ..]"
                yield move(revert, two_steps, cost=1)

    def rewrite(self, rule: str, direction: int) -> str:
        return f"rewrite {'<- ' * (direction < 0)}{rule}"

    def background(self, scope: Sequence[Symbol]) -> list[Rule]:
        known = {symbol.name for symbol in scope} | {"eq", "nat", "S", "O", "Nat.add", "list", "nil", "cons", "app"}
        library = [
            s.name
            for s in scope
            if s.kind == "function" and not s.own and s.recursive and not self.theory.is_numeric(s.name)
        ]
        facts = self.session.search(library)
        declared = {entry.name.rpartition(".")[2] for entry in self.session.document.declared}
        rules: dict[frozenset[Term], Rule] = {}
        for fact in [*facts, *filter(None, map(self.session.fact, _ARITHMETIC_RULES))]:
            binders, body = terms.unbind(fact.term)
            bound = {name for name, _ in binders}
            if (
                head(body) == "eq"
                and "_" not in bound
                and set(terms.names(body)) <= known | bound | {"Nat.mul", "Nat.sub"}
            ):
                rule = Rule.of(fact.name, fact.term, self.theory)
                if rule.direction and rule.sides and fact.name not in declared:
                    rules.setdefault(frozenset(rule.sides), rule)
        return list(rules.values())

    def denial(self, values: Sequence[str | None]) -> Move:
        premise = f"ltac:(solve [lia | {'nra | ' * self.session.has('nra')}vm_compute; {_ABSURD}])"
        given = " ".join(premise if value is None else value for value in values)
        return move("intro claim", f"specialize (claim {given})" if values else "")

    def contradictions(self) -> Iterator[Move]:
        yield move("lia")
        yield move("nra" if self.session.has("nra") else "congruence", weight=0.5)
        yield move("vm_compute in claim", _ABSURD)
