"""Invariants for Lean functions that loop over an index: the goal itself, with the index in place of the bound.

Goals about arrays hold proofs inside their terms, which cannot be written back. So this works on printed text.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from abduce.proofs import terms
from abduce.proofs.search.proposer import Move, View, move
from abduce.proofs.terms import Term

_ON_PREFIXES = ("List.take_succ_eq_append_getElem", "List.take_of_length_le", "_=_ Array.foldl_toList")
_NUMBER = re.compile(r"([∀∃]) \(([\w']+) : Nat\)( \([\w']+ : ([^()]*)\))?, ")


@dataclass(frozen=True)
class _Loop:
    """A call in the goal. Its function adds one to the argument at `counter`, and changes those at `carried`."""

    function: str
    given: list[str]
    counter: int
    carried: list[int]
    bound: str | None
    result: Term

    def call(self, changes: Mapping[int, str]) -> str:
        return " ".join([self.function, *(changes.get(place, text) for place, text in enumerate(self.given))])


def is_at_the_start(view: View) -> bool:
    """Whether the target has a loop whose index is a numeral. Unfolding that one only counts upwards."""
    loop = _find(view, view.goal.target)
    return bool(loop and loop.given[loop.counter].isdigit())


def invariants(view: View, grind_with: Callable[[Sequence[str]], str]) -> Iterator[Move]:
    target = _unchecked(view.goal.target)
    if not (loop := _find(view, view.goal.target)) or len(loop.carried) > 1:
        return
    index, so_far = view.fresh("index"), view.fresh("acc")
    names = {loop.counter: index, **dict.fromkeys(loop.carried, so_far)}
    call, general, first = _unchecked(loop.call({})), loop.call(names), loop.given[loop.counter]
    if not (guess := _carried(view, loop, target, index, so_far) if loop.carried else _passed(target, call, index)):
        return
    grind = grind_with(_ON_PREFIXES if f".take {index}" in guess else ())
    binders = f"({index} : Nat)" + f" ({so_far} : {view.show(loop.result).strip('()')})" * len(loop.carried)
    limits = [f"{first} ≤ {index}"] * (first != "0") + [f"{index} ≤ {loop.bound}"] * bool(loop.bound)
    start = f"invariant {' '.join(loop.given[place] for place in names)} (by {grind})"
    # The target as it stands can be stated for any index only if Lean finds its proofs of range again.
    for conclusion, ending in (
        (view.goal.target.replace(loop.call({}), general), f"apply invariant\n  {grind}"),
        (target.replace(call, general), f"replace invariant := {_unchecked(start)}\n  simp_all <;> {grind}"),
    ):
        claim = f"∀ {binders}, ({' ∧ '.join([*limits, guess])}) →\n    ({conclusion})"
        if view.theory.session.attempt(view.state, opening := f"suffices invariant : {claim} by\n  {ending}", 2):
            steps = f"fun_induction {general} <;> first | (apply_assumption; {grind}) | and_intros <;> {grind}"
            yield move(opening, f"intro {' '.join(names.values())} {view.fresh('holds')}", steps, cost=0, weight=4)
            return


def _unchecked(text: str) -> str:
    """`a[i]!` is `a[i]` without the proof that i is in range, which would not hold for a new bound."""
    return re.sub(r"(?<=[\w)\]])\[[^\[\]]*\](?![!?'])", r"\g<0>!", text)


def _find(view: View, target: str) -> _Loop | None:
    """Read the definition of the first loop that the target calls."""
    loops = (symbol.name for symbol in view.scope if symbol.own and symbol.recursive and not symbol.matched)
    name = next((name for name in loops if name in terms.names(view.target)), None)
    if not name or view.theory.statics(name) or not (equation := view.theory.session.fact(f"{name}.eq_1")):
        return None
    types, result = view.theory.signature(name, {})
    definition = " ".join(equation.statement.split())
    used, defined = _calls(name, target, len(types)), _calls(name, definition, len(types))
    if not used or not defined:
        return None
    (function, *given), (_, *parameters), *recursions = used[0], *defined
    steps = [{call[1 + place] for call in recursions} for place in range(len(types))]
    counter = next((place for place, each in enumerate(parameters) if steps[place] == {f"({each} + 1)"}), None)
    if counter is None or types[counter] != "Nat":
        return None
    carried = [place for place, each in enumerate(parameters) if steps[place] != {each} and place != counter]
    if any(types[place] != result for place in carried):
        return None
    guard = re.search(rf"if (?:\S+ : )?{re.escape(parameters[counter])} < (.+?) then", definition)
    actual = dict(zip(parameters, given, strict=True))
    bound = re.sub(r"(?<![\w.'])[\w']+", lambda word: actual.get(word[0], word[0]), guard[1]) if guard else None
    return _Loop(function, given, counter, carried, bound, result)


def _calls(name: str, text: str, arity: int) -> list[list[str]]:
    starts = re.finditer(rf"(?<![\w.])(?:[\w.]+\.)?{re.escape(name.rpartition('.')[2])} ", text)
    calls = (_words(text[start.start() :])[: arity + 1] for start in starts)
    return [call for call in calls if len(call) > arity]


def _passed(target: str, call: str, index: str) -> str:
    """A search has passed over everything before the index: each universal claim holds there, and no witness is."""
    claims = []
    for found in _NUMBER.finditer(target):
        quantifier, name, _, premise = found.groups()
        body = " ".join(_words(target[found.end() :]))
        arrow = "→" if quantifier == "∀" else "∧"
        limit, _, rest = (premise, "", body) if premise else body.partition(f" {arrow} ")
        claim = rest if limit.startswith(f"{name} < ") else body
        if claim and call not in claim:
            claims.append(f"(∀ {name} < {index}, {claim if quantifier == '∀' else f'¬({claim})'})")
    return " ∧ ".join(dict.fromkeys(claims))


def _carried(view: View, loop: _Loop, target: str, index: str, so_far: str) -> str:
    """What is carried is the result for the items before the index."""
    if not loop.bound:
        return ""
    call, original = _unchecked(loop.call({})), loop.given[loop.carried[0]]
    done = target.replace(f"({call})", so_far).replace(call, so_far)
    bound = rf"(?<![\w.']){re.escape(loop.bound)}(?![\w'])"
    if original in view.context:
        # An array that is changed in place keeps its size, and its items from the index on.
        later = view.fresh("k")
        rest = f"∀ {later}, {index} ≤ {later} → {so_far}[{later}]! = {original}[{later}]!"
        return f"({re.sub(f'(?<=< ){bound}', index, done)}) ∧ {rest}"
    if whole := re.fullmatch(r"([\w']+)\.size", loop.bound):
        done = _on_prefix(done, whole[1], f"({whole[1]}.toList.take {index})")
    return f"({re.sub(bound, index, done)})"


def _on_prefix(text: str, array: str, prefix: str) -> str:
    """Have what speaks of the whole array speak of a prefix of it."""
    for _, *inputs in _calls("Array.foldl", text, 3):
        if inputs[-1] == array:
            text = text.replace(f"Array.foldl {' '.join(inputs)}", f"List.foldl {' '.join(inputs[:2])} {array}.toList")
    return re.sub(rf"(?<![\w.']){array}\.toList\b|(?<=∈ ){array}(?![\w.'])", prefix, text)


def _words(text: str) -> list[str]:
    """Cut at spaces outside brackets, up to a bracket that closes outside the text."""
    words, depth = [""], 0
    for character in text:
        depth += (character in "([{⟨") - (character in ")]}⟩")
        if depth < 0:
            break
        if depth == 0 and character == " ":
            words.append("")
        else:
            words[-1] += character
    return words
