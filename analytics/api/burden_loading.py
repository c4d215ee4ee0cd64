"""The methods of `Study` that load burden estimates."""

from pathlib import Path

from analytics.api.base import StudyBase
from analytics.summary import Summary
from warehouse.loaders.options import AgeCoding, GbdLoadOptions


class BurdenLoadingMethods(StudyBase):
    def load_gbd(
        self,
        *paths: str | Path,
        round: int | None = None,
        measure: str | None = None,
        metric: str | None = None,
        cause: str | None = None,
        location: str | None = None,
        sex: str | None = None,
        year: int | None = None,
        century: int | None = None,
        ages: AgeCoding | None = None,
        population_unit: float | None = None,
        rate_per: float | None = None,
        encoding: str | None = None,
        replace: bool = False,
    ) -> Summary:
        """Load counts, rates and populations from GBD, a registry or a statistics office.

        Parameters
        ----------
        *paths
            Files, directories or zip archives.
        round
            The GBD round, such as 2021. By default it is read from each file's name or citation.
        measure
            What a file holds if it does not say, such as Incidence, Deaths or Population.
        metric
            Number, Rate or Percent, for a file that does not say. The default is Number.
        cause
            The cause, for a file that names none.
        location
            The location, for a file that names none. Counts use the population of the same location.
        sex
            Male, Female or Both, for a file that does not say. The default is Both.
        year
            The year, for a file that has none.
        century
            For two-digit years, the century of each file's earliest, such as 1900.
        ages
            What integer ages are: single years, codes (1 is 0-4, 18 is 85+), or the starts of age groups.
        population_unit
            The number of people in one unit of population: 1000 for thousands.
        rate_per
            The number of people that rates are per, if it is not 100,000: 1 for rates per person.
        encoding
            The encoding of text that is not UTF-8, such as cp1252 or big5.
        replace
            Replace what was loaded from these paths or, if nothing was, the files of the same names.

        Returns
        -------
        Summary
            The numbers of rows and files loaded, and the files, columns and rows that were not.

        Examples
        --------
        >>> study.load_gbd("IHME-GBD_2021_DATA-1.zip")
        >>> study.load_gbd("registry.csv", cause="Lung cancer", location="Norway")
        """
        from analytics.loading import load_gbd

        options = GbdLoadOptions(
            round=round,
            measure=measure,
            metric=metric,
            cause=cause,
            location=location,
            sex=sex,
            year=year,
            century=century,
            ages=ages,
            population_unit=population_unit,
            rate_per=rate_per,
            encoding=encoding,
            replace=replace,
        )
        return load_gbd(self.directory, paths, options)
