"""The style and plot elements that all figures share, and rendering to SVG, PDF and PNG."""

import io
import re
import string
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.layout_engine import ConstrainedLayoutEngine

from analytics.report.blocks import Figure, Number

# Okabe and Ito's palette, distinguishable in every common type of colour blindness. Line styles serve greyscale print.
BLUE = "#0072b2"
RED = "#d55e00"
GREEN = "#009e73"
PINK = "#cc79a7"
ORANGE = "#e69f00"
LIGHT_BLUE = "#56b4e9"
PALETTE = (BLUE, RED, GREEN, PINK, ORANGE, LIGHT_BLUE)
LINE_STYLES = ("-", "--", "-.", ":")

TEXT_COLOR = "#1c2733"
GREY = "#66727f"
LIGHT_GREY = "#d5dbe1"
STATUS_LABEL_COLOR = "#8a5300"

NARROW_WIDTH_INCHES = 4.7
WIDE_WIDTH_INCHES = 9.8
PANEL_SPACING = 0.05  # as a share of the figure
PNG_DPI = 300
# By format, the metadata that is omitted, so that the same figure always gives the same file.
OMITTED_METADATA = {"svg": ("Creator", "Date", "Format", "Type"), "pdf": ("CreationDate",), "png": ()}

# Fonts for scripts that matplotlib's default font lacks. A browser has its own fallback for SVG, but a PNG needs these.
FALLBACK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")

MATPLOTLIB_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a name with two dollar signs must not be parsed as TeX
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # embedded TrueType; many journals refuse the default, Type 3
    "svg.hashsalt": "epimart",
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": TEXT_COLOR,
    "axes.labelcolor": TEXT_COLOR,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8ecef",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": TEXT_COLOR,
    "ytick.labelcolor": TEXT_COLOR,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "lines.markersize": 4.5,
}


def render_figure(figure: Figure, file_formats: Iterable[str] = tuple(OMITTED_METADATA)) -> dict[str, bytes]:
    """Draw and lay out `figure` once, and return its file in each of `file_formats`."""
    files = {}
    with _draw_figure(figure) as canvas:
        for file_format in file_formats:
            buffer = io.BytesIO()
            metadata = dict.fromkeys(OMITTED_METADATA[file_format])
            canvas.savefig(buffer, format=file_format, dpi=PNG_DPI, metadata=metadata)
            files[file_format] = _minify_svg(buffer.getvalue()) if file_format == "svg" else buffer.getvalue()
    return files


def render_svg(figure: Figure) -> str:
    return render_figure(figure, ["svg"])["svg"].decode()


def get_line_style(index: int) -> dict[str, Any]:
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": LINE_STYLES[index % len(LINE_STYLES)]}


def wrap_label(text: str, width: int = 28, max_lines: int = 2) -> str:
    """Wrap and truncate user-supplied `text`, and replace control characters, which XML forbids, with spaces."""
    printable_text = "".join(character if character.isprintable() else " " for character in text)
    lines = textwrap.wrap(printable_text, width)
    suffix = "…" if len(lines) > max_lines else ""
    return "\n".join(lines[:max_lines]) + suffix


def label_panels(panels: Iterable[Axes]) -> None:
    """Prefix the titles of `panels` with A, B, C and so on."""
    for letter, axes in zip(string.ascii_uppercase, panels, strict=False):
        axes.set_title(f"{letter}\N{EM SPACE}{axes.get_title('left')}".strip())  # SVG collapses ordinary spaces


def format_decimal(value: float) -> str:
    return f"{value:z,.10g}".replace("-", "−")


def create_decimal_formatter() -> ticker.Formatter:
    return ticker.FuncFormatter(lambda value, _: format_decimal(value))


def create_integer_locator(max_bins: int = 6) -> ticker.Locator:
    return ticker.MaxNLocator(max_bins, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)


def draw_point_ranges(axes: Axes, labels: Sequence[str], estimates: Iterable[Number]) -> None:
    """Draw one row per label, from top to bottom: a marker at the estimate and a line across its interval."""
    for row_index, estimate in enumerate(estimates):
        if estimate.value is not None:
            bounds = [estimate.lower or estimate.value, estimate.upper or estimate.value]
            axes.plot(bounds, [row_index, row_index], color=BLUE)
            axes.plot(estimate.value, row_index, "s", color=BLUE)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


@contextmanager
def _draw_figure(figure: Figure) -> Iterator[Canvas]:
    """Yield a canvas with `figure` and its status labels, which thus remain visible in a copy of the image."""
    installed_fonts = set(font_manager.get_font_names())
    font_style = {"font.family": ["sans-serif", *(font for font in FALLBACK_FONTS if font in installed_fonts)]}
    with matplotlib.style.context(["default", MATPLOTLIB_STYLE | font_style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        width_inches = WIDE_WIDTH_INCHES if figure.is_wide else NARROW_WIDTH_INCHES
        layout_engine = ConstrainedLayoutEngine(wspace=PANEL_SPACING, hspace=PANEL_SPACING)
        canvas = Canvas((width_inches, figure.height_inches), layout=layout_engine)
        figure.draw_content(canvas)
        if figure.status_labels:
            canvas.suptitle(" · ".join(figure.status_labels), x=0.995, ha="right", size=7.5, color=STATUS_LABEL_COLOR)
        layout_engine.execute(canvas)
        canvas.set_layout_engine(None)  # otherwise each `savefig` repeats the layout, and draws twice
        yield canvas


def _minify_svg(document: bytes) -> bytes:
    """Return an <svg> element that is valid both inline, beside other figures, and as a standalone file."""
    element = document[document.index(b"<svg") :].decode()
    element = re.sub(r'<g id="[^"]*"', "<g", element)
    element = re.sub(r"<[^>]+>", lambda tag: _truncate_coordinates(tag[0]), element)
    return re.sub(r">\s+<", "><", element).encode()


def _truncate_coordinates(tag: str) -> str:
    """Truncate `d`, `x` and `y` to 0.01 points, which is enough for print. Scales in `transform` keep their digits."""
    return re.sub(
        r' (d|x|y)="[^"]*"', lambda attribute: re.sub(r"(\.\d\d)\d+", r"\1", attribute[0].replace(" \n", " ")), tag
    )
