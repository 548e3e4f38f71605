import math

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import symmdl


def gamma_ratio(m):
    return m * math.log(m) - m - math.lgamma(m)


def normal_formula(n):
    """The MLEs are independent, normal and chi-squared; mu is in [-1, 2] and sigma in [1, 3]."""
    variance = n * stats.chi2.pdf(n, n - 1)
    return math.log(math.sqrt(n / (2 * math.pi)) * variance * 3 * 2 * (1 - 1 / 3))


def poisson_sum(n, low, high):
    totals = np.arange(low * n, high * n + 1)
    return math.log(stats.poisson.pmf(totals, totals).sum())


@pytest.mark.parametrize(
    ("family", "within", "n", "wanted"),
    [
        ("bernoulli", "[0.2, 0.8]", 10, 0.634126582047521),
        ("bernoulli", "[0.2, 0.8]", 10**4, 3.9387110223320265),
        ("bernoulli", None, 100, 2.580971138228171),
        ("categorical3", None, 10, 2.685137408492165),
        ("poisson", "[1, 4]", 25, poisson_sum(25, 1, 4)),
        ("poisson", "lam=[200, 230]", 2, poisson_sum(2, 200, 230)),
        ("exponential", "[0.01, 100]", 2, gamma_ratio(2) + math.log(math.log(1e4))),
        ("exponential", "[1, 2]", 500, gamma_ratio(500) + math.log(math.log(2))),
        ("normal", {"mu": "[-1, 2]", "sigma": "[1, 3]"}, 20, normal_formula(20)),
    ],
)
def test_the_exact_value_matches_the_law_of_the_mle(family, within, n, wanted):
    found = symmdl.complexity("family", family, n=n, within=within).to_dict()
    assert found["exact"] == pytest.approx(wanted, abs=float(found["exact_error"]) + 1e-11)
    assert float(found["exact_error"]) < 1e-7


def test_the_jeffreys_integral_is_closed_where_it_can_be():
    result = symmdl.complexity("family", "bernoulli", n=10, within="[0.2, 0.8]", asymptotic=True)
    assert result.integral.form == 2 * sp.asin(sp.Rational(3, 5))
    assert float(result.asymptotic) == pytest.approx(0.4846696649713421, abs=1e-14)
    assert result.exact is None


def test_a_support_that_is_cut_short_gives_no_value(monkeypatch):
    monkeypatch.setattr("symmdl.coding.lattice_families._MAX_OUTCOMES", 2000)
    assert symmdl.complexity("family", "poisson", n=3, within=(1, 1e300)).exact is None


def test_an_infinite_integral_is_reported():
    found = symmdl.complexity("family", "poisson", n=10).to_dict()
    assert (found["asymptotic"], found["exact"]) == ("inf", None)
    assert "infinite" in found["note"]


@pytest.mark.parametrize(
    "within", ["[0, 1]", "[2, 1]", "[1, oo)", {"nu": "[1, 2]"}, "[1.01, 1.02]"]
)
def test_a_bad_set_is_refused(within):
    with pytest.raises(symmdl.InputError):
        symmdl.complexity("family", "poisson", n=3, within=within)
