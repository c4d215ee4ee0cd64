"""Tables of counts and rates that a load or a build must refuse."""

import pytest

from analytics import Study
from warehouse.errors import UserError

HEADER = "measure,location,sex,age,cause,metric,year,val\n"


def format_rows(location, is_invalid):
    return HEADER + "".join(
        f"Deaths,{location},Male,{age}-{age + 4},Lung,Rate,{year},{'oops' if is_invalid(age, year) else 1.5}\n"
        for age in range(0, 85, 5)
        for year in range(1990, 2020)
    )


def test_load_refuses_tables_that_need_an_option_or_a_change(tmp_path):
    study = Study.init(tmp_path / "study")
    coded_rows = "".join(f"Deaths,Peru,Male,{code},Lung,Number,2000,1\n" for code in range(1, 19))
    for content, options, message in [
        ("age,2000,2001\n0-4,1,2\n", {}, "Pass --measure"),
        ("age,58-62,63-67\n0-4,1,2\n", {"measure": "Deaths"}, "--century 1900 if the earliest is 1958"),
        ("age,deaths,population\n0-4,1,200\n", {}, "pass --year"),
        (HEADER + coded_rows, {}, "Pass --ages codes"),
        ("year,age,cases\n2000,20,1\n", {"ages": "codes"}, "has the age code 20"),
        ("year,age,kind,cases\n2000,0-4,Male,1\n2000,5-9,Female,2\n", {}, "Rename its column kind to sex"),
        ("year,age,stage,cases,py\n2000,0-4,I,1,90\n2000,0-4,II,2,90\n", {}, "I and II would be merged"),
        ("year,age,cases\n2000,0-4,1,200\n2001,0-4,1\n", {"sex": "boys"}, "--sex is Boys"),
        ("year,age,cases\n2000,0-4,1\n2001,0-4,1,200\n", {}, "line 3 has 4 cells"),
        ("age,std_population\n<5,10.04\n", {}, "table.csv holds no yearly estimates"),
        (HEADER.replace("sex,", "group,") + "Deaths,Peru,Male,<5,Lung,Rate,2000,1\n", {}, "has no column sex"),
        (HEADER + "Deaths,Côte d'Ivoire,Male,<5,Lung,Rate,2000,1\n", {}, "--encoding"),
        ("location,year,sdi\nPeru,2000,58.1\n", {}, "SDI of 58.1, but SDI is from 0 to 1"),
        ("location,sdi\nPeru,0.58\n", {}, "pass --year"),
        ("covariate_name_short,location_name,year_id,mean_value\nhaqi,Peru,2000,0.5\n", {}, "other than sdi"),
    ]:
        (path := study.root / "table.csv").write_text(content, encoding="cp1252")
        with pytest.raises(UserError, match=message):
            study.load_gbd(path, **options)


@pytest.fixture(scope="module")
def build_error(copy_cached_directory, create_empty_study):
    """The message of one failed build, of files with invalid rows and files with impossible values."""
    contents = {
        "year.csv": format_rows("P", lambda age, year: year == 2019),
        "age.csv": format_rows("Q", lambda age, year: age == 40),
        "scattered.csv": format_rows("R", lambda age, year: age == 5 * (year - 1990)),
        "registry.csv": "location,year,age,cases\nS,2000,0-4,1\nS,2000,5-9,2\nS,2000,85 et plus,9\n",
        "harmless.csv": "location,year,age,cases\nT,2000,0-4,1\nT,2000,5-9,2\nT,2000,inconnu,0\n",
        "unused.csv": HEADER + "Deaths,U,Beide,40-44,Lung,Rate,2000,1\n",
        "implied.csv": HEADER + "Deaths,A,Male,40-44,Lung,Rate,2000,0.0015\nDeaths,A,Male,40-44,Lung,Number,2000,750\n",
        "thousands.csv": "location,year,age,cases,population\nB,2000,60-64,1298,584.8\n",
        "per_person.csv": HEADER + "Deaths,C,Male,70-74,All causes,Rate,2000,0.022\n",
        "empty.csv": "location,year,age,cases,population\nD,2000,60-64,12,0\n",
        "possible.csv": HEADER
        + "Deaths,E,Male,Early Neonatal,All causes,Rate,2000,900000\nIncidence,E,Male,5-9,Colds,Rate,2000,300000\n",
    }

    def write_message(directory):
        study = create_empty_study()
        for name, content in contents.items():
            (path := study.root / name).write_text(content)
            study.load_gbd(path)
        with pytest.raises(UserError) as error:
            study.build()
        directory.mkdir()
        (directory / "message.txt").write_text(str(error.value))

    return (copy_cached_directory("gbd-build-error", write_message) / "message.txt").read_text()


def test_build_stops_where_few_rejections_cluster(build_error):
    assert "17 of 17 rows of year.csv for the year 2019 were rejected" in build_error
    assert "30 of 30 rows of age.csv for the age 40-44 were rejected" in build_error
    assert "1 of 1 rows of unused.csv were rejected" in build_error
    assert "1 of 3 rows of registry.csv were rejected: age is not an age group" in build_error
    assert "scattered.csv" not in build_error and "harmless.csv" not in build_error


def test_build_stops_on_impossible_rates_and_populations(build_error):
    assert "A, Male, age 40-44: a population of 50,000,000,000" in build_error
    assert "B, Both, age 60-64: a rate of 221,956 per 100,000 is impossible" in build_error
    assert "C, Male, age 70-74: a death rate of 0.022 per 100,000 is impossible" in build_error
    assert "D, Both, age 60-64: there are cases in a population of 0" in build_error
    assert "E, Male" not in build_error
