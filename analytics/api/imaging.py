"""The methods of `Study` that train and apply image models."""

from collections.abc import Sequence
from pathlib import Path

from analytics.api.base import StudyBase
from analytics.imaging.options import ImagePredictionOptions, ImageTrainingOptions
from analytics.options import (
    DeviceName,
    RecipeName,
    normalize_names,
)
from analytics.summary import Summary


class ImagingMethods(StudyBase):
    def train_image_vit(
        self,
        dataset: str | Sequence[str],
        *,
        recipe: RecipeName = "default",
        backbone: str | None = None,
        epochs: int | None = None,
        loss: str | None = None,
        framing: str | None = None,
        otsu: bool | None = None,
        segment: bool = True,
        thresholds: str | None = None,
        folds: int | None = None,
        experiments: str | Sequence[str] = (),
        grid_search: bool = False,
        explain: int = 12,
        seed: int | None = None,
        device: DeviceName = "auto",
    ) -> Summary:
        """Train an image classifier: a ViT with dual attention, swarm-selected features and an SVM.

        If the images have masks, a ViT-UNet learns to outline the lesion, and its outline feeds the classifier.
        The results are in the views `image_predictions` and `metrics`.

        Parameters
        ----------
        dataset
            One or more loaded data sets to train on together.
        recipe
            default, or paper for the published method and settings.
        backbone
            The name of a pretrained timm ViT, a directory that holds one, or scratch. By default, the recipe's.
        epochs
            The number of epochs. By default, the recipe's.
        loss
            cross-entropy, focal or hybrid. By default, the recipe's.
        framing
            lesion, tissue or whole. By default it is inferred from the images.
        otsu
            Set the pixels outside Otsu's mask to zero, as the paper does. By default, the recipe decides.
        segment
            Train the ViT-UNet if the images have masks.
        thresholds
            balanced, so that each class's recall counts equally, or equal, which predicts the most probable class.
            By default, the recipe's.
        folds
            Also cross-validate by patient with this number of folds, which trains once more per fold.
        experiments
            One or more of the paper's comparisons: losses, ablation or networks.
        grid_search
            Search the paper's grid of hyperparameters. It needs the paper's recipe.
        explain
            The number of images per data set that get a Grad-CAM overlay.
        seed
            The random seed. By default, the study's.
        device
            The device for the network; auto uses a GPU if there is one.

        Returns
        -------
        Summary
            Its `table` has the metrics on the test patients, with 95% intervals.

        Examples
        --------
        >>> study.train_image_vit("lidc", backbone="scratch", epochs=2)
        """
        from analytics.imaging.training import train_image_vit

        options = ImageTrainingOptions(
            datasets=tuple(sorted(normalize_names(dataset))),
            recipe=recipe,
            backbone=backbone,
            epochs=epochs,
            loss=loss,
            framing=framing,
            otsu=otsu,
            segment=segment,
            thresholds=thresholds,
            folds=folds,
            experiments=normalize_names(experiments),
            grid_search=grid_search,
            explain=explain,
            seed=seed,
            device=device,
        )
        return train_image_vit(self.directory, options)

    def predict_images(
        self,
        dataset: str,
        *,
        trained_on: str | None = None,
        explain: int = 12,
        overlays: str | Path | None = None,
        masks: str | Path | None = None,
        device: DeviceName = "auto",
    ) -> Summary:
        """Score images with a saved model. Labelled patients that it was not trained on give an external test.

        The results are in the views `image_predictions` and `metrics`.

        Parameters
        ----------
        dataset
            A loaded data set, labelled or not.
        trained_on
            The data set, the run id or the imported name of the model to use. By default, the newest model.
        explain
            The number of images that get a Grad-CAM overlay.
        overlays
            A directory to write the overlays to, as PNG files.
        masks
            A directory to write each predicted outline to, as a PNG with the name and size of its source image.
        device
            The device for the network; auto uses a GPU if there is one.

        Returns
        -------
        Summary
            Its `table` has the metrics on the labelled patients that the model was not trained on.

        Examples
        --------
        >>> study.predict_images("lidc", overlays="heat_maps")
        """
        from analytics.imaging.predicting import predict_images

        options = ImagePredictionOptions(
            dataset=dataset,
            trained_on=trained_on,
            explain=explain,
            overlays=None if overlays is None else Path(overlays),
            masks=None if masks is None else Path(masks),
            device=device,
        )
        return predict_images(self.directory, options)
