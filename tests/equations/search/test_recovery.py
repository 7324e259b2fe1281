import numpy as np
import pytest
from discovering import noise, search, table, text

from abduce.equations.expression import operators as ops
from abduce.equations.expression.tree import columns_of, size, walk
from abduce.errors import InputError


@pytest.mark.parametrize(
    ("law", "columns"),
    [
        ("a*b/(4*pi*c**2)", 3),
        ("a*b + 2.5*cos(c) - 0.7", 3),
        ("a/(1/b + c/d)", 4),
        ("a*exp(-0.37*b/c)", 3),
        ("asin(a/(b + c + 1))", 3),
        ("3.1*a**1.37/(0.8 + a**1.37)", 1),
        ("a*sin(41.3*b)", 2),
        ("a/(exp(0.21*a) - 1)", 1),
        ("exp(-(a - 1.7)**2 - 0.4*(b - 2.2)**2 - (c - 2.4)**2 - 0.7*(d - 1.3)**2)", 4),
    ],
)
def test_a_law_is_recovered_and_holds_outside_its_range(law, columns):
    result = search(*table(law, columns), 60)
    X, y = table(law, columns, low=3.0, high=4.0)
    assert result.stop_reason == "exact"
    np.testing.assert_allclose(result.best.predict(X), y, rtol=1e-6)


def test_a_peak_in_three_columns_is_found_though_noise_makes_its_tails_negative():
    X, y = table("exp(-2.1*(a - 1.7)**2 - 1.4*(b - 2.2)**2 - 3.0*(c - 2.4)**2)", 3, rows=600)
    noisy = y + 0.01 * np.random.default_rng(0).normal(size=600)
    best = search(X, noisy, 3).best
    assert noisy.min() < 0
    assert [node.op for node in walk(best.expr)].count(ops.SQUARE) == 3
    np.testing.assert_allclose(best.predict(X), y, atol=0.01)


@pytest.mark.parametrize("scale", [1e-35, 1e35])
def test_a_new_unit_changes_only_the_constants(scale):
    X, y = table("1.7*a*exp(-0.37*b)", 2)
    plain, scaled = search(X, y), search(X * [1, scale], y / scale)
    assert [node.op for node in walk(scaled.best.expr)] == [node.op for node in walk(plain.best.expr)]
    np.testing.assert_allclose(scaled.best.predict(X * [1, scale]), y / scale, rtol=1e-8)


def test_irrelevant_columns_are_left_out():
    X = np.random.default_rng(0).uniform(1, 3, (600, 40))
    assert columns_of(search(X, X[:, 31] * np.sin(X[:, 7]) + X[:, 18]).best.expr) == {7, 18, 31}


def test_units_reduce_seven_columns_to_one_group():
    X, y = table("a*b/c*exp(-d*e**2/(f*g))", 7, low=1.0, high=2.0)
    units = {"X_units": ["N", "A", "mol", "kg", "m/s", "J/K", "K"], "y_units": "N*A/mol"}
    result = search(X, y, 0.5, units)
    np.testing.assert_allclose(result.best.predict(X), y, rtol=1e-9)


def test_a_large_table_is_confirmed_on_rows_that_the_search_never_saw():
    X, y = table("2.5*a*b", 2, rows=20_000)
    y[[77, 15_000]] += 5
    result = search(X, y)
    assert (text(result), result.outliers, result.held_out_rows) == ("2.5*a*b", [77, 15_000], 20_000 - 1024)


def test_every_formula_obeys_the_operators_and_limits():
    limits = {
        "binary_operators": ["+", "*"],
        "unary_operators": ["cos"],
        "maxsize": 14,
        "constraints": {"cos": 3},
        "nested_constraints": {"cos": {"cos": 0}},
        "use_concepts": True,
    }
    front = search(*table("exp(cos(cos(a)))/b**2 - sqrt(a)", 2), 2, **limits).front
    assert len(front) > 2
    for formula in front:
        assert size(formula.expr) <= 14
        assert {node.op for node in walk(formula.expr) if node.args} <= {ops.ADD, ops.MUL, ops.COS}
        for (argument,) in (node.args for node in walk(formula.expr) if node.op is ops.COS):
            assert size(argument) <= 3
            assert all(node.op is not ops.COS for node in walk(argument))


@pytest.mark.parametrize("guess", ["exp(-log(2)*a/b)", "sqrt((a - b)**2)"])
def test_a_guess_keeps_its_meaning(guess):
    X, y = table(guess, 2)
    np.testing.assert_allclose(search(X, y, 0.01, guesses=[guess]).best.predict(X), y, rtol=1e-9)


def test_the_front_does_not_depend_on_the_threads():
    X, y = table("a**b*sin(c*a) + log(b + c)", 3)
    one, three = (search(X, y + 0.01 * noise(300), 3, n_jobs=jobs, use_concepts=True) for jobs in (1, 3))
    assert [row.expr for row in one.front] == [row.expr for row in three.front]
    assert one.stop_reason == "budget"


def test_values_whose_squares_overflow_are_fitted():
    X, y = table("1e150*exp(30*a)", 1, low=0.2, high=6.0)
    np.testing.assert_allclose(search(X, y).best.predict(X), y, rtol=1e-8)


def test_constants_can_be_priced_out():
    front = search(*table("a*b + 2.7*a/c", 3), 1, complexity_of_constants=100).front
    assert len(front) > 1
    assert all(node.op is not ops.CONSTANT for formula in front for node in walk(formula.expr))


def test_a_search_in_which_no_formula_is_finite_ends():
    with pytest.raises(InputError, match="no formula"):
        search(*table("a", 1), 2, template="k*log(-a*a)")


@pytest.mark.parametrize("span", [60, 3e3, 3e6])
def test_a_line_in_unix_time_stays_a_line(span):
    X, _ = table("a", 1, low=1.7e9, high=1.7e9 + span)
    result = search(X, 2.5e-3 * (X[:, 0] - 1.7e9) + 4, 3)
    assert result.stop_reason == "exact"
    assert result.best.predict(np.array([[1.6e9]])) == pytest.approx(-249_996)
