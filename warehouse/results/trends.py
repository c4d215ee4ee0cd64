"""Result tables of trend analyses."""

from typing import ClassVar

from warehouse.results.burden import SUBJECT_COLUMNS, SubjectResult
from warehouse.results.tables import declare_column


class Joinpoint(SubjectResult, table=True):
    """One row per series and segment of its joinpoint regression."""

    __tablename__ = "joinpoints"
    newest_by: ClassVar[tuple[str, ...]] = (*SUBJECT_COLUMNS, "sex", "age", "standard")

    sex: str = declare_column("Male, Female or Both")
    age: str = declare_column("The age group, or such as Age-standardized (40+) for a rate that Epimart standardised")
    standard: str | None = declare_column("The standard population, or null for a series as it was loaded")
    segment: int = declare_column("1 for the earliest")
    from_year: int = declare_column("The first year of the segment")
    to_year: int = declare_column("The last year of the segment, and the first of the next")
    from_value: float = declare_column("The fitted value at its start")
    to_value: float = declare_column("The fitted value at its end")
    apc: float = declare_column("Its annual percentage change")
    apc_lower: float = declare_column("The lower end of the APC's 95% interval")
    apc_upper: float = declare_column("The upper end of the APC's 95% interval")
    aapc: float = declare_column("The average annual percentage change of the whole series")
    aapc_lower: float = declare_column("The lower end of the AAPC's 95% interval")
    aapc_upper: float = declare_column("The upper end of the AAPC's 95% interval")
    is_weighted: bool | None = declare_column("Whether the years were weighted by their standard errors")


class AgePeriodCohortResult(SubjectResult):
    newest_by: ClassVar[tuple[str, ...]] = (*SUBJECT_COLUMNS, "sex")

    sex: str = declare_column("Male, Female or Both")
    age: str = declare_column("The ages that were used, such as 40-84")
    from_year: int = declare_column("The first year that was used")
    to_year: int = declare_column("The last year that was used")
    width_years: int = declare_column("The width of each age group and period")


class AgePeriodCohortEstimate(AgePeriodCohortResult, table=True):
    """One row per series, estimable function, and age, period or cohort."""

    __tablename__ = "age_period_cohort"

    quantity: str = declare_column("Such as net_drift, local_drift, longitudinal_age_rate or cohort_rate_ratio")
    midpoint: float | None = declare_column("The middle of the age group, period or cohort; null for net_drift")
    value: float = declare_column("A drift in % a year, a rate per 100,000, a ratio, or a deviation of the log rate")
    lower: float = declare_column("The lower end of its 95% interval")
    upper: float = declare_column("The upper end of its 95% interval")


class AgePeriodCohortTest(AgePeriodCohortResult, table=True):
    """One row per series and Wald test of its age-period-cohort model."""

    __tablename__ = "age_period_cohort_tests"

    test: str = declare_column("The null hypothesis, such as NetDrift = 0")
    chi_square: float = declare_column("The Wald statistic")
    df: int = declare_column("Its degrees of freedom")
    p: float = declare_column("Its p-value")
    dispersion: float = declare_column("The factor, 1 or more, by which the Poisson variances were multiplied")
