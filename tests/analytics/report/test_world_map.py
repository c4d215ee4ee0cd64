import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.path import Path

from analytics.report import plotting, world_map
from analytics.report.blocks import Figure
from analytics.report.countries import MAP_HEIGHT_INCHES
from warehouse.dbt_package import PACKAGE_DIRECTORY

COUNTRIES = pl.read_csv(PACKAGE_DIRECTORY / "seeds/gbd/location_hierarchy.csv").filter(level="Country")


def test_every_country_is_visible_in_its_color():
    """With the tallest and widest legend, a pixel of each country's marker or outline has the colour of its class."""
    countries = COUNTRIES.with_columns(value=1e5 * (1 + pl.int_range(pl.len()) % 7))
    classes = world_map.ColorClasses(1e5 * np.arange(2, 8), [f"#{index}0a0f0" for index in range(7)])
    figure = Figure(
        "",
        lambda canvas: world_map.draw_world_map(canvas, countries, classes, "Long title " * 9),
        is_wide=True,
        height_inches=MAP_HEIGHT_INCHES,
    )
    with plotting._draw_figure(figure) as canvas:
        canvas.set_dpi(200)
        renderer = FigureCanvasAgg(canvas)
        renderer.draw()
        pixels = np.asarray(renderer.buffer_rgba())[::-1, :, :3]
    markers, outlines = world_map.locate_markers(countries), world_map._read_outlines()
    legend_box = canvas.axes[0].get_legend().get_window_extent()

    def list_visible_colors(iso3):
        if iso3 in markers:  # a neighbour's marker may cover the centre
            points = markers[iso3] + 0.012 * np.array([[0, 0], [0, 1], [0, -1], [1, 0], [-1, 0]])
        else:
            ring = max(outlines[iso3], key=len)
            points = np.random.default_rng(0).uniform(ring.min(0), ring.max(0), (60, 2))
            points = points[Path(ring).contains_points(points)]
        positions = [
            position
            for axes in canvas.axes
            for position in axes.transData.transform(points)
            if axes.bbox.contains(*position) and not legend_box.contains(*position)
        ]
        return {to_hex(pixels[int(y), int(x)] / 255) for x, y in positions}

    assert countries.height == 204
    hidden_codes = [
        iso3
        for index, iso3 in enumerate(countries["iso3"])
        if classes.colors[index % 7] not in list_visible_colors(iso3)
    ]
    assert hidden_codes == []


@pytest.mark.parametrize("seed", range(20))
def test_color_classes_are_distinct_and_signed(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(rng.normal(0, 2), 10 ** rng.uniform(-3, 1), 204).round(rng.integers(0, 6))
    sequential, diverging = world_map.choose_sequential_classes(abs(values)), world_map.choose_diverging_classes(values)
    for classes in (sequential, diverging):
        assert (np.diff(classes.breaks) > 0).all()
        assert len(set(classes.colors)) == len(set(classes.labels)) == len(classes.breaks) + 1
    for value in values:
        color = diverging.colors[np.searchsorted(diverging.breaks, value, "right")]
        assert (color[1:3] < color[5:7]) == (value < 0)  # blue exceeds red
