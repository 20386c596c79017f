"""Evaluate two classifiers as a paper needs: intervals, paired tests, subgroups and figures.

    python examples/compare_models.py

The models are fitted on one split, each threshold is chosen on a second, and every reported number
comes from a third. The data is the Wisconsin breast cancer set (Wolberg, Street and Mangasarian).
A last part compares models of ten classes on handwritten digits (Alpaydin and Kaynak). Both sets
ship with scikit-learn. The figures go to model_comparison.png and subgroups.png.
"""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from roc_metric import (
    GroupedAUROC,
    auroc_interval,
    average_precision_interval,
    binary_roc,
    bootstrap,
    compare_auroc,
    compare_average_precision,
)

MODELS = {"size": [0, 1], "shape": [4, 5, 8, 9]}  # columns of the data
LEAST_SENSITIVITY = 0.9


def report(name: str, estimate: Tensor, low: Tensor, high: Tensor) -> None:
    print(f"  {name:<14} {estimate:.3f} (95% CI {low:.3f} to {high:.3f})")


def fit(features, labels):
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(features, labels)


def two_classes() -> None:
    features, benign = load_breast_cancer(return_X_y=True)
    x_rest, x_test, y_rest, y_test = train_test_split(
        features, 1 - benign, test_size=0.5, stratify=benign, random_state=0
    )
    x_train, x_val, y_train, y_val = train_test_split(
        x_rest, y_rest, test_size=0.5, stratify=y_rest, random_state=0
    )
    print(f"Test set: {len(y_test)} patients, {y_test.sum()} with cancer")

    figure, axes = pyplot.subplots(1, 3, figsize=(13, 5.2), layout="constrained")
    test_scores = []
    for name, columns in MODELS.items():
        model = fit(x_train[:, columns], y_train)
        val, test = (model.decision_function(x[:, columns]) for x in (x_val, x_test))
        test_scores.append(test)

        threshold = binary_roc(val, y_val).at_tpr(LEAST_SENSITIVITY).threshold
        print(f"{name}: score >= {threshold:.3f} flags {(test >= threshold).sum()} patients")
        # With several samples for each patient, pass groups=patient_ids to these calls.
        report("AUC", *auroc_interval(test, y_test)[:3])
        report("AP", *average_precision_interval(test, y_test)[:3])
        resampled = bootstrap(test, y_test)
        tpr, fpr, ppv, npv = resampled.at_threshold(threshold)
        report("sensitivity", *tpr[:3])
        report("specificity", 1 - fpr.estimate, 1 - fpr.high, 1 - fpr.low)
        report("PPV", *ppv[:3])
        report("NPV", *npv[:3])
        resampled.plot(axes[0], label=name)
        resampled.plot(axes[1], kind="log", label=name)
        resampled.plot(axes[2], kind="det", label=name)
    figure.savefig("model_comparison.png", dpi=100, bbox_inches="tight")

    size, shape = test_scores
    comparison = compare_auroc(size, shape, y_test)
    print(f"{' minus '.join(MODELS)}: paired test of the AUCs, p = {comparison.p_value:.2g}")
    report("AUC", *comparison[:3])
    report("AP", *compare_average_precision(size, shape, y_test)[:3])
    report("TPR at 10% FPR", *bootstrap(size, y_test, baseline=shape).tpr_at_fpr(0.1)[:3])

    print("shape, within each subgroup")
    by_texture = GroupedAUROC(average=None)
    by_texture.update(shape, y_test, np.where(x_test[:, 1] > 19, "coarse", "fine"))
    subgroups = by_texture.confidence_interval()
    for name in ("coarse", "fine"):
        report(f"{name} texture", *subgroups.column(name)[:3])
    subgroups.plot()[0].savefig("subgroups.png")


def ten_classes() -> None:
    pixels, digits = load_digits(return_X_y=True)
    x_train, x_test, y_train, y_test = train_test_split(pixels, digits, random_state=0)
    top, bottom = (
        fit(x_train[:, half], y_train).predict_proba(x_test[:, half])
        for half in (slice(32), slice(32, None))
    )
    comparison = compare_auroc(top, bottom, y_test, task="multiclass")
    print(f"Digits from their top or bottom half, macro AUC: p = {comparison.p_value:.2g}")
    report("top", *auroc_interval(top, y_test, task="multiclass")[:3])
    report("bottom", *auroc_interval(bottom, y_test, task="multiclass")[:3])
    report("difference", *comparison[:3])


if __name__ == "__main__":
    two_classes()
    ten_classes()
    print("Wrote model_comparison.png, whose bands are the bootstrap's, and subgroups.png.")
