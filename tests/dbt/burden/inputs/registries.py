"""Registries' tables, with made-up numbers. Each case has its own location."""

import numpy as np

HEADER = "measure,location,sex,age,cause,metric,year,val"
AGES = [*(f"{start}-{start + 4}" for start in range(0, 85, 5)), "85+"]
SEGI_WEIGHTS = np.array([12, 10, 9, 9, 8, 8, 6, 6, 6, 6, 5, 4, 4, 3, 2, 1, 0.5, 0.5]) / 100
CASES = np.array([0, 0, 0, 0, 0, 0, 1, 2, 5, 10, 20, 40, 80, 130, 190, 240, 260, 250])
PEOPLE = np.linspace(180_000, 10_000, len(AGES)).round().astype(int)
RATES = 1e5 * CASES / PEOPLE
SEGI_RATE = RATES @ SEGI_WEIGHTS
CELLS = list(zip(AGES, CASES, PEOPLE, strict=True))
EXPECTED_AGES = {
    "[0]": "<1",
    "00 years": "<1",
    "[1-4]": "1-4",
    "00-04": "<5",
    "≤4": "<5",
    "Y_LT5": "<5",
    "5\u20139": "5-9",
    "05-Sep": "5-9",
    "Oct-14": "10-14",
    "Y40-44": "40-44",
    "age_40_44": "40-44",
    "40 to under 45": "40-44",
    "[40, 45)": "40-44",
    "45.0": "45",
    "[All]": "All ages",
    "Total": "All ages",
    "Unknown": "Unknown",
    **dict.fromkeys(["85 and over", "85 years or older", ">=85", "≥85", ">84", "85-", "Y_GE85", "85-999"], "85+"),
}


def join_lines(header, rows, separator=","):
    return "\n".join([header, *(separator.join(map(str, row)) for row in rows)]) + "\n"


def format_long(location, ages, values, measure="Incidence", metric="Number", year=2015, sex="Male"):
    cause = "" if measure == "Population" else "Lung"
    return "".join(
        f'{measure},{location},{sex},"{age}",{cause},{metric},{year},{value}\n'
        for age, value in zip(ages, values, strict=True)
    )


def format_population(location, ages=AGES, values=PEOPLE, **labels):
    return format_long(location, ages, values, "Population", **labels)


def generate_own_column_rows():
    """Yield the cases that are in the columns of a GBD download."""
    for label in EXPECTED_AGES:
        yield format_long(f'"Label {label}"', [label], [1])
    yield format_long("Finer population", AGES, CASES)
    yield format_population("Finer population", [*AGES[:-1], "85-89", "90+"], [*PEOPLE[:-1], 7000, 3000])
    for location in ("Finer counts", "Pooled"):
        yield format_long(location, [*AGES[:-1], "85-89", "90+"], [*CASES[:-1], 240, 10])
    yield format_population("Finer counts")
    yield format_population("Pooled", [*AGES[:-1], "85-89", "90+"], [*PEOPLE[:-1], 2000, 8000])
    yield format_long("Summed sexes", AGES, CASES, sex="Male and female")
    for sex, people in [("Male", PEOPLE - 1000), ("Female", [1000] * len(AGES))]:
        yield format_population("Summed sexes", values=people, sex=sex)
    for year in (2013, 2014, 2015):
        first_index = 6 if year == 2015 else 7
        for location, factor in [("No zero rows", 1), ("Hidden small counts", 10)]:
            yield format_long(location, AGES[first_index:], factor * CASES[first_index:], year=year)
        yield format_long("Extract", AGES[7:], CASES[7:], year=year)
        yield format_long("Suppressed", AGES[5:], ["<5", 1 if year == 2015 else "Suppressed", *CASES[7:]], year=year)
        for location in ("No zero rows", "Hidden small counts", "Extract", "Suppressed"):
            yield format_population(location, year=year)
    for location, total_label, total in [
        ("Not modelled", "All ages", CASES.sum()),
        ("Not downloaded", "All ages", CASES.sum() + 1),
        ("Table total", "Total", CASES.sum()),
    ]:
        yield format_long(location, [*AGES[6:], total_label], [*CASES[6:], total])
        yield format_long(location, AGES[6:], RATES[6:], metric="Rate")
    # GBD 2021's standard has 21.816% at 50 and over.
    for location, standardised_rate in [("Rates not modelled", 21.816), ("Rates not downloaded", 23)]:
        ages = ["50-69", "70-79", "80+", "Age-standardized"]
        yield format_long(location, ages, [100, 100, 100, standardised_rate], metric="Rate")


def build_wonder_export():
    header = '"Notes"\t"Sex"\t"Sex Code"\t"Race"\t"Race Code"\t"Year"\t"Year Code"\tDeaths\tPopulation\tCrude Rate'
    rows = [
        ["", "Male", "M", "White", "2106-3", '"2020 "', 2020, 30, 90_000, 33.3],
        ["", "Male", "M", "Black", "2054-5", '"2020 "', 2020, "Suppressed", 9000, "Suppressed"],
        ['"Total"', "Male", "M", "", "", "", "", 35, 99_000, 35.4],
    ]
    notes = ["---", "Dataset: Underlying Cause of Death", "ICD-10 Codes: C34 (Lung)", "States: Wonderland (99)"]
    return join_lines(header, rows, "\t") + "".join(f'"{note}"\n' for note in notes)


def build_hmd_table(title, values):
    ages = ["0", "1-4", *AGES[1:-1], "85-99", "100-109", "110+"]
    rows = [["  2019", age, value, value, value] for age, value in zip(ages, values, strict=True)]
    return join_lines(f"Mortland, {title}, \tLast modified: 2026\n\n  Year  Age  Female  Male  Total", rows, "    ")


# Each file name has its content and its options.
FILES = {
    "own.csv": (HEADER + "\n" + "".join(generate_own_column_rows()), {}),
    "under_one.csv": (HEADER + "\n" + format_long("Under one", ["0-1", "1-4", "5+"], [1, 2, 3]), {}),
    "under_two.csv": (HEADER + "\n" + format_long("Under two", ["0-1", "2-4", "5+"], [1, 2, 3]), {}),
    "half_open.csv": (HEADER + "\n" + format_long("Half open", ["0-5", "5-10", "10-15"], [1, 2, 3]), {}),
    "german.csv": (
        "population_group_id,population_group_name,measure_id,measure_name,location_name,sex_id,sex_name,"
        "age_id,age_name,cause_name,metric_id,metric_name,year,val\n"
        "1,Gesamtbevölkerung,1,Todesfälle,Welt,3,Beide,22,Alle Altersgruppen,Krebs,1,Anzahl,1990,9\n"
        "1,Gesamtbevölkerung,1,Todesfälle,Welt,2,Weiblich,13,40 bis 44 Jahre,Krebs,3,Quote,1990,2\n",
        {},
    ),
    "exposure.csv": (HEADER + "\nSummary exposure value,Exposed,Both,Age-standardized,,Rate,1990,29.9\n", {}),
    "long.csv": (
        join_lines("year,sex,age,total_cases,population,rate", [[2015, "M", *cell, 0.1] for cell in CELLS]),
        {"location": "Long"},
    ),
    "cases_wide.csv": (join_lines(",".join(["year", *AGES]), [[2015, *CASES]]), {"location": "Wide"}),
    "pop_wide.csv": (
        join_lines(",".join(["year", *AGES]), [[2015, *PEOPLE / 1000]]),
        {"location": "Wide", "population_unit": 1000},
    ),
    "sexes_across.csv": (
        join_lines(
            "Country;Year;Age;Lung cancer deaths male;Pop (thousands) male",
            [["Sexes across", 2015, 5 * index, cases, f"{people / 1000:.1f}".replace(".", ",")]
             for index, (_, cases, people) in enumerate(CELLS)],
            ";",
        ),
        {},
    ),
    "grouped.csv": (
        join_lines("year,age,cases,py", [[2015, age, cases, f'"{people:,}"'] for age, cases, people in CELLS]),
        {"location": "Grouped digits"},
    ),
    "periods.txt": (
        join_lines("row.names,98-02,03-07", [[age, cases, cases] for age, cases, _ in CELLS]),
        {"location": "Periods", "measure": "Incidence", "century": 1900},
    ),
    "wpp.csv": (
        join_lines(
            "LocID,Location,Variant,Time,MidPeriod,AgeGrp,PopMale,PopFemale,PopTotal",
            [
                [1, "Periods", variant, year, year + 0.5, age, people / 10_000, people / 10_000, people / 5000]
                for variant in ("Medium", "High")
                for year in range(1998, 2008)
                for age, _, people in CELLS
            ],
        ),
        {},
    ),
    "ci5.csv": (
        join_lines(
            "id_code,sex,cancer_code,age,cases,py,year",
            [
                [999, 1, cancer, code, cases, people, 2015]
                for cancer in (11, 12)
                for code, (_, cases, people) in enumerate([*CELLS, ("Unknown", 3, 0)], 1)
            ],
        ),
        {},
    ),
    "codes.csv": (
        HEADER + "\n" + format_long("Codes", range(1, 19), CASES) + format_population("Codes", range(1, 19)),
        {"ages": "codes"},
    ),
    "per_person.csv": (
        HEADER + "\n" + format_long("Per person", AGES, CASES / PEOPLE, metric="Rate"),
        {"rate_per": 1},
    ),
    "dataset-asr-mort-males-in-2022-lung.csv": (
        "Cancer id,Cancer label,Population code (ISO/UN),Population,Sex,Type,ASR (World) per 100 000\n"
        '15,Lung,902,"Globoland, Republic of",1,1,12.5\n',
        {},
    ),
    "seer.txt": (
        join_lines(
            '"Sex"\t"Age recode with <1 year olds"\t"Year of diagnosis"\t"Crude Rate"\t"Count"\t"Population"',
            [
                ['"Male and female"', f'"{age} years"', years, "~", factor * cases, f'"{factor * people:,}"']
                for years, factor in [("2014-2015", 2), (2014, 1), (2015, 1)]
                for age, cases, people in CELLS
            ],
            "\t",
        ),
        {"location": "SEER"},
    ),
    "wonder.txt": (build_wonder_export(), {}),
    "who.csv": (
        join_lines(
            "Indicator Code: X\nIndicator Name: Lung cancer\n\nCountry Name,Year,Sex,Age group code,Age Group,Number,"
            "Age-standardized death rate per 100 000 standard population,Death rate per 100 000 population",
            [
                ["Wholand", 2019, "All", "Age_all", "[All]", 1000, 55.5, 100, ""],
                ["Wholand", 2019, "All", "Age85_over", "[85+]", 990, "", 5900, ""],
                ["Wholand", 2019, "All", "Age_unknown", "[Unknown]", 10, "", "", ""],
            ],
        ),
        {},
    ),
    "Mx_5x1.txt": (build_hmd_table("Death rates (period 5x1)", [*["0.0015"] * 20, "."]), {}),
    "Exposures_5x1.txt": (build_hmd_table("Exposure to risk (period 5x1)", [*["500.25"] * 20, "0.00"]), {}),
}  # fmt: skip


def load_inputs(study):
    for name, (content, options) in FILES.items():
        (path := study.root / name).write_text(content, encoding="utf-8")
        study.load_gbd(path, **options)
