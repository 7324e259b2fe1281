import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import least_squares
from searching import fit, formula, noise, same_law, uniform

from abduce import SymbolicRegressor
from abduce.equations.expression.parsing import parse
from abduce.equations.expression.tree import evaluate
from abduce.equations.groups.forms import form_of, loosened
from abduce.errors import InputError

X = uniform({"t": (1, 5), "v": (1, 3)})
PLACES = np.arange(200) % 4
SITES = np.array(["site 10", "site 2", "site 1", "site 3"])[PLACES]
AMPLITUDES = np.array([1.0, 2.5, 3.1, 0.7])[PLACES]


def by_group(model, name):
    constants = model.constants_
    return dict(constants[constants.name == name][["group", "value"]].to_numpy())


@pytest.fixture(scope="module")
def decay():
    return fit(X.assign(site=SITES), AMPLITUDES * np.exp(-0.6 * X.t) + X.v, {"groups": "site"})


def test_only_the_constant_that_differs_varies(decay):
    assert same_law(decay.sympy(), "c1*exp(-0.6*t) + v")
    assert by_group(decay, "c1") == {"site 1": 3.1, "site 2": 2.5, "site 3": 0.7, "site 10": 1.0}
    assert list(by_group(decay, "c1")) == ["site 1", "site 2", "site 3", "site 10"]
    assert decay.stop_reason_ == "exact"
    assert same_law(decay.sympy(group="site 2"), "2.5*exp(-0.6*t) + v")


def test_predictions_need_a_known_group_and_survive_saving(decay, tmp_path):
    decay.save(tmp_path / "model.json")
    model, y = SymbolicRegressor.load(tmp_path / "model.json"), AMPLITUDES * np.exp(-0.6 * X.t) + X.v
    np.testing.assert_allclose(model.predict(X.assign(site=SITES)), y)
    np.testing.assert_allclose(model.predict(X[:1], groups="site 10"), y[:1])
    for index, loss in enumerate(model.equations_.loss):
        assert np.mean((model.predict(X, index, groups=SITES) - y) ** 2) == pytest.approx(loss, abs=1e-20)
    with pytest.raises(InputError, match="differ by group"):
        model.predict(X)
    with pytest.raises(InputError, match="no group 'site 4'"):
        model.predict(X, groups="site 4")


def test_a_frequency_that_differs_is_found_in_groups_that_were_not_searched():
    places = np.arange(200) % 5
    frequencies = np.array([1.0, 0.45, 2.2, 3.7, 1.6])
    model = fit(X[["t"]], 1.7 * np.sin(frequencies[places] * X.t), {"groups": places})
    assert same_law(model.sympy(), "1.7*sin(c1*t)")
    np.testing.assert_allclose(list(by_group(model, "c1").values()), frequencies)


def test_groups_too_small_to_search_get_their_form_from_the_pooled_rows():
    places = np.arange(200) // 4
    offsets = np.random.default_rng(2).uniform(1, 3, 50)
    model = fit(X[["t"]], offsets[places] + 0.8 * X.t**2 + noise(0.01), {"groups": places}, niterations=1)
    assert sympy.Poly(model.sympy(), *sympy.symbols("t c1")).monoms() == [(2, 0), (0, 1)]
    np.testing.assert_allclose(list(by_group(model, "c1").values()), offsets, atol=0.03)


def test_nothing_varies_if_the_groups_agree():
    model = fit(X, X.t * X.v + noise(0.01), {"groups": SITES}, niterations=0.8)
    assert formula(model) == "t*v"
    assert model.predict(pd.DataFrame({"t": [2], "v": [3]})) == [6]


def test_a_template_shares_what_it_can_with_the_errors_of_one_joint_fit():
    y = AMPLITUDES * np.exp(-0.6 * X.t) + noise(0.003)
    model = fit(X[["t"]], y, {"groups": PLACES, "sigma": 0.003}, template="A*exp(-k*t)", niterations=0.4)
    reference = least_squares(lambda c: (c[PLACES] * np.exp(-c[4] * X.t) - y) / 0.003, np.ones(5), xtol=1e-14)
    errors = np.sqrt(np.diag(np.linalg.inv(reference.jac.T @ reference.jac)))
    assert list(model.constants_.name) == [*"AAAA", "k"]
    assert (np.abs(model.constants_.value - reference.x) < 0.1 * errors).all()
    np.testing.assert_allclose(model.standard_errors_, errors, rtol=0.01)
    assert model.held_out_error_ == pytest.approx(0.003, rel=0.2)
    low, high = model.predict_interval(X, groups=PLACES)
    assert np.mean((low < y) & (y < high)) == pytest.approx(0.95, abs=0.04)


@pytest.mark.parametrize(
    ("text", "added"), [("exp(-t)", [1, -1, 0]), ("2.5*t + 3", [3]), ("t/(t + 2)", [1, 2, 0]), ("2*t^2", [2, 0])]
)
def test_loosening_restores_the_constants_that_one_group_can_hide(text, added):
    form = form_of(loosened(expr := parse(text, ["t"])))
    assert list(form.defaults.values()) == added
    np.testing.assert_array_equal(evaluate(form.expr, X.to_numpy()), evaluate(expr, X.to_numpy()))


def test_one_odd_group_among_many_is_named_and_spoils_no_other():
    rows, places = uniform({"t": (1, 5)}, rows=3000), np.arange(3000) % 300
    y = np.linspace(1, 3, 300)[places] * np.exp(-np.where(places == 177, 0.9, 0.6) * rows.t)
    model = fit(rows, y, {"groups": places}, template="A*exp(-k*t)", niterations=0.4)
    assert set(places[model.outliers_]) == {177}
    np.testing.assert_allclose(model.predict(rows, groups=places)[places != 177], y[places != 177])


def test_each_of_many_groups_gets_its_own_frequency():
    rows, places = uniform({"t": (0, 4)}, rows=4000), np.arange(4000) % 200
    frequencies = np.linspace(1, 3, 200)
    y = np.sin(frequencies[places] * rows.t) + noise(0.01, 4000)
    model = fit(rows, y, {"groups": places}, template="A*sin(w*t)", niterations=0.4)
    assert list(by_group(model, "A").values()) == pytest.approx([1], abs=0.001)
    np.testing.assert_allclose(np.abs(list(by_group(model, "w").values())), frequencies, atol=0.01)


def test_constants_are_rounded_however_many_groups_there_are():
    rows, places = uniform({"t": (1, 5)}, rows=30_000), np.arange(30_000) % 6000
    y = np.random.default_rng(2).uniform(1, 3, 6000)[places] * rows.t + noise(0.1, 30_000)
    model = fit(rows, y, {"groups": places}, template="k*t", niterations=0.1)
    assert max(len(repr(value)) for value in by_group(model, "k").values()) < 8
