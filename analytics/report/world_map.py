"""Choropleth world maps in the Equal Earth projection, from outlines that are part of the package."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
from matplotlib import path, ticker
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Patch, PathPatch
from matplotlib.transforms import Bbox

from analytics.report.plotting import GREY, TEXT_COLOR, format_decimal, wrap_label

OUTLINES_PATH = Path(__file__).with_name("country_outlines.json")
OUTLINE_UNITS_PER_DEGREE = 10
CENTRAL_MERIDIAN = 11  # keeps Russia and the Pacific islands west of Samoa on one side
MIN_MARKER_LONGITUDE = -150  # a marker west of it is drawn beyond the eastern edge, beside the rest of Oceania
EQUAL_EARTH_COEFFICIENTS = {1: 1.340264, 3: -0.081106, 7: 0.000893, 9: 0.003796}  # by power; Šavrič et al., 2019
WORLD_BOUNDS = Bbox([[-2.52, -1.03], [2.95, 1.32]])  # in projected units
# West, south, east and north, in degrees.
INSET_BOUNDS = {
    "Caribbean": (-80, 9, -60, 22),
    "Central and southern Europe": (-1, 35, 29, 52),
    "Middle East": (30, 22, 58, 37),
    "West Africa": (-25, -1, 10, 18),
}
MAX_SMALL_STATE_AREA = 5e-4  # in steradians, about 20,000 square kilometres; see `_find_small_states`
MAX_CLASS_COUNT = 7
NO_ESTIMATE_COLOR = "#d9d9d9"
NO_ESTIMATE_HATCH = "//////"


@dataclass(frozen=True)
class ColorClasses:
    breaks: np.ndarray  # ascending; a value equal to a break is in the class above it
    colors: list[str]  # one more than `breaks`

    @property
    def labels(self) -> list[str]:
        breaks = [format_decimal(value) for value in self.breaks]
        return [f"< {breaks[0]}", *(f"{lower} to < {upper}" for lower, upper in pairwise(breaks)), f"≥ {breaks[-1]}"]


def choose_sequential_classes(values: np.ndarray) -> ColorClasses:
    """Return classes with about as many values each, and rounded breaks, in colours that darken monotonically."""
    quantiles = np.quantile(values, np.arange(1, MAX_CLASS_COUNT) / MAX_CLASS_COUNT)
    for digits in (2, 3, 4):
        breaks = np.unique([float(f"{quantile:.{digits}g}") for quantile in quantiles])
        if len(breaks) == len(np.unique(quantiles)):
            break
    if breaks[-1] > values.min():
        breaks = breaks[breaks > values.min()]
    return ColorClasses(breaks, _sample_colors("YlGnBu", 0.06, 0.88, len(breaks) + 1))


def choose_diverging_classes(values: np.ndarray) -> ColorClasses:
    """Return classes of equal width with a break at zero: blue below it and red above it."""
    lower, upper = np.quantile(values, [0.03, 0.97])
    locator = ticker.MaxNLocator(MAX_CLASS_COUNT, steps=[1, 2, 2.5, 5, 10])
    tick_values = locator.tick_values(min(lower, 0), max(upper, 0))
    ticks = np.round(tick_values, 12)
    breaks = np.union1d(ticks[(ticks > lower) & (ticks < upper)], [0])
    negative_count, positive_count = int((breaks <= 0).sum()), int((breaks >= 0).sum())
    shade_count = max(negative_count, positive_count)
    blues, reds = (_sample_colors(name, 0.22, 0.85, shade_count) for name in ("Blues", "OrRd"))
    return ColorClasses(breaks, [*reversed(blues[:negative_count]), *reds[:positive_count]])


def draw_world_map(canvas: Canvas, countries: pl.DataFrame, classes: ColorClasses, legend_title: str) -> None:
    """Colour the rows of `countries` by `value`. Any other outline, and a row with a null value, has no estimate."""
    colors = {
        iso3: NO_ESTIMATE_COLOR if value is None else classes.colors[np.searchsorted(classes.breaks, value, "right")]
        for iso3, value in countries.select("iso3", "value").rows()
    }
    points = locate_markers(countries)
    inset_bounds = {title: _project_bounds(*bounds) for title, bounds in INSET_BOUNDS.items()}
    aspects = [bounds.width / bounds.height for bounds in inset_bounds.values()]
    grid = canvas.add_gridspec(2, len(aspects), height_ratios=(3.2, 1), width_ratios=aspects)
    world_axes = canvas.add_subplot(grid[0, :])
    _draw_countries(world_axes, WORLD_BOUNDS, colors, points, marker_area=15)
    world_axes.set_axis_off()
    for index, (title, bounds) in enumerate(inset_bounds.items()):
        axes = canvas.add_subplot(grid[1, index])
        _draw_countries(axes, bounds, colors, points, marker_area=32)
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, loc="left", size=8, weight="normal", pad=3)
        axes.spines[:].set_visible(True)
    handles = [
        Patch(facecolor=color, edgecolor=GREY, linewidth=0.4, label=label)
        for color, label in zip(classes.colors[::-1], classes.labels[::-1], strict=True)
    ]
    handles.append(Patch(**_get_fill_style(NO_ESTIMATE_COLOR), label="No estimate"))
    world_axes.legend(
        handles=handles,
        title=wrap_label(legend_title, 26, max_lines=3),
        loc="lower left",
        alignment="left",
        fontsize=8,
        title_fontproperties={"size": 8, "weight": "bold"},
        labelspacing=0.25,
        borderaxespad=0,
    )


def locate_markers(countries: pl.DataFrame) -> dict[str, np.ndarray]:
    """Return the projected position of each row of `countries` that has a small outline or a `longitude`, by `iso3`."""
    points = {iso3: point for iso3, point in _find_small_states().items() if iso3 in countries["iso3"]}
    for iso3, longitude, latitude in countries.select("iso3", "longitude", "latitude").drop_nulls().rows():
        shifted_longitude = longitude + 360 if longitude < MIN_MARKER_LONGITUDE else longitude
        points[iso3] = _project(np.array([[shifted_longitude, latitude]]))[0]
    return points


def _draw_countries(
    axes: Axes, bounds: Bbox, colors: dict[str, str], points: dict[str, np.ndarray], marker_area: float
) -> None:
    """Draw the rings that overlap `bounds`, as one path per colour, which keeps the files small and quick to draw."""
    rings_by_color: dict[str, list[path.Path]] = {}
    for iso3, outline in _read_outlines().items():
        for ring in outline:
            if (ring.max(0) > bounds.min).all() and (ring.min(0) < bounds.max).all():
                rings_by_color.setdefault(colors.get(iso3, NO_ESTIMATE_COLOR), []).append(path.Path(ring, closed=True))
    for color, rings in rings_by_color.items():
        patch = PathPatch(path.Path.make_compound_path(*rings), **_get_fill_style(color), joinstyle="round", snap=False)
        axes.add_artist(patch).set_in_layout(False)
    if visible_codes := [iso3 for iso3, point in points.items() if bounds.contains(*point)]:
        x, y = np.transpose([points[iso3] for iso3 in visible_codes])
        marker_colors = [colors[iso3] for iso3 in visible_codes]
        axes.scatter(x, y, marker_area, marker_colors, edgecolors=TEXT_COLOR, linewidths=0.4, zorder=3)
    axes.set(xlim=bounds.intervalx, ylim=bounds.intervaly, aspect="equal")


def _get_fill_style(color: str) -> dict:
    hatch_style = {"hatch": NO_ESTIMATE_HATCH, "hatchcolor": "white"} if color == NO_ESTIMATE_COLOR else {}
    return {"facecolor": color, "edgecolor": TEXT_COLOR, "linewidth": 0.2, **hatch_style}


def _sample_colors(colormap: str, start: float, stop: float, color_count: int) -> list[str]:
    return [to_hex(color) for color in matplotlib.colormaps[colormap](np.linspace(start, stop, color_count))]


def _project(degrees: np.ndarray) -> np.ndarray:
    """Project rows of longitude and latitude. The projection preserves areas on the unit sphere."""
    longitudes, latitudes = np.radians(degrees - np.array([CENTRAL_MERIDIAN, 0])).T
    angles = np.arcsin(np.sqrt(3) / 2 * np.sin(latitudes))
    y = sum(coefficient * angles**power for power, coefficient in EQUAL_EARTH_COEFFICIENTS.items())
    slope = sum(power * coefficient * angles ** (power - 1) for power, coefficient in EQUAL_EARTH_COEFFICIENTS.items())
    return np.column_stack([2 / np.sqrt(3) * longitudes * np.cos(angles) / slope, y])


def _project_bounds(west: float, south: float, east: float, north: float) -> Bbox:
    corners = _project(np.array([[west, south], [west, north], [east, south], [east, north]]))
    return Bbox([corners.min(0), corners.max(0)])


@cache
def _read_outlines() -> dict[str, list[np.ndarray]]:
    """Return each country's projected rings, whose last vertex repeats the first."""

    def build_ring(coordinates: Sequence[int]) -> np.ndarray:
        vertices = _project(np.reshape(coordinates, (-1, 2)) / OUTLINE_UNITS_PER_DEGREE)
        return np.vstack([vertices, vertices[0]])

    outlines = json.loads(OUTLINES_PATH.read_text(encoding="utf-8"))["outlines"]
    return {iso3: [build_ring(ring) for ring in rings] for iso3, rings in outlines.items()}


@cache
def _find_small_states() -> dict[str, np.ndarray]:
    """Return the centre of the largest ring of each country in which that ring is too small to show a colour."""

    def compute_area(ring: np.ndarray) -> float:
        x, y = ring.T
        return abs(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2

    return {
        iso3: max(rings, key=compute_area)[:-1].mean(0)
        for iso3, rings in _read_outlines().items()
        if max(map(compute_area, rings)) < MAX_SMALL_STATE_AREA
    }
