"""Resolving `--cohort` and `--fit-through` to one built cohort, and starting a run on it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from typing import Any

from analytics.building import build_marts
from analytics.options import BuildOptions, BuildTarget, Options
from analytics.runs import start_run
from warehouse.build_state import BuildState
from warehouse.designs import Design, get_design, register_cutoff_cohort
from warehouse.errors import UserError
from warehouse.run_writer import RunWriter
from warehouse.study_directory import StudyDirectory

HISTORY_SETTING_NAMES = ("history_settings", "lookback_years", "lag_days")


@dataclass(frozen=True)
class CohortChoice:
    design: Design
    notes: Sequence[str] = ()  # what the command tells the user about the choice

    @property
    def name(self) -> str:
        return self.design.name

    @property
    def base_name(self) -> str:
        """The cohort that this one truncates, or else its own name."""
        return self.design.base_cohort or self.name

    @property
    def fit_through(self) -> date | None:
        """The date in a cutoff cohort's name. Its `data_through` is earlier if that of its base is."""
        return date.strptime(self.name[-len("YYYY_MM_DD") :], "%Y_%m_%d") if self.design.base_cohort else None

    @property
    def history_settings(self) -> dict[str, Any]:
        """The settings that determine how features are computed, in a form that can be compared between studies."""
        settings = {name: getattr(self.design, name) for name in HISTORY_SETTING_NAMES}
        return settings | {"history_settings": sorted(set(self.design.history_settings))}

    def get_code_lists(self, features: Sequence[str]) -> dict[str, Any]:
        """Return the definition of each code list among `features`, in a form that can be compared between studies."""
        return {
            name: {system: sorted(set(codes)) for system, codes in code_list.items()}
            for name, code_list in self.design.resolved_code_lists.items()
            if f"list:{name}" in features
        }


def choose_cohort(study: StudyDirectory, cohort_name: str, fit_through: date | None = None) -> CohortChoice:
    """Return the cohort `cohort_name` or, with `fit_through`, its cutoff cohort, which is built if it is new."""
    design = get_design(study, cohort_name)
    if fit_through is None:
        return CohortChoice(design)
    require_current_claims(study)
    cutoff_name = register_cutoff_cohort(study, cohort_name, fit_through)
    build_state = _read_build_state(study)
    if is_new := bool(build_state.get_stale_reason("claims")):
        target: BuildTarget = "spark" if build_state.spark_source else "duckdb"
        build_marts(study, BuildOptions(target=target, source=None, date_format=None, codes_are_whole=False))
    note = (
        f"{'Built' if is_new else 'Used'} the cohort {cutoff_name}, which is {cohort_name} as if the data ended on "
        f"{fit_through}. Query its marts and results with `where cohort = '{cutoff_name}'`."
    )
    return CohortChoice(get_design(study, cutoff_name), [note])


def require_current_claims(study: StudyDirectory) -> None:
    _read_build_state(study).require_current("claims")


@contextmanager
def start_cohort_run(
    study: StudyDirectory,
    model: str,
    choice: CohortChoice,
    options: Options,
    *,
    sources: Sequence[str] = ("claims",),
    scope: str = "",
    store: bool = True,
) -> Iterator[RunWriter]:
    """Start a run that records its cohort's design, so that it can be described after the settings change."""
    with start_run(study, model, sources, options, scope, cohort=choice.name, store=store) as run:
        query = "from marts.cohort_designs where cohort = ?"
        built_design = study.query_dataframe(query, [choice.name]).row(0, named=True)
        if built_design["claims_from"] is None:
            cutoff = f" up to {choice.design.data_through}" if choice.design.data_through else ""
            raise UserError(
                f"The study has no usable diagnosis{cutoff}, so every history is empty. Load the diagnoses with "
                "`analytics load claims PATH` and build; `analytics status` lists any that were rejected."
            )
        run.metadata |= {
            "cohort": choice.name,
            "fit_through": choice.fit_through,
            "cohort_fingerprint": _read_build_state(study).compute_cohort_fingerprint(choice.base_name),
            "cohort_design": choice.design.model_dump(mode="json") | built_design,
        }
        yield run


def read_unchanged_run_ids(study: StudyDirectory, base_name: str) -> set[str]:
    """Return the runs that read the present files with the present settings of the cohort `base_name`.

    Such a run is out of date only through a newer selection, or a change to Epimart's rules.
    """
    fingerprint = _read_build_state(study).compute_cohort_fingerprint(base_name)
    # A run of format 1 has no `cohort_fingerprint`. Its study had one cohort, so `fingerprint` is that value.
    query = "select run_id from results.runs where coalesce(settings ->> 'cohort_fingerprint', fingerprint) = ?"
    return set(study.query_dataframe(query, [fingerprint])["run_id"])


def _read_build_state(study: StudyDirectory) -> BuildState:
    with study.connect() as connection:
        return BuildState(connection, study.read_settings())
