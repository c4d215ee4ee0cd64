"""The methods of `Study` that simulate claims, select risk factors and train risk models."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from analytics.api.base import StudyBase
from analytics.options import (
    DeviceName,
    RecipeName,
    normalize_names,
    parse_date,
)
from analytics.risk.options import RiskModelName, RiskTrainingOptions, SelectionOptions, SimulationOptions, WorldName
from analytics.summary import Summary


class RiskTrainingMethods(StudyBase):
    @staticmethod
    def simulate(
        directory: str | Path,
        persons: int = 50_000,
        seed: int = 0,
        effects: bool = True,
        outcome: str = "lung_cancer",
        world: WorldName = "strong",
        incidence_ratio: float = 1.0,
    ) -> Summary:
        """Write simulated claims in the simple layout, and their true effects in truth.json.

        Parameters
        ----------
        directory
            The output directory.
        persons
            The number of people, up to 20 million.
        seed
            The seed of the random generator.
        effects
            Whether the planted factors change the risk of the outcome.
        outcome
            A named outcome, such as stroke, or its ICD-9 or ICD-10 codes.
        world
            What predicts the outcome: a few strong codes; 200 weak diagnoses; those mixed with drugs, procedures and
            smoking; interactions, timing and dose; strong codes with confounding by the use of care; or none.
        incidence_ratio
            A multiplier of everyone's rate of the outcome, which gives a second population to validate a model in.

        Returns
        -------
        Summary
            The number of people written.

        Examples
        --------
        >>> Study.simulate("claims", persons=10_000)
        """
        from analytics.risk.simulation import run_simulation

        options = SimulationOptions(
            persons=persons, seed=seed, effects=effects, outcome=outcome, world=world, incidence_ratio=incidence_ratio
        )
        return run_simulation(Path(directory), options)

    def select(
        self,
        *,
        recipe: RecipeName = "default",
        keep: str | Sequence[str] = (),
        seed: int | None = None,
        cohort: str = "main",
        fit_through: date | str | None = None,
    ) -> Summary:
        """Select risk factors by chi-square, LASSO and AIC, and estimate their odds ratios.

        Factors are selected on the training split, and odds ratios are estimated on the other splits. The default
        recipe limits false discoveries to 5%, and gives each factor's stability. The results are in the view `factors`.

        Parameters
        ----------
        recipe
            default, or paper for the published method and settings.
        keep
            One or more ICD-9 codes or feature names that are selected regardless of the data.
        seed
            The random seed. By default, the study's.
        cohort
            The name of the cohort: main, or one in the setting `cohorts`.
        fit_through
            Use no data after this date, for temporal validation. It builds a cohort that ends on the date.

        Returns
        -------
        Summary
            Its `table` has the selected factors and their odds ratios.

        Examples
        --------
        >>> study.select(keep=["305.1", "measurement:bmi"])
        """
        from analytics.risk.selection import run_selection

        options = SelectionOptions(
            recipe=recipe,
            keep=normalize_names(keep),
            seed=seed,
            cohort=cohort,
            fit_through=parse_date(fit_through, "--fit-through"),
        )
        return run_selection(self.directory, options)

    def train_risk(
        self,
        model: RiskModelName = "risk-dnn",
        *,
        recipe: RecipeName = "default",
        seed: int | None = None,
        device: DeviceName = "auto",
        epochs: int | None = None,
        depths: bool = False,
        folds: int | None = None,
        keep: str | Sequence[str] | None = None,
        cohort: str = "main",
        fit_through: date | str | None = None,
    ) -> Summary:
        """Fit a risk model, and score the cohort.

        The default recipe fits every feature, and the paper's the selected factors. Selection runs first unless a
        current one has the same options. The results are in the views `risk_scores` and `metrics`.

        Parameters
        ----------
        model
            The model to fit: a neural network, boosted trees or a logistic regression.
        recipe
            default, or paper for the published method and settings.
        seed
            The random seed. By default, the study's.
        device
            The device for the paper's network; auto uses a GPU if there is one. The other models run on the CPU.
        epochs
            The maximum number of epochs. The paper's recipe runs 1,000, and the default recipe stops early.
        depths
            Also train networks of 1 to 8 layers, as in the paper's table. It needs the paper's recipe.
        folds
            Also cross-validate with this number of folds, which trains once more per fold. It suits a study with
            `test_fraction: 0`.
        keep
            One or more ICD-9 codes or feature names that are selected regardless of the data, and are barely shrunk
            by a default model. By default, those of the newest selection.
        cohort
            The name of the cohort: main, or one in the setting `cohorts`.
        fit_through
            Use no data after this date, for temporal validation. It builds a cohort that ends on the date.

        Returns
        -------
        Summary
            Its `table` has the metrics on the test split, with 95% intervals.

        Examples
        --------
        >>> study.train_risk("risk-logistic", keep="496")
        """
        from analytics.risk.training import train_risk

        options = RiskTrainingOptions(
            model=model,
            recipe=recipe,
            seed=seed,
            device=device,
            epochs=epochs,
            depths=depths,
            folds=folds,
            keep=None if keep is None else normalize_names(keep),
            cohort=cohort,
            fit_through=parse_date(fit_through, "--fit-through"),
        )
        return train_risk(self.directory, options)
