"""The features that raise each person's absolute risk most."""

from dataclasses import replace

import numpy as np
import polars as pl

from analytics.risk.members import Members
from models.risk.absolute_risk import HazardModel, Population
from models.risk.risk_model import RiskModel

DRIVERS_PER_PERSON = 3


def compute_drivers(
    members: Members, model: RiskModel, population: Population, hazards: HazardModel, years: float, risks: np.ndarray
) -> pl.DataFrame:
    """Return each person's top factors, ranked by how far the risk falls when the factor has its reference value."""
    effects = model.compute_feature_effects(members.build_model_predictors(model.metadata)).tocoo()
    entries = (
        pl.DataFrame({"row": effects.row, "column": effects.col, "effect": effects.data})
        .filter(pl.col("effect") > 0)
        .filter(pl.col("effect").rank("ordinal", descending=True).over("row") <= DRIVERS_PER_PERSON)
    )
    rows = entries["row"].to_numpy()
    people = population[rows]
    unexposed = replace(people, log_relative_risk=people.log_relative_risk - entries["effect"].to_numpy())
    drivers = pl.DataFrame(
        {
            "person_id": members.rows["person_id"].gather(rows),
            "feature": pl.Series(model.metadata.features, dtype=pl.String).gather(entries["column"]),
            "added_risk": risks[rows] - hazards.predict_risk(unexposed, years),
        }
    )
    rank = pl.col("added_risk").rank("ordinal", descending=True).over("person_id")
    return drivers.filter(pl.col("added_risk") > 0).with_columns(rank=rank)
