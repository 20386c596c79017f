"""Evaluate two classifiers as a paper needs: intervals, a paired test, a threshold and a figure.

    python examples/compare_models.py

The models are fitted on one split, each threshold is chosen on a second, and every reported number
comes from a third. The data is the Wisconsin breast cancer set (Wolberg, Street and Mangasarian),
which ships with scikit-learn. The figure goes to model_comparison.png.
"""

from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from roc_metric import auroc_interval, binary_roc, bootstrap, compare_auroc

MODELS = {"size": [0, 1], "shape": [4, 5, 8, 9]}  # columns of the data
LEAST_SENSITIVITY = 0.9


def report(name: str, estimate: Tensor, low: Tensor, high: Tensor) -> None:
    print(f"  {name:<12} {estimate:.3f} (95% CI {low:.3f} to {high:.3f})")


def main() -> None:
    features, benign = load_breast_cancer(return_X_y=True)
    x_rest, x_test, y_rest, y_test = train_test_split(
        features, 1 - benign, test_size=0.5, stratify=benign, random_state=0
    )
    x_train, x_val, y_train, y_val = train_test_split(
        x_rest, y_rest, test_size=0.5, stratify=y_rest, random_state=0
    )
    print(f"Test set: {len(y_test)} patients, {y_test.sum()} with cancer")

    figure, axes = pyplot.subplots(1, 3, figsize=(13, 4.3), layout="constrained")
    test_scores = []
    for name, columns in MODELS.items():
        model = make_pipeline(StandardScaler(), LogisticRegression())
        model.fit(x_train[:, columns], y_train)
        val, test = (model.decision_function(x[:, columns]) for x in (x_val, x_test))
        test_scores.append(test)

        threshold = binary_roc(val, y_val).at_tpr(LEAST_SENSITIVITY).threshold
        print(f"{name}: score >= {threshold:.3f} flags {(test >= threshold).sum()} patients")
        report("AUC", *auroc_interval(test, y_test)[:3])

        # With several samples for each patient, pass groups=patient_ids to these calls.
        resampled = bootstrap(test, y_test)
        tpr, fpr, ppv, npv = resampled.at_threshold(threshold)
        report("sensitivity", *tpr[:3])
        report("specificity", 1 - fpr.estimate, 1 - fpr.high, 1 - fpr.low)
        report("PPV", *ppv[:3])
        report("NPV", *npv[:3])
        resampled.plot(axes[0], label=name)
        resampled.plot(axes[1], kind="log", label=name)
        resampled.plot(axes[2], kind="det", label=name)

    size, shape = test_scores
    comparison = compare_auroc(size, shape, y_test)
    print(f"{' minus '.join(MODELS)}: paired test, p = {comparison.p_value:.2g}")
    report("AUC", *comparison[:3])
    figure.savefig("model_comparison.png", dpi=100)
    print("Wrote model_comparison.png, whose bands and intervals are the bootstrap's.")


if __name__ == "__main__":
    main()
