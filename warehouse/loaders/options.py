"""The options of the loaders. The methods of `analytics.Study` declare their defaults and describe them."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from warehouse.errors import UserError
from warehouse.files.dates import parse_date_order
from warehouse.raw.claims import LAYOUTS

MIN_GBD_ROUND = 2010
MAX_GBD_ROUND = 2099
MAX_CROP_MM = 500
MAX_PIXEL_SPACING_MM = 50
CENTURIES = (1800, 1900, 2000)

AgeCoding = Literal["years", "codes", "starts"]


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    encoding: str | None
    replace: bool

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")  # unlike `codecs.lookup`, this also rejects binary codecs such as hex
        except LookupError:
            raise UserError(f"There is no encoding {self.encoding}. Try --encoding cp1252, utf-16 or big5.") from None


@dataclass(frozen=True, kw_only=True)
class ClaimsLoadOptions(LoadOptions):
    layout: str | None
    date_format: str | None
    codes_are_whole: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layout is not None and self.layout not in LAYOUTS:
            raise UserError(f"There is no layout {self.layout}. The layouts are {', '.join(LAYOUTS)}.")
        parse_date_order(self.date_format)  # raises UserError for an invalid format


@dataclass(frozen=True, kw_only=True)
class GbdLoadOptions(LoadOptions):
    round: int | None
    measure: str | None = None
    metric: str | None = None
    cause: str | None = None
    location: str | None = None
    sex: str | None = None
    year: int | None = None
    century: int | None = None
    ages: AgeCoding | None = None
    population_unit: float | None = None
    rate_per: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.round is not None and not MIN_GBD_ROUND <= self.round <= MAX_GBD_ROUND:
            raise UserError(f"--round takes the year of a GBD round, such as 2021, and not {self.round}.")
        choices = {
            "--metric": (self.metric and self.metric.capitalize(), ("Number", "Rate", "Percent")),
            "--sex": (self.sex and self.sex.capitalize(), ("Male", "Female", "Both")),
            "--century": (self.century, CENTURIES),
            "--ages": (self.ages, get_args(AgeCoding)),
        }
        for option, (value, allowed_values) in choices.items():
            if value is not None and value not in allowed_values:
                raise UserError(f"{option} is {value}. Pass one of {', '.join(map(str, allowed_values))}.")
        for option, unit in {"--population-unit": self.population_unit, "--rate-per": self.rate_per}.items():
            if unit is not None and not 0 < unit < math.inf:
                raise UserError(f"{option} is {unit:g}. Pass a number of people above 0, such as 1000.")

    @property
    def labels(self) -> dict[str, str]:
        """The labels that are given for files that lack them."""
        names = ("measure", "metric", "cause", "location", "sex", "year")
        return {name: str(value) for name in names if (value := getattr(self, name))}

    @property
    def changes_cells(self) -> bool:
        return any((self.century, self.ages, self.population_unit, self.rate_per))


@dataclass(frozen=True, kw_only=True)
class ImageLoadOptions(LoadOptions):
    dataset: str
    window: tuple[float, float] | None
    crop_mm: float
    pixel_spacing_mm: float | None = None
    ignore_split: bool = False
    map_label: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.dataset.strip():
            raise UserError("The data set needs a name; pass --dataset NAME.")
        if self.window and not self.window[0] < self.window[1]:
            raise UserError(
                f"--window is {self.window[0]:g} {self.window[1]:g}. "
                "Pass the minimum and then a greater maximum, such as --window -1000 400."
            )
        if not 0 < self.crop_mm <= MAX_CROP_MM:
            raise UserError(
                f"--crop-mm is {self.crop_mm:g}. Pass the side of a crop in millimetres, "
                f"above 0 and at most {MAX_CROP_MM}."
            )
        if self.pixel_spacing_mm is not None and not 0 < self.pixel_spacing_mm <= MAX_PIXEL_SPACING_MM:
            raise UserError(
                f"--pixel-spacing-mm is {self.pixel_spacing_mm:g}. Pass the side of a pixel in millimetres, "
                f"above 0 and at most {MAX_PIXEL_SPACING_MM}."
            )
        for assignment in self.map_label:
            if not all(part.strip() for part in assignment.partition("=")):
                raise UserError(f"--map-label is {assignment}. Pass OLD=NEW, such as --map-label cancer=malignant.")

    @property
    def label_mapping(self) -> dict[str, str]:
        """The new label for each case-folded old one."""
        pairs = (assignment.split("=", 1) for assignment in self.map_label)
        return {old.strip().casefold(): new.strip() for old, new in pairs}
