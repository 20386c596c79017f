"""Compare two classifiers on held-out patients, pick a threshold, and plot both curves.

    python examples/compare_models.py

The data is the Wisconsin breast cancer set (Wolberg, Street and Mangasarian), which ships with
scikit-learn. The plot goes to model_comparison.png.
"""

from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from roc_metric import auroc_interval, binary_roc, compare_auroc

MODELS = {"size and texture": [0, 1], "shape": [4, 5, 8, 9]}  # columns of the data


def main() -> None:
    features, benign = load_breast_cancer(return_X_y=True)
    x_train, x_test, y_train, y_test = train_test_split(
        features, 1 - benign, test_size=0.7, random_state=0
    )

    scores = {}
    for name, columns in MODELS.items():
        model = make_pipeline(StandardScaler(), LogisticRegression())
        scores[name] = model.fit(x_train[:, columns], y_train).decision_function(x_test[:, columns])
        auc, low, high, _ = auroc_interval(scores[name], y_test)
        print(f"{name}: AUC {auc:.3f}, 95% interval {low:.3f} to {high:.3f}")

    difference, low, high, _, p_value = compare_auroc(*scores.values(), y_test)
    print(f"difference {difference:.3f}, 95% interval {low:.3f} to {high:.3f}, p = {p_value:.2g}")

    curves = {name: binary_roc(values, y_test) for name, values in scores.items()}
    best = max(curves, key=lambda name: curves[name].auc().item())
    threshold, fpr, tpr = curves[best].at_tpr(0.95)
    print(f"{best}: score >= {threshold:.3f} finds {tpr:.1%} of the cancers at {fpr:.1%} FPR")
    print("Those rates are optimistic: confirm a chosen threshold on fresh data.")

    figure, axes = pyplot.subplots(1, 3, figsize=(12, 4), layout="constrained")
    for name, curve in curves.items():
        for ax, kind in zip(axes, ("roc", "log", "det"), strict=True):
            curve.plot(ax, kind=kind, label=name)
    figure.savefig("model_comparison.png", dpi=110)


if __name__ == "__main__":
    main()
