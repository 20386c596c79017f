"""The error for a name that one of our modules lacks."""

from importlib import import_module


def missing_name(module: str, name: str) -> Exception:
    """It says where the name lives, if torchmetrics' module of the same path exports it."""
    theirs = module.replace("roc_metric", "torchmetrics")
    # `from module import name` would replace the message of an AttributeError by its own.
    if not name.startswith("_") and name in import_module(theirs).__all__:
        return ImportError(
            f"{module} has no {name}, since it holds only the metrics that are read off an ROC or "
            f"precision-recall curve. Write `from {theirs} import {name}`. Both libraries' metrics "
            "work in one MetricCollection.",
            name=module,
        )
    return AttributeError(f"module {module!r} has no attribute {name!r}")
