import contextlib
import json
import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

from analytics import UserError
from analytics.cli import app
from analytics.report.blocks import HIDDEN, Table
from analytics.report.context import ReportContext
from analytics.report.imaging import build_imaging_section
from analytics.report.plotting import render_svg
from analytics.report.suppression import SuppressionPolicy
from analytics.simulate.images import simulate_images

FAST_OPTIONS = {"backbone": "scratch", "epochs": 1, "explain": 0, "segment": False}


def test_metrics_and_confusion_matrix_match_scikit_learn(trained_study):
    study = trained_study
    rows = study.sql("select *, probabilities['malignant'] as score from image_predictions where split = 'test'")
    actual = dict(study.sql("select metric, value from metrics where split = 'test'").rows())
    assert actual["auroc"] == pytest.approx(metrics.roc_auc_score(rows["label"] == "malignant", rows["score"]))
    assert actual["f1"] == pytest.approx(metrics.f1_score(rows["label"], rows["predicted"], average="macro"))
    assert actual["auroc"] > 0.9
    cells = study.sql("select images from image_confusion where split = 'test' order by label, predicted")
    assert cells["images"].to_list() == metrics.confusion_matrix(rows["label"], rows["predicted"]).ravel().tolist()
    assert study.sql("from image_curves").height == 6 and study.sql("from image_swarm").height == 2
    assert study.sql("select simulated from results.runs").item()


def test_patient_answers_and_class_results_follow_from_image_predictions(trained_study):
    patients = trained_study.sql(
        "select patient_id, label, avg(probabilities['malignant']) as score, count(*) as images "
        "from image_predictions where split = 'test' group by all order by patient_id"
    )
    stored = trained_study.sql(
        "select probabilities['malignant'] as score, predicted from image_patient_predictions "
        "where split = 'test' order by patient_id"
    )
    np.testing.assert_allclose(stored["score"], patients["score"])
    condition = "where split = 'test' and level = 'patient' and label = 'malignant'"
    actual = dict(trained_study.sql(f"select metric, value from image_class_metrics {condition}").rows())
    is_malignant = patients["label"] == "malignant"
    assert actual["sensitivity"] == metrics.recall_score(is_malignant, stored["predicted"] == "malignant")
    assert actual["brier"] == pytest.approx(metrics.brier_score_loss(is_malignant, patients["score"]))
    curve = trained_study.sql(f"select 1 - specificity, sensitivity from image_roc {condition} order by threshold desc")
    assert metrics.auc(*np.vstack([[0, 0], curve.to_numpy()]).T) == pytest.approx(actual["auroc"])
    counts = trained_study.sql("select images, patients from image_counts where split = 'test' and label = 'malignant'")
    assert counts.row(0) == (2 * is_malignant.sum(), is_malignant.sum())


def test_outline_metrics_are_means_over_test_lesions_beside_otsu(trained_study):
    actual = dict(trained_study.sql("select metric, value from metrics where split = 'test'").rows())
    for prefix, table in (("", "image_outlines"), ("otsu_", "image_segmentation")):
        expected = trained_study.sql(
            f"select avg(dice), avg(iou), 0.7 * avg(hd95_pixels) from {table} semi join "
            "(from image_predictions where split = 'test' and label = 'malignant') using (path)"
        )
        assert [actual[prefix + name] for name in ("dice", "iou", "hd95_mm")] == pytest.approx(expected.row(0))
    assert actual["dice"] > 0.7 > actual["otsu_dice"]
    difference = trained_study.sql("select value from image_differences where comparator = 'otsu' and metric = 'dice'")
    assert difference.item() == pytest.approx(actual["dice"] - actual["otsu_dice"])
    assert trained_study.sql("from image_segmenter_curves").height == 6


def test_report_shows_outlines_classes_and_curves(trained_study):
    with trained_study.directory.connect() as connection:
        context = ReportContext(trained_study.directory, connection, SuppressionPolicy(0))
        blocks = {block.title: block for block in build_imaging_section(context, False).blocks}
        context = ReportContext(trained_study.directory, connection, SuppressionPolicy(10))
        suppressed_blocks = build_imaging_section(context, False).blocks
    dice = trained_study.sql("select value from metrics where split = 'test' and metric = 'dice'").item()
    assert blocks["Outline agreement, test patients"].rows[0][1].value == dice
    assert len(blocks["By class, test patients"].rows) == 4
    for title in ("Outlines, sim", "ROC by patient, test patients"):
        assert "<svg" in render_svg(blocks[title])
    tables = {block.title: block for block in suppressed_blocks if isinstance(block, Table)}
    assert set(tables) == {"Performance", "Images and patients"}  # each class has 10 test patients or fewer
    assert [row[2:] for row in tables["Images and patients"].rows if row[0] == "Test"] == [[HIDDEN, HIDDEN]] * 2


def test_predict_command_writes_outlines_sizes_and_overlays(study, capsys, tmp_path):
    arguments = ["--dataset", "clinic", "--masks", tmp_path / "masks", "--overlays", tmp_path / "maps", "--explain", 2]
    with contextlib.chdir(study.root):
        app(["predict", "images", *map(str, arguments)], standalone_mode=False)
    assert "exclude 20 images of 10 patients" in capsys.readouterr().out
    counts = study.sql("select images, shared_patients, shared_images, scored_images from image_transfers").row(0)
    assert counts == (40, 10, 20, 20)
    assert study.sql("select sum(images) from image_confusion where split = 'external'").item() == 20
    assert study.sql("select count(distinct dataset) from image_predictions").item() == 2
    (warning,) = study.sql("select warnings from runs where model = 'predict-images'").item()
    assert "exclude 20 images" in warning
    assert [Image.open(path).size for path in tmp_path.glob("maps/*.png")] == [(224, 224)] * 2
    rows = study.sql("from image_predictions where dataset = 'clinic'")
    masks = np.array([Image.open(tmp_path / "masks" / Path(path).name) for path in rows["path"]]) > 0
    assert masks.shape == (40, 64, 64)
    np.testing.assert_allclose(rows["area_mm2"], masks.sum(axis=(1, 2)) * 0.7**2)
    assert 4 < rows.filter(label="malignant")["diameter_mm"].median() < 9  # the lesions are 4.2 to 8.4 mm wide


def test_unknown_label_stops_scoring_and_unknown_spacing_is_stated(study):
    summary = study.predict_images("renamed", explain=0)
    assert summary.table is None and "--map-label" in str(summary)
    assert "The pixel spacing of 24 images is unknown" in str(summary)
    assert study.sql("from image_predictions where dataset = 'renamed' and area_mm2 is null").height == 24


def test_given_split_is_used_and_its_divided_patients_are_reported(study, tmp_path):
    summary = study.train_image_vit("given", **FAST_OPTIONS)
    assert "13 train, 4 validation, 7 test" in summary.headline
    assert "has 1 patient in more than one part, with 1 test image," in str(summary)
    with pytest.raises(UserError, match="predicts no outlines"):
        study.predict_images("unlabelled", masks=tmp_path / "masks")


def test_exported_model_gives_same_predictions_after_import(study, tmp_path):
    query = "select probabilities['malignant'], area_mm2 from image_predictions where dataset = 'clinic' order by path"
    study.predict_images("clinic", explain=0)
    expected = study.sql(query)
    study.export_model("image-vit", tmp_path / "export")
    (path,) = (tmp_path / "export").iterdir()
    assert b"SIM-0" not in path.read_bytes()
    with pytest.raises(UserError, match="not an empty directory"):
        study.export_model("sim", tmp_path / "export")
    study.import_model(tmp_path / "export", "published")
    summary = study.predict_images("clinic", trained_on="published", explain=0)
    assert study.sql(query).equals(expected) and "An imported model names no patients" in str(summary)
    differences = study.sql("select images, value from image_differences where metric = 'auroc'")
    assert differences.rows() == [(20, 0)]
    assert study.sql("select bool_and(is_current and simulated) from runs").item()
    study.report()
    assert "imported as published" in (study.root / "report.html").read_text()
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match="cannot be read"):
        study.import_model(tmp_path / "export", "truncated")


def test_saved_model_reproduces_predictions_in_moved_study(study):
    query = "select probabilities['benign'] as probability from image_predictions order by path"
    expected = study.sql(query)["probability"]
    metric_count = study.sql("from metrics where split != 'outlined'").height
    summary = study.predict_images("sim", explain=0)
    np.testing.assert_allclose(study.sql(query)["probability"], expected, atol=1e-4)
    assert summary.table is None and study.sql("from metrics where split != 'outlined'").height == metric_count


@pytest.mark.parametrize("is_from_format_1", [False, True])
def test_each_split_of_predictions_reproduces_its_metric(study, is_from_format_1):
    run_id = study.predict_images("clinic", explain=0).run_id
    if is_from_format_1:
        study.sql(
            f"update results.image_predictions set split = 'test' where run_id = '{run_id}';"
            "update results.runs set parent_run_ids = null, inputs = null, builds = null",
            write=True,
        )
    split_sizes = study.sql("select split, count(*) from image_predictions where dataset = 'clinic' group by split")
    assert dict(split_sizes.rows()) == {"external": 20, "shared": 20}
    for split in ("test", "external"):
        rows = study.sql(
            f"select label, probabilities['malignant'] as p from image_predictions where split = '{split}'"
        )
        auroc = study.sql(f"select value from metrics where split = '{split}' and metric = 'auroc'").item()
        assert auroc == pytest.approx(metrics.roc_auc_score(rows["label"] == "malignant", rows["p"]))
    assert study.sql("select bool_and(is_current) from runs").item()


def test_predictions_keep_training_split_after_seed_changes(study, set_vars):
    expected = study.sql("select path, split from image_predictions order by path")
    set_vars(study, seed=1)
    study.build()
    assert not study.sql("select path, split from marts.images where dataset = 'sim' order by path").equals(expected)
    summary = study.predict_images("sim", explain=0)
    assert study.sql("select path, split from image_predictions order by path").equals(expected)
    assert "The model is out of date" in str(summary)
    assert not study.sql("select bool_or(is_current) from image_predictions").item()


def test_retraining_marks_external_results_of_old_model(study):
    old_run_id = study.sql("select run_id from runs").item()
    prediction_run_id = study.predict_images("clinic", explain=0).run_id
    query = "select distinct split, is_current from metrics where split in ('test', 'external')"
    assert dict(study.sql(query).rows()) == {"test": True, "external": True}
    study.train_image_vit("sim", **FAST_OPTIONS)
    new_auroc, old_auroc = study.sql(
        "select value from results.metrics where split = 'test' and metric = 'auroc' order by run_id desc"
    )["value"]
    difference = study.sql("select comparator, value from image_differences where metric = 'auroc'").row(0)
    assert difference == (old_run_id, pytest.approx(new_auroc - old_auroc))
    assert dict(study.sql(query).rows()) == {"test": True, "external": False}
    assert study.sql(f"select parent_run_ids from runs where run_id = '{prediction_run_id}'").row(0) == ([old_run_id],)
    assert re.search(r"predict-images .* out of date", str(study.status()))


def test_only_own_data_set_makes_model_stale(study, tmp_path):
    query = "select is_current from runs"
    study.load_images(simulate_images(tmp_path / "other", 2, seed=3), "other")
    study.unload("images", "outlined")
    assert study.sql(query).item()
    study.unload("images", "sim")
    assert not study.sql(query).item()


def test_segmentation_scores_match_known_values(study):
    run_id = study.predict_images("outlined", explain=0).run_id
    expected = pytest.approx({"dice": 2 * 200 / (600 + 400), "iou": 200 / (600 + 400 - 200)})
    assert study.sql("select dice, iou from image_segmentation where dataset = 'outlined'").to_dicts() == [expected]
    assert (
        dict(study.sql(f"select metric, value from metrics where run_id = '{run_id}' and split = 'outlined'").rows())
        == expected
    )


def test_model_is_independent_of_test_patients(study):
    def train_and_read_model_file():
        run_id = study.train_image_vit("sim", **FAST_OPTIONS | {"segment": True}).run_id
        return (study.directory.saved_models_directory / run_id / "classifier.safetensors").read_bytes()

    expected = train_and_read_model_file()
    with study.directory.connect(write=True) as connection:
        connection.execute("update marts.images set label = 'benign', pixel_spacing_mm = 9 where split = 'test'")
        connection.execute("update marts.images set patient_id = null")
        connection.execute(
            "update raw.image_pixels set pixels = repeat('a', octet_length(pixels))::blob "
            "where (file_id, row_number) in (select file_id, row_number from marts.images where split = 'test')"
        )
    assert train_and_read_model_file() == expected
    assert "may be optimistic" in study.sql("select warnings[1] from runs order by run_id desc limit 1").item()


def test_joint_training_writes_folds_and_all_experiments(study):
    study.train_image_vit(["given", "clinic"], folds=2, experiments=["losses", "ablation", "networks"], **FAST_OPTIONS)
    variant_counts = study.sql("select experiment, count(distinct variant) from image_experiments group by all")
    assert dict(variant_counts.rows()) == {"datasets": 2, "losses": 3, "ablation": 5, "networks": 3}
    assert study.sql("select min(value) from image_experiments where metric = 'peak_memory_mb'").item() > 1
    patients = study.sql(
        "select count(*) as images, count(distinct fold) as folds from image_fold_predictions group by patient_id"
    )
    assert patients["images"].sum() == 64 and patients["folds"].max() == 1
    assert study.sql("from metrics where split = 'cross-validation'").height == 5
    settings = json.loads(study.sql("select settings from runs order by run_id desc limit 1").item())
    assert settings["datasets"] == ["clinic", "given"] and 0 < settings["features_selected"] <= settings["features"]
    assert (settings["pipeline"]["fields"], settings["pipeline"]["generations"]) == ([56], 2)


def test_grid_search_writes_points_and_trains_chosen_architecture(study):
    grid = {
        "GRID_DEPTHS": (1,),
        "GRID_HEAD_COUNTS": (2,),
        "GRID_EMBEDDING_DIMS": (8,),
        "GRID_PARTICLE_COUNTS": (3,),
        "GRID_GENERATION_COUNTS": (4,),
    }
    with patch.multiple("models.imaging.experiments", **grid):
        study.train_image_vit("sim", grid_search=True, **FAST_OPTIONS)
    points = study.sql("select depth, heads, width, particles, generations, chosen from image_grid order by chosen")
    assert points.rows() == [(1, 2, 8, 2, 0, False), (1, 2, 8, 3, 4, True)]
    settings = json.loads(study.sql("select settings from runs order by run_id desc limit 1").item())
    assert settings["network"]["width"] == 8


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        ("benign", {}, "only the class 'benign'"),
        ("unlabelled", {}, "no labels"),
        ("typo", {}, "one of: benign, clinic, given, outlined, renamed, sim, unlabelled"),
        ("sim", {"loss": "dice"}, "--loss with one of"),
        ("sim", {"thresholds": "high"}, "--thresholds with one of"),
        ("sim", {"folds": 1}, "--folds must be 2 or more"),
        ("sim", {"folds": 60}, "rarest class has 35"),
        ("sim", {"experiments": ["all"]}, "--experiment with one of"),
        ("sim", {"grid_search": True}, "--recipe paper"),
    ],
)
def test_invalid_input_raises_user_error_and_stores_no_run(trained_study, dataset, options, message):
    study = trained_study
    with pytest.raises(UserError, match=message):
        study.train_image_vit(dataset, **options)
    assert study.sql("from results.runs").height == 1
