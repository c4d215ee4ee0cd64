"""`analytics select` beside an R script, and `train risk-dnn` beside the same command with PyTorch's hidden layers."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from analytics import Study
from analytics.cli import main
from analytics.risk.members import read_cohort
from benchmarks.harness import Comparison, ensure_simulated_claims, measure_time, run_program
from models.risk import hidden_layers
from models.risk.lasso import assign_folds
from models.risk.risk_model import Layer
from models.risk.selection import PAPER_FOLD_COUNT

SELECTION_PERSON_COUNT = 100_000
TRAINING_PERSON_COUNT = 30_000
MIN_SPEEDUP = 1.5
# It estimates the odds ratios of the factors alone, where Epimart estimates those of every candidate.
R_SELECTION_SCRIPT = """
suppressMessages({library(glmnet); library(MASS); library(survival)})
d <- read.csv("members.csv"); h <- read.csv("history.csv", colClasses = c("integer", "factor", "integer"))
x <- sparseMatrix(h$row + 1, as.integer(h$code), x = h$years_before, dims = c(nrow(d), nlevels(h$code)),
  dimnames = list(NULL, levels(h$code)))
train <- d$split == "train"; y <- d$y[train]; years <- round(d$observed_years[train])
exposed <- rbind(colSums(x[train & d$y == 1, ] > 0), colSums(x[train & d$y == 0, ] > 0))
p <- apply(exposed, 2, function(n) suppressWarnings(chisq.test(cbind(n, c(sum(y), sum(1 - y)) - n))$p.value))
screened <- cbind(x[train, which(p < 0.05)], years)
cv <- cv.glmnet(screened, y, family = "binomial", foldid = d$fold[train] + 1,
  penalty.factor = as.numeric(colnames(screened) != "years"))
candidates <- as.matrix(screened[, as.numeric(coef(cv, s = "lambda.min"))[-1] != 0])
fit <- stepAIC(glm(y ~ ., binomial, data.frame(candidates, y)), list(lower = ~years), direction = "both", trace = 0)
factors <- setdiff(names(coef(fit))[-1], "years")
exposure <- 1 * as.matrix(x[!train, factors] > 0)
ratios <- clogit(y ~ exposure + observed_years + strata(set), d[!train, ])
cat(factors)
"""


def create_study(directory: Path, person_count: int) -> Study:
    study = Study.init(directory / "study")
    study.load_claims(ensure_simulated_claims(person_count))
    study.build()
    return study


def benchmark_factor_selection(directory: Path) -> Iterator[Comparison]:
    """Time both from the shell. R starts from the cohort and its histories in CSV files, with the same folds."""
    study = create_study(directory, SELECTION_PERSON_COUNT)
    cohort = read_cohort(study.directory, "main")
    training_mask = cohort.get_split_mask("train")
    folds = np.zeros(len(training_mask), int)
    folds[training_mask] = assign_folds(cohort.set_ids[training_mask], PAPER_FOLD_COUNT, seed=0)
    members = cohort.rows.select("split", "observed_years", y=cohort.is_case * 1, set=cohort.set_ids, fold=folds)
    members.write_csv(directory / "members.csv")
    history = cohort.features.filter(cohort.features["feature"].str.contains(r"^icd9:[^.]+$"))
    history = history.select("row", history["feature"].str.replace("icd9:", "x").alias("code"), "years_before")
    history.write_csv(directory / "history.csv")

    ours = measure_time(lambda: run_program("analytics", "select", "--recipe", "paper", "--seed", 0, cwd=study.root))
    theirs = measure_time(lambda: set(run_program("Rscript", "-e", R_SELECTION_SCRIPT, cwd=directory).split()))
    factors = set(study.sql("select 'x' || icd9 from factors where selected").to_series())
    yield Comparison(
        f"`analytics select --recipe paper`, {cohort.is_case.sum():,} cases",
        "An R script: chisq.test, cv.glmnet, stepAIC, clogit",
        ours,
        theirs,
        MIN_SPEEDUP,
        factors == theirs.answer,
        f"{len(factors)} and {len(theirs.answer)} factors, of which {len(factors & theirs.answer)} are the same",
    )


def benchmark_hidden_layers(directory: Path) -> Iterator[Comparison]:
    """Time a training whose selection is current, with the NumPy gradients and Adam and then with PyTorch's."""
    study = create_study(directory, TRAINING_PERSON_COUNT)
    study.select()
    arguments = ("train", "risk-dnn", "--study", study.root)
    query = "select training_loss, held_out_loss from risk_losses order by epoch limit 5"
    ours = measure_time(lambda: run_program("analytics", *arguments))
    our_losses = study.sql(query).to_numpy()
    theirs = measure_time(lambda: run_program("python", "-m", "benchmarks.risk", *arguments))
    difference = np.abs(study.sql(query).to_numpy() - our_losses).max()
    peer = "The same command with PyTorch's autograd and AdamW"
    evidence = f"losses of five epochs within {difference:.0e}"
    yield Comparison("`analytics train risk-dnn`", peer, ours, theirs, MIN_SPEEDUP, difference < 1e-4, evidence)


class PyTorchTrainer:
    """Replaces `hidden_layers.Trainer`. Its tensors share their memory with `layers`."""

    def __init__(self, layers: list[Layer]) -> None:
        import torch

        torch.set_num_threads(1)
        self.layers = [[torch.from_numpy(array).requires_grad_() for array in layer] for layer in layers]
        parameters = [parameter for layer in self.layers for parameter in layer]
        self.optimizer = torch.optim.AdamW(
            parameters, hidden_layers.LEARNING_RATE, weight_decay=hidden_layers.WEIGHT_DECAY, fused=True
        )

    def run_step(self, x: np.ndarray, y: np.ndarray, offset: np.ndarray, training_mask: np.ndarray) -> None:
        import torch

        hidden = torch.from_numpy(x)
        for index, (weights, bias) in enumerate(self.layers):
            hidden = (hidden.relu() if index else hidden) @ weights + bias
        log_odds = hidden[..., 0] + torch.from_numpy(offset)
        losses = torch.nn.functional.softplus(log_odds) - torch.from_numpy(y) * log_odds
        self.optimizer.zero_grad()
        (losses * torch.from_numpy(training_mask)).mean(dim=1).sum().backward()
        self.optimizer.step()


BENCHMARKS = [benchmark_factor_selection, benchmark_hidden_layers]

if __name__ == "__main__":
    hidden_layers.Trainer = PyTorchTrainer
    sys.exit(main())
