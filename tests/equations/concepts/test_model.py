import json

import pytest
from scripted_server import FOR_EVER, Answer, ScriptedServer

from abduce.equations.concepts import consulting
from abduce.equations.concepts.hints import Vocabulary
from abduce.equations.concepts.replies import read_concepts, read_formulas
from abduce.equations.discovery import Observer, discover
from abduce.equations.expression.operators import BY_NAME
from abduce.equations.expression.parsing import parse
from abduce.equations.settings import Settings
from abduce.errors import InputError
from abduce.llm import LanguageModel

ABC = Vocabulary(["a", "b", "c"], "y", BY_NAME)
RANGES = dict.fromkeys("abc", (1, 3))
HARD = "atan(1.3*a*b + sin(c*a))*log(2 + cos(b*c + sqrt(a)))"
PHRASE_OF_EACH_TASK = ["new formulas", "variants", "combine parts", "fit badly", "new ideas"]


def read(text):
    return parse(text, ABC.names, holes=True)


def model_of(server):
    return {"llm": server.model, "llm_url": server.url}


@pytest.fixture
def prompt_replies(monkeypatch):
    """Replies enter at the next round however loaded the machine is."""
    collect = LanguageModel.collect
    monkeypatch.setattr(LanguageModel, "collect", lambda self, round, **_: collect(self, round, wait=True))


def test_a_proposal_is_kept_exactly_or_rejected_and_counted():
    assert read_formulas("a*b*c\n-a/c\nx9+1\nbesselj(a)", ABC) == ([read("a*b*c"), read("-a/c")], 2)


@pytest.mark.parametrize(
    ("reply", "formula"),
    [
        ("Here are my ideas:\n1. y = a*b - c\nI hope that this (small) list helps.", "a*b - c"),
        ("```python\ny = np.exp(-a/b)  # decay\n```", "exp(-a/b)"),
        ('Sure!\n["a^2 + 1.5*b"]', "a**2 + 1.5*b"),
        ("- **y = c1*a/(c2 + a)**, where c1 and c2 are constants", "?c1*a/(?c2 + a)"),
        ("* `y = a/b` (a simple ratio)", "a/b"),
        (r"$y = \frac{a \cdot b}{\sqrt{1 - c^{2}}}$", "a*b/sqrt(1 - c**2)"),
        ("y = 2.5*a (error 3%)", "2.5*a"),
    ],
)
def test_a_formula_is_found_however_a_chat_model_dresses_it(reply, formula):
    assert read_formulas(reply, ABC) == ([read(formula)], 0)


@pytest.mark.parametrize("reply", ["__import__('os').getcwd()", "y = 2a + b", "y = a b*c", "(" * 9000, "y = a*y"])
def test_what_is_not_a_formula_of_ours_is_rejected(reply):
    assert read_formulas(reply, ABC) == ([], 1)


def test_concepts_are_read_with_or_without_a_testable_form():
    reply = "Ideas:\n1. Flat | `?a/(1 + ?a)`\n2. Any order | symmetric in a, b\n3. It may be a wave | huh"
    shape, claim, sentence = read_concepts(reply, ABC)
    assert (shape.motif, claim.claim.columns) == (read("?a/(1 + ?a)"), (0, 1))
    assert (sentence.sentence, sentence.motif, sentence.claim) == ("It may be a wave", None, None)


def test_a_model_that_talks_nonsense_leaves_the_search_as_it_was(measure, fit, prompt_replies):
    data = measure(HARD, **RANGES)
    with ScriptedServer("besselj(q)") as server:
        asked = fit(data, 3.5, **model_of(server))
    alone = fit(data, 3.5)
    assert asked.llm["failures"] >= 2
    assert (asked.work, [row.expr for row in asked.front]) == (alone.work, [row.expr for row in alone.front])


def test_a_spent_budget_waits_for_the_first_replies_and_refits_their_constants(measure, fit, is_solved):
    data = measure(HARD, **RANGES)
    with ScriptedServer(f"a*b*c\n-a/c\nx9+1\nbesselj(a)\n{HARD.replace('1.3', 'c1')}", delay=0.3) as server:
        result = fit(data, 0.01, llm_max_calls=1, **model_of(server))
    assert is_solved(result, data)
    counts = {"calls": 1, "failures": 0, "tokens": 10, "replies_used": 1, "formulas_used": 3, "formulas_rejected": 2}
    assert result.llm == counts


def test_a_refused_key_stops_the_run_before_it_searches(measure):
    class Unreached(Observer):
        def round_done(self, search):
            pytest.fail("the search began")

    with ScriptedServer(status=401) as server, pytest.raises(InputError, match="needs a key"):
        discover(measure(HARD, **RANGES), Settings(**model_of(server)), Unreached())


def test_a_model_that_was_not_needed_is_mentioned(measure, fit):
    with ScriptedServer() as server:
        result = fit(measure("a*b/c", **RANGES), **model_of(server))
    assert result.llm["calls"] == len(server.prompts) == 0
    assert "was not asked" in result.remarks[0]


@pytest.mark.parametrize("reply", [Answer(status=429), "I like turtles.", Answer(body=b"<html>")])
def test_a_server_that_fails_later_is_counted_and_the_search_goes_on(measure, fit, reply):
    with ScriptedServer([reply]) as server:
        result = fit(measure(HARD, **RANGES), 0.1, llm_max_calls=2, **model_of(server))
    assert (result.stop_reason, result.llm["failures"], result.llm["replies_used"]) == ("budget", 2, 0)


def test_a_server_that_hangs_does_not_hold_the_search_past_its_time(measure, fit):
    with ScriptedServer(delay=FOR_EVER) as server:
        result = fit(measure(HARD, **RANGES), None, timeout_in_seconds=0.6, hints=["It is odd."], **model_of(server))
    assert result.stop_reason == "timeout"
    assert result.llm["failures"] == result.llm["calls"] > 0


@pytest.mark.usefixtures("prompt_replies")
def test_the_three_phases_run_and_only_tested_concepts_are_shown(measure, fit):
    def reply(prompt):
        ideas = "Ghosts do it | decreases with a\nIt is surely trigonometric | increases with a\nIt is very elegant"
        return ideas if "testable form" in prompt else "a*b"

    data = measure(f"a**3*(9 + {HARD})", **RANGES)
    data.descriptions, data.X_units, data.y_units = {"a": "arm length {{ 7*7 }}"}, ["m", "1", "1"], "m^3"
    with ScriptedServer(reply) as server:
        result = fit(data, 9, llm_probability=0.4, **model_of(server))
    assert all(phrase in "".join(server.prompts) for phrase in PHRASE_OF_EACH_TASK)
    assert all("a (arm length {{ 7*7 }}) in m: from 1 to 3" in prompt for prompt in server.prompts)
    assert "scales roughly as a**3" in server.prompts[0]
    assert any("surely trigonometric" in prompt for prompt in server.prompts)
    assert not any(f"{value:.5g}" in prompt for prompt in server.prompts for value in data.y if len(f"{value:.5g}") > 5)
    shown = [concept["sentence"] for concept in result.concepts if concept["source"] == "model"]
    assert shown == ["y increases with a."]
    assert "1 refuted, 1 supported, 1 untested" in result.remarks[-1]


def test_a_sentence_is_read_by_the_model_and_judged_by_the_data(measure, fit):
    def reply(prompt):
        return "It grows | increases with c" if "stronger" in prompt else "No idea."

    with ScriptedServer(reply) as server:
        hints = ["It gets stronger with distance.", "Is it pretty?"]
        wrong, vague, *_ = fit(measure("a*b/c", **RANGES), hints=hints, **model_of(server)).concepts
    assert (wrong["sentence"], wrong["verdict"], vague["verdict"]) == (hints[0], "refuted", "untested")
    assert wrong["evidence"].startswith("The model read it as: y increases with c.")


def test_a_record_repeats_the_run_offline(measure, fit, tmp_path):
    data, path = measure(HARD, **RANGES), tmp_path / "replies.json"
    with ScriptedServer(["atan(a*b)*c1", "log(2 + cos(b*c))", "It waves | cos(?a + sqrt(?b))"], delay=0.05) as server:
        first = fit(data, 2, llm_record=path, llm_probability=0.2, **model_of(server))
    again = fit(data, 2, llm_replay=path, llm_probability=0.2)
    assert [row.expr for row in again.front] == [row.expr for row in first.front]
    assert again.llm["replies_used"] == first.llm["replies_used"] > 0
    assert len(json.loads(path.read_text())["calls"]) == first.llm["calls"]


def test_prompts_can_be_replaced_and_a_slip_in_one_shows_at_once(measure, fit, tmp_path):
    data = measure(HARD, **RANGES)
    (tmp_path / "initialise.txt").write_text("Guess {{ target.name }}.")
    with ScriptedServer("a*b") as server:
        fit(data, 0.01, llm_prompts=tmp_path, llm_max_calls=1, **model_of(server))
        (tmp_path / "evolve.txt").write_text("{{ nothing }}")
        with pytest.raises(InputError, match=r"evolve\.txt"):
            fit(data, llm_prompts=tmp_path, **model_of(server))
    assert server.prompts == ["Guess y."]


@pytest.mark.usefixtures("prompt_replies")
def test_a_real_small_model_is_consulted(measure, fit, monkeypatch):
    monkeypatch.setattr(consulting, "_REPLY_TOKENS", 12)
    result = fit(measure(HARD, **RANGES), 0.1, llm="hf/HuggingFaceTB/SmolLM2-135M-Instruct", llm_max_calls=1)
    assert result.llm["tokens"] > 200
    assert result.llm["replies_used"] + result.llm["failures"] == 1
    assert "last:" not in result.remarks[0]
