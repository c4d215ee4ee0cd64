"""The tables from which a reader can compute an absolute risk: coefficients and baseline hazards."""

from collections import defaultdict

import numpy as np
import polars as pl

from analytics.run_history import RunRecord
from models.risk.absolute_risk import (
    LOG_RATE_RANGE,
    MIN_EVENT_COUNT,
    PRIOR_SCALES,
    HazardModel,
    IncidenceAdjustment,
    Population,
)
from models.risk.risk_model import RiskModel, TreeScorer
from models.risk.terms import TRANSFORMS
from warehouse.results.absolute_risk import BaselineHazard, HazardCoefficient, RiskCoefficient
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

AGE_STEP_YEARS = 5  # the table's first and last ages are multiples of this
TRAINING_PERSONS_QUERY = """
    select feature, count(distinct person_id)
    from marts.features inner join marts.cohort using (cohort, set_id, person_id)
    where cohort = ? and split = 'train' group by feature
"""


def record_coefficients(
    study: StudyDirectory, run: RunWriter, training_run: RunRecord, model: RiskModel, catalog: pl.DataFrame
) -> None:
    """Write the terms whose sum is the log relative risk, and record in the run whether they are the whole of it."""
    metadata = model.metadata
    person_counts = count_training_persons(study, training_run, model)
    titles = dict(catalog.select("feature", "title").rows())

    def describe_transform(feature: str | None, transform: str) -> str:
        if "z-score" not in TRANSFORMS[transform] and transform != "z_score":
            return TRANSFORMS[transform]
        scale = metadata.numeric_scales[str(feature)]
        value = f"clip(value, {scale.minimum:g}, {scale.maximum:g})"
        z_score = f"({value} - {scale.mean:g}) / {scale.standard_deviation:g}"
        formula = z_score if transform == "z_score" else TRANSFORMS[transform].replace("z-score", z_score)
        return f"{formula}, or 0 if missing"

    rows = []
    for term in model.list_terms():
        # A term of the covariates alone cancels, because the reference person has the same covariates.
        if not (feature := term.feature or term.other_feature):
            continue
        factors = [(term.feature, term.transform)]
        factors += [(term.other_feature, term.other_transform)] if term.other_transform else []
        descriptions = [
            describe_transform(name, transform) + (f", for {name}" if name not in (None, feature) else "")
            for name, transform in factors
        ]
        rows.append(
            {
                "model": training_run.model,
                "feature": feature,
                "title": titles.get(feature),
                "term": " x ".join(f"[{text}]" for text in descriptions) if len(factors) > 1 else descriptions[0],
                "coefficient": metadata.calibration_slope * term.coefficient,
                "persons": person_counts.get(feature),
            }
        )
    run.write(RiskCoefficient, rows)
    scorer = model.scorer
    run.metadata["scorer"] = "trees" if isinstance(scorer, TreeScorer) else "network" if scorer.layers else "regression"


def record_hazards(run: RunWriter, model_name: str, hazards: HazardModel, population: Population, years: float) -> None:
    """Write the baseline rates at the ages that `population` has within `years`, and the terms that multiply them."""
    # The few youngest and oldest people are left out, so that the table's range describes no small group.
    tail_fraction = min(0.5, MIN_EVENT_COUNT / len(population.age))
    youngest, oldest = np.quantile(population.age, [tail_fraction, 1 - tail_fraction])
    first_age, last_age = np.floor(youngest / AGE_STEP_YEARS), np.ceil((oldest + years) / AGE_STEP_YEARS)
    ages = np.arange(first_age * AGE_STEP_YEARS, last_age * AGE_STEP_YEARS + 1).astype(int)
    for sex in ("F", "M"):
        outcome_rates, death_rates = hazards.predict_baseline_rates(ages, np.full(len(ages), sex == "M")).T
        rates = {"outcome_rate": outcome_rates, "death_rate": death_rates * hazards.has_deaths}
        run.write(BaselineHazard, pl.DataFrame({"model": model_name, "sex": sex, "age": ages, **rates}))
    coefficients = dict(zip(PRIOR_SCALES, hazards.coefficients.tolist(), strict=True))
    terms = [(formula, *coefficients[name]) for name, formula in hazards.basis.describe_terms().items()]
    terms += _list_adjustment_terms(hazards.adjustment) if hazards.adjustment else []
    table = pl.DataFrame(terms, ["term", "outcome_coefficient", "death_coefficient"], orient="row")
    table = table.filter((pl.col("outcome_coefficient") != 0) | (pl.col("death_coefficient") != 0))
    run.write(HazardCoefficient, table.with_row_index("position", 1).with_columns(model=pl.lit(model_name)))


def count_training_persons(study: StudyDirectory, training_run: RunRecord, model: RiskModel) -> dict[str, int]:
    """Return how many training people have each feature of `model`, as far as the marts hold them."""
    if training_run.metadata.get("imported") or "features" not in _list_marts(study):
        return {}
    counts = dict(study.query_dataframe(TRAINING_PERSONS_QUERY, [training_run.cohort]).rows())
    return {feature: counts[feature] for feature in model.metadata.features if feature in counts}


def rank_features(model: RiskModel) -> list[str]:
    """Return the features of `model`, from the largest sum of absolute coefficients to the smallest."""
    totals: defaultdict[str | None, float] = defaultdict(float)
    for term in model.list_terms():
        totals[term.feature] += abs(term.coefficient)
    return sorted(model.metadata.features, key=lambda feature: -totals[feature])


def _list_marts(study: StudyDirectory) -> pl.Series:
    """A study of format 1 that has not been built again has no table `features`."""
    return study.query_dataframe("select table_name from duckdb_tables() where schema_name = 'marts'")["table_name"]


def _list_adjustment_terms(adjustment: IncidenceAdjustment) -> list[tuple[str, float, float]]:
    """Return an indicator and its two coefficients for each year ahead, sex and age band."""
    edges = adjustment.age_band_edges
    log_multipliers = np.log(adjustment.multipliers[:, :, 1:-1].clip(np.exp(LOG_RATE_RANGE[0])))
    return [
        (
            f"({year} <= t < {year + 1}) * (male == {sex}) * ({edges[band]:g} <= a < {edges[band + 1]:g})",
            float(value),
            0.0,
        )
        for (year, sex, band), value in np.ndenumerate(log_multipliers)
    ]
