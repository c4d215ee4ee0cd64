"""Images: swarm feature selection, ViT inference, training beside a busy process, and cutting nodules from DICOM."""

import copy
import importlib
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import make_classification
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import Comparison, measure_time, run_program
from models.devices import choose_device
from models.imaging.backbones import create_backbone
from models.imaging.feature_selection import SELECTION_THRESHOLD, SIZE_PENALTY, START_COORDINATE, select_features
from models.imaging.network import Network, extract_features
from models.imaging.progress import ignore_progress
from models.imaging.recipes import WHOLE_RECIPE, Recipe
from models.imaging.svm import SvmDataset, SvmHyperparameters
from models.swarm import minimize_cost

# The sizes of a default run on LIDC-IDRI.
TRAINING_IMAGE_COUNT = 880
VALIDATION_IMAGE_COUNT = 190
FEATURE_COUNT = 1152

MAX_BUSY_SLOWDOWN = 2.5


def benchmark_feature_selection(work_directory: Path) -> Iterator[Comparison]:
    """Select from simulated features at the size of a default LIDC run."""
    image_count = TRAINING_IMAGE_COUNT + VALIDATION_IMAGE_COUNT
    features, labels = make_classification(
        image_count, FEATURE_COUNT, n_informative=20, n_redundant=600, flip_y=0.1, random_state=0
    )
    training_features, validation_features = np.split(scale(features).astype(np.float32), [TRAINING_IMAGE_COUNT])
    training_labels, validation_labels = np.split(labels, [TRAINING_IMAGE_COUNT])
    dataset = SvmDataset(training_features, training_labels, validation_features, validation_labels)
    hyperparameters = SvmHyperparameters("rbf", 1.0, 0.3)
    recipe = Recipe(particle_count=10, generation_count=10)

    def compute_reference_cost(mask: np.ndarray) -> float:
        training, validation = training_features[:, mask], validation_features[:, mask]
        gamma = hyperparameters.gamma / mask.sum()
        svc = SVC(C=hyperparameters.c, kernel="precomputed").fit(rbf_kernel(training, gamma=gamma), training_labels)
        return 1 - svc.score(rbf_kernel(validation, training, gamma), validation_labels) + SIZE_PENALTY * mask.mean()

    def run_reference_swarm(pool: ThreadPoolExecutor) -> float:
        return minimize_cost(
            lambda positions: np.array(list(pool.map(compute_reference_cost, positions > SELECTION_THRESHOLD))),
            np.zeros(FEATURE_COUNT),
            np.ones(FEATURE_COUNT),
            seed=0,
            particles=recipe.particle_count,
            generations=recipe.generation_count,
            start=np.full(FEATURE_COUNT, START_COORDINATE),
        ).cost

    # The warm-up imports pyswarms, so that neither timing includes the import.
    select_features(dataset, hyperparameters, replace(recipe, generation_count=1), 0, ignore_progress)
    timing = measure_time(lambda: select_features(dataset, hyperparameters, recipe, 0, ignore_progress)[1].cost)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool, threadpool_limits(1, "blas"):
        peer_timing = measure_time(lambda: run_reference_swarm(pool))
    evidence = f"best validation costs of {timing.answer:.4f} and {peer_timing.answer:.4f}"
    results_agree = abs(timing.answer - peer_timing.answer) < 0.011  # two validation images
    peer = "pyswarms with scikit-learn's SVC on a precomputed kernel, on every core"
    yield Comparison("Swarm feature selection", peer, timing, peer_timing, 5, results_agree, evidence)


def benchmark_vit_inference(work_directory: Path) -> Iterator[Comparison]:
    """Run ViT-small at 224 pixels. Both sides use bfloat16 on a GPU that has it, and float32 elsewhere."""
    device = choose_device()
    is_gpu = device.type == "cuda"
    recipe = Recipe(
        image_size=224,
        crop_sizes=(224,),
        patch_grid_size=14,
        depth=12,
        head_count=6,
        embedding_dim=384,
        attention=False,
    )
    network = Network(*create_backbone(recipe), recipe, 224, 2).to(device).eval()
    images = torch.randint(256, (16_384 if is_gpu else 64, 3, 224, 224), dtype=torch.uint8, device=device)

    dtype = torch.bfloat16 if network.uses_bfloat16 else torch.float32
    vit = copy.deepcopy(network.backbone).to(dtype)

    @torch.no_grad()
    def run_timm(pixels: torch.Tensor) -> torch.Tensor:
        batches = pixels.split(512 if is_gpu else 32)
        return torch.cat([vit((batch / 127.5 - 1).to(dtype)) for batch in batches]).float().cpu()

    warmup_images = images[: len(images) // 16]
    run_timm(warmup_images)
    extract_features(network, warmup_images)
    timing = measure_time(lambda: extract_features(network, images).cpu())
    peer_timing = measure_time(lambda: run_timm(images))
    similarity = torch.cosine_similarity(timing.answer, peer_timing.answer).min().item()
    evidence = f"the minimum cosine similarity between features is {similarity:.4f}"
    name = f"ViT inference ({device.type})"
    yield Comparison(name, f"timm in {dtype}", timing, peer_timing, 1, similarity > 0.999, evidence)


def benchmark_training_beside_busy_process(work_directory: Path) -> Iterator[Comparison]:
    """Time the whole command, with the pretrained ViT and the ViT-UNet, alone and beside one spinning process."""
    from analytics import Study
    from analytics.simulate.images import simulate_images

    study = Study.init(work_directory / "busy-study")
    study.load_images(simulate_images(work_directory / "scans", patients=120, has_masks=True), "scans")
    study.build()
    create_backbone(WHOLE_RECIPE)  # neither timing includes the download

    def train_classifier() -> list[float]:
        run_program("analytics", "train", "image-vit", "--dataset", "scans", "--epochs", 5, cwd=study.root)
        return study.sql("select probabilities['malignant'] from image_predictions order by path").to_series().to_list()

    idle_timing = measure_time(train_classifier)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_process:
        try:
            busy_timing = measure_time(train_classifier)
        finally:
            busy_process.kill()
    results_agree = busy_timing.answer == idle_timing.answer
    evidence = "the predictions are identical" if results_agree else "the predictions differ"
    name, peer = "Image training beside a busy process", "the same command on idle cores"
    yield Comparison(name, peer, busy_timing, idle_timing, 1 / MAX_BUSY_SLOWDOWN, results_agree, evidence)


def benchmark_dicom_loading(work_directory: Path) -> Iterator[Comparison]:
    """Crop two nodules from each of six simulated series of 150 slices. Epimart's time includes the database write."""
    import SimpleITK

    from analytics import Study

    centres = [(100.0, 120.0, 50.0), (230.0, 200.0, 210.0)]
    series_directories = [_write_dicom_series(work_directory / "dicom" / str(seed), seed) for seed in range(6)]
    rows = [f"{directory.name},{x},{y},{z}" for directory in series_directories for x, y, z in centres]
    manifest_path = work_directory / "dicom" / "nodules.csv"
    manifest_path.write_text("\n".join(["path,coordX,coordY,coordZ", *rows]))
    study = Study.init(work_directory / "dicom-study")
    importlib.import_module("warehouse.loaders.images.loader")  # neither timing includes imports

    def crop_with_simpleitk() -> np.ndarray:
        spacing_mm = 50 / 71
        crops = []
        for directory in series_directories:
            volume = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(directory)))
            for x, y, z in centres:
                origin = (x - 35 * spacing_mm, y - 35 * spacing_mm, z)
                spacing = (spacing_mm, spacing_mm, 1)
                crop = SimpleITK.Resample(volume, (71, 71, 1), outputOrigin=origin, outputSpacing=spacing)
                crops.append(SimpleITK.GetArrayFromImage(crop))
        return np.clip((np.ravel(crops) + 1000) / 1400, 0, 1) * 255

    timing = measure_time(lambda: study.load_images(manifest_path, "ct"))
    peer_timing = measure_time(crop_with_simpleitk)
    pixels = b"".join(study.sql("select pixels from raw.image_pixels order by row_number, start")["pixels"])
    max_difference = np.abs(np.frombuffer(pixels, np.uint8) - peer_timing.answer).max()
    evidence = f"the crops differ by at most {max_difference:.1f} of 255"
    peer = "SimpleITK's series reader and resampler"
    yield Comparison("Nodules from DICOM", peer, timing, peer_timing, 2, max_difference < 1, evidence)


def _write_dicom_series(directory: Path, seed: int) -> Path:
    from pydicom import Dataset, FileMetaDataset
    from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

    directory.mkdir(parents=True)
    rng = np.random.default_rng(seed)
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID = CTImageStorage
    dataset.SeriesInstanceUID = generate_uid()
    dataset.Modality = "CT"
    dataset.ImageOrientationPatient = [1, 0, 0, 0, 1, 0]
    dataset.PixelSpacing = [0.7, 0.7]
    dataset.RescaleSlope, dataset.RescaleIntercept = 1, -1024
    for slice_index in range(150):
        dataset.ImagePositionPatient = [0, 0, 2 * slice_index]
        dataset.set_pixel_data(rng.integers(1500, size=(512, 512), dtype=np.uint16), "MONOCHROME2", 12)
        dataset.save_as(directory / f"{slice_index}.dcm", enforce_file_format=True)
    return directory


BENCHMARKS = [
    benchmark_feature_selection,
    benchmark_vit_inference,
    benchmark_training_beside_busy_process,
    benchmark_dicom_loading,
]
