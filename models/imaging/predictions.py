"""Class probabilities and the answers that follow from them, for images and for patients."""

from dataclasses import dataclass

import numpy as np

# A class with one of these names is the absence of a finding.
NEGATIVE_CLASS_NAMES = ("normal", "healthy", "negative", "control", "benign", "no", "false", "0")


@dataclass(frozen=True)
class Predictions:
    """The answer is the class with the highest ratio of its probability to its threshold.

    The thresholds sum to 1. With two classes, a class is therefore the answer if its probability exceeds its threshold.
    """

    probabilities: np.ndarray  # (rows, classes)
    thresholds: np.ndarray  # the same shape, because each fold of a cross-validation has its own

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray, thresholds: np.ndarray) -> Predictions:
        return cls(probabilities, np.broadcast_to(thresholds, probabilities.shape))

    @property
    def class_indices(self) -> np.ndarray:
        return (self.probabilities / self.thresholds).argmax(axis=1)

    def select_rows(self, rows: np.ndarray) -> Predictions:
        return Predictions(self.probabilities[rows], self.thresholds[rows])


def choose_negative_class(classes: list[str], labels: np.ndarray, patient_ids: np.ndarray) -> int | None:
    """Return the class that any other finding of the same patient overrides, or None if no patient has two labels.

    It is the class that is named like `NEGATIVE_CLASS_NAMES`, or else the most frequent one.
    """
    if len(set(zip(patient_ids, labels, strict=True))) == len(set(patient_ids)):
        return None
    named_class = find_named_negative_class(classes)
    return int(np.bincount(labels).argmax()) if named_class is None else named_class


def find_named_negative_class(classes: list[str]) -> int | None:
    names = [name.casefold() for name in classes]
    return next((names.index(name) for name in NEGATIVE_CLASS_NAMES if name in names), None)


def pool_by_patient(
    predictions: Predictions, labels: np.ndarray, patient_rows: list[np.ndarray], negative_class: int | None
) -> tuple[Predictions, np.ndarray]:
    """Return the predictions and the label of each patient, given the indices of each patient's rows.

    With a `negative_class`, a patient has the probabilities of the image that is least likely to be negative, and
    otherwise their mean. The label is the patient's most frequent one other than `negative_class`, or -1 for none.
    """
    probabilities, patient_labels = [], []
    for rows in patient_rows:
        image_probabilities = predictions.probabilities[rows]
        known_labels = labels[rows][labels[rows] >= 0]
        if negative_class is None:
            probabilities.append(image_probabilities.mean(axis=0))
        else:
            probabilities.append(image_probabilities[image_probabilities[:, negative_class].argmin()])
            if (is_positive := known_labels != negative_class).any():
                known_labels = known_labels[is_positive]
        patient_labels.append(np.bincount(known_labels).argmax() if len(known_labels) else -1)
    thresholds = predictions.thresholds[[rows[0] for rows in patient_rows]]
    return Predictions(np.array(probabilities), thresholds), np.array(patient_labels)
