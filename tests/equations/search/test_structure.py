import numpy as np
import pytest
from discovering import NAMES, noise, table

from abduce.equations.expression.algebra import Algebra
from abduce.equations.expression.parsing import parse
from abduce.equations.expression.tree import columns_of, evaluate
from abduce.equations.kernels.programs import Codec
from abduce.equations.search.arena import Arena
from abduce.equations.search.collisions import exact_pairs
from abduce.equations.search.noise import NoiseMeter
from abduce.equations.search.periodogram import waves
from abduce.equations.search.prior import form_nats
from abduce.equations.search.problem import Problem
from abduce.equations.search.ratios import RATIO_ROWS, ratios
from abduce.equations.search.separation import separate
from abduce.equations.search.substitutions import lowered_view
from abduce.equations.search.views import plain_view


@pytest.mark.parametrize(
    ("law", "columns", "argument"),
    [
        ("a*cos(b - c)", 3, "b - c"),
        ("a*b*exp(-a*c**2/d)", 4, "a*c**2/d"),
        ("exp(-(a - b)**2 - (c - d)**2)", 4, "(a - b)**2 + (c - d)**2"),
    ],
)
def test_columns_that_act_together_become_one_leaf(law, columns, argument):
    X, _ = table(law, columns, rows=100)
    (leaf,) = lowered_view(parse(law, NAMES), X, 0.01).leaves
    logs = [np.log(np.abs(evaluate(expr, X))) for expr in (leaf, parse(argument, NAMES))]
    assert abs(np.corrcoef(logs)[0, 1]) == pytest.approx(1)


def test_columns_that_act_apart_stay_apart():
    X, _ = table("a", 2, rows=100)
    assert lowered_view(parse("sin(a) + exp(b)", NAMES), X, 0.05) is None


@pytest.mark.parametrize("seed", range(6))
def test_a_separated_part_depends_on_its_own_columns_alone(seed):
    law = "sin(a) + b**2*exp(0.3*c - d)*(1.7 + log(c))"
    X, y = table(law, 4, rows=2)
    view = separate(parse(law, NAMES), Algebra(range(4)), np.random.default_rng(seed), by_columns=True)
    (column,) = columns_of(view.doubtful)
    X[1, column] = X[0, column]
    y = evaluate(parse(law, NAMES), X)
    first, second = (y - evaluate(view.offset, X)) / evaluate(view.prefactor, X)
    assert first == pytest.approx(second)


@pytest.mark.parametrize("seed", range(6))
def test_the_part_with_the_most_constants_is_doubted_though_it_shares_columns(seed):
    law = "a*b + exp(b)*c*(1.3 - 0.7*sin(0.31*a*c + 0.2))"
    X, y = table(law, 3)
    split = separate(parse(law, NAMES), Algebra(range(3)), np.random.default_rng(seed), by_columns=False)
    doubtful, prefactor, offset = (evaluate(part, X) for part in split)
    assert columns_of(split.doubtful) == {0, 2}
    np.testing.assert_allclose(offset + prefactor * doubtful, y)


def read_as_ratios(law, columns, parts=()):
    X, y = table(law, columns, rows=500)
    problem = Problem(X, y, np.ones(len(y)))
    arena = Arena(plain_view(range(columns)), NoiseMeter(problem), RATIO_ROWS, Codec(problem.grammar))
    with np.errstate(all="ignore"):
        return list(ratios(arena, [parse(part, NAMES) for part in parts]))


@pytest.mark.parametrize(
    ("law", "columns", "parts"),
    [
        ("(1.3*a + b*c)/(0.4 + a*c**2 + 2.9*b)", 3, []),
        ("sqrt((2 + 3.1*a*b)/(1 + a**3 + 0.2*b**2))", 2, []),
        ("exp(-1.7*a/(0.6 + a*b))", 2, []),
        ("(a + 0.3*sin(b))/(2.2 + a*cos(b)**2)", 2, ["sin(b)", "cos(b)"]),
    ],
)
def test_a_ratio_of_polynomials_is_read_off_at_once(law, columns, parts):
    X, y = table(law, columns, low=3.0, high=4.0)
    np.testing.assert_allclose(evaluate(read_as_ratios(law, columns, parts)[0], X), y, rtol=1e-8)


@pytest.mark.parametrize("law", ["sin(a)", "log(1 + a)", "a/(exp(0.1*a) - 1)", "1 + 1e-4*atan(a)"])
def test_a_ratio_that_only_approximates_is_not_offered(law):
    assert read_as_ratios(law, 1) == []


def test_a_fast_wave_is_heard_in_noise_and_none_in_noise_alone():
    X, y = table("cos(57*a*b + 1)", 3, rows=800)
    assert np.corrcoef(evaluate(waves(y + noise(800), X, [0, 1, 2])[0], X), y)[0, 1] > 0.9
    assert waves(noise(800), X, [0, 1, 2]) == []


@pytest.mark.parametrize(
    ("likelier", "rarer"),
    [
        ("15.5 - 2.1*a", "14.8 - a**2"),
        ("365.1*a**1.53", "366.1*a**1.53 - 1"),
        ("a/sqrt(1 - b**2/c**2)", "a/cos(b/c)"),
        ("1.8 + 533.1/a**0.35 + 2070.1/b**0.37", "554.1/a**0.36 + 6.2/b**0.04 + 5.3e8/b"),
        ("exp(a)*cos(b)", "exp(a*cos(b))"),
    ],
)
def test_the_prior_prefers_what_laws_look_like(likelier, rarer):
    first, second = (form_nats(Algebra().simplify(parse(text, NAMES)), 3) for text in (likelier, rarer))
    assert first < second


def test_two_terms_that_explain_the_target_together_are_found_among_thousands():
    rng = np.random.default_rng(0)
    terms, known = rng.normal(size=(5000, 32)), rng.normal(size=(4, 32))
    terms[100] = terms[7] + known[2]
    terms /= np.linalg.norm(terms, axis=1, keepdims=True)
    assert exact_pairs(terms, known, terms[100] - 3 * terms[4321] + known.sum(axis=0), rng) == [(7, 4321)]
    assert exact_pairs(terms, known, 2 * terms[55] + known[0], rng) == [(55,)]
    assert exact_pairs(terms, known, rng.normal(size=32), rng) == []
