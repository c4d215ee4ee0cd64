"""The raw table of GBD estimates."""

from warehouse.files.kinds import FileKind

STANDARD_ERROR_PATTERN = "se|standard_error|std_?err(or)?"
# The columns that format 1 lacks. warehouse/loaders/gbd/reshaping.py writes those whose header starts with `epimart`.
ADDED_COLUMNS = {
    "sex_id": "sex_id",
    "age_id": "age_id age_group_id",
    "metric_id": "metric_id",
    "population_group_id": "population_group_id",
    "standard_error": STANDARD_ERROR_PATTERN,
    "layout": "epimart_layout",
    "multiplier": "epimart_multiplier",
    "is_subtotal": "epimart_subtotal",
}

ESTIMATES = FileKind(
    "gbd",
    required={
        "measure": "measure_name measure",
        "location": "location_name location",
        "sex": "sex_name sex_label sex",
        "age": "age_name age_group_name age age_group",
        "year": "year year_id year_start",
        "value": "val value mean",
    },
    optional={
        "measure_id": "measure_id",
        "metric": "metric_name metric",
        "cause": "cause_name cause cause_of_death_or_injury",
        "risk": "rei_name rei risk_factor risk",
        "location_id": "location_id",
        "year_end": "year_end",
        "lower": "lower lower_bound",
        "upper": "upper upper_bound",
        "scenario": "scenario_name",
        "population_group": "population_group_name population_group",
        **ADDED_COLUMNS,
    },
    constant_columns=("round",),
)


def build_ddl() -> list[str]:
    additions = [f"alter table raw.gbd add column if not exists {name} varchar" for name in ADDED_COLUMNS]
    return [ESTIMATES.build_ddl(), *additions]
