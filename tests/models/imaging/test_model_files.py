import json
import zipfile
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from analytics.simulate.images import simulate_images
from models.errors import DataError
from models.imaging.backbones import BackboneConfig, create_backbone, create_untrained_vit
from models.imaging.examples import SourceImage
from models.imaging.migration import convert_to_format_1_fields
from models.imaging.recipes import LESION_RECIPE
from models.imaging.serialization import FORMAT_VERSION, ModelMetadata, load_classifier, serialize_classifier
from tests.models.imaging.simulated_examples import (
    CPU,
    fit_classifier,
    predict_probabilities,
    simulate_examples,
)

FORMAT_1_ARCHIVE = Path(__file__).parents[2] / "stored_studies" / "format-1.zip"


def convert_lists(fields):
    return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


@pytest.fixture
def format_1_model_path(tmp_path):
    with zipfile.ZipFile(FORMAT_1_ARCHIVE) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("classifier.safetensors"))
        return archive.extract(name, tmp_path)


def test_saved_model_loads_without_its_pretrained_directory(tmp_path):
    model_args = {"embed_dim": 24, "depth": 3, "num_heads": 2, "patch_size": 8, "qk_norm": True}
    pretrained = timm.create_model("vit_tiny_patch16_224", **model_args)
    timm.models._hub.save_for_hf(pretrained, tmp_path / "vit", model_args=model_args, safe_serialization=True)
    recipe = replace(
        LESION_RECIPE,
        framing="lesion",
        backbone=str(tmp_path / "vit"),
        depth=2,
        epochs=1,
        generation_count=0,
        segmenter_epochs=1,
        view_count=1,
    )
    assert torch.equal(create_backbone(recipe)[0].blocks[1].mlp.fc1.weight, pretrained.blocks[1].mlp.fc1.weight)
    original = fit_classifier(recipe, 16)
    (tmp_path / "model").write_bytes(serialize_classifier(original, ModelMetadata(["a", "b"])))
    (tmp_path / "vit").rename(tmp_path / "moved")
    loaded, metadata = load_classifier(tmp_path / "model", CPU)
    images = simulate_examples(6, 3).images
    assert metadata.classes == ["a", "b"] and len(loaded.networks) == 3
    np.testing.assert_allclose(
        predict_probabilities(loaded, images), predict_probabilities(original, images), atol=1e-12
    )


def test_format_1_model_reproduces_its_stored_predictions(format_1_model_path, tmp_path):
    with zipfile.ZipFile(FORMAT_1_ARCHIVE) as archive:
        database_path = archive.extract("warehouse.duckdb", tmp_path)
    with duckdb.connect(database_path, read_only=True) as connection:
        rows = connection.sql("select path, probabilities['malignant'] from results.image_predictions").fetchall()
    paths, expected = zip(*rows, strict=True)
    image_directory = simulate_images(tmp_path / "images", patients=30).parent  # the archive's images
    images = [SourceImage(np.asarray(Image.open(image_directory / path))[..., None], 0.5) for path in paths]
    migrated, metadata = load_classifier(format_1_model_path, CPU)
    assert metadata.classes == ["benign", "malignant"] and len(images) == 60
    np.testing.assert_allclose(predict_probabilities(migrated, images)[:, 1], expected, atol=1e-5)


def test_run_settings_keep_format_1_field_names(format_1_model_path):
    with safe_open(format_1_model_path, "pt") as file:
        expected = json.loads(file.metadata()["classifier"])
    migrated, _ = load_classifier(format_1_model_path, CPU)
    assert convert_to_format_1_fields(migrated.recipe).items() >= convert_lists(expected["recipe"]).items()
    assert convert_to_format_1_fields(migrated.networks[0].config).items() >= convert_lists(expected["shape"]).items()


def test_newer_model_format_is_rejected_with_remedy(tmp_path):
    header = json.dumps({"format_version": FORMAT_VERSION + 1})
    save_file({"tensor": torch.zeros(1)}, tmp_path / "model", {"classifier": header})
    with pytest.raises(DataError, match=f"has format {FORMAT_VERSION + 1}.*Upgrade Epimart"):
        load_classifier(tmp_path / "model", CPU)


def test_invalid_model_files_and_architecture_names_are_rejected(tmp_path):
    torch.save({"weights": torch.zeros(1)}, tmp_path / "pickled")
    save_file({"mean": torch.zeros(1)}, tmp_path / "empty_header", {"classifier": json.dumps({})})
    for name in ("pickled", "empty_header", "missing"):
        with pytest.raises(DataError, match="cannot be read"):
            load_classifier(tmp_path / name, CPU)
    with pytest.raises(DataError, match="no architecture"):
        create_untrained_vit(BackboneConfig("local-dir:.", 16, 16, 1, 1), 4)


def test_unavailable_pretrained_weights_raise_error_with_remedy(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(DataError, match=r"could not be downloaded.*--backbone DIRECTORY.*--backbone scratch"):
        create_backbone(LESION_RECIPE)
    with pytest.raises(DataError, match="does not contain a timm model"):
        create_backbone(replace(LESION_RECIPE, backbone=str(tmp_path)))
    with pytest.raises(DataError, match="neither a timm model nor a directory"):
        create_backbone(replace(LESION_RECIPE, backbone="vit_typo"))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header, tensors: tensors["intercepts"].fill_(torch.nan), "NaN"),
        (lambda header, tensors: tensors.pop("0.pooling_logits"), "pooling_logits"),
        (lambda header, tensors: tensors["thresholds"].zero_(), "positive threshold"),
        (lambda header, tensors: header["backbone"].update(embedding_dim=2**16), "cannot be read"),
        (lambda header, tensors: header["recipe"].update(image_size=10**6), "out of range"),
        (lambda header, tensors: header["metadata"].update(classes=[1, 2]), "metadata.classes"),
        (lambda header, tensors: header["backbone"].update(model_args={"checkpoint_path": "a"}), "no argument"),
    ],
)
def test_edited_model_file_is_rejected_with_cause(format_1_model_path, tmp_path, edit, message):
    path = tmp_path / "model"
    path.write_bytes(serialize_classifier(*load_classifier(format_1_model_path, CPU)))
    with safe_open(path, "pt") as file:
        header, tensors = json.loads(file.metadata()["classifier"]), load_file(path)
    edit(header, tensors)
    save_file(tensors, tmp_path / "edited", {"classifier": json.dumps(header)})
    with pytest.raises(DataError, match=message):
        load_classifier(tmp_path / "edited", CPU)
