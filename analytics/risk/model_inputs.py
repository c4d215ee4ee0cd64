"""The inputs of the default models: every feature that enough training people have, and their relations."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy import sparse

from analytics.risk.candidates import list_distinct_features
from analytics.risk.members import Members
from models.risk.features import MIN_PERSON_COUNT
from models.risk.linear_model import NAMED_FAMILY, FeatureStructure, TrainingData
from models.risk.risk_model import RiskModelMetadata
from models.risk.terms import encode_terms

CODE_KINDS = ("icd9", "icd10", "drug", "procedure", "concept")
# By kind, the lengths of the prefixes whose codes are related, such as ICD-9's 490-499 and 400-499. The features
# already have each level from the category down.
BLOCK_PREFIX_LENGTHS = {"icd9": (1, 2), "icd10": (1, 2), "drug": (1,), "procedure": (2, 3)}
MIN_BLOCK_SIZE = 3


def choose_inputs(training: Members, catalog: pl.DataFrame, keep: Sequence[str]) -> pl.DataFrame:
    """Return the rows of `catalog` that a default model uses, binary features first, with a column `kept`."""
    inputs = list_distinct_features(training, catalog, keep, is_paper_recipe=False)
    return inputs.filter(pl.col("kept") | (pl.col("person_count") >= MIN_PERSON_COUNT))


def build_training_data(
    training: Members, inputs: pl.DataFrame, metadata: RiskModelMetadata, seed: int
) -> TrainingData:
    """Encode the `training` members. `inputs` has one row for each of the model's features, in their order."""
    kind = pl.col("feature").str.extract("^([^:]*)")
    # A code whose parent is no input stands for the parent, so it is at the top of its hierarchy.
    is_subdivision = pl.col("parent_feature").is_in(inputs["feature"].implode()).fill_null(False)
    family = (
        pl.when(kind.is_in(CODE_KINDS)).then(pl.format("{} {}", kind, is_subdivision)).otherwise(pl.lit(NAMED_FAMILY))
    )
    inputs = inputs.with_columns(kind=kind, is_subdivision=is_subdivision, family=family)
    structure = FeatureStructure(
        inputs["family"].to_numpy().astype(str), inputs["kept"].to_numpy(), _build_blocks(inputs)
    )
    terms = encode_terms(training.build_model_predictors(metadata), list(metadata.numeric_scales.values()))
    layout = metadata.describe_columns()
    return TrainingData(terms, layout, structure, training.is_case, training.set_ids, training.person_ids, seed)


def _build_blocks(inputs: pl.DataFrame) -> sparse.csr_array:
    """Return one column for each block of related codes, with 1 in the rows of its members."""
    codes = inputs.with_row_index().filter(~pl.col("is_subdivision"))
    members = pl.concat(
        codes.filter(kind=kind).select("index", block=pl.col("feature").str.head(len(f"{kind}:") + length))
        for kind, lengths in BLOCK_PREFIX_LENGTHS.items()
        for length in lengths
    )
    members = members.unique().sort("block", "index").filter(pl.len().over("block") >= MIN_BLOCK_SIZE)
    coordinates = members["index"].to_numpy(), members["block"].rle_id().to_numpy()
    return sparse.csr_array((np.ones(members.height), coordinates), (inputs.height, members["block"].n_unique()))
