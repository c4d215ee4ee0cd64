"""A simulated download of twelve countries and three aggregates, by sex and age, and its SDI in three layouts."""

import numpy as np
import polars as pl

CAUSE = "Simulated cancer"
COUNTRIES = {
    6: "China", 10: "Cambodia", 35: "Georgia", 67: "Japan", 80: "France", 101: "Canada", 130: "Mexico",
    135: "Brazil", 163: "Republic of India", 179: "Ethiopia", 205: "Côte d'Ivoire", 214: "Nigeria",
}  # fmt: skip
# Georgia with the id 533 is the state, which GBD's hierarchy of countries lacks.
LOCATIONS = COUNTRIES | {1: "Global", 5: "East Asia", 533: "Georgia"}
SEXES = ["Male", "Female"]
AGES = ["<15", "15-29", "30-49", "50-64", "65-79", "80+"]
YEARS = np.arange(2000, 2008)
GBD_2021_WEIGHTS = np.array([28.6936462, 23.68179, 25.80844, 12.94121, 6.84793, 2.0269812])
SEGI_WEIGHTS = np.array([31, 25, 24, 13, 6, 1])
INTERVAL_FACTORS = {"lower": 0.9, "upper": 1.2}
CHOSEN_SETTINGS = {
    "burden_from": 2002,
    "burden_to": 2006,
    "burden_min_age": 15,
    "burden_max_age": 49,
    "burden_standard": "Segi",
}

_rng = np.random.default_rng(0)
# SDI is indexed by location and year. Two countries tie in every year, and the last country has none in the first.
SDI = (
    _rng.uniform(0.2, 0.8, (len(LOCATIONS), 1)) + _rng.uniform(0, 0.02, (len(LOCATIONS), len(YEARS))).cumsum(1)
).round(4)
SDI[1] = SDI[2]
SDI[len(COUNTRIES) - 1, 0] = np.nan
# These arrays are indexed by location, sex, age and year. Children have no cases.
_shape = (len(LOCATIONS), len(SEXES), len(AGES), len(YEARS))
POPULATIONS = np.exp(_rng.uniform(12, 15, (len(LOCATIONS), 1, 1, 1)) + _rng.normal(0, 0.1, _shape).cumsum(3))
_location_effects = _rng.normal(-2 * SDI[:, -1], 0.2)[:, None, None, None]
_rates = np.array([0, 5, 30, 200, 500, 900])[:, None] * np.exp(_location_effects + _rng.normal(0, 0.1, _shape))
_incidence = _rates * POPULATIONS / 1e5
_deaths = _incidence * _rng.uniform(0.4, 0.8, _shape)
COUNTS = {
    ("Incidence", None): _incidence,
    ("Deaths", None): _deaths,
    ("Deaths", "Smoking"): _deaths * _rng.uniform(0.2, 0.6, _shape),
}


def build_rows(values, ages, **labels):
    """Return a row for each element of `values`, which is indexed by location, sex, age and year."""
    location_index, sex_index, age_index, year_index = np.indices(values.shape).reshape(4, -1)
    columns = {
        "location_id": np.array(list(LOCATIONS))[location_index],
        "location_name": np.array(list(LOCATIONS.values()))[location_index],
        "sex_name": np.array(SEXES)[sex_index],
        "age_name": np.array(ages)[age_index],
        "year": YEARS[year_index],
        "val": values.ravel(),
        **{bound: factor * values.ravel() for bound, factor in INTERVAL_FACTORS.items()},
    }
    return pl.DataFrame(columns).with_columns(**{name: pl.lit(label, pl.String) for name, label in labels.items()})


def generate_tables():
    for (measure, risk), counts in COUNTS.items():
        rates = 1e5 * counts / POPULATIONS
        total = counts.sum(2, keepdims=True)
        for metric, ages, values in [
            ("Number", AGES, counts),
            ("Rate", AGES, rates),
            ("Number", ["All ages"], total),
            ("Rate", ["All ages"], 1e5 * total / POPULATIONS.sum(2, keepdims=True)),
            ("Rate", ["Age-standardized"], np.average(rates, axis=2, weights=GBD_2021_WEIGHTS, keepdims=True)),
        ]:
            yield build_rows(values, ages, measure_name=measure, metric_name=metric, cause_name=CAUSE, rei_name=risk)


def load_inputs(study):
    (directory := study.root / "countries").mkdir()
    pl.concat(generate_tables()).write_csv(directory / "GBD_2021_DATA.csv")
    # IHME's yearly table is not in UTF-8.
    sdi_lines = ["covariate_name_short,location_id,location_name,year_id,sex,mean_value,lower_value,upper_value"]
    sdi_lines += [
        f"sdi,{location_id},{name},{year},Both,{'NaN' if np.isnan(value) else value},,"
        for (location_id, name), values in zip(LOCATIONS.items(), SDI, strict=True)
        for year, value in zip(YEARS, values, strict=True)
    ]
    (directory / "IHME_GBD_SDI_2021_SDI_1950_2021.csv").write_text("\n".join(sdi_lines), encoding="latin-1")
    quintiles = {
        "Location ID": [67, 179, 123, 5],
        "Location Name": ["Japan", "Ethiopia", "Peru", "East Asia"],
        "2021 SDI Index Value": [0.9, 0.3, 0.6, 0.7],
        "SDI Quintile": ["High SDI", "Low SDI", "Middle SDI", None],
    }
    pl.DataFrame(quintiles).write_excel(directory / "IHME_GBD_SDI_2021_SDI_QUINTILES.xlsx")
    # Peru has a quintile of GBD 2021, and yearly values only of GBD 2019.
    wide_text = "Socio-demographic Index,,,\nLocation,2000,2001,Note\nRepublic of Peru,0·51,0·52,a\nJapan,0·1,0·1,\n"
    (directory / "GBD_2019_by_year.csv").write_text(wide_text, encoding="utf-8")
    (directory / "GBD_2017_ids_only.csv").write_text("location_id,year,sdi\n98,2000,0.7\n")
    study.load_gbd(directory)
