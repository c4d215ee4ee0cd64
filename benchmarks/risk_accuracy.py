"""The test AUROC of the risk models in each simulated world, beside the true model, a tuned LASSO and a tuned XGBoost.

    python -m benchmarks.risk_accuracy [--seeds N] [WORLD]...

The studies are built on first use, and kept in benchmarks/.work.
"""

import argparse
import json
import shutil
import sys
from itertools import product
from typing import get_args

import numpy as np
import polars as pl
import xgboost
from glmnet import LogNet
from scipy import sparse
from sklearn.metrics import roc_auc_score

from analytics import Study
from analytics.risk.members import Members, read_cohort, read_feature_catalog
from analytics.risk.options import WorldName
from analytics.simulate.claims_truth import compute_true_scores
from benchmarks.harness import WORK_DIRECTORY
from models.risk.features import encode_covariates
from models.risk.linear_model import compute_variances

WEAK_WORLDS = ("weak", "mixed")
WEAK_WORLD_PERSON_COUNT = 150_000
PERSON_COUNT = 60_000
MODELS = ("risk-logistic", "risk-dnn")
XGBOOST_DEPTHS = {False: (2, 4), True: (2, 4)}  # by whether the inputs have timing and counts
XGBOOST_PARAMETERS = {
    "objective": "binary:logistic",
    "eta": 0.1,
    "subsample": 0.8,
    "colsample_bytree": 0.5,
    "min_child_weight": 5,
    "lambda": 10,
    "max_bin": 32,
    "nthread": 1,
}


def ensure_study(world: WorldName, seed: int) -> Study:
    """Return a built study of `world`. Of its claims files, only persons.csv and truth.json are kept."""
    directory = WORK_DIRECTORY / f"world-{world}-{seed}"
    empty_directory = WORK_DIRECTORY / "world-template"
    if not empty_directory.exists():
        Study.init(empty_directory, covariates="smoking").build()
    if not (directory / "truth.json").exists():
        shutil.rmtree(directory, ignore_errors=True)
        study = Study(shutil.copytree(empty_directory, directory))
        person_count = WEAK_WORLD_PERSON_COUNT if world in WEAK_WORLDS else PERSON_COUNT
        Study.simulate(directory / "claims", person_count, seed, world=world)
        study.load_claims(directory / "claims")
        study.build()
        for name in ("persons.csv", "truth.json"):
            (directory / "claims" / name).rename(directory / name)
        shutil.rmtree(directory / "claims")
    return Study(directory)


def evaluate_study(study: Study) -> dict[str, float]:
    """Return each model's test AUROC, and the counts of factors."""
    truth = json.loads((study.root / "truth.json").read_text())
    cohort = read_cohort(study.directory, "main")
    catalog = read_feature_catalog(study.directory, "main")
    test_mask = cohort.get_split_mask("test")
    scores = {
        "True model": compute_true_scores(truth, add_care_use(study, cohort), cohort.rows.height),
        "LASSO": score_with_lasso(cohort, catalog),
        "XGBoost": score_with_xgboost(cohort, catalog),
    }
    results = {name: roc_auc_score(cohort.is_case[test_mask], values[test_mask]) for name, values in scores.items()}
    for model in MODELS:
        results[model] = study.train_risk(model).table.filter(metric="auroc")["value"].item()
    # A feature is no false discovery if it describes the same events as a planted one.
    planted_features = [feature for term in truth["true_model"] for feature in term["features"]]
    overlaps = catalog.filter(pl.col("feature").is_in(planted_features))["overlapping_features"].drop_nulls()
    factors = set(study.sql("select feature from factors where selected")["feature"])
    return results | {"Factors": len(factors), "Not planted": len(factors.difference(planted_features, *overlaps))}


def add_care_use(study: Study, cohort: Members) -> pl.DataFrame:
    """Return the cohort's features and the use of care, a confounder that only the true model sees."""
    persons = pl.read_csv(study.root / "persons.csv")
    if "care_use" not in persons.columns:
        return cohort.features
    members = cohort.rows.with_row_index("row").join(persons, on="person_id")
    levels = members.select("row", feature=pl.format("covariate:care_use={}", "care_use"), value=1.0)
    return pl.concat([cohort.features, levels], how="diagonal_relaxed")


def build_peer_inputs(cohort: Members, catalog: pl.DataFrame, has_details: bool) -> sparse.csr_array:
    """Return an indicator of each code or, with `has_details`, its timing and count; and the numeric predictors."""
    binary_features, numeric_features = (sorted(catalog.filter(is_numeric=flag)["feature"]) for flag in (False, True))
    predictors = cohort.build_predictors(binary_features, numeric_features)
    events = predictors.events
    values = predictors.numeric_values
    means = np.nanmean(values[cohort.get_split_mask("train")], axis=0)
    dense_columns = [encode_covariates(predictors, False), np.nan_to_num(values - means), np.isnan(values)]
    blocks = [events.years_before, events.event_counts, events.days_since_last]
    blocks = blocks if has_details else [events.years_before.sign()]
    return sparse.hstack([*blocks, sparse.csr_array(np.hstack(dense_columns))], format="csr", dtype=float)


def score_with_lasso(cohort: Members, catalog: pl.DataFrame) -> np.ndarray:
    """Choose glmnet's penalty, and whether it standardizes the codes, on the validation split."""
    x = build_peer_inputs(cohort, catalog, has_details=False)
    training_mask = cohort.get_split_mask("train")
    x = x[:, x[training_mask].count_nonzero(axis=0) > 1]
    scales = np.sqrt(compute_variances(x[training_mask]))
    is_binary = abs(x).max(axis=0).toarray() == 1
    candidates = []
    for column_scales in (scales, np.where(is_binary, 0.25, scales)):
        scaled_x = x @ sparse.diags_array(1 / column_scales)
        model = LogNet(standardize=False, nlambda=40, lambda_min_ratio=0.01)
        model.fit(scaled_x[training_mask].tocsc(), cohort.is_case[training_mask].astype(float))
        candidates += list((scaled_x @ model.coefs_.T + model.intercepts_).T)
    return choose_on_validation(cohort, candidates)


def score_with_xgboost(cohort: Members, catalog: pl.DataFrame) -> np.ndarray:
    """Choose the inputs, the depth and the number of rounds on the validation split."""
    candidates = []
    for has_details, depths in XGBOOST_DEPTHS.items():
        x = build_peer_inputs(cohort, catalog, has_details)
        training, validation = (
            xgboost.DMatrix(x[mask], cohort.is_case[mask])
            for mask in map(cohort.get_split_mask, ("train", "validation"))
        )
        for depth in depths:
            parameters = XGBOOST_PARAMETERS | {"max_depth": depth}
            booster = xgboost.train(
                parameters, training, 3000, evals=[(validation, "loss")], early_stopping_rounds=40, verbose_eval=False
            )
            candidates.append(booster[: booster.best_iteration + 1].predict(xgboost.DMatrix(x), output_margin=True))
    return choose_on_validation(cohort, candidates)


def choose_on_validation(cohort: Members, candidates: list[np.ndarray]) -> np.ndarray:
    """Return the log odds among `candidates` that have the least cross-entropy on the validation split."""
    mask = cohort.get_split_mask("validation")
    signs = np.where(cohort.is_case[mask], -1, 1)
    return min(candidates, key=lambda log_odds: np.logaddexp(0, signs * log_odds[mask]).mean())


def print_table(results: pl.DataFrame) -> None:
    """Print the mean of each column by world, and the standard error of the network's lead over the better peer."""
    lead = pl.col("risk-dnn") - pl.when(pl.mean("LASSO") > pl.mean("XGBoost")).then("LASSO").otherwise("XGBoost")
    table = results.group_by("World", maintain_order=True).agg(
        pl.exclude("Seed").mean(), **{"Lead": lead.mean(), "Its standard error": lead.std() / pl.len().sqrt()}
    )
    with pl.Config(tbl_formatting="MARKDOWN", tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", choices=get_args(WorldName))
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    rows = []
    for world, seed in product(arguments.worlds or get_args(WorldName), range(arguments.seeds)):
        rows.append({"World": world, "Seed": seed} | evaluate_study(ensure_study(world, seed)))
        print(json.dumps(rows[-1]), file=sys.stderr, flush=True)
    print_table(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
