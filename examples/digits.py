"""Score a ten-class model on handwritten digits: AUROC, average precision and a curve per class.

    python examples/digits.py

The data is the UCI optical digits set (Alpaydin and Kaynak), which ships with scikit-learn. The
model sees only the top three rows of each 8 x 8 image, so that some digits are hard. The plot goes
to digits.png.
"""

import torch
from matplotlib import pyplot
from sklearn.datasets import load_digits
from torchmetrics import MetricCollection

from roc_metric import (
    MulticlassAUROC,
    MulticlassAveragePrecision,
    MulticlassPrecisionRecallCurve,
    MulticlassROC,
)

CLASSES, PIXELS, TRAINING_IMAGES = 10, 24, 1000


def train(images: torch.Tensor, digits: torch.Tensor) -> torch.nn.Module:
    torch.manual_seed(0)
    model = torch.nn.Linear(PIXELS, CLASSES)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(200):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(images), digits).backward()
        optimizer.step()
    return model


def main() -> None:
    images, digits = map(torch.from_numpy, load_digits(return_X_y=True))
    images = images[:, :PIXELS].float() / 16
    model = train(images[:TRAINING_IMAGES], digits[:TRAINING_IMAGES])

    # The four metrics share one copy of the samples, and one sort.
    metrics = MetricCollection(
        {
            "auc": MulticlassAUROC(CLASSES, average=None),
            "ap": MulticlassAveragePrecision(CLASSES, average=None),
            "roc": MulticlassROC(CLASSES),
            "pr": MulticlassPrecisionRecallCurve(CLASSES),
        }
    )
    with torch.inference_mode():
        for rows in torch.arange(TRAINING_IMAGES, len(digits)).split(64):
            metrics.update(model(images[rows]), digits[rows])  # logits
    results = metrics.compute()

    print("digit  AUROC  average precision  TPR at 1% FPR")
    for digit in range(CLASSES):
        auc, ap = results["auc"][digit], results["ap"][digit]
        tpr = results["roc"].column(digit).at_fpr(0.01).tpr
        print(f"{digit:5}  {auc:5.3f}  {ap:17.3f}  {tpr:13.1%}")
    print(f"macro  {results['auc'].mean():5.3f}  {results['ap'].mean():17.3f}")

    figure, axes = pyplot.subplots(1, 2, figsize=(11, 5.5), layout="constrained")
    for ax, name in zip(axes, ("roc", "pr"), strict=True):
        results[name].plot(ax, label=[f"digit {digit}" for digit in range(CLASSES)])
    figure.suptitle("Each digit against the rest, from the top three rows of pixels")
    figure.savefig("digits.png", dpi=110)
    print("The curves are in digits.png")


if __name__ == "__main__":
    main()
