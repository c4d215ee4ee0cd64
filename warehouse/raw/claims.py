"""The file kinds of each claims layout. Each has a staging model in dbt/models/staging/claims/layouts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from warehouse.files.kinds import FileKind, normalize_header

# The list column of a person file's further columns. `add_attribute_columns` gives it a pattern for each file.
ATTRIBUTE_COLUMN = "attribute_values"
NO_HEADER = ""  # the pattern of a column that is read only when claims_columns or the loader names its header


def _build_patterns(*names: str) -> dict[str, str]:
    """Map each column to a header pattern that matches its name, with or without the underscores."""
    return {name: name.replace("_", "_?") for name in names}


def _declare_attributes(kind: FileKind) -> FileKind:
    """Return `kind` with a column that keeps the file's further columns."""
    return replace(kind, optional={**kind.optional, ATTRIBUTE_COLUMN: NO_HEADER}, list_columns=(ATTRIBUTE_COLUMN,))


PERSON_ID = {"person_id": "person_?id patient_?id"}
DEMOGRAPHIC_COLUMNS = {"sex": "sex", "birth_date": "birth_?date date_of_birth"}
SPELL_COLUMNS = _build_patterns("enrolled_from", "enrolled_to")
DEATH_DATE = {"death_date": "death_?date date_of_death"}
OBSERVABLE = {"observable": "(is_)?observable"}
EVENT_COLUMNS = PERSON_ID | {"date": "date"}
SETTING = {"setting": "setting"}
MORPHOLOGY_COLUMNS = {
    "behaviour": "behaviou?r behaviou?r_code(_icd_?o_?3)?",
    "histology": "histology morphology hist histologic_type(_icd_?o_?3)? (histology|morphology)_code",
}

PERSONS = _declare_attributes(
    FileKind(
        "persons",
        PERSON_ID | DEMOGRAPHIC_COLUMNS | SPELL_COLUMNS,
        DEATH_DATE | OBSERVABLE,
        dates=("birth_date", "enrolled_from", "enrolled_to", "death_date"),
    )
)
DEMOGRAPHICS = _declare_attributes(
    FileKind("demographics", PERSON_ID | DEMOGRAPHIC_COLUMNS, DEATH_DATE, dates=("birth_date", "death_date"))
)
SPELLS = FileKind(
    "spells",
    PERSON_ID | SPELL_COLUMNS,
    DEATH_DATE | OBSERVABLE | {"practice_id": NO_HEADER},
    dates=("enrolled_from", "enrolled_to", "death_date"),
)
# ehrQL's practice_registrations. Many other tables have a start_date and an end_date, so the practice is required.
EHRQL_SPELLS = replace(
    SPELLS,
    required=PERSON_ID
    | {"enrolled_from": "start_date", "enrolled_to": "end_date", "practice_id": "practice_pseudo_id"},
    optional=DEATH_DATE | OBSERVABLE,
)
DIAGNOSES = FileKind(
    "diagnoses",
    EVENT_COLUMNS | {"code": "code"},
    {"code_system": "code_?system icd_?version"} | SETTING,
    dates=("date",),
)
PRESCRIPTIONS = FileKind("prescriptions", EVENT_COLUMNS | {"drug": "drug"}, SETTING, dates=("date",))
PROCEDURES = FileKind("procedures", EVENT_COLUMNS | {"procedure": "procedure"}, SETTING, dates=("date",))
MEASUREMENTS = FileKind("measurements", EVENT_COLUMNS | _build_patterns("name", "value"), SETTING, dates=("date",))
REGISTRY = FileKind("registry", EVENT_COLUMNS | {"site": "site"}, MORPHOLOGY_COLUMNS, dates=("date",))
WIDE_DIAGNOSES = replace(
    DIAGNOSES,
    table="wide_diagnoses",
    optional={**DIAGNOSES.optional, "procedure": NO_HEADER, "admission_date": NO_HEADER},
    list_columns=("code", "procedure"),
    constant_columns=("inpatient_values", "file_setting"),
)

SYNPUF_BENEFICIARIES = _declare_attributes(
    FileKind(
        "synpuf_beneficiaries",
        _build_patterns("desynpuf_id", "bene_birth_dt", "bene_sex_ident_cd", "bene_death_dt"),
        _build_patterns("bene_hi_cvrage_tot_mons", "bene_smi_cvrage_tot_mons", "bene_hmo_cvrage_tot_mons"),
        constant_columns=("year",),
        dates=("bene_birth_dt", "bene_death_dt"),
    )
)
SYNPUF_CLAIMS = FileKind(
    "synpuf_claims",
    _build_patterns("desynpuf_id", "clm_from_dt") | {"code": r"(line_)?icd9_dgns_cd_\d+"},
    {"procedure": r"(icd9_prcdr|hcpcs)_cd_\d+"},
    list_columns=("code", "procedure"),
    constant_columns=("setting",),
    dates=("clm_from_dt",),
)
SYNPUF_PRESCRIPTIONS = FileKind(
    "synpuf_prescriptions", _build_patterns("desynpuf_id", "srvc_dt", "prod_srvc_id"), dates=("srvc_dt",)
)


def _build_omop_event_kind(table: str, domain: str, date_column: str, *further_columns: str) -> FileKind:
    """Return the kind of the OMOP clinical table `table`, whose column names start with `domain`."""
    code_columns = [f"{domain}_{name}" for name in ("concept_id", "source_value", "source_concept_id")]
    return FileKind(
        f"omop_{table}",
        _build_patterns("person_id", date_column),
        _build_patterns(*code_columns, f"{domain}_type_concept_id", "visit_occurrence_id", *further_columns),
        dates=(date_column,),
    )


OMOP_DEATH = FileKind("omop_death", _build_patterns("person_id", "death_date"), dates=("death_date",))
OMOP_KINDS = (
    _declare_attributes(
        FileKind(
            "omop_person",
            _build_patterns("person_id", "gender_concept_id", "year_of_birth"),
            _build_patterns("month_of_birth", "day_of_birth"),
        )
    ),
    FileKind(
        "omop_observation_period",
        _build_patterns("person_id", "observation_period_start_date", "observation_period_end_date"),
        dates=("observation_period_start_date", "observation_period_end_date"),
    ),
    _build_omop_event_kind("condition_occurrence", "condition", "condition_start_date", "condition_status_concept_id"),
    _build_omop_event_kind("drug_exposure", "drug", "drug_exposure_start_date"),
    _build_omop_event_kind("procedure_occurrence", "procedure", "procedure_date"),
    _build_omop_event_kind("device_exposure", "device", "device_exposure_start_date"),
    _build_omop_event_kind("measurement", "measurement", "measurement_date", "value_as_number"),
    _build_omop_event_kind("observation", "observation", "observation_date", "value_as_number"),
    FileKind(
        "omop_visit_occurrence",
        _build_patterns("visit_occurrence_id", "visit_concept_id"),
        _build_patterns("person_id", "visit_start_date", "visit_end_date"),
        dates=("visit_start_date", "visit_end_date"),
    ),
    OMOP_DEATH,
    FileKind("omop_concept", _build_patterns("concept_id", "concept_name", "vocabulary_id")),
)

MEDS_EVENTS = FileKind(
    "meds_events",
    {"subject_id": "subject_id patient_id", "time": "time", "code": "code"},
    _build_patterns("numeric_value"),
    dates=("time",),
)

NHIRD_CLAIMS = FileKind(
    "nhird_claims",
    {"id": "id", "date": "in_date func_date", "code": r"icd9cm_\d+ icd9cm_code(_\d+)? acode_icd9_\d+"},
    list_columns=("code",),
    constant_columns=("setting",),
    dates=("date",),
)
NHIRD_KINDS = (
    NHIRD_CLAIMS,
    _declare_attributes(FileKind("nhird_monthly_enrolment", _build_patterns("id", "id_s", "id_birth_y", "prem_ym"))),
    _declare_attributes(
        FileKind(
            "nhird_enrolment",
            _build_patterns("id", "id_sex", "id_birthday", "id_in_date", "id_out_date"),
            dates=("id_in_date", "id_out_date"),
        )
    ),
    FileKind(
        "nhird_cancer_registry", _build_patterns("id", "diag_dt", "casite"), MORPHOLOGY_COLUMNS, dates=("diag_dt",)
    ),
    FileKind(
        "nhird_catastrophic_illness",
        _build_patterns("id", "hv_type", "appl_date") | {"code": "icd9cm_code dise_code"},
        _build_patterns("death_date"),
        dates=("appl_date", "death_date"),
    ),
)

SIMPLE_KINDS = (PERSONS, DIAGNOSES, REGISTRY, PRESCRIPTIONS, PROCEDURES, MEASUREMENTS, DEMOGRAPHICS, SPELLS)
LAYOUTS: dict[str, tuple[FileKind, ...]] = {
    "simple": (*SIMPLE_KINDS, EHRQL_SPELLS),
    "synpuf": (SYNPUF_BENEFICIARIES, SYNPUF_CLAIMS, SYNPUF_PRESCRIPTIONS),
    "omop": OMOP_KINDS,
    "meds": (MEDS_EVENTS,),
    "nhird": NHIRD_KINDS,
}
ALL_LAYOUT_KINDS = tuple(kind for kinds in LAYOUTS.values() for kind in kinds)

# Files that belong to a layout but that no cohort uses. Each is identified by one distinctive column.
UNUSED_KIND = FileKind(
    "",
    {
        "column": "pde_id (drug_exposure|procedure_occurrence|device_exposure|measurement|observation|note|note_nlp"
        "|specimen|payer_plan_period|cost|visit_detail|drug_era|dose_era|condition_era|episode|metadata"
        "|cohort_definition|relationship|vocabulary|domain|concept_class|ancestor_concept|ingredient_concept)_id "
        "cdm_source_name provider_name care_site_name address_1 concept_synonym_name "
        "attribute_definition_id domain_concept_id_1 source_vocabulary_id location_source_value"
    },
    list_columns=("column",),
)


def build_custom_file_kinds(mapping: Mapping[str, Mapping[str, Sequence[str]]]) -> list[FileKind]:
    """Return the `simple` layout's kinds with the headers in `mapping`, the value of the setting `claims_columns`.

    The mapping of `persons` also applies to an extract that has its people and its spells in separate files.
    """
    kinds = []
    for kind in SIMPLE_KINDS:
        headers_by_column = mapping.get(kind.table, {})
        if kind in (DEMOGRAPHICS, SPELLS):
            headers_by_column = {**mapping.get(PERSONS.table, {}), **headers_by_column}
        if not headers_by_column:
            continue
        is_wide = kind is DIAGNOSES and (
            len(headers_by_column.get("code", ())) > 1 or not headers_by_column.keys() <= kind.columns.keys()
        )
        # A mapped column must be in the file, unless it belongs in only some of an extract's files.
        lenient_columns = {"procedure", "admission_date"} if is_wide else set()
        if kind is SPELLS:
            lenient_columns = {"death_date"}
        kinds.append(_map_headers(WIDE_DIAGNOSES if is_wide else kind, headers_by_column, lenient_columns))
    return kinds


def _map_headers(kind: FileKind, headers_by_column: Mapping[str, Sequence[str]], lenient_columns: set[str]) -> FileKind:
    patterns = {
        column: _build_exact_pattern(headers) for column, headers in headers_by_column.items() if column in kind.columns
    }
    required = {**kind.required, **{column: patterns[column] for column in patterns if column not in lenient_columns}}
    optional = {column: pattern for column, pattern in {**kind.optional, **patterns}.items() if column not in required}
    return replace(kind, required=required, optional=optional)


def _build_exact_pattern(headers: Sequence[str]) -> str:
    return " ".join(re.escape(normalize_header(header)) for header in headers)


def add_attribute_columns(kind: FileKind, header: Sequence[str]) -> FileKind:
    """Return `kind` with every named cell of `header` that it does not read as an attribute, if it keeps attributes."""
    if ATTRIBUTE_COLUMN not in kind.columns:
        return kind
    used_indices = {index for indices in kind.find_column_indices(header).values() for index in indices}
    unused_headers = [cell for index, cell in enumerate(header) if index not in used_indices]
    return replace(kind, optional={**kind.optional, ATTRIBUTE_COLUMN: _build_exact_pattern(unused_headers)})


def get_attribute_names(kind: FileKind, header: Sequence[str]) -> list[str]:
    """Return the normalized names of the values in ATTRIBUTE_COLUMN, for a `kind` from `add_attribute_columns`."""
    return [normalize_header(header[index]) for index in kind.find_column_indices(header).get(ATTRIBUTE_COLUMN, [])]


AUXILIARY_DDL = [
    "create table if not exists raw.icd9_codes (code varchar)",
    "create table if not exists raw.icd10_equivalences "
    "(icd10 varchar, icd9 varchar, scenario varchar, choice_list varchar)",
    # One row per file, except those that format 1 loaded. See warehouse/loaders/claims/column_records.py.
    "create table if not exists raw.claims_headers "
    "(file_id integer, header varchar[], attribute_names varchar[], column_signature varchar)",
]


def build_ddl() -> list[str]:
    """Return statements that create each raw table, and add the columns that an older study's table lacks."""
    statements = []
    for kind in {kind.table: kind for kind in (*ALL_LAYOUT_KINDS, WIDE_DIAGNOSES)}.values():
        statements.append(kind.build_ddl())
        statements += [
            f'alter table raw.{kind.table} add column if not exists "{name}" '
            + ("varchar[]" if name in kind.list_columns else "varchar")
            for name in (*kind.optional, *kind.constant_columns)
        ]
    return statements + AUXILIARY_DDL
