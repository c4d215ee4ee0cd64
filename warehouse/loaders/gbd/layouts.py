"""The layouts of registries' and statistics offices' tables, as data for `reshaping`.

Column patterns are space-separated regular expressions for normalized headers, in order of preference.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

RATE_BASE = 100_000  # stored rates are per this number of people


@dataclass(frozen=True)
class ValueColumn:
    """What the numbers under a header are. The groups `cause` and `sex` of `pattern` label them."""

    pattern: str
    measure: str | None = None
    metric: str | None = None
    age: str | None = None  # replaces the age of a total over ages; other rows have no such value
    multiplier: float | None = None


@dataclass(frozen=True)
class Layout:
    name: str
    signature: str  # every one of these patterns matches a header
    labels: Mapping[str, str]  # the patterns of the column that holds each label
    values: tuple[ValueColumn, ...]
    # Where no column holds a label, group 1 of this expression does, in the file's name, title, header or notes.
    text_labels: Mapping[str, str] = field(default_factory=dict)
    required_text_labels: tuple[str, ...] = ()
    defaults: Mapping[str, str] = field(default_factory=dict)
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by label, then by lower-case code
    code_prefixes: Mapping[str, str] = field(default_factory=dict)  # for labels that are numeric codes
    subgroups: str = ""  # columns such as race, whose labels are appended to the location
    subtotal_column: str = ""  # holds `Total` in the rows that sum other rows
    age_coding: str | None = None  # a value of --ages
    has_user_chosen_columns: bool = False  # an unknown column may then distinguish series
    has_thousands_commas: bool = False


SEX_PATTERN = "males?|females?|men|women|both(?:_sexes)?|total"
AGE_COLUMNS = r"age_name age_group_name age age_?(group|grp|gp|band|class|category)s? age_(in_)?years"
YEAR_COLUMNS = r"year year_id period (calendar|diagnosis)_(year|period) (year|period)_of_\w+ years time(_period)?"
SUBGROUP_COLUMNS = r"(?!.*_code$)(.*_)?(race|ethnicity|origin|stage|urbanization)(_.*)?"
POPULATION_PATTERN = r"(mid_year_)?(populations?|pop)(_size|_at_risk)?|person_?years(_at_risk)?|py|pyrs?|exposures?"
THOUSANDS_PATTERN = r"(in_)?(thousands?|1?_?000s?)"
RATE_PATTERN = r"(crude_|age_specific_)?rate"
PER_RATE_BASE_PATTERN = r"(_per_100_?(000|k)(_population)?)?"
STANDARDISED = "Age-standardized"

GLOBOCAN_VALUES = (
    ValueColumn("number|total", metric="Number"),
    ValueColumn(r"crude_rate\w*", metric="Rate"),
    ValueColumn(r"asr\w*", metric="Rate", age=STANDARDISED),
)
GLOBOCAN_CODES = {
    "sex": {"0": "Both", "1": "Male", "2": "Female"},
    "measure": {"0": "Incidence", "1": "Deaths", "2": "Prevalence", "inc": "Incidence", "mort": "Deaths"},
}
GLOBOCAN_TEXT_LABELS = {
    "year": r"\bin-(\d{4})\b",
    "measure": r"-(inc|mort)-",
    "cause": r"\bin-\d{4}-([a-z-]+)\.\w+$",
    "subgroup": r"-(age-\d+-\d+)-",
}

GLOBOCAN_BY_CANCER = Layout(
    "GLOBOCAN",
    signature=r"icd_code label sex asr\w*|crude_rate\w*",
    labels={"cause": "label", "location": r"country population population_code\w*", "sex": "sex", "measure": "type"},
    values=GLOBOCAN_VALUES,
    text_labels=GLOBOCAN_TEXT_LABELS,
    codes=GLOBOCAN_CODES,
    code_prefixes={"location": "Population"},
)
GLOBOCAN = Layout(
    "GLOBOCAN",
    signature=r"cancer_(id|code) population_(code|id)\w* sex",
    labels={
        "cause": "cancer_label cancer",
        "location": "population country_label label",
        "sex": "sex",
        "measure": "type",
        "year": "year",
        "age": "age_label",
    },
    values=GLOBOCAN_VALUES,
    text_labels=GLOBOCAN_TEXT_LABELS,
    codes=GLOBOCAN_CODES,
)
CI5PLUS = Layout(
    "CI5plus",
    signature="(id|registry)_code|registry cancer(_code)? sex age cases py",
    labels={
        "location": "id_label id_code registry_code registry",
        "cause": "cancer_label cancer_code cancer",
        "sex": "sex",
        "age": "age",
        "year": "year",
    },
    values=(ValueColumn("cases", "Incidence", "Number"), ValueColumn("py", "Population", "Number")),
    code_prefixes={"location": "Registry", "cause": "Cancer"},
    age_coding="codes",
    has_user_chosen_columns=True,
)
SEER_STAT = Layout(
    "SEER*Stat",
    signature=r"(age|site|race|cause_of_death)_(\w+_)?recode\w*|age_adjusted_rate count pop(ulation)?",
    labels={
        "cause": r"site_recode\w* cause_of_death\w* cod_\w+ primary_site\w*",
        "location": r"seer_registry\w* state\w* county\w*",
        "sex": "sex",
        "age": r"age_recode\w* age_at_\w+ age",
        "year": r"year_of_\w+ year",
    },
    values=(
        ValueColumn("count", metric="Number"),
        ValueColumn("pop(ulation)?", "Population", "Number"),
        ValueColumn("age_adjusted_rate", metric="Rate", age=STANDARDISED),
    ),
    text_labels={"measure": r"(?i)year of (diagnosis|death)"},
    codes={"measure": {"diagnosis": "Incidence", "death": "Deaths"}},
    subgroups=SUBGROUP_COLUMNS,
    has_user_chosen_columns=True,
    has_thousands_commas=True,
)
CDC_WONDER = Layout(
    "CDC WONDER",
    signature="notes deaths|count|population \\w+_code",
    labels={
        "cause": r"(leading_)?cancer_sites (ucd_)?(icd_(sub_)?chapter|icd_10_113_cause_list|cause_of_death) "
        r"underlying_cause_of_death",
        "location": r"(residence_)?county (residence_)?states? msa (census_|hhs_)?(division|region)",
        "sex": "sex gender",
        "age": r"(\w+_year_)?age_groups? single_year_ages",
        "year": "year_code year yearly_july_1st_estimates",
    },
    values=(
        ValueColumn("deaths", "Deaths", "Number"),
        ValueColumn("count", metric="Number"),
        ValueColumn("population", "Population", "Number"),
        ValueColumn("age_adjusted_rate", metric="Rate", age=STANDARDISED),
    ),
    text_labels={
        "measure": r"^Dataset: .*(Incidence|Mortality)",
        "cause": r"^(?:UCD - )?(?:ICD-10 Codes|ICD-10 113 Cause List|(?:Leading )?Cancer Sites): (.+)",
        "location": r"^States?: (.+)",
        "sex": r"^(?:Sex|Gender): (Male|Female)$",
        "age": r"^(?:\w+-Year )?Age(?: Group)?s?: (.+)",
        "year": r"^Year(?:/Month)?: (\d{4})$",
        "subgroup": r"^(?:(?:Single )?Race(?: \d+)?|Hispanic Origin|Ethnicity): (.+)",
    },
    defaults={"location": "United States"},
    subgroups=SUBGROUP_COLUMNS,
    subtotal_column="notes",
    has_user_chosen_columns=True,
    has_thousands_commas=True,
)
WHO_MORTALITY = Layout(
    "WHO Mortality Database",
    signature="country_name year sex age_group_code age_group number",
    labels={"cause": "indicator_name", "location": "country_name", "sex": "sex", "age": "age_group", "year": "year"},
    values=(
        ValueColumn("number", "Deaths", "Number"),
        ValueColumn(r"death_rate_per_100_000\w*", "Deaths", "Rate"),
        ValueColumn(r"age_standardi[sz]ed_death_rate\w*", "Deaths", "Rate", age=STANDARDISED),
    ),
    text_labels={"cause": r"^Indicator Name[:,\s]+(.+)"},
)
UN_POPULATION = Layout(
    "UN World Population Prospects",
    signature="location variant time t?pop_?(male|female|total)(1july)?",
    labels={"location": "location", "age": "agegrp", "year": "time", "scenario": "variant"},
    values=(ValueColumn("t?pop_?(?P<sex>male|female|total)(1july)?", "Population", "Number", multiplier=1000),),
    codes={"scenario": {"medium": "Reference", "estimates": "Past"}},
)


def _build_hmd_layout(title: str, measure: str, metric: str, multiplier: float | None = None) -> Layout:
    """Return the layout of one table of the Human Mortality Database. Only their titles distinguish the tables."""
    return Layout(
        "Human Mortality Database",
        signature="year age female male total",
        labels={"age": "age", "year": "year"},
        values=(ValueColumn("(?P<sex>female|male|total)", measure, metric, multiplier=multiplier),),
        text_labels={"location": rf"^(.+?), +{title}"},
        required_text_labels=("location",),
        defaults={"cause": "All causes"},
    )


# Any other table. Its numbers may also be under headers that are ages or years: see `detection`.
GENERIC = Layout(
    "table",
    signature="",
    labels={
        "measure": "measure_name measure",
        "metric": "metric_name metric",
        "cause": "cause_name cause cause_of_death(_or_injury)? cancer(_site|_type)? site disease",
        "location": "location_name location country(_name)? registry region area state geo",
        "sex": "sex_name sex_label sex gender",
        "age": AGE_COLUMNS,
        "year": YEAR_COLUMNS,
        "scenario": "scenario_name",
    },
    values=(
        ValueColumn("val|value|obs_value|mean"),
        ValueColumn(f"({POPULATION_PATTERN})_{THOUSANDS_PATTERN}", "Population", "Number", multiplier=1000),
        ValueColumn(POPULATION_PATTERN, "Population", "Number"),
        ValueColumn("((n|no|num|number|new|incident|observed|total)_(of_)?)?cases|incidence", "Incidence", "Number"),
        ValueColumn("((n|no|num|number|observed|total)_(of_)?)?deaths", "Deaths", "Number"),
        ValueColumn("prevalent_cases", "Prevalence", "Number"),
        ValueColumn("counts?|number|n|events", metric="Number"),
        ValueColumn(r"(?!expected)(?P<cause>\w+)_cases", "Incidence", "Number"),
        ValueColumn(r"(?!expected|percent)(?P<cause>\w+)_deaths", "Deaths", "Number"),
        ValueColumn(f"{RATE_PATTERN}{PER_RATE_BASE_PATTERN}", metric="Rate"),
        ValueColumn(f"{RATE_PATTERN}_per_1_?000", metric="Rate", multiplier=100),
        ValueColumn(f"incidence_rate{PER_RATE_BASE_PATTERN}", "Incidence", "Rate"),
        ValueColumn(f"(death|mortality)_rate{PER_RATE_BASE_PATTERN}", "Deaths", "Rate"),
        ValueColumn(r"asr|age_(standardi[sz]ed|adjusted)_rate", metric="Rate", age=STANDARDISED),
        ValueColumn(f"(?P<sex>{SEX_PATTERN})"),
    ),
    has_user_chosen_columns=True,
)

LAYOUTS = (
    GLOBOCAN_BY_CANCER,
    GLOBOCAN,
    CI5PLUS,
    CDC_WONDER,
    SEER_STAT,
    WHO_MORTALITY,
    UN_POPULATION,
    _build_hmd_layout(r"Death rates \(period", "Deaths", "Rate", multiplier=RATE_BASE),
    _build_hmd_layout(r"Deaths \(period", "Deaths", "Number"),
    _build_hmd_layout(r"(?:Exposure to risk \(period|Population size)", "Population", "Number"),
    GENERIC,
)
