"""The probability that the user asks of an interval."""


def require_ci_prob(ci_prob: float) -> None:
    if not 0 < ci_prob < 1:
        raise ValueError(f"ci_prob must lie strictly between 0 and 1, such as 0.89, but is {ci_prob}.")


def tails(ci_prob: float) -> tuple[float, float]:
    """The quantiles that bound an equal-tailed interval."""
    return (1 - ci_prob) / 2, (1 + ci_prob) / 2
