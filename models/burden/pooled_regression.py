"""One robust regression for each lead time, pooled over every series of every panel.

It predicts a series' mean log change from its own recent changes and those of its neighbouring ages, its panel, the
other sex and its birth cohort. Each predictor also interacts with three measures of its reliability.
"""

import numpy as np

from models.burden.log_scale import compute_moving_average

DIRECT_HORIZON_YEARS = 5
AGE_BAND_WIDTH_YEARS = 5  # after this many years, a band holds the birth cohort of the band below it
FIRST_TRAINING_YEAR_INDEX = 2
MAX_TRAINING_ROWS = 30_000
REWEIGHTING_ITERATION_COUNT = 6
MIN_RELATIVE_RESIDUAL = 0.1  # bounds the weight of a row with a residual near zero

# These settings were chosen on backtests; see docs/forecasts-methods.md.
RIDGE_PENALTY = 300
PRIOR_THREE_YEAR_WEIGHT = 0.3
PRIOR_TEN_YEAR_WEIGHT = 0.4
ROW_DECAY_PER_YEAR = 0.95
NOISE_FLOOR = 0.01
NOISE_HALF_SATURATION = 0.04
MAX_ROUGHNESS = 1.3
# Subtracted from the reliability measures, so that the main effects describe a typical series
TYPICAL_NOISE_LEVEL = 0.4
TYPICAL_ROUGHNESS = 0.75
TYPICAL_COHORT_CORRELATION = 0.3
INTERACTION_SCALE = 2


class PooledRegression:
    """The predictors of `logs`, which is (panel, sex, band, year). A year's predictors use no later year."""

    def __init__(self, logs: np.ndarray, age_starts: tuple[float, ...]) -> None:
        self.logs = logs
        self.has_cohort_predecessor = (np.diff(age_starts, prepend=np.nan) == AGE_BAND_WIDTH_YEARS)[:, None]
        bands = np.arange(len(age_starts))
        self.younger_bands = np.maximum(bands - 1, 0)
        older_bands = np.minimum(bands + 1, bands[-1])
        changes = {span: self._compute_mean_change(span) for span in (1, 2, 3, 5, 10)}
        # The ridge penalty shrinks the predicted change towards this one.
        self.prior_change = PRIOR_THREE_YEAR_WEIGHT * changes[3] + PRIOR_TEN_YEAR_WEIGHT * changes[10]
        predictors: list[np.ndarray] = list(changes.values())
        predictors += [changes[span][:, ::-1] for span in (1, 5)]  # the other sex
        for span in (1, 5, 10):
            neighbour_sum: np.ndarray = changes[span][:, :, self.younger_bands] + changes[span][:, :, older_bands]
            predictors.append(neighbour_sum / 2)
        for span in (1, 3, 10):
            predictors.append(changes[span] - _subtract_age_median(changes[span]))
        for span in (1, 3):
            predictors.append(self._get_cohort_change(_lag_years(changes[span], AGE_BAND_WIDTH_YEARS)))
        for span in (1, 5):
            predictors.append(_subtract_age_median(changes[span]) * ~self.has_cohort_predecessor)
        self.predictors = np.stack(predictors, axis=-1)
        self.noise = compute_moving_average(np.abs(changes[1] - _lag_years(changes[1], 1)))
        self.interaction_terms = self._compute_interaction_terms(changes[1])
        band_ago_logs = _lag_years(logs, AGE_BAND_WIDTH_YEARS)
        self.cohort_changes: dict[int, np.ndarray] = {}
        for lead in range(1, DIRECT_HORIZON_YEARS + 1):
            total_change: np.ndarray = _lag_years(logs, AGE_BAND_WIDTH_YEARS - lead) - band_ago_logs
            self.cohort_changes[lead] = self._get_cohort_change(total_change / lead)

    def forecast_logs(self, origins: list[int]) -> np.ndarray:
        """Return the logs of the DIRECT_HORIZON_YEARS years after each origin, from one fit at the first origin."""
        last_years = np.array(origins) - 1
        leads = range(1, DIRECT_HORIZON_YEARS + 1)
        total_changes = [lead * self._predict_mean_changes(last_years, lead) for lead in leads]
        forecasts = self.logs[..., last_years, None] + np.stack(total_changes, axis=-1)
        return np.moveaxis(forecasts, 3, 0)

    def _predict_mean_changes(self, last_years: np.ndarray, lead: int) -> np.ndarray:
        last_year = last_years[0]
        training_years = np.arange(FIRST_TRAINING_YEAR_INDEX, last_year - lead + 1)
        if not len(training_years):
            return self.prior_change[..., last_years]
        shape = (*self.logs.shape[:3], len(training_years))
        sampled_rows = np.sort(np.random.default_rng(0).permutation(np.prod(shape))[:MAX_TRAINING_ROWS])
        *series_index, year_index = np.unravel_index(sampled_rows, shape)
        start_years = training_years[year_index]
        start_index = (*series_index, start_years)
        end_index = (*series_index, start_years + lead)
        total_changes: np.ndarray = self.logs[end_index] - self.logs[start_index]
        targets: np.ndarray = total_changes / lead - self.prior_change[start_index]
        weights: np.ndarray = ROW_DECAY_PER_YEAR ** (last_year - start_years)
        weights /= np.sqrt(self.noise[start_index] + NOISE_FLOOR)
        design_matrix = self._build_design_matrix(start_index, lead)
        coefficients = _fit_least_absolute_deviations(design_matrix, targets, weights / weights.mean())
        query_matrix = self._build_design_matrix(np.s_[:, :, :, last_years], lead)
        return self.prior_change[..., last_years] + query_matrix @ coefficients

    def _build_design_matrix(self, index: tuple, lead: int) -> np.ndarray:
        cohort_change = self.cohort_changes[lead]
        cohort_predictors = np.stack([cohort_change[index], cohort_change[:, ::-1][index]], axis=-1)
        predictors = np.concatenate([self.predictors[index], cohort_predictors], axis=-1)
        return (self.interaction_terms[index][..., None] * predictors[..., None, :]).reshape(*predictors.shape[:-1], -1)

    def _compute_interaction_terms(self, yearly_change: np.ndarray) -> np.ndarray:
        """Return 1 for the main effects, and the centred noise level, roughness and cohort correlation."""
        noise_level = self.noise / (self.noise + NOISE_HALF_SATURATION)
        long_lag_noise = compute_moving_average(np.abs(yearly_change - _lag_years(yearly_change, 3)))
        roughness = np.minimum(self.noise / (long_lag_noise + 1e-9), MAX_ROUGHNESS)
        band_change = _subtract_age_median(yearly_change)
        cohort_change = self._get_cohort_change(_lag_years(yearly_change, AGE_BAND_WIDTH_YEARS))
        products: np.ndarray = band_change * cohort_change
        squares: np.ndarray = np.square(band_change) + np.square(cohort_change)
        covariance = compute_moving_average(products.mean((1, 2), keepdims=True))
        total_variance = compute_moving_average(squares.mean((1, 2), keepdims=True))
        cohort_correlation = 2 * covariance / (total_variance + 1e-12)
        measures = np.stack(np.broadcast_arrays(noise_level, roughness, cohort_correlation), axis=-1)
        measures -= [TYPICAL_NOISE_LEVEL, TYPICAL_ROUGHNESS, TYPICAL_COHORT_CORRELATION]
        return np.insert(INTERACTION_SCALE * measures, 0, 1, axis=-1)

    def _compute_mean_change(self, span: int) -> np.ndarray:
        return (self.logs - _lag_years(self.logs, span)) / np.clip(np.arange(self.logs.shape[-1]), 1, span)

    def _get_cohort_change(self, change: np.ndarray) -> np.ndarray:
        """Return the age-specific part of `change` in the band below, or zero where that band is not adjacent."""
        return _subtract_age_median(change)[:, :, self.younger_bands] * self.has_cohort_predecessor


def _fit_least_absolute_deviations(design_matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return ridge-penalised least-absolute-deviations coefficients, by iteratively reweighted ridge regression."""
    scale = float(np.median(np.abs(targets))) + 1e-6
    penalty_matrix: np.ndarray = RIDGE_PENALTY * scale * np.eye(design_matrix.shape[1])
    residuals = targets
    for _ in range(REWEIGHTING_ITERATION_COUNT):
        row_weights = weights / np.maximum(np.abs(residuals), MIN_RELATIVE_RESIDUAL * scale)
        root_weights = np.sqrt(row_weights)
        weighted_matrix = design_matrix * root_weights[:, None]
        gram_matrix: np.ndarray = weighted_matrix.T @ weighted_matrix
        moments: np.ndarray = (targets * root_weights) @ weighted_matrix
        coefficients = np.linalg.solve(gram_matrix + penalty_matrix, moments)
        residuals = targets - design_matrix @ coefficients
    return coefficients


def _lag_years(values: np.ndarray, lag: int) -> np.ndarray:
    """Shift `values` later by `lag` years, repeating the first year."""
    return values[..., np.maximum(np.arange(values.shape[-1]) - lag, 0)]


def _subtract_age_median(change: np.ndarray) -> np.ndarray:
    """Remove the change that is common to all age bands."""
    return change - np.median(change, axis=2, keepdims=True)
