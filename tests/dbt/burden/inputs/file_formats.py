"""The same small download in many file formats. Each replaces `@` with a distinct cause name."""

import gzip
import io
import zipfile

import numpy as np
import polars as pl

CLEAN_CSV = """measure,location,sex,age,cause,metric,year,val,upper,lower
Deaths,Côte d'Ivoire,Male,40-44 years,@,Rate,2019,1234.5,1300.25,0.125
Deaths,Côte d'Ivoire,Female,95+ years,@,Rate,2020,0.0,0.5,0.0
"""
EXPECTED_ROWS = [
    ("Deaths", "Rate", "Côte d'Ivoire", "Male", "40-44", 40, 45, 2019, 1234.5, 0.125, 1300.25),
    ("Deaths", "Rate", "Côte d'Ivoire", "Female", "95+", 95, None, 2020, 0, 0, 0.5),
]


def replace_all(text, **replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def parse_csv(text):
    return pl.read_csv(io.StringIO(text))


CSV_VARIANTS = {
    "clean": CLEAN_CSV,
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "pipes": CLEAN_CSV.replace(",", "|"),
    "decimal commas": CLEAN_CSV.replace(",", ";").replace(".", ","),
    "thousands": CLEAN_CSV.replace("1234.5", '"1,234.5"'),
    "spaced thousands": CLEAN_CSV.replace(",", ";").replace(".", ",").replace("1234", "1 234"),
    "decimal comma in one row": CLEAN_CSV + 'Deaths,Peru,Male,40-44,other,Rate,2019,"1,5",,\n',
    "byte-order mark": "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
    "CR line endings": CLEAN_CSV.replace("\n", "\r"),
    "title and footer": f"My download\n\n{CLEAN_CSV}\nAvailable from the Results Tool\n",
    "empty rows and columns": CLEAN_CSV.replace("\n", ",,\n,,,,,,,,,,,\n"),
    "spaces": CLEAN_CSV.replace(",", " , "),
    "other header": parse_csv(CLEAN_CSV).select(reversed(parse_csv(CLEAN_CSV).columns)).rename(str.upper).write_csv(),
    "older labels": replace_all(CLEAN_CSV, **{"-44 years": " to 44", "+ years": " plus", "Male": "M", "Female": "2"}),
    "Chinese": replace_all(CLEAN_CSV, Deaths="死亡", Male="男", Female="女", Rate="率", **{" years": "岁"}),
    "GBD Compare": parse_csv(CLEAN_CSV)
    .drop("metric")
    .with_columns(measure=pl.lit("Deaths per 100,000"))
    .rename({"cause": "Cause of death or injury", "val": "Value", "lower": "Lower bound", "upper": "Upper bound"})
    .write_csv(),
}
WRITERS = {
    "xlsx": lambda text, path: parse_csv(text).write_excel(path),
    "parquet": lambda text, path: parse_csv(text).write_parquet(path),
    "dta": lambda text, path: parse_csv(text).to_pandas().to_stata(path, write_index=False, version=118),
    "csv.gz": lambda text, path: path.write_bytes(gzip.compress(text.encode())),
}
CITATION_AND_ROUND_BY_FILE = {
    "IHME-GBD_2019_DATA-1.csv": ("", "2019"),
    "compare.csv": ("Global Burden of Disease (GBD) Study 2023. Seattle.\n", "2023"),
    "deaths_1990_2021.csv": ("", "unknown"),
}


def generate_csv_with_invalid_rows(seed):
    rng = np.random.default_rng(seed)
    rows = [
        ["Deaths", "Peru", "Male", "40-44", f"invalid {seed}", "Rate", str(1990 + index % 30), "1.5", "", ""]
        for index in range(34)
    ]
    for row_index in rng.choice(33, 4):
        rows[row_index][rng.choice([0, 1, 2, 3, 6, 7])] = rng.choice(["", "10-Jan", "NA"])
    return "\n".join([CLEAN_CSV.partition("\n")[0], *map(",".join, rows)])


def load_inputs(study):
    (input_directory := study.root / "mes données").mkdir()
    for name, text in CSV_VARIANTS.items():
        (input_directory / f"{name}.csv").write_bytes(text.replace("@", name).encode())
    for suffix, write_file in WRITERS.items():
        write_file(CLEAN_CSV.replace("@", suffix), input_directory / f"saved.{suffix}")
    for name, (citation, _) in CITATION_AND_ROUND_BY_FILE.items():
        (input_directory / name).write_text(CLEAN_CSV.replace("@", name) + citation)
    with zipfile.ZipFile(input_directory / "renamed.zip", "w") as archive:
        archive.writestr("data.csv", CLEAN_CSV.replace("@", "zip"))
        archive.writestr("citation.txt", "Global Burden of Disease Study 2021 (GBD 2021) Results.")
    for seed in range(3):
        (input_directory / f"invalid {seed}.csv").write_text(generate_csv_with_invalid_rows(seed))
    study.load_gbd(input_directory)
    (cp1252_path := study.root / "windows.csv").write_bytes(CLEAN_CSV.replace("@", "cp1252").encode("cp1252"))
    study.load_gbd(cp1252_path, encoding="cp1252", round=2017)
