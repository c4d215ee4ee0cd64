"""Candidates and their odds ratios, on a cohort that is built in memory."""

import numpy as np
import polars as pl
import pytest
from statsmodels.discrete.conditional_models import ConditionalLogit

from analytics import UserError
from analytics.risk.candidates import build_candidate_table
from analytics.risk.feature_names import parse_feature_names
from analytics.risk.members import EVENT_COLUMNS, Members
from analytics.risk.odds_ratios import estimate_held_out_odds_ratios

ROW_COUNT = 1500
OVERLAP_GROUPS = [{"icd9:305", "icd9:305.1"}, {"icd9:305", "icd9:305.0"}, {"icd9:496", "icd10:J44"}]


@pytest.fixture
def columns():
    """Each feature's value for each member, with NaN where the member has no row."""
    rng = np.random.default_rng(0)
    tobacco, alcohol, copd = rng.random((3, ROW_COUNT)) < 0.2
    smoking = rng.choice(["never", "former", "current", ""], ROW_COUNT, p=[0.5, 0.2, 0.2, 0.1])
    indicators = {
        "icd9:305": tobacco | alcohol,
        "icd9:305.0": alcohol,
        "icd9:305.1": tobacco,
        "icd10:J44": copd,
        "icd9:496": copd,
        **{f"covariate:smoking={level}": smoking == level for level in ("never", "former", "current")},
    }
    bmi = np.where(rng.random(ROW_COUNT) < 0.3, np.nan, rng.choice([20, 25, 32], ROW_COUNT))
    return {name: np.where(mask, 1, np.nan) for name, mask in indicators.items()} | {"measurement:bmi": bmi}


def build_table(columns, keep=(), is_paper_recipe=False):
    indices = np.arange(ROW_COUNT)
    rows = pl.DataFrame({"set_id": indices // 5, "is_case": indices % 5 == 0, "observed_years": indices % 7 / 1})
    rows = rows.with_columns(
        split=np.where(indices < ROW_COUNT // 2, "train", "test"), index_date=pl.date(2010, 1, 1), birth_year=1950
    ).with_columns(sex=pl.lit("F"), person_id=indices)
    features = pl.DataFrame(columns | {"row": indices}).unpivot(index="row", variable_name="feature").drop_nans()
    cohort = Members(rows, features.with_columns(**dict.fromkeys(EVENT_COLUMNS, pl.lit(None, pl.Int32))))
    catalog = [
        {
            "feature": name,
            "title": name.partition(":")[2],
            "is_numeric": name.startswith("measurement"),
            "overlapping_features": [each for group in OVERLAP_GROUPS if name in group for each in group - {name}],
        }
        for name in columns
    ]
    return cohort, build_candidate_table(cohort, pl.DataFrame(catalog), parse_feature_names(keep), is_paper_recipe)


def test_duplicates_and_reference_levels_are_not_candidates(columns):
    _, table = build_table(columns)
    assert set(columns) - set(table.catalog["feature"]) == {"icd10:J44", "covariate:smoking=never"}


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        (["3051"], {"icd9:305.1"}),
        (["ICD10:j44, measurement:BMI"], {"icd10:J44", "measurement:bmi"}),
        (["covariate:smoking"], {"covariate:smoking=current", "covariate:smoking=former"}),
        (["covariate:smoking=never"], {"covariate:smoking=never"}),
    ],
)
def test_keep_marks_named_features_alone(columns, keep, expected):
    _, table = build_table(columns, keep)
    assert set(table.catalog.filter("kept")["feature"]) == expected


@pytest.mark.parametrize(("name", "expected_message"), [("copd", "neither an ICD-9"), ("305.2", "nobody in the")])
def test_keep_of_unknown_feature_raises(columns, name, expected_message):
    with pytest.raises(UserError, match=expected_message):
        build_table(columns, [name])


def test_paper_recipe_has_icd9_categories_alone(columns):
    _, table = build_table(columns, is_paper_recipe=True)
    assert table.catalog["feature"].to_list() == ["icd9:305", "icd9:496"]


def test_held_out_values_do_not_change_candidates_or_training_values(columns):
    is_training = np.arange(ROW_COUNT) < ROW_COUNT // 2
    _, expected = build_table(columns)
    changed_columns = {name: np.where(is_training, values, np.nan) for name, values in columns.items()}
    for name in ("measurement:bmi", "icd10:J44", "covariate:smoking=current"):
        changed_columns[name][~is_training] = 90
    _, actual = build_table(changed_columns | {"icd9:999": np.where(is_training, np.nan, 1)})
    assert actual.catalog.equals(expected.catalog)
    assert np.array_equal(actual.values[is_training].toarray(), expected.values[is_training].toarray())


def test_odds_ratios_of_numeric_and_categorical_features_match_statsmodels(columns):
    cohort, table = build_table(columns)
    estimates = estimate_held_out_odds_ratios(cohort, table, np.zeros(table.catalog.height, bool))
    actual = dict(zip(table.catalog["title"], estimates["odds_ratio"], strict=True))
    is_test = cohort.get_split_mask("test")

    def fit_reference(*predictors):
        x = np.column_stack([*predictors, cohort.rows["observed_years"]])[is_test]
        model = ConditionalLogit(cohort.is_case[is_test].astype(int), x, groups=cohort.set_ids[is_test])
        return np.exp(model.fit(method="newton", disp=False).params[0])

    bmi = columns["measurement:bmi"]
    assert actual["bmi, per 5"] == pytest.approx(fit_reference(np.nan_to_num(bmi) / 5, np.isnan(bmi)), rel=1e-4)
    is_current, is_never = (columns[f"covariate:smoking={level}"] == 1 for level in ("current", "never"))
    expected = fit_reference(is_current, ~is_current & ~is_never)
    assert actual["smoking=current, against never"] == pytest.approx(expected, rel=1e-4)
