"""Simulated scans: a noisy background with vessels. A malignant scan also has a bright lesion at a random position."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from warehouse.files.discovery import SIMULATED_MARKER_FILE

IMAGE_SIZE = 64
PIXEL_SPACING_MM = 0.7
IMAGES_PER_PATIENT = 2
VESSELS_PER_IMAGE = 6
# Intensities are grey levels, and lengths are pixels.
BACKGROUND_INTENSITY = 50
TEXTURE_AMPLITUDE = 120
TEXTURE_SMOOTHING_SIGMA = 4
NOISE_STD = 6
VESSEL_INTENSITY_RANGE = (30, 90)
VESSEL_RADIUS_RANGE = (0.8, 1.8)
LESION_INTENSITY_RANGE = (70, 160)
LESION_RADIUS_RANGE = (3, 6)
LESION_CENTRE_RANGE = (0.15, 0.85)  # fractions of IMAGE_SIZE


def simulate_images(output_directory: Path, patients: int = 120, seed: int = 0, has_masks: bool = False) -> Path:
    """Write the images and a manifest that includes each lesion's centre, and return the manifest's path."""
    rng = np.random.default_rng(seed)
    (output_directory / "png").mkdir(parents=True, exist_ok=True)
    if has_masks:
        (output_directory / "masks").mkdir(exist_ok=True)
    (output_directory / SIMULATED_MARKER_FILE).write_text("These images are simulated. They show no real person.\n")
    mask_header = ["mask"] if has_masks else []
    manifest_path = output_directory / "manifest.csv"
    with manifest_path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["path", "patient_id", "label", "lesion_x", "lesion_y", "pixel_spacing_mm", *mask_header])
        for image_index in range(patients * IMAGES_PER_PATIENT):
            patient_index = image_index // IMAGES_PER_PATIENT
            lesion_centre = rng.uniform(*LESION_CENTRE_RANGE, 2).round(3) if patient_index % 2 else None
            path = f"png/{image_index + 1:04}.png"
            mask_cells = [f"masks/{image_index + 1:04}.png"] if has_masks else []
            image, mask = simulate_scan(rng, lesion_centre)
            Image.fromarray(image).save(output_directory / path)
            if has_masks:
                Image.fromarray(mask).save(output_directory / mask_cells[0])
            annotation = ["benign", "", ""] if lesion_centre is None else ["malignant", *lesion_centre]
            writer.writerow([path, f"SIM-{seed}-{patient_index + 1:04}", *annotation, PIXEL_SPACING_MM, *mask_cells])
    return manifest_path


def simulate_scan(rng: np.random.Generator, lesion_centre: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a uint8 scan and its lesion's mask. `lesion_centre` is (x, y) as fractions of `IMAGE_SIZE`, or None."""
    shape = IMAGE_SIZE, IMAGE_SIZE
    y, x = np.indices(shape) + 0.5

    def draw_disc(centre: np.ndarray, radius: float) -> np.ndarray:
        distances = np.hypot(x - centre[0] * IMAGE_SIZE, y - centre[1] * IMAGE_SIZE)
        return 1 / (1 + np.exp(2 * (distances - radius)))

    texture = gaussian_filter(rng.normal(size=shape), TEXTURE_SMOOTHING_SIGMA)
    image = BACKGROUND_INTENSITY + TEXTURE_AMPLITUDE * texture + rng.normal(0, NOISE_STD, shape)
    for vessel_centre in rng.uniform(size=(VESSELS_PER_IMAGE, 2)):
        image += rng.uniform(*VESSEL_INTENSITY_RANGE) * draw_disc(vessel_centre, rng.uniform(*VESSEL_RADIUS_RANGE))
    lesion = np.zeros(shape)
    if lesion_centre is not None:
        intensity = rng.uniform(*LESION_INTENSITY_RANGE)
        lesion = draw_disc(lesion_centre, rng.uniform(*LESION_RADIUS_RANGE))
        image += intensity * lesion
    return image.clip(0, 255).astype(np.uint8), lesion > 0.5
