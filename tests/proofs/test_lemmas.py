"""Lemma invention, conjecture and arithmetic, with no model."""

import contextlib
import re
from pathlib import Path

import pytest

import abduce
from abduce.proofs.assistants import open_document
from abduce.proofs.search.rules import Rule
from abduce.proofs.theory import Theory

PROGRAMS = Path(__file__).parents[2] / "benchmarks" / "proofs_programs"


def test_the_compiler_gets_the_lemma_that_nobody_wrote(examples, prove):
    """The tutorial shows the same in Coq."""
    result, found = prove(examples / "Compiler.lean")
    (lemma,) = found["compile_correct"].lemmas
    assert result.proved
    assert re.search(
        r"progDenote \(compile e \+\+ (\w+)\) (\w+) = progDenote \1 \(expDenote e :: \2\)", lemma["statement"]
    )
    assert result.source.index(lemma["name"].encode()) < result.source.index(b"compile_correct")


@pytest.mark.parametrize(
    ("suffix", "more"),
    [
        (".v", "Theorem other : forall k, Nat.gcd (12 * k + 1) (30 * k + 2) = 1.\nAdmitted.\n"),
        (".lean", "theorem other (k : Nat) : Nat.gcd (2 * k + 1) (2 * k + 3) = 1 := sorry\n"),
    ],
)
def test_numbers(suffix, more, examples, save, prove):
    _, found = prove(save(f"Numbers{suffix}", (examples / f"Numbers{suffix}").read_text() + more))
    statuses = dict.fromkeys(["even_square", "irreducible", "other"], "proved") | {"sub_add": "refuted"}
    assert {name: theorem.status for name, theorem in found.items()} == statuses


def test_a_standard_import_is_added_only_if_it_is_needed(save, prove):
    result, _ = prove(save("Sum.v", "Theorem t : forall a b, a + b + a >= 2 * a.\nAdmitted.\n"))
    assert result.source.startswith(b"From Coq Require Import Lia.\nTheorem")


@pytest.mark.parametrize(
    ("theorem", "lemma"),
    [
        ("compile_onto_correct", "run f (compile_onto e xs) ys = run f xs (eval f e :: ys)"),
        ("sort_sorted", "sorted xs -> sorted (put n xs)"),
    ],
)
def test_a_lemma_is_read_off_the_stuck_goal(theorem, lemma, prove):
    _, found = prove(PROGRAMS / "Programs.v", theorem=theorem)
    assert [entry["statement"].partition(", ")[2] for entry in found[theorem].lemmas] == [lemma]


def test_a_lemma_is_invented_about_what_cannot_be_evaluated(save, prove):
    source = """Section Abstract.
Variable f : nat -> nat.
Fixpoint snoc xs x := match xs with nil => cons (f x) nil | cons y r => cons y (snoc r x) end.
Fixpoint back xs := match xs with nil => nil | cons x r => snoc (back r) x end.
Theorem back_length : forall xs, length (back xs) = length xs.
Admitted.
End Abstract.
"""
    result, found = prove(save("Abstract.v", source))
    assert result.proved
    assert "snoc" in found["back_length"].lemmas[0]["statement"]


LOOPS = """\
@[reducible] def Negative (x : Int) : Prop := x < 0
def skip (a : Array Int) (i : Nat) : Nat := if i < a.size then if a[i]! < 0 then i else skip a (i + 1) else i
theorem skipped (a : Array Int) : skip a 0 ≤ a.size ∧ ∀ k < skip a 0, ¬Negative a[k]! := sorry
def raise (a : Array Int) (i : Nat) (out : Array Int) : Array Int :=
  if i < a.size then raise a (i + 1) (out.push (a[i]! + 1)) else out
theorem raised (a : Array Int) :
    (raise a 0 #[]).size = a.size ∧ ∀ k < a.size, (raise a 0 #[])[k]! = a[k]! + 1 := sorry
theorem doubled (x : Int) (h : Negative x) : Negative (2 * x) := sorry
"""


def test_a_loop_gets_its_invariant_and_grind_only_the_names_that_it_takes(save, prove):
    comment = "-- Größe, in Latin-1, must not shift the holes.\n".encode("latin-1")
    result, found = prove(save("Loops.lean", comment + LOOPS.encode()))
    assert result.source.startswith(comment)
    assert result.proved
    assert "index ≤ a.size" in found["raised"].proof
    assert b"lax" not in result.source


def test_an_earlier_theorem_is_not_used_to_make_a_goal_harder(save):
    source = "Require Import List.\nFixpoint sum xs := match xs with nil => 0 | x :: r => x + sum r end.\n"
    source += "Axiom sum_fold : forall xs, fold_left Nat.add xs 0 = sum xs.\n"
    with open_document(save("Sum.v", source)) as document, contextlib.closing(document.session()) as session:
        session.enter(document.end())
        assert Rule.of("sum_fold", session.symbol("sum_fold").type, Theory(session)).direction == 0


def test_a_long_file_is_explored_in_groups_and_notations_bring_their_import(save, compiles, monkeypatch):
    monkeypatch.setattr("abduce.proofs.conjectures._GROUP", 1)
    source = "Fixpoint below n m := match m, n with _, 0 => true | 0, _ => false | S b, S a => below a b end.\n"
    source += "Fixpoint join (xs ys : list nat) := match xs with nil => ys | cons x r => cons x (join r ys) end.\n"
    found = abduce.conjecture(save("Long.v", source), time=900, limit=2)
    assert ["<=?" in found.text, "join" in found.text] == [True, True]
    assert compiles(f"{found.imports}{source}{found.text}")


LAWS = [
    r"append \(append (\w+) (\w+)\) (\w+) = append \1 \(append \2 \3\)",
    r"reverse \(reverse (\w+)\) = \1",
    r"reverse \(append (\w+) (\w+)\) = append \(reverse \2\) \(reverse \1\)",
    r"length \(append (\w+) (\w+)\) = length \w+ \+ length \w+",
    r"length \(reverse (\w+)\) = length \1",
    r"map (\w+) \(append (\w+) (\w+)\) = append \(map \1 \2\) \(map \1 \3\)",
    r"map (\w+) \(reverse (\w+)\) = reverse \(map \1 \2\)",
]


@pytest.mark.parametrize("suffix", [".v", ".lean"])
def test_conjecture_finds_the_laws_of_lists(suffix, examples, compiles):
    path = examples / f"Lists{suffix}"
    found = abduce.conjecture(path, time=900)
    equations = [theorem["statement"].rpartition(", ")[2] for theorem in found.theorems]
    equations += [" = ".join(reversed(equation.split(" = "))) for equation in equations]
    assert [law for law in LAWS if not any(re.fullmatch(law, equation) for equation in equations)] == []
    assert len(found.theorems) <= 30
    assert compiles(f"{found.imports}{path.read_text()}\n{found.text}", suffix)
