import numpy as np
import pytest
from hpcdiff._ext.call_models import Draws
from hypothesis import given, settings, strategies as st
from scipy.stats import chisquare

from hpcdiff.errors import HpcdiffError
from hpcdiff.gossip.dgx import DGX, fit_dgx


@pytest.mark.parametrize(
    ("mu", "expected"), [(0, [1.835670, 0.544760, 2.168479]), (1, [2.414363, 0.251218, 4.651891])]
)
def test_known_values(mu, expected):
    dgx = DGX(mu, 1)
    assert [dgx.normaliser, dgx.pmf(1), dgx.mean()] == pytest.approx(expected, abs=1e-6)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.floats(-8, 8), st.floats(0.2, 3), st.integers(1, 30), st.integers(31, 20_000))
def test_sums_agree_with_plain_ones(mu, sigma, low, high):
    k = np.arange(low, high + 1)
    logs = -((np.log(k) - mu) ** 2) / (2 * sigma**2) - np.log(k)
    plain = np.exp(logs - np.logaddexp.reduce(logs))
    dgx = DGX(mu, sigma, low, high)
    assert dgx.pmf(k) == pytest.approx(plain, rel=2e-3, abs=1e-12)
    assert dgx.below(400) == pytest.approx(plain[k < 400].sum(), abs=1e-3)


@pytest.mark.parametrize(
    "dgx", [DGX(0, 1), DGX(6, 1.5), DGX(7, 0.3), DGX(-30, 6), DGX(3, 2, high=40)]
)
def test_draws_follow_the_distribution(dgx):
    draws = Draws(dgx.draw_table()).sample(1, 200_000)
    edges = np.unique(np.geomspace(1, 1e5, 40).round())
    expected = len(draws) * np.diff([*(dgx.below(edge) for edge in edges), 1])
    seen, common = np.histogram(draws, [*edges, np.inf])[0], expected > 10
    assert seen[~common].sum() < 50 + 2 * expected[~common].sum()
    assert chisquare(seen[common], expected[common], sum_check=False).pvalue > 1e-3


@pytest.mark.parametrize(
    ("mu", "sigma", "low"), [(1, 1, 1), (1.5, 0.8, 6), (6, 1.2, 1), (-2, 2, 1)]
)
def test_the_fit_recovers_the_parameters(mu, sigma, low):
    draws = Draws(DGX(mu, sigma).draw_table()).sample(2, 400_000)
    fitted = fit_dgx(draws[draws >= low], low)
    assert (fitted.mu, fitted.sigma) == pytest.approx((mu, sigma), rel=0.04)


@pytest.mark.parametrize("values", [[], [3, 3], [0, 1, 2], [1.5, 2], [1, np.nan]])
def test_unfit_samples_are_refused(values):
    with pytest.raises(HpcdiffError):
        fit_dgx(values)
