"""Evaluate a segmentation model's pixels on several ranks, in a plain torch.distributed loop.

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/torchrun_eval.py

The images are made up: noisy discs. The AUROC is the same for any number of processes.
"""

import os

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from roc_metric import BinaryAUROC, Unpadded

UNLABELLED = 255


class Discs(Dataset):
    def __len__(self) -> int:
        return 101

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        generator = torch.Generator().manual_seed(index)
        y, x = torch.arange(128) - 128 * torch.rand(2, 1, generator=generator)
        distance = torch.hypot(y[:, None], x)
        mask = (distance < 20).to(torch.uint8)
        image = mask + 2 * torch.randn(1, 128, 128, generator=generator)
        return image, mask.masked_fill((distance - 20).abs() < 1, UNLABELLED)


def main() -> None:
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")

    model = torch.nn.AvgPool2d(5, stride=1, padding=2)
    data = Discs()
    loader = DataLoader(data, batch_size=8, sampler=DistributedSampler(data, shuffle=False))
    auroc = BinaryAUROC(ignore_index=UNLABELLED)
    with torch.inference_mode():
        for images, masks in Unpadded(loader, auroc):
            auroc.update(model(images.to(device)), masks.to(device))

    area = auroc.compute()  # Every rank calls this.
    if dist.get_rank() == 0:
        print(f"pixel AUROC {area.item()}")
    dist.barrier()  # torch 2.6 can hang if a gloo group is closed right after it has sent tensors.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
