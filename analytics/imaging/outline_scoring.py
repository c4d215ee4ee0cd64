"""The agreement of the ViT-UNet's outlines, and of Otsu's masks, with the masks of the data set."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import polars as pl

from analytics.imaging.comparisons import write_differences
from analytics.imaging.options import MODEL_NAME
from analytics.imaging.scored_images import ScoredImages
from models.imaging.outlines import compare_outlines
from models.imaging.preprocessing import compute_otsu_mask
from models.metrics import Estimate, MetricFunction, bootstrap_metrics, build_mean_metrics
from warehouse.results.imaging import ImageOutline, ImageSegmentation
from warehouse.results.tables import Metric
from warehouse.run_writer import RunWriter


def score_all_masks(run: RunWriter, scored: ScoredImages) -> list[dict]:
    """Write each masked image's agreement. Return Otsu's mean Dice and IoU over all splits, since nothing is fitted."""
    scored = scored.select_rows(scored.rows["has_mask"].to_numpy())
    if scored.rows.is_empty():
        return []
    otsu_rows = _compare_with_references(scored, _compute_otsu_masks(scored))
    run.write(ImageSegmentation, otsu_rows)
    if scored.outlines:
        run.write(ImageOutline, _compare_with_references(scored, scored.outlines))
    estimates = bootstrap_metrics(_build_means(otsu_rows, "dice", "iou"), scored.group_ids, run.seed)
    return _write_metrics(run, "outlined", estimates)


def score_outlines(run: RunWriter, split: str, scored: ScoredImages) -> list[dict]:
    """Write and return the ViT-UNet's means beside Otsu's. Empty masks are left out, because they are easy to match."""
    scored = scored.select_rows(np.array([mask is not None and mask.any() for mask in scored.reference_masks], bool))
    if not scored.outlines:
        return []
    names = "dice", "iou", "hd95_pixels" if scored.rows["pixel_spacing_mm"].has_nulls() else "hd95_mm"
    model_means = _build_means(_compare_with_references(scored, scored.outlines), *names)
    otsu_means = _build_means(_compare_with_references(scored, _compute_otsu_masks(scored)), *names)
    write_differences(run, split, "otsu", scored.rows, model_means, otsu_means)
    estimates = bootstrap_metrics(model_means, scored.group_ids, run.seed)
    for estimate in bootstrap_metrics(otsu_means, scored.group_ids, run.seed):
        estimates.append(replace(estimate, metric=f"otsu_{estimate.metric}"))
    return _write_metrics(run, split, estimates)


def _compute_otsu_masks(scored: ScoredImages) -> list[np.ndarray]:
    return [compute_otsu_mask(image.pixels) for image in scored.images]


def _compare_with_references(scored: ScoredImages, outlines: Sequence[np.ndarray]) -> pl.DataFrame:
    pairs = zip(outlines, scored.reference_masks, strict=True)
    agreements = [compare_outlines(outline, mask)._asdict() for outline, mask in pairs if mask is not None]
    rows = scored.rows.hstack(pl.DataFrame(agreements))
    return rows.with_columns(hd95_mm=pl.col("hd95_pixels") * pl.col("pixel_spacing_mm"))


def _build_means(rows: pl.DataFrame, *columns: str) -> MetricFunction:
    return build_mean_metrics(**{column: rows[column].to_numpy() for column in columns})


def _write_metrics(run: RunWriter, split: str, estimates: list[Estimate]) -> list[dict]:
    metrics = [{"model": MODEL_NAME, "split": split} | asdict(estimate) for estimate in estimates]
    run.write(Metric, metrics)
    return metrics
