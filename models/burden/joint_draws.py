"""95% intervals of weighted sums of a panel's series, from joint draws of their errors.

A Gaussian copula joins the series' own intervals. An error has three parts: a change of trend that all series share,
noise that is independent, and a remainder that correlates most strongly between neighbouring ages of one sex.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from models.burden.intervals import TAIL_PROBABILITY, Forecast, compute_trend_half_widths

DRAW_COUNT = 2000
BOUND_INDEX = round(TAIL_PROBABILITY * DRAW_COUNT)
BOUND_Z_SCORE = float(ndtri(1 - TAIL_PROBABILITY))

# These settings were chosen on backtests; see docs/forecasts-methods.md.
COMMON_TREND_SHARE = 0.75  # of the variance that the intervals allow for a change of trend
DISTANT_AGE_CORRELATION = 0.3
AGE_CORRELATION_SCALE_YEARS = 10
SEX_CORRELATION = 0.7
NOISE_SHARE_MULTIPLIER = 2  # the Gaussian process attributes part of the sampling noise to its shared components


def forecast_totals(
    forecast: Forecast, noise_shares: np.ndarray, age_starts: tuple[float, ...], weights: np.ndarray
) -> Forecast:
    """Return the weighted sums of one panel's series with their bounds, as (total, year ahead).

    `forecast` and `noise_shares` are (sex, band, year ahead), and `weights` is (total, sex, band, year ahead).
    """
    value, lower, upper, noise_share = (
        array.reshape(-1, array.shape[-1]).T[..., None] for array in (*vars(forecast).values(), noise_shares)
    )  # year ahead, series, draw
    weights = np.moveaxis(weights.reshape(len(weights), -1, weights.shape[-1]), -1, 0)
    # Each side of a series' distribution is log-normal, with an offset where its interval reaches zero.
    offset = np.where(lower > 0, 0, upper / 2 + np.finfo(float).tiny)
    lower_width, upper_width = (np.abs(np.log((bound + offset) / (value + offset))) for bound in (lower, upper))
    trend_width = compute_trend_half_widths(np.arange(1, len(value) + 1))[:, None, None]
    common_share = COMMON_TREND_SHARE * (trend_width / np.maximum(upper_width, trend_width)) ** 2
    independent_share = (1 - common_share) * np.minimum(NOISE_SHARE_MULTIPLIER * noise_share, 1)
    shares = np.concatenate([common_share, independent_share, 1 - common_share - independent_share], axis=-1)

    # The draws are single-precision ratios to the forecast, which halves their time.
    loadings = np.sqrt(shares.clip(0), dtype=np.float32).swapaxes(0, 1)
    errors = (loadings @ _draw_errors(len(forecast.value), age_starts)).swapaxes(0, 1)
    ratios = np.maximum(errors, 0) * upper_width.astype(np.float32)
    ratios += np.minimum(errors, 0, out=errors) * lower_width.astype(np.float32)
    np.maximum(np.exp(ratios, out=ratios), (offset / (value + offset)).astype(np.float32), out=ratios)
    total_draws = np.sort((weights * (value + offset).mT).astype(np.float32) @ ratios, axis=-1)
    total = (weights @ value)[..., 0]
    total_lower, total_upper = np.moveaxis(total_draws[..., [BOUND_INDEX, -1 - BOUND_INDEX]] - weights @ offset, -1, 0)
    total_lower = total_lower.clip(0)
    return Forecast(total.T, np.minimum(total_lower, total).T, np.maximum(total_upper, total).T)


@lru_cache(maxsize=1)
def _draw_errors(sex_count: int, age_starts: tuple[float, ...]) -> np.ndarray:
    """Return the common, independent and correlated errors as (series, part, draw), in half-widths of an interval.

    They are a Latin hypercube sample, which is the same in every run.
    """
    age_distances = np.abs(np.subtract.outer(age_starts, age_starts))
    age_correlation = DISTANT_AGE_CORRELATION + (1 - DISTANT_AGE_CORRELATION) * np.exp(
        -age_distances / AGE_CORRELATION_SCALE_YEARS
    )
    correlation = np.kron(np.where(np.eye(sex_count), 1, SEX_CORRELATION), age_correlation)
    quantiles = ndtri((np.arange(DRAW_COUNT) + 0.5) / DRAW_COUNT) / BOUND_Z_SCORE
    independent, uncorrelated = np.random.default_rng(0).permuted(np.tile(quantiles, (2, len(correlation), 1)), axis=-1)
    correlated = np.linalg.cholesky(correlation) @ uncorrelated
    return np.stack(np.broadcast_arrays(quantiles, independent, correlated), axis=1, dtype=np.float32)
