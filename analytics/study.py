"""The Python API.

`Study` inherits the methods of each subject from `analytics.api`.
Each method declares the options of one workflow: the signature has their types and defaults, and the docstring has
their help. `analytics.cli` generates the commands from both. Every workflow depends on a slow library (DuckDB,
Polars, PyTorch), so it is imported inside its method: a command loads only what it needs, and `--help` none of them.
"""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from analytics.api.burden_loading import BurdenLoadingMethods
from analytics.api.forecasting import ForecastingMethods
from analytics.api.image_loading import ImageLoadingMethods
from analytics.api.imaging import ImagingMethods
from analytics.api.reporting import ReportingMethods
from analytics.api.risk_estimation import RiskEstimationMethods
from analytics.api.risk_prediction import RiskPredictionMethods
from analytics.api.risk_training import RiskTrainingMethods
from analytics.api.trends import TrendMethods
from analytics.options import (
    BuildOptions,
    BuildTarget,
    ErasableSource,
    ErasureOptions,
)
from analytics.summary import Summary
from warehouse.loaders.options import ClaimsLoadOptions

if TYPE_CHECKING:
    import polars as pl


class Study(
    RiskTrainingMethods,
    RiskPredictionMethods,
    RiskEstimationMethods,
    ForecastingMethods,
    TrendMethods,
    ImageLoadingMethods,
    ImagingMethods,
    BurdenLoadingMethods,
    ReportingMethods,
):
    """A study: a directory that holds a dbt project, a DuckDB warehouse and saved models.

    The object keeps no connection open between calls, so dbt and other programs can use the warehouse. Every
    method raises `analytics.UserError` for an invalid option, setting or file.

    Parameters
    ----------
    directory
        The study directory. By default, the study that contains the current directory.

    Attributes
    ----------
    root : Path
        The absolute path of the study directory.

    Examples
    --------
    >>> study = Study("study")
    >>> study.sql("select * from risk_scores order by score desc limit 10")
    """

    def __repr__(self) -> str:
        return f"Study({str(self.root)!r})"

    @classmethod
    def init(cls, directory: str | Path, preset: str = "default", **settings: Any) -> Self:
        """Create a study: a dbt project with an empty warehouse.

        Parameters
        ----------
        directory
            The directory to create the study in.
        preset
            The initial settings: default, or paper for the cohort of the risk paper.
        **settings
            Settings that override the preset's. They are written to the `vars` of dbt_project.yml.

        Returns
        -------
        Study
            The new study.

        Examples
        --------
        >>> study = Study.init("study", lag_days=180)
        """
        from warehouse.creation import create_study

        create_study(Path(directory).expanduser(), preset, settings)
        return cls(directory)

    @classmethod
    def demo(cls, directory: str | Path = "demo") -> Summary:
        """Create a study of simulated data, train every model in it, and write its report.

        Parameters
        ----------
        directory
            A new directory, or that of an earlier demo, whose completed steps are skipped.

        Returns
        -------
        Summary
            The path of the report, and queries to try.

        Examples
        --------
        >>> Study.demo("demo")
        """
        from analytics import demo

        study = cls(demo.create_demo_study(Path(directory).expanduser()))
        train_images = partial(study.train_image_vit, epochs=demo.IMAGE_EPOCHS, experiments="ablation")
        steps = demo.DemoSteps(
            loaders={
                "claims": study.load_claims,
                "gbd": study.load_gbd,
                "images": partial(study.load_images, dataset=demo.IMAGE_DATASET),
            },
            build=study.build,
            trainers={
                "risk-logistic": partial(study.train_risk, "risk-logistic"),
                "risk-xgboost": partial(study.train_risk, "risk-xgboost"),
                "risk-dnn": partial(study.train_risk, "risk-dnn"),
                "estimate": partial(study.estimate, "icd9:496", adjust="care:visits"),
                "absolute-risk": partial(study.predict_risk, "2010-01-01", 5, model="risk-dnn"),
                "forecast": partial(study.train_forecast, measure="Incidence", horizon=demo.FORECAST_YEARS),
                "joinpoint": partial(study.joinpoint, measure="Incidence"),
                "age-period-cohort": partial(study.age_period_cohort, measure="Incidence"),
                "image-vit": partial(train_images, demo.IMAGE_DATASET, backbone="scratch"),  # needs no download
            },
            report=partial(study.report, title=demo.REPORT_TITLE),
        )
        return demo.run_demo(study.directory, steps)

    def load_claims(
        self,
        *paths: str | Path,
        layout: str | None = None,
        encoding: str | None = None,
        date_format: str | None = None,
        replace: bool = False,
        codes_are_whole: bool = False,
    ) -> Summary:
        """Load people, enrolment, diagnoses, drugs, procedures, measurements and a cancer registry.

        Parameters
        ----------
        *paths
            Files, directories or zip archives.
        layout
            simple, synpuf, omop, meds or nhird. By default it is inferred from the headers.
        encoding
            The encoding of text that is not UTF-8, such as cp1252 or big5.
        date_format
            day-first or month-first, for files whose dates are ambiguous.
        replace
            Replace what was loaded from these paths or, if nothing was, the files of the same names.
        codes_are_whole
            Accept codes that appear to have lost their leading zeros.

        Returns
        -------
        Summary
            The numbers of rows and files loaded, and the files, columns and rows that were not.

        Examples
        --------
        >>> study.load_claims("claims", date_format="day-first")
        """
        from analytics.loading import load_claims

        options = ClaimsLoadOptions(
            layout=layout, encoding=encoding, date_format=date_format, replace=replace, codes_are_whole=codes_are_whole
        )
        return load_claims(self.directory, paths, options)

    def unload(self, source: str, *names: str) -> Summary:
        """Remove loaded files from the study. The original files and all results are kept.

        Parameters
        ----------
        source
            claims, gbd or images.
        *names
            The names, paths or directories of the files to remove. By default, all files of the source.

        Returns
        -------
        Summary
            The number of files removed.

        Examples
        --------
        >>> study.unload("claims", "registry.csv")
        """
        from analytics.loading import unload_source

        return unload_source(self.directory, source, names)

    def erase(self, source: ErasableSource, *, persons: str | Path | None = None, yes: bool = False) -> Summary:
        """Permanently remove a source, or listed people, from every table, result and log of the study.

        It shows what it will remove, and asks for confirmation. Runs that used the data are marked.

        Parameters
        ----------
        source
            claims or images.
        persons
            A file with one id per line, or a CSV file with a column person_id. These people also stay out of later
            loads. By default, the whole source is erased, and may be loaded again.
        yes
            Do not ask for confirmation.

        Returns
        -------
        Summary
            The number of people erased, and your own files that may still hold their data.

        Examples
        --------
        >>> study.erase("claims", persons="withdrawn.txt")
        """
        from analytics.erasing import erase_data

        options = ErasureOptions(source=source, persons=None if persons is None else Path(persons), yes=yes)
        return erase_data(self.directory, options)

    def build(
        self,
        target: BuildTarget = "duckdb",
        source: str | Path | None = None,
        *,
        date_format: str | None = None,
        codes_are_whole: bool = False,
    ) -> Summary:
        """Run dbt build for the marts that are missing or out of date, and for the study's own models.

        Parameters
        ----------
        target
            The engine that builds the cohort. All other marts are built in DuckDB.
        source
            For Spark: a directory of Parquet files, or a schema. By default, the source of the last build.
        date_format
            For Spark: day-first or month-first, for tables whose dates are ambiguous.
        codes_are_whole
            For Spark: accept codes that appear to have lost their leading zeros.

        Returns
        -------
        Summary
            The sizes of the marts, and the numbers of rejected rows by reason.

        Examples
        --------
        >>> study.build()
        """
        from analytics.building import build_marts

        options = BuildOptions(target=target, source=source, date_format=date_format, codes_are_whole=codes_are_whole)
        return build_marts(self.directory, options)

    def status(self) -> Summary:
        """Show what is loaded, built, trained, rejected or out of date, and the next command to run.

        Returns
        -------
        Summary
            One line per source, the newest run of each model, and the next command.

        Examples
        --------
        >>> study.status()
        """
        from analytics.status import summarize_status

        return summarize_status(self.directory)

    # The return annotation is a string so that `inspect.signature` works before Polars is imported.
    def sql(self, query: str, write: bool = False) -> "pl.DataFrame":  # noqa: UP037
        """Query the warehouse.

        Parameters
        ----------
        query
            A statement in DuckDB's SQL.
        write
            Allow statements that modify the study.

        Returns
        -------
        polars.DataFrame
            The rows of the result. The connection is closed before the method returns.

        Examples
        --------
        >>> study.sql("select * from risk_scores where split = 'test'")
        """
        from analytics.querying import run_query

        return run_query(self.directory, query, write)

    def export(
        self, query: str, output: str | Path, format: str | None = None, write: bool = False, *, overwrite: bool = False
    ) -> Summary:
        """Write the result of a query to a file, atomically.

        Parameters
        ----------
        query
            A statement in DuckDB's SQL.
        output
            The file to write. Text is compressed if its name ends in .gz, .bz2, .xz or .zst.
        format
            table, csv, tsv, json or parquet. By default it is inferred from the suffix of the output file.
        write
            Allow statements that modify the study.
        overwrite
            Replace an output file that is not an unchanged export of this study. A loaded file is never replaced.

        Returns
        -------
        Summary
            The file written, and the columns whose text gained an apostrophe to be safe in a spreadsheet.

        Examples
        --------
        >>> study.export("select * from factors", "factors.parquet")
        """
        from analytics.exporting import export_query

        return export_query(self.directory, query, Path(output), format, write, overwrite)
