import io
import json
import os
import pty
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scripted_server import ScriptedServer
from searching import abduce, fit, noise, uniform

from abduce.equations.storage import load_run

PLANETS = Path(__file__).parents[2] / "examples" / "planets.csv"
X = uniform({"a": (1, 3), "b": (1, 3)}, rows=60)
ENDLESS = ["--time", 3600, "--jobs", 1]


@pytest.fixture(autouse=True)
def _in_a_folder_with_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(y=2.5 * X.a * X.b**2).to_csv("power.csv", index=False)
    X.assign(y=np.sin(7 * X.a * X.b**2) + np.floor(3 * X.a)).to_csv("hard.csv", index=False)


@pytest.fixture
def fitted(capsys):
    def run(*arguments):
        assert abduce("fit", "--jobs", 1, "--iterations", 60, "--json", *arguments) == 0
        return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)

    return run


@pytest.fixture
def predicted(capsys):
    def run(table, *arguments):
        table.to_csv("new.csv", index=False)
        assert abduce("predict", "run", "new.csv", *arguments) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    return run


def test_the_planets_give_keplers_law(capsys):
    assert abduce("fit", PLANETS, "--iterations", 1, "--jobs", 1) == 0
    out, err = capsys.readouterr()
    assert "\nperiod = distance**(3/2)\n" in out
    assert "The target is 'period', the last column" in err
    assert "Left out the text column 'planet'" in err


def test_json_is_one_value_with_the_promised_keys(fitted):
    found = fitted("power.csv")
    assert (found["formula"], found["stop_reason"]) == ("2.5*a*b**2", "exact")
    assert {"calls": 0, "failures": 0, "tokens": 0}.items() <= found["llm"].items()
    assert found["front"][found["pick"]]["formula"] == found["formula"]
    assert isinstance(found["concepts"], list)


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [
        (["fit", "power.csv", "--out", "again"], {"sklearn", "sympy", "pint", "torch", "openai", "matplotlib"}),
        (["predict", "run", "power.csv"], {"sklearn", "sympy", "pint", "numba", "scipy"}),
        (["fit", "--help"], {"numpy", "pandas", "numba"}),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, heavy, fitted):
    fitted("power.csv", "--out", "run")
    command = [sys.executable, "-X", "importtime", "-m", "abduce", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & heavy


@pytest.mark.parametrize(
    ("content", "arguments", "cause"),
    [
        (None, [], "does not exist"),
        ("a,y\n", [], "no rows"),
        ("a,y\n1,2\n", [], "one row"),
        ("a,y\n1,2\n2,oops\n3,6\n", [], "line 3, column 'y'"),
        ("a,y\n1,2\n2,4\n", ["--target", "z"], "no column 'z'"),
        ("a,y\n1,2\n2,4\n", ["--operators", "+,besselj"], "no operator 'besselj'"),
        ("a,y\n1,2\n2,4\n", ["--time", "0"], "--time"),
        ("a,y\n1,2\n2,4\n", ["--units", "y=s"], "no unit for 'a'"),
        ("a,y\n1,2\n2,4\n", ["--units", "m"], "one unit for each of 'a', 'y'"),
        ("a,y\n1,2\n2,4\n", ["--template", "k*a +"], "ends too soon"),
        ("a,y\n1,2\n2,4\n", ["--template", "k*a*y"], "names the target"),
        ("a,y\n1,2\n2,4\n", ["--resume"], "--out"),
        ("a,y\n1,2\n2,4\n", ["--out", "power.csv"], "is a file"),
        ("a,y\n1,2\n2,4\n", ["--out", "nothing", "--resume"], "does not exist"),
        ("a,y,s\n1,2,1\n2,4,0\n", ["--sigma", "s"], "on line 3 is 0"),
    ],
)
def test_bad_input_gets_one_line(content, arguments, cause, capsys):
    if content is not None:
        Path("table.csv").write_text(content)
    assert abduce("fit", "table.csv", *arguments) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert cause in err


def test_a_european_export_gives_the_same_law(fitted):
    text = Path("power.csv").read_text().replace(",", ";").replace(".", ",").replace("a;b;y", "Messung\n\nä;b;y")
    Path("messung.csv").write_bytes(text.encode("cp1252"))
    assert fitted("messung.csv", "--encoding", "cp1252")["formula"] in ("2.5*ä*b**2", "2.5*b**2*ä")


def test_error_bars_and_outliers_by_line(fitted):
    y = 2.5 * X.a + noise(0.01, 60) + (np.arange(60) == 10)
    X.assign(y=y, dy=0.01).to_csv("table.csv", index=False)
    found = fitted("table.csv", "--sigma", "dy", "--ignore", "b", "--template", "k*a", "--iterations", 0.1)
    assert found["outliers"] == [12]
    assert found["constants"][0]["standard_error"] == pytest.approx(0.01 / np.linalg.norm(X.a), rel=0.02)


@pytest.mark.parametrize("units", [["a=m,b=s,y=kg"], ["a=m", "b = s", "y=kg"], ["m,s,kg"]])
def test_units(units, fitted):
    found = fitted("power.csv", *(f"--units={item}" for item in units))
    assert [constant["unit"] for constant in found["constants"]] == ["kg/(m*s^2)"]


def test_a_time_series_yields_its_differential_equation(fitted, predicted):
    t = np.linspace(0, 12, 240)
    series = pd.DataFrame({"t": t, "x": np.exp(-0.15 * t) * np.cos(2 * t)})
    series.to_csv("spring.csv", index=False)
    derivatives = ["--derivative", "x:t", "--derivative", "x:t:2"]
    found = fitted("spring.csv", *derivatives, "--ignore", "t", "--iterations", 1, "--out", "run")
    assert sorted(abs(constant["value"]) for constant in found["constants"]) == pytest.approx([0.3, 4.0225], rel=1e-5)
    curvature = predicted(series)["d2x/dt2"]
    assert len(curvature) == 240
    assert curvature[100] == pytest.approx(np.gradient(np.gradient(series.x, t), t)[100], abs=0.01)


def test_groups_custom_operators_and_prediction(fitted, predicted):
    lab = np.array(["A", "B"])[np.arange(60) % 2]
    X[["a"]].assign(lab=lab, y=np.where(lab == "A", 1.3, 2.5) * X.a / (1 + X.a)).to_csv("labs.csv", index=False)
    found = fitted("labs.csv", "--group", "lab", "--operators", "+ *", "--define", "sat(t) = t/(1+t)", "--out", "run")
    assert found["formula"] == "c1*sat(a)"
    np.testing.assert_allclose(predicted(pd.DataFrame({"lab": ["B", None, "A"], "a": 1})).y, [1.25, np.nan, 0.65])


def test_several_targets(fitted, predicted):
    X.assign(p=X.a * X.b, **{"=1+1": X.a / X.b}).to_csv("table.csv", index=False)
    found = fitted("table.csv", "--target", "p", "--target", "=1+1", "--out", "run")
    assert [each["formula"] for each in found] == ["a*b", "a/b"]
    assert predicted(pd.DataFrame({"b": [2], "a": [3]})).to_dict("list") == {"p": [6], "'=1+1": [1.5]}


def test_predict_keeps_every_row_and_gives_any_formula_and_intervals(fitted, predicted, capsys):
    X.assign(y=2.5 * X.a + noise(0.01, 60)).to_csv("table.csv", index=False)
    front = fitted("table.csv", "--iterations", 0.2, "--out", "run")["front"]
    rows = pd.DataFrame({"note": "text", "a": [2, np.nan, 3]})
    found = predicted(rows, "--interval", 0.95)
    np.testing.assert_allclose(found, np.array([[5], [np.nan], [7.5]]) + np.array([0, -0.02, 0.02]), atol=0.008)
    assert predicted(rows, "--index", 0).y[0] == float(front[0]["formula"])
    assert abduce("predict", "run", "new.csv", "--json") == 0
    assert json.loads(capsys.readouterr().out)["y"][1] is None
    assert abduce("predict", "run", PLANETS) == 1
    assert "no column 'a'" in capsys.readouterr().err


def test_a_hint_gets_its_verdict_and_the_library_grows(capsys):
    hints = ["--hint", "y rises with a", "--hint", "y falls with b"]
    assert abduce("fit", "power.csv", "--jobs", 1, "--library", "lab.json", *hints) == 0
    verdicts, _, findings = capsys.readouterr().out.partition("Concepts that the data support:")
    assert "Your hint is supported: y rises with a" in verdicts
    assert "Your hint is refuted: y falls with b" in verdicts
    assert "falls" not in findings
    assert json.loads(Path("lab.json").read_text())["version"]


def test_targets_share_the_calls_to_a_model_and_a_run_keeps_no_key(fitted, monkeypatch):
    monkeypatch.setenv("ABDUCE_API_KEY", "hunter2")
    pd.read_csv("hard.csv").eval("z = 2*y + a").to_csv("two.csv", index=False)
    with ScriptedServer("sin(7*a*b**2)", key="hunter2") as server:
        model = ["--llm", server.model, "--llm-url", server.url, "--llm-max-calls", 2]
        table = ["two.csv", "--target", "y", "--target", "z", "--describe", "a=the width of the slit"]
        found = fitted(*table, *model, "--iterations", 0.5, "--out", "run")
    assert [each["llm"]["calls"] for each in found] == [1, 1]
    assert any("the width of the slit" in prompt for prompt in server.prompts)
    assert server.url in load_run("run").command
    assert "hunter2" not in Path("run/run.json").read_text()


def test_the_stored_command_repeats_the_run(fitted):
    first = fitted("hard.csv", "--iterations", 0.3, "--guess", "sin(a * b)", "--no-concepts", "--out", "run")
    command = shlex.split(load_run("run").command)
    assert "--out" not in command
    assert fitted(*command[2:])["front"] == first["front"]


def test_a_run_is_not_overwritten_nor_continued_with_another_target(fitted, capsys):
    fitted("power.csv", "--out", "run")
    before = Path("run/run.json").read_bytes()
    assert abduce("fit", "hard.csv", "--out", "run") == 1
    assert abduce("fit", "power.csv", "--out", "run", "--resume", "--target", "a") == 1
    assert Path("run/run.json").read_bytes() == before
    assert capsys.readouterr().err.count("\n") == 2


def test_a_resumed_run_keeps_its_columns_error_bars_and_units(fitted):
    y = 2.5 * X.a * X.b
    X.assign(y=y, copy=y, dy=0.1, w=2).to_csv("table.csv", index=False)
    flags = ["--target", "y", "--ignore", "copy", "--sigma", "dy", "--weights", "w", "--units", "a=m,b=s,y=m"]
    fitted("table.csv", *flags, "--out", "run")
    for _ in range(2):
        assert fitted("table.csv", "--out", "run", "--resume")["formula"] == "2.5*a*b"
        (result,) = load_run("run").results
        assert (result.names, result.X_units, result.y_units) == (["a", "b"], ["m", "s"], "m")
        assert (result.sample.sigma == 0.1).all()
    fitted("table.csv", "--out", "run", "--resume", "--features", "b,a,copy", "--units", "a=m,b=s,copy=m,y=m")
    assert load_run("run").results[0].names == ["b", "a", "copy"]


def test_a_run_from_python_is_resumed_with_its_columns_and_units(fitted):
    fit(X[["a"]], (2 * X.a).rename("y"), {"X_units": ["m"], "y_units": "s"}, run_folder="run")
    fitted("power.csv", "--out", "run", "--resume", "--iterations", 0.05)
    (result,) = load_run("run").results
    assert (result.names, result.X_units, result.y_units) == (["a"], ["m"], "s")


def test_a_number_is_a_loss_to_stop_at(fitted):
    assert fitted("hard.csv", "--stop-when", "1e3")["stop_reason"] == "condition"


def test_a_terminal_shows_the_front_and_a_killed_run_resumes(fitted):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "abduce", "fit", "hard.csv", "--out", "run", "--maxsize", 15, *ENDLESS]
    with subprocess.Popen(list(map(str, command)), stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        try:
            while not (Path("run/run.json").exists() and b"Ctrl-C" in shown):
                shown += os.read(screen, 4096)
                time.sleep(0.01)
        finally:
            process.kill()
            os.close(screen)
    assert b"complexity" in shown
    (checkpoint,) = load_run("run").results
    assert checkpoint.stop_reason == "running"
    front = fitted("hard.csv", "--out", "run", "--resume", "--iterations", 0.1)["front"]
    assert max(row["complexity"] for row in front) <= 15
    assert min(row["loss"] for row in front) <= checkpoint.front[-1].loss * (1 + 1e-9)


@pytest.mark.parametrize("flag", ["--llm-max-calls 5", "--llm-max-tokens 5", "--prompts .", "--describe a=age"])
def test_a_flag_that_needs_a_model_says_so(flag, capsys):
    assert abduce("fit", "power.csv", *flag.split()) == 0
    said = [line for line in capsys.readouterr().err.splitlines() if "warning" in line]
    assert said == [f"abduce: warning: {flag.split()[0]} is unused without a language model; name one with --llm"]


def test_a_model_may_be_named_after_a_flag_that_needs_it(capsys):
    with ScriptedServer("OK") as server:
        assert abduce("fit", "power.csv", "--llm-max-calls", 1, "--llm", server.model, "--llm-url", server.url) == 0
    assert "warning" not in capsys.readouterr().err


def test_a_parameter_that_needs_a_model_says_so():
    with pytest.warns(UserWarning, match="is unused without a language model") as said:
        fit(X, X.a * X.b, {"descriptions": {"a": "age"}}, llm_probability=0)
    assert [str(each.message).split()[0] for each in said] == ["llm_probability", "descriptions"]
