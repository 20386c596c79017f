"""Train a small classifier under DDP, and log its AUC and ROC curve after each epoch.

    python examples/lightning_ddp.py

It uses every GPU, or two CPU processes. The data is the Wisconsin breast cancer set (Wolberg,
Street and Mangasarian), which ships with scikit-learn. Results go to lightning_logs/.
"""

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

    def on_train_epoch_end(self) -> None:
        auc = self.trainer.callback_metrics["val_roc_auc"]
        self.print(f"epoch {self.current_epoch}: AUC {auc:.4f}")

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=2e-3)


def loaders() -> list[DataLoader]:
    features, benign = load_breast_cancer(return_X_y=True)
    x_train, x_val, y_train, y_val = train_test_split(features, 1 - benign, random_state=0)
    scaler = StandardScaler().fit(x_train)
    return [
        DataLoader(TensorDataset(Tensor(scaler.transform(x)), Tensor(y)), batch_size=32)
        for x, y in ((x_train, y_train), (x_val, y_val))
    ]


def main() -> None:
    L.seed_everything(0)
    gpus = torch.cuda.device_count()
    trainer = L.Trainer(
        accelerator="cuda" if gpus else "cpu",
        devices=gpus or 2,
        strategy="ddp",
        max_epochs=5,
        callbacks=[ROCCallback(tpr_at_fpr=[0.05])],
        logger=CSVLogger("."),
        log_every_n_steps=1,
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Classifier(), *loaders())
    if trainer.is_global_zero:
        print(f"The curves are in {trainer.loggers[0].log_dir}/roc/val_roc")
    # Lightning leaves a gloo group open, and its threads can abort Python as it exits.
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
