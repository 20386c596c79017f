"""Train a network under DDP to tell malignant breast tumours from benign ones.

    python examples/lightning_ddp.py

Each tumour is described by 30 measurements of its cell nuclei. The data is the Wisconsin breast
cancer set (Wolberg, Street and Mangasarian), which ships with scikit-learn. The program uses every
GPU, or two CPU processes, and logs the AUC and the ROC curve of each epoch to lightning_logs/.
"""

import csv
from pathlib import Path

import lightning as L
import torch
from lightning.pytorch.loggers import CSVLogger
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset

from roc_metric import BinaryROC
from roc_metric.lightning import ROCCallback


class Classifier(L.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.net = nn.Sequential(nn.Linear(30, 16), nn.ReLU(), nn.Linear(16, 1), nn.Flatten(0))
        self.val_roc = BinaryROC()

    def training_step(self, batch: list[Tensor]) -> Tensor:
        features, target = batch
        return nn.functional.binary_cross_entropy_with_logits(self.net(features), target)

    def validation_step(self, batch: list[Tensor]) -> None:
        features, target = batch
        self.val_roc.update(self.net(features), target)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01, momentum=0.9)


def loaders() -> list[DataLoader]:
    features, benign = load_breast_cancer(return_X_y=True)
    x_train, x_val, y_train, y_val = train_test_split(features, 1 - benign, random_state=0)
    scaler = StandardScaler().fit(x_train)
    return [
        DataLoader(TensorDataset(Tensor(scaler.transform(x)), Tensor(y)), batch_size=32)
        for x, y in ((x_train, y_train), (x_val, y_val))
    ]


def report(logs: Path) -> None:
    print("\nMalignant (positive) or benign, on the tumours held out for validation:\n")
    print("epoch    AUC   malignant found at 5% false alarms   equal error rate")
    keys = "val_roc_auc", "val_roc_tpr_at_fpr_0.05", "val_roc_eer"
    for row in csv.DictReader((logs / "metrics.csv").read_text().splitlines()):
        auc, found, eer = (float(row[key]) for key in keys)
        print(f"{row['epoch']:>5}  {auc:.3f}   {found:>34.1%}   {eer:>16.1%}")

    last = max(logs.glob("roc/val_roc/*.png"), key=lambda path: path.stat().st_mtime)
    print(f"\nThese numbers:    {logs / 'metrics.csv'}")
    print(f"The last curve:   {last}")
    print(f"Its points:       {last.with_suffix('.csv')}")
    print("The curves of the earlier epochs are beside them.")


def main() -> None:
    L.seed_everything(1)
    gpus = torch.cuda.device_count()
    logger = CSVLogger(".")
    trainer = L.Trainer(
        accelerator="cuda" if gpus else "cpu",
        devices=gpus or 2,
        strategy="ddp",
        max_epochs=8,
        callbacks=[ROCCallback(tpr_at_fpr=[0.05], eer=True)],
        logger=logger,
        log_every_n_steps=1,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    train, val = loaders()
    trainer.fit(Classifier(), train, val)
    if trainer.is_global_zero:
        report(Path(logger.log_dir))
    # Lightning leaves a gloo group open, and its threads can abort Python as it exits.
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
