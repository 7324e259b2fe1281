import numpy as np
import pytest
from searching import fit, formula, noise, uniform

X = uniform({"a": (1, 3), "b": (1, 3), "c": (1, 3)})


def test_two_parts_of_a_template_do_not_share_one_scale():
    model = fit(X, 6.49 * np.sin(X.a) / X.c, template="f(a)*g(c)")
    assert formula(model) == "6.49*sin(a)/c"


@pytest.mark.parametrize("template", ["f(a)*g(c)", "A*f(a) + g(b) + h(c)"])
def test_no_row_holds_a_constant_that_the_data_leave_open(template):
    result = fit(X, 2.7 * X.a**2 + 1.3 + noise(0.01), template=template, niterations=0.5).result_
    simplest = result.front[0]
    assert len(simplest.standard_errors) <= 2
    assert (simplest.standard_errors < 1).all()
    assert len(result.text(simplest)) < 20
