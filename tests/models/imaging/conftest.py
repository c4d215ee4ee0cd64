import pytest

from models.imaging.serialization import ModelMetadata, load_classifier, serialize_classifier
from tests.models.imaging.simulated_examples import CPU, SMALL_RECIPE, fit_classifier


@pytest.fixture(scope="session")
def classifier(copy_cached_directory):
    """A classifier of simulated scans with a ViT-UNet, which is trained once for all workers."""

    def save_classifier(directory):
        directory.mkdir()
        content = serialize_classifier(fit_classifier(SMALL_RECIPE), ModelMetadata(["benign", "malignant"]))
        (directory / "model").write_bytes(content)

    return load_classifier(copy_cached_directory("image-classifier", save_classifier) / "model", CPU)[0]
