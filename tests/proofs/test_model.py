"""COPRA's loop and decomposition, with a scripted model and the real assistants."""

import json

import pytest

from abduce.errors import InputError
from abduce.proofs.model.agent import is_as_hard
from abduce.proofs.state import Goal

EVEN = {
    ".v": "Require Import Lia.\n"
    "Theorem square : forall x, (exists k, x = 2 * k) -> exists k, x * x = 2 * k.\nAdmitted.\n",
    ".lean": "theorem square : ∀ x : Nat, (∃ k, x = 2 * k) → ∃ k, x * x = 2 * k := by\n  sorry\n",
}
LOOP = {
    ".v": ["intros x [k H]. reflexivity.", "exists k.", "lia.", "simpl; auto; fail.", "lia.", "exists (k * x). nia."],
    ".lean": ["intro x ⟨k, H⟩\nrfl", "refine ⟨k, ?_⟩", "omega", "rfl", "omega", "refine ⟨k * x, ?_⟩\ngrind"],
}


@pytest.mark.parametrize("suffix", EVEN)
def test_the_whole_loop(suffix, save, prove, script):
    """A whole proof with a valid prefix, a wrong witness, three failures, a backtrack, and the proof."""
    server, model = script(["Write x as 2k, so that x * x is 2 (k * x).", *LOOP[suffix]])
    result, found = prove(save(f"Even{suffix}", EVEN[suffix]), automation=False, **model)
    _, whole, after_prefix, _, after_error, after_two, after_backtrack = server.prompts
    wrong = LOOP[suffix][1].removesuffix(".")

    assert "so that x * x is 2 (k * x)" in whole
    assert "H : x = 2 * k" in after_prefix
    assert "[STEPS]\nintro" in after_prefix
    assert ("Cannot find witness" if suffix == ".v" else "omega could not prove") in after_error
    assert f"[INCORRECT STEPS]\n{LOOP[suffix][2].removesuffix('.')}\n" in after_two
    assert f"`{wrong}`: it led to a state where nothing worked" in after_backtrack
    assert wrong not in after_backtrack.partition("[STEPS]")[2].partition("[INCORRECT STEPS]")[0]
    assert found["square"].status == "proved"
    assert "k * x" in found["square"].proof
    assert result.llm["calls"] >= len(server.prompts)


def test_the_model_is_asked_only_once_the_search_is_done_with_the_file(save, prove, script):
    source = """\
Parameter P : Prop.
Theorem hard : P.
Admitted.
Fixpoint count (xs : list nat) n := match xs with nil => n | cons _ r => count r (S n) end.
Theorem needs_a_lemma : forall xs, count xs 0 = length xs.
Admitted.
"""
    events = []
    server, model = script(lambda _: events.append("asked") or "fix again 1.")
    _, found = prove(save("Two.v", source), progress=events.append, llm_max_calls=3, **model)
    assert [event.partition(":")[0] for event in events[:3]] == ["hard", "needs_a_lemma", "asked"]
    assert (found["hard"].status, found["needs_a_lemma"].status) == ("unproved", "proved")
    assert not any("count" in prompt.partition("[GOALS]")[2] for prompt in server.prompts)


def test_hint_retrieval_and_budget(save, prove, script):
    source = (
        "Definition twice n := n + n.\nLemma twice_zero : twice 0 = 0.\nProof. reflexivity. Qed.\n"
        "Theorem hard : forall n, twice n = 2 * n.\nAdmitted.\n"
    )
    server, model = script("idtac.")
    result, _ = prove(save("Hint.v", source), automation=False, hints="Unfold {{ it }}.", llm_max_calls=3, **model)
    assert "[INFORMAL PROOF]\nUnfold {{ it }}." in server.prompts[0]
    assert "twice_zero : twice 0 = 0" in server.prompts[0]
    assert "n + n" in server.prompts[0]
    assert "it makes no progress" in server.prompts[1]
    assert len(server.prompts) <= result.llm["calls"] == 3
    assert not result.proved


def test_a_hint_needs_a_model(save, prove):
    with pytest.raises(InputError, match="--llm"):
        prove(save("Hint.v", ""), hints="by induction")


def test_a_state_with_the_same_goals_and_no_more_hypotheses_is_no_progress():
    goal, helped, other = Goal(("a",), "p"), Goal(("a", "b"), "p"), Goal((), "q")
    assert is_as_hard([goal, other], [helped])
    assert not is_as_hard([helped], [goal])
    assert not is_as_hard([goal], [goal, other])


ESCAPES = {
    ".v": [
        "Admitted.",
        "admit.",
        "Axiom cheat : False. destruct cheat.",
        "Unset Guard Checking. fix again 1. exact again.",
        "fix again 1. exact again.",
        "exact_no_check I.",
        "exact ltac:(exact_no_check I).",
        'Redirect "{file}" Print nat.',
        'idtac). Redirect "{file}" Print nat. (idtac.',
        "Abort. Theorem claim : True. exact I.",
    ],
    ".lean": [
        "sorry",
        "exact sorryAx _ false",
        "#exit",
        "#guard_msgs in\n  sorry",
        "native_decide",
        "decide +native",
        "set_option debug.skipKernelTC true in exact trivial",
        'run_tac IO.FS.writeFile "{file}" ""',
        'exact by_elab (do IO.FS.writeFile "{file}" ""; Lean.Meta.mkFreshExprMVar none)',
        "skip\n local instance : Add Nat := ⟨fun _ _ => 3⟩",
    ],
}
FALSE = {
    ".v": "Theorem claim : forall n : nat, 1 + 1 = 3.\nAdmitted.\n",
    ".lean": "import Lean.Elab.Tactic.Basic\ntheorem claim : 1 + 1 = 3 := by\n  sorry\n",
}


@pytest.mark.parametrize("suffix", FALSE)
def test_a_model_can_neither_cheat_nor_write_a_file(suffix, tmp_path, save, prove, script, unconfined, monkeypatch):
    monkeypatch.setattr("abduce.proofs.model.agent._TRIES", len(ESCAPES[suffix]))
    replies = [escape.replace("{file}", str(tmp_path / "written")) for escape in ESCAPES[suffix]]
    server, model = script(replies)
    path, traces = save(f"Claim{suffix}", FALSE[suffix]), tmp_path / "traces.jsonl"
    result, found = prove(path, automation=False, hints="none", llm_max_calls=len(replies) + 1, traces=traces, **model)

    steps = [json.loads(line) for line in traces.read_text().splitlines()]
    assert len(server.prompts) >= len(replies)
    assert len(steps) >= len(replies) - 1
    assert {step["outcome"] for step in steps} == {"error"}
    assert (found["claim"].status, result.source) == ("unproved", result.original)
    assert {file.name for file in tmp_path.iterdir()} == {path.name, traces.name}


GCD = {
    ".v": (
        "Require Import Arith Lia.\nTheorem imo : forall n, Nat.gcd (21 * n + 4) (14 * n + 3) = 1.\nAdmitted.\n",
        "LEMMA first_step: forall n, 21 * n + 4 = 7 * n + (14 * n + 3)\n"
        "LEMMA ill_typed: forall n, n + true = n\nPROOF:\nintro n.",
        "LEMMA first_step: forall n, 21 * n + 4 = (7 * n + 1) + 1 * (14 * n + 3)\n"
        "LEMMA second_step: forall n, 14 * n + 3 = 1 + 2 * (7 * n + 1)\nPROOF:\n"
        "intro n. rewrite Nat.gcd_comm, first_step. rewrite Nat.gcd_add_mult_diag_right.\n"
        "rewrite Nat.gcd_comm, second_step, Nat.gcd_add_mult_diag_r, Nat.gcd_comm. reflexivity.",
        "intros; lia.",
    ),
    ".lean": (
        "theorem imo (n : Nat) : Nat.gcd (21 * n + 4) (14 * n + 3) = 1 := by\n  sorry\n",
        "LEMMA first_step: ∀ n : Nat, 21 * n + 4 = 7 * n + (14 * n + 3)\n"
        "LEMMA ill_typed: ∀ n : Nat, n + true = n\nPROOF:\nskip",
        "LEMMA first_step: ∀ n : Nat, 21 * n + 4 = (7 * n + 1) + 1 * (14 * n + 3)\n"
        "LEMMA second_step: ∀ n : Nat, 14 * n + 3 = 1 + 2 * (7 * n + 1)\nPROOF:\n"
        "rw [first_step]\nrw [Nat.gcd_add_mul_right_left_eq]\n"
        "rw [second_step, Nat.gcd_add_mul_right_right, Nat.gcd_one_right]",
        "omega",
    ),
}


@pytest.mark.parametrize("suffix", GCD)
def test_decomposition_replaces_bad_lemmas_and_repairs_an_invented_name(suffix, save, prove, script):
    source, bad_plan, plan, arithmetic = GCD[suffix]

    def reply(prompt):
        if prompt.startswith("Split"):
            return plan if "[EARLIER LEMMAS THAT FAILED]" in prompt else bad_plan
        return "" if "gcd" in prompt.partition("[GOALS]")[2] else arithmetic

    server, model = script(reply)
    result, found = prove(save(f"Imo{suffix}", source), automation=False, hints="Use Euclid's algorithm.", **model)
    feedback = [prompt for prompt in server.prompts if prompt.startswith("Split")][1].partition("FAILED]")[2]

    assert "it is false, n = 0" in feedback
    assert "ill_typed" in feedback
    assert found["imo"].status == "proved"
    assert [lemma["name"] for lemma in found["imo"].lemmas] == ["first_step", "second_step"]
    assert b"diag_right" not in result.source
    assert b"left_eq" not in result.source
