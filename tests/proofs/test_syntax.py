"""The readers of a model's text and of printed terms."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abduce.proofs import terms
from abduce.proofs.assistants.coq import syntax
from abduce.proofs.state import Rejected


@pytest.mark.parametrize(
    "tactic",
    [
        "induction n as [|n IH]; simpl; [reflexivity | now rewrite <- IH]",
        "assert (H : forall x, x + 0 = x) by (intros; lia)",
        "exists (2 * k + 1); first [lia | nia]",
        "sauto use: Nat.add_comm unfold: double",
    ],
)
def test_ordinary_tactics_pass(tactic):
    assert syntax.screen(tactic, "tactic") is None


@pytest.mark.parametrize(
    "tactic",
    [
        "hammer",
        "auto; native_compute",
        "auto + native_compute",
        "rewrite H by psatz R 3",
        "intuition hammer",
        "exact ltac:(hammer)",
        "exact (eq_refl <<: 1 = 1)",
        "autorewrite with core using hammer",
        "sauto finish: hammer",
        "auto). Qed",
        "auto (* ). *)",
        "(" * 100_000,
    ],
    ids=lambda tactic: tactic[:40],
)
def test_an_unlisted_tactic_is_refused_wherever_it_stands(tactic):
    with pytest.raises(Rejected):
        syntax.screen(tactic, "tactic")


PIECES = ["auto", "exists", "by", "(", ")", "[", "]", "|", ";", ":", ".", " ", "x", "forall", "match", "end", ",", "=>"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map(" ".join))
@settings(derandomize=True, deadline=None, max_examples=200)
def test_what_passes_is_one_balanced_sentence_and_any_text_is_some_term(text):
    assert isinstance(terms.parse(text), str | tuple)
    with contextlib.suppress(Rejected):
        syntax.screen(text, "tactic")
        assert text.count("(") == text.count(")")
        assert ". " not in text + " "


def test_a_printed_term_is_read_and_written_back():
    term = terms.parse("forall (x y : nat) (_ : le x y), @eq nat (f (fun z : nat => z) x) y")
    assert terms.parse(terms.render(term[3][3][3])) == term[3][3][3]
    assert terms.unbind(term)[0] == (("x", "nat"), ("y", "nat"), ("_", ("le", "x", "y")))


def test_substitution_captures_no_variable():
    assert terms.substitute(("fun", "x", "nat", ("f", "x", "y")), {"y": "x"}) == ("fun", "x'", "nat", ("f", "x'", "x"))


@pytest.mark.parametrize("successor", ["S", "Datatypes.S"])
def test_a_long_numeral_is_read_as_one_word(successor):
    numeral = f"({successor} " * 700 + "O" + ")" * 700
    assert terms.parse(f"f (g {numeral}) x") == ("f", ("g", "700%nat"), "x")
