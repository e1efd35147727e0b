import numpy as np
import pytest
import xarray as xr
from scipy import special

from bayesdecide import decision


@pytest.fixture
def log_joint():
    return np.random.default_rng(0).normal(0, 3, (2, 150, 300, 4)) - 900  # Far below where exp underflows.


def test_probabilities_average_the_draws_and_then_normalise(log_joint):
    expected = special.log_softmax(special.logsumexp(log_joint, axis=(0, 1)), axis=1)
    np.testing.assert_allclose(decision.log_probabilities(log_joint), expected, atol=1e-11)
    np.testing.assert_allclose(decision.probabilities(log_joint), np.exp(expected), rtol=1e-11)


def test_probabilities_are_accurate_over_the_whole_range():
    gaps = np.linspace(-700, 700, 5001)
    result = decision.probabilities(np.stack([gaps, np.zeros_like(gaps)], axis=1))
    np.testing.assert_allclose(result[:, 0], special.expit(gaps), rtol=1e-13)


def test_labelled_arrays_are_read_by_name(log_joint):
    labelled = xr.DataArray(log_joint, dims=("chain", "draw", "fish", "label")).transpose("label", "draw", ...)
    np.testing.assert_allclose(decision.probabilities(labelled), decision.probabilities(log_joint))
    np.testing.assert_allclose(decision.probabilities(labelled.isel(fish=0)), decision.probabilities(log_joint)[:1])


def test_intervals_are_weighted_quantiles(log_joint):
    draws = log_joint.reshape(-1, 300, 4)
    shares, weights = special.softmax(draws, axis=2), special.softmax(special.logsumexp(draws, axis=2), axis=0)
    weights = np.broadcast_to(weights[..., None], shares.shape)
    expected = np.quantile(shares, [0.1, 0.9], axis=0, weights=weights, method="inverted_cdf")
    np.testing.assert_allclose(decision.intervals(log_joint, 0.8), expected, rtol=1e-9)


def test_mcse_matches_the_spread_between_runs_and_exposes_a_collapse():
    runs = np.random.default_rng(1).normal(0, 0.7, (400, 500, 2))  # Each of the 500 rows is a separate run.
    assert decision.mcse(runs).mean() == pytest.approx(decision.probabilities(runs)[:, 0].std(), rel=0.15)
    runs[0, :, 0] = 50
    assert decision.mcse(runs).min() > 0.3


def test_the_action_of_least_risk_is_taken(log_joint):
    loss = np.random.default_rng(2).uniform(0, 5, (4, 6))
    risks = decision.probabilities(log_joint) @ loss
    cost = np.median(risks.min(axis=1))
    action, risk = decision.decide(log_joint, loss, reject_cost=cost)
    np.testing.assert_allclose(decision.risks(log_joint, loss), risks)
    np.testing.assert_array_equal(action, np.where(risks.min(axis=1) > cost, decision.REJECT, risks.argmin(axis=1)))
    np.testing.assert_allclose(risk, np.minimum(risks.min(axis=1), cost))


def test_ties_go_to_the_first_action_and_never_to_a_reject():
    assert decision.decide(np.log([[0.5, 0.5]]), reject_cost=0.5).action == [0]
    assert decision.decide(np.log([[0.3, 0.7]]), reject_cost=0.3).action == [1]
    assert decision.decide(np.log([[0.3, 0.7]]), reject_cost=0.2999).action == [decision.REJECT]


def test_impossible_classes_and_rows():
    joint = np.array([[-np.inf, 0.0], [-np.inf, -np.inf]])
    np.testing.assert_array_equal(decision.probabilities(joint), [[0, 1], [0.5, 0.5]])
    np.testing.assert_array_equal(decision.intervals(joint), [[[0, 1], [0, 0]], [[0, 1], [1, 1]]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: decision.probabilities([[np.nan, 0]]), "NaN"),
        (lambda: decision.decide([[0, 0]], loss=np.ones((3, 2))), "2 true classes"),
        (lambda: decision.decide([[0, 0]], reject_cost=-1), "0 or more"),
        (lambda: decision.intervals([[0, 0]], 89), "between 0 and 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
