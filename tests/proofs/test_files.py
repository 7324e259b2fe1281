"""Files and projects as people write them."""

import subprocess

import pytest

from abduce.errors import InputError

COQ = """\
(* Admitted. Not a proof, (* nor this: admit. *) *)
Require Import List Utf8.
Module Counting.
Section Lengths.
  Variable A : Type.
  (* Längen: the text "Admitted." stays. *)
  Lemma nothing : ∀ xs : list A, length xs = 0 → xs = nil.
  Admitted.
End Lengths.
End Counting.

Theorem middle : ∀ n, n + 0 = n ∧ True.
Proof.
  split.
  - admit.
  - exact I. (* kept *)
Admitted.

Theorem unfinished : ∀ p q : Prop, p ∧ q → q ∧ p.
Proof.
  intros p q H. split.
  + apply H.
Admitted.

Theorem nested : ∀ b : bool, negb (negb b) = b.
Proof. destruct b; admit. Admitted.

Definition missing : nat.
Admitted.
"""


def test_coq_holes_of_every_kind_in_a_windows_file(save, prove, compiles):
    source = b"\xef\xbb\xbf" + COQ.replace("\n", "\r\n").encode()
    result, found = prove(save("my file.v", source), jobs=2)
    statuses = dict.fromkeys(["Counting.nothing", "middle", "unfinished", "nested"], "proved")
    assert {name: theorem.status for name, theorem in found.items()} == statuses | {"missing": "unproved"}
    assert "a definition, not a proof" in found["missing"].reason
    removed = [line for line in result.diff.splitlines()[2:] if line.startswith(b"-")]
    assert all(b"dmit" in line for line in removed if b"(* Admitted" not in line)
    assert result.source.startswith(b"\xef\xbb\xbf")
    assert b"\n" not in result.source.replace(b"\r\n", b"")
    assert compiles(result.source)


def test_coq_project_is_honoured(tmp_path, save, prove):
    save("_CoqProject", "# The library\n-Q theories Shop\n-arg -w -arg -deprecated\ntheories/Base.v\n")
    base = "Parameter cost : nat -> nat.\nAxiom free : cost 0 = 0.\nDefinition bill n := cost n + n.\n"
    save("theories/Base.v", base + "Lemma unsure : cost 1 = 5.\nAdmitted.\n")
    subprocess.run(["coqc", "-Q", "theories", "Shop", "theories/Base.v"], cwd=tmp_path, check=True)
    uses = "From Shop Require Import Base.\nTheorem empty : bill 0 = 0.\nAdmitted.\n"
    path = save("theories/sub/Uses.v", uses + "Theorem one : bill 1 = 6.\nAdmitted.\n")
    before = set(tmp_path.rglob("*"))
    _, found = prove(path)
    assert (found["empty"].status, sorted(found["empty"].axioms)) == ("proved", ["cost", "free"])
    assert (found["one"].status, found["one"].leans_on) == ("unproved", ["unsure"])
    assert set(tmp_path.rglob("*")) == before


def test_a_proof_from_an_admitted_lemma_of_the_file_names_it_and_is_not_reused(tmp_path, save, prove):
    source = "Parameter P : nat -> Prop.\nLemma all : forall n, P n.\nAdmitted.\nTheorem one : P 1.\nAdmitted.\n"
    result, found = prove(save("Leans.v", source), library=tmp_path / "library.json")
    assert "P 1" not in (tmp_path / "library.json").read_text()
    assert (found["one"].status, found["one"].leans_on) == ("unproved", ["all"])
    assert "⊢ P " in found["all"].state
    assert result.source == result.original


@pytest.mark.parametrize("header", ["", "From Hammer Require Import Tactics.\n"])
def test_coqhammer_is_tried_only_where_it_is_imported(header, tmp_path, save, prove):
    source = "Inductive t := A | B.\nTheorem two : forall x : t, x <> A -> x = B.\nAdmitted.\n"
    result, _ = prove(save("Hammer.v", header + source), traces=tmp_path / "steps.jsonl")
    assert result.proved
    assert ('"sauto"' in (tmp_path / "steps.jsonl").read_text()) == bool(header)


LEAN = """\
import Shop.Base
/- A comment that says sorry. -/
def text := "sorry"
namespace Größe
variable {α : Type}

/-- Documented. -/
@[simp] theorem leer (xs : List α) (h : xs.length = 0) : xs = [] := sorry -- kept

theorem middle (n : Nat) : twice n = 2 * n ∧ True := by
  constructor
  · have step : twice n = n + n := by sorry
    omega
  · trivial
end Größe

example (b : Bool) : (!!b) = b := by cases b <;> sorry
def missing : Nat := sorry
theorem wrong (xs : List Nat) : xs.reverse = xs := by
  sorry
"""


def test_lean_holes_of_every_kind_in_a_lake_project(save, prove):
    save("lakefile.toml", 'name = "shop"\n\n[[lean_lib]]\nname = "Shop"\nleanOptions = { autoImplicit = false }\n')
    save("lean-toolchain", "leanprover/lean4:v4.33.0\n")
    save("Shop/Base.lean", "def twice (n : Nat) : Nat := n + n\n")
    result, found = prove(save("Shop/Uses.lean", LEAN.replace("\n", "\r\n")))
    statuses = dict.fromkeys(["Größe.leer", "Größe.middle", "line_17"], "proved")
    others = {"missing": "unproved", "wrong": "refuted"}
    assert {name: theorem.status for name, theorem in found.items()} == statuses | others
    items = found["wrong"].counterexample["xs"].strip("[]").split(", ")
    assert items != items[::-1]
    written = result.source.decode()
    assert written.count("sorry") == 4
    assert "-- kept\r\n" in written
    assert "\n" not in written.replace("\r\n", "")


def test_another_lean_release_is_named(save, prove):
    save("lean-toolchain", "leanprover/lean4:v4.9.0\n")
    with pytest.raises(InputError, match=r"asks for Lean 4\.9"):
        prove(save("Old.lean", "example : True := sorry\n"))


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("Bad.v", "Check 1.\nCheck nowhere.\n", "does not compile: line 2: The reference nowhere"),
        ("Bad.lean", "#check 1\n#check nowhere\n", "does not compile: line 2: Unknown identifier"),
        ("Wide.V", "Check 1.\n".encode("utf-16"), "in UTF-16"),
        ("Marked.lean", "\ufeff#check 1\n", "byte order mark"),
        ("Mac.lean", "-- A comment\rexample : True := sorry\r", "old Mac line ends"),
        ("notes.txt", "", "neither a Coq file"),
    ],
)
def test_a_bad_file_gets_the_reason(name, source, message, save, prove):
    with pytest.raises(InputError, match=message):
        prove(save(name, source))


@pytest.mark.parametrize(("name", "advice"), [("A.v", "apt install coq"), ("A.lean", "elan")])
def test_a_missing_assistant_gets_install_instructions(name, advice, tmp_path, save, prove, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=advice):
        prove(save(name, ""))
