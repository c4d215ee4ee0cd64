"""Result tables of the imaging subject."""

from warehouse.results.tables import Result, declare_column


class ImageResult(Result):
    dataset: str = declare_column("The data set")
    path: str = declare_column("The image, as marts.images names it")


class ScoredImage(ImageResult):
    digest: str = declare_column("The hash of the image's pixels")
    group_id: str = declare_column("The unit of splitting: the patient, or else the scan or the image")
    patient_id: str | None = declare_column("The patient, if known")
    label: str | None = declare_column("The true class, if known")
    predicted: str = declare_column("The class whose probability is highest relative to its threshold")
    probabilities: str = declare_column("The calibrated probability of each class", "MAP(VARCHAR, DOUBLE)")
    area_mm2: float | None = declare_column("The area of the predicted outline, if the pixel spacing is known")
    diameter_mm: float | None = declare_column("The longest diameter of the predicted outline's largest region")


class ImagePrediction(ScoredImage, table=True):
    """One row per image."""

    __tablename__ = "image_predictions"
    newest_by = ("dataset",)

    split: str = declare_column(
        "train, validation or test, as the model was trained; otherwise external, or shared if its patient was used"
    )
    model_run_id: str = declare_column("The training run whose model made the prediction")


class ImageFoldPrediction(ScoredImage, table=True):
    """One row per labelled image, scored under --folds by a model that never saw its patient."""

    __tablename__ = "image_fold_predictions"

    fold: int = declare_column("The fold that held it out")


class ImagePatientPrediction(Result, table=True):
    """One row per data set, split and patient. Without patient ids, a group stands in for the patient."""

    __tablename__ = "image_patient_predictions"
    newest_by = ("dataset",)

    dataset: str = declare_column("The data set")
    split: str = declare_column("As in image_predictions")
    group_id: str = declare_column("The unit of splitting")
    patient_id: str | None = declare_column("The patient, if known")
    images: int = declare_column("The number of the patient's images")
    label: str | None = declare_column("The patient's true class, in which any finding overrides the negative class")
    predicted: str = declare_column("The patient's predicted class")
    probabilities: str = declare_column("Those of the most suspicious image, or else the mean", "MAP(VARCHAR, DOUBLE)")


class ConfusionCell(Result):
    split: str = declare_column("train, validation, test, cross-validation, or external for another data set")
    label: str = declare_column("The true class")
    predicted: str = declare_column("The predicted class")


class ImageConfusion(ConfusionCell, table=True):
    """One row per split, true class and predicted class."""

    __tablename__ = "image_confusion"

    images: int = declare_column("The number of images")


class ImagePatientConfusion(ConfusionCell, table=True):
    """One row per held-out split, true class and predicted class of a patient."""

    __tablename__ = "image_patient_confusion"

    patients: int = declare_column("The number of patients")


class ImageCurve(Result, table=True):
    """One row per network and epoch of its training."""

    __tablename__ = "image_curves"

    network: int = declare_column("From 1. The lesion recipe trains one per crop size")
    epoch: int = declare_column("From 1")
    train_loss: float = declare_column("The mean loss on the epoch's augmented training images")
    validation_loss: float | None = declare_column("The loss on one view of the validation images")
    validation_accuracy: float = declare_column("The accuracy of the network's linear head on that view")


class ImageSegmenterCurve(Result, table=True):
    """One row per epoch of the ViT-UNet's training."""

    __tablename__ = "image_segmenter_curves"

    epoch: int = declare_column("From 1")
    train_loss: float = declare_column("The mean structure loss on the epoch's augmented training images")
    validation_loss: float | None = declare_column("The structure loss on one view of the validation images")
    validation_dice: float | None = declare_column("The mean Dice coefficient on that view")


class ImageSwarm(Result, table=True):
    """One row per generation of the swarm that selects features."""

    __tablename__ = "image_swarm"

    generation: int = declare_column("From 1")
    best_cost: float = declare_column("The lowest validation cost so far")
    mean_cost: float | None = declare_column("The mean cost of the generation's particles")


class ImageExperiment(Result, table=True):
    """One row per variant of the pipeline and metric, on the test patients."""

    __tablename__ = "image_experiments"
    newest_by = ("trained_on", "experiment")

    trained_on: str = declare_column("The data sets of the run")
    experiment: str = declare_column("losses, ablation, networks, or datasets for each part of a joint training")
    position: int = declare_column("The variant's position in its experiment, from 1")
    variant: str = declare_column("The loss, the pipeline, the network or the data set")
    metric: str = declare_column("A measure of accuracy, parameters, milliseconds_per_image or peak_memory_mb")
    value: float | None = declare_column("The metric's value")
    lower: float | None = declare_column("The lower bound of the 95% interval")
    upper: float | None = declare_column("The upper bound of the 95% interval")


class ImageGridPoint(Result, table=True):
    """One row per setting that the paper's grid search tried."""

    __tablename__ = "image_grid"

    depth: int = declare_column("Transformer layers")
    heads: int = declare_column("Attention heads")
    width: int = declare_column("The embedding's dimension")
    particles: int = declare_column("The number of particles in the swarm")
    generations: int = declare_column("The swarm's generations; 0 while networks are compared")
    validation_accuracy: float = declare_column("The pipeline's accuracy on the validation patients")
    chosen: bool = declare_column("Whether the saved model has this setting")


class MaskAgreement(ImageResult):
    dice: float = declare_column("Dice's coefficient with the manifest's mask")
    iou: float = declare_column("The intersection over union of the same two masks")
    hd95_pixels: float | None = declare_column("Their 95th-percentile Hausdorff distance, in stored pixels")
    hd95_mm: float | None = declare_column("The same distance in millimetres, if the pixel spacing is known")


class ImageSegmentation(MaskAgreement, table=True):
    """One row per image with a mask in its manifest, which is compared with Otsu's mask."""

    __tablename__ = "image_segmentation"
    newest_by = ("dataset",)


class ImageOutline(MaskAgreement, table=True):
    """One row per image with a mask in its manifest, which is compared with the ViT-UNet's outline."""

    __tablename__ = "image_outlines"
    newest_by = ("dataset",)

    split: str = declare_column("As in image_predictions")


class ImageExplanation(ImageResult, table=True):
    """One row per image that Grad-CAM explained."""

    __tablename__ = "image_explanations"
    newest_by = ("dataset",)

    label: str | None = declare_column("The true class, if known")
    predicted: str = declare_column("The class that was predicted, and is explained")
    probability: float = declare_column("The probability of the predicted class")
    peak_x: float | None = declare_column("The x of the heat map's maximum, from 0 (left) to 1 (right)")
    peak_y: float | None = declare_column("The y of the heat map's maximum, from 0 (top) to 1 (bottom)")
    overlay: bytes = declare_column("A PNG of the heat map over the patient's image", "BLOB")
    outlines: bytes | None = declare_column("A PNG of the predicted outline (orange) and the mask's (blue)", "BLOB")


class ImageInference(Result, table=True):
    """One row per data set scored with a saved model."""

    __tablename__ = "image_transfers"

    trained_on: str = declare_column("The data sets that the model was trained on")
    dataset: str = declare_column("The data set that it scored")
    images: int = declare_column("Images that got a prediction")
    shared_patients: int = declare_column("Patients who are in both data sets")
    shared_images: int = declare_column("Images excluded from the metrics: their patient or pixels are in both")
    scored_images: int = declare_column("The other labelled images, or 0 if a label is unknown")


class ImageCount(Result, table=True):
    """One row per split and class of the labelled images."""

    __tablename__ = "image_counts"

    split: str = declare_column("As in image_predictions")
    label: str = declare_column("The true class")
    images: int = declare_column("The number of images")
    patients: int = declare_column("The number of patients with such an image")


class ClassResult(Result):
    split: str = declare_column("test, cross-validation or external")
    level: str = declare_column("image or patient")
    label: str | None = declare_column("The class that is compared with all others")


class ImageClassMetric(ClassResult, table=True):
    """One row per held-out split, level, class and metric. A null label marks the means over the classes."""

    __tablename__ = "image_class_metrics"

    metric: str = declare_column("sensitivity, specificity, ppv, npv, auroc, brier, mean_probability or prevalence")
    value: float | None = declare_column("The metric's value")
    lower: float | None = declare_column("The lower bound of the 95% interval")
    upper: float | None = declare_column("The upper bound of the 95% interval")


class ImageRocPoint(ClassResult, table=True):
    """One row per held-out split, level, class and threshold."""

    __tablename__ = "image_roc"

    threshold: float = declare_column("The class is predicted at this probability and above")
    sensitivity: float = declare_column("The sensitivity at that threshold")
    specificity: float = declare_column("The specificity at that threshold")


class ImageCalibrationPoint(ClassResult, table=True):
    """One row per held-out split, level, class and point of a smooth calibration curve."""

    __tablename__ = "image_calibration"

    predicted: float = declare_column("The predicted probability of the class")
    observed: float = declare_column("The observed proportion of the class at that probability")
    lower: float = declare_column("The lower bound of the 95% interval")
    upper: float = declare_column("The upper bound of the 95% interval")


class ImageDifference(Result, table=True):
    """One row per comparator and metric: this run's model minus the comparator, on the same images."""

    __tablename__ = "image_differences"

    split: str = declare_column("test, cross-validation or external")
    comparator: str = declare_column("An earlier model's run id, `experiment: variant`, or otsu")
    images: int = declare_column("The number of labelled images that both held out")
    patients: int = declare_column("The number of their patients")
    metric: str = declare_column("The measure")
    value: float | None = declare_column("The difference")
    lower: float | None = declare_column("The lower bound of the 95% interval, from the same resamples of patients")
    upper: float | None = declare_column("The upper bound of the 95% interval")
