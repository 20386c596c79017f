"""Every metric class, with a batch for it and a check of its result against an oracle."""

from typing import NamedTuple

import torch
from by_search import FAMILIES, assert_columns, assert_found, search
from oracles import (
    as_numpy,
    assert_curve,
    assert_pr_curve,
    close,
    draw,
    draw_columns,
    groups_by_hand,
    one_hot,
    sklearn_columns,
    sklearn_value,
)
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

import roc_metric


class Case(NamedTuple):
    name: str
    columns: int = 0
    options: tuple = ()

    def __str__(self):
        return "-".join([self.name, str(self.columns), *(str(value) for _, value in self.options)])

    def build(self, **options):
        sizes = [self.columns] if self.columns else []
        _, name, argument = FAMILIES.get(self.family, [None] * 3)
        own = {name: argument} if name else {}
        return getattr(roc_metric, self.name)(*sizes, **own, **dict(self.options), **options)

    @property
    def family(self):
        return next((key for key, (kind, *_) in FAMILIES.items() if self.name.endswith(kind)), None)

    def draw(self, rows, kind="logits", device="cpu"):
        if self.columns:
            task = self.name[:10].lower()
            kind = "logits" if task == "multiclass" else kind
            return draw_columns(task, rows, self.columns, kind, device=device)
        groups = [torch.arange(rows, device=device) % 5 * 3] * (self.name == "GroupedAUROC")
        return *draw(rows, kind, device=device), *groups

    def check(self, result, scores, labels, *groups):
        options = dict(self.options)
        average = options.get("average", "macro") or "none"
        if self.name.startswith("Multiclass"):
            scores = softmax(as_numpy(scores), 1)
        if groups:
            expected = groups_by_hand(scores, labels, *groups)[average]
            close(
                torch.stack([c.double() for c in result]) if average == "none" else result, expected
            )
        elif family := self.family:
            argument = FAMILIES[family][2]
            if self.columns:
                hot = one_hot(labels, self.columns)
                assert_columns(result, family, argument, scores, hot, score_tolerance=1e-12)
            else:
                assert_found(result, search(family, argument, scores, labels), scores)
        elif options.get("multi_class"):
            close(result, roc_auc_score(as_numpy(labels), scores, multi_class="ovo"))
        elif isinstance(result, torch.Tensor):
            name = "auroc" if self.name.endswith("AUROC") else "average_precision"
            if self.columns:
                close(result, sklearn_columns(name, scores, labels)[average])
            else:
                close(result, sklearn_value(name, scores, labels))
        else:
            check = assert_curve if self.name.endswith("ROC") else assert_pr_curve
            if not self.columns:
                return check(result, scores, labels)
            hot = one_hot(labels, self.columns)
            for k in range(self.columns):
                own = scores[:, k]
                if self.name.startswith("Multiclass"):  # Two softmaxes differ in their last digit.
                    shown = as_numpy(result.column(k).thresholds)
                    own = shown[abs(own[:, None] - shown).argmin(1)]
                    close(own, scores[:, k])
                check(result.column(k), own, hot[:, k])


KINDS = ["AUROC", "ROC", "AveragePrecision", "PrecisionRecallCurve"]
KINDS += [kind for kind, *_ in FAMILIES.values()]
CASES = [
    *(Case(f"Binary{kind}") for kind in KINDS),
    *(Case(f"{task}{kind}", 3) for task in ("Multiclass", "Multilabel") for kind in KINDS),
    Case("MulticlassAUROC", 2, (("average", None),)),
    Case("MulticlassAUROC", 4, (("multi_class", "ovo"),)),
    Case("MulticlassAveragePrecision", 3, (("average", "micro"),)),
    Case("MultilabelAveragePrecision", 2, (("average", "weighted"),)),
    Case("GroupedAUROC"),
    Case("GroupedAUROC", 0, (("average", None),)),
]
