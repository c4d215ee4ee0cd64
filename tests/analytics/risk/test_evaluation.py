"""Subgroups and cross-validation, on matched sets that are built in memory."""

from datetime import date
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from analytics import UserError
from analytics.risk import cross_validation
from analytics.risk.members import Members
from analytics.risk.subgroups import MIN_SUBGROUP_CASES, list_subgroups
from analytics.risk.variables import encode_adjustment, resolve_variable


def create_rows(seed, set_count):
    """Return sets of three whose members differ in age. Controls repeat among sets, within each split."""
    rng = np.random.default_rng(seed)
    splits = rng.choice(3, set_count, p=[0.7, 0.1, 0.2])
    sets = pl.DataFrame(
        {
            "set_id": [f"{index:04}" for index in range(set_count)],
            "split": np.array(["train", "validation", "test"])[splits],
            "sex": rng.choice(["F", "M"], set_count),
            "index_date": [date(year, 7, 1) for year in rng.integers(2000, 2012, set_count)],
            "age": rng.normal(65, 12, set_count).astype(int),
        }
    )
    rows = sets.join(pl.DataFrame({"position": range(3)}), how="cross", maintain_order="left_right")
    control_ids = pl.format("{}{}-{}", "split", "position", pl.Series(rng.integers(4 * set_count, size=rows.height)))
    return rows.with_columns(
        age=pl.col("age") + pl.col("position"),
        is_case=pl.col("position") == 0,
        person_id=pl.when(position=0).then("set_id").otherwise(control_ids),
    )


@pytest.mark.parametrize("set_count", [25, 45, 90, 600])
def test_subgroups_partition_whole_sets_and_have_enough_cases(set_count):
    rows = create_rows(set_count, set_count)
    subgroups = list(list_subgroups(rows))
    for dimension in ("all", "sex", "age", "period"):
        masks = np.array([each.mask for each in subgroups if each.dimension == dimension]).reshape(-1, set_count, 3)
        assert (masks.sum(axis=0) == 1).all()
        assert (masks == masks[..., :1]).all()
        assert dimension == "sex" or masks[..., 0].sum(axis=1).min() >= MIN_SUBGROUP_CASES
    assert 1 + (set_count > 50) <= len(masks) <= 4


def test_subgroup_names_describe_their_cases():
    rows = create_rows(0, 600)
    cases = {each.name: rows.filter(each.mask).filter("is_case") for each in list_subgroups(rows)}
    assert set(cases["Age 60 to 69"]["age"]) == set(range(60, 70))
    assert set(cases["2000 to 2002"]["index_date"].dt.year()) == {2000, 2001, 2002}
    assert set(cases["Female"]["sex"]) == {"F"}


def test_cross_validation_scores_only_people_that_its_model_never_saw(monkeypatch):
    cohort = Members(create_rows(0, 200), pl.DataFrame(schema={"row": pl.Int32}))
    fitted_people = []

    def refit_model(mask):
        fitted_people.append(set(cohort.rows.filter(mask)["person_id"]))
        return SimpleNamespace(people=fitted_people[-1], fold=len(fitted_people))

    def compute_scores(model, members):
        assert model.people.isdisjoint(members.rows["person_id"])
        return model.fold / 10

    monkeypatch.setattr(cross_validation, "compute_scores", compute_scores)
    rows = cross_validation.compute_out_of_fold_scores(cohort, refit_model, 4, seed=0)
    assert rows.drop("fold", "score").equals(cohort.rows.filter(pl.col("split") != "test"))
    assert rows["score"].to_list() == pytest.approx(list(rows["fold"] / 10))
    assert len(fitted_people) == 4
    assert set().union(*fitted_people) == set(rows["person_id"])


def test_cross_validation_of_too_few_cases_is_refused():
    cohort = Members(create_rows(0, 15), pl.DataFrame(schema={"row": pl.Int32}))
    with pytest.raises(UserError, match="--folds needs 20 cases"):
        cross_validation.compute_out_of_fold_scores(cohort, None, 2, seed=0)


def test_numeric_adjustment_is_spline_with_indicator_of_missing_values():
    values = np.append(np.arange(200.0), np.nan)[:, None]
    columns = encode_adjustment(values, case_count=100, is_linear=False)
    assert np.linalg.matrix_rank(columns) == columns.shape[1] == 4
    assert columns[-1].tolist() == [0, 0, 0, 1]
    np.testing.assert_array_equal(encode_adjustment(values, 100, is_linear=True), columns[:, [0, -1]])
    assert encode_adjustment(values % 2, 100, is_linear=False).shape[1] == 2


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("A11", r"Did you mean drug:A11\? marts"),
        ("care:visit", r"Did you mean care:visits\?"),
        ("icd9:162", "no such feature. The codes of the outcome"),
        ("income", "add it to the setting `covariates`"),
    ],
)
def test_unknown_variable_error_suggests_only_related_features(name, expected_message):
    catalog = pl.DataFrame({"feature": ["drug:A11", "icd9:V62", "care:visits"]})
    with pytest.raises(UserError, match=expected_message):
        resolve_variable(name, catalog, "--exposure")
