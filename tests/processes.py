"""Running a function on several real ranks, on loopback, with a time limit."""

import multiprocessing
import os
import sys
import tempfile
import time
import traceback
import warnings
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

from roc_metric._evaluate import rank_pool

# Each rank forks from one server that has done the slow imports.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["roc_metric.lightning._callback", "sklearn.metrics", "pytest", "torch._dynamo"]
)
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def always_shard():
    """Let this rank deal out even the small states that it would otherwise gather."""
    rank_pool.block_size = lambda device: 0


def _run_rank(function, rank, world, folder, backend, args):
    os.environ.update(
        GLOO_SOCKET_IFNAME=LOOPBACK,
        NCCL_SOCKET_IFNAME=LOOPBACK,
        MASTER_ADDR="127.0.0.1",
        LOCAL_RANK=str(rank),
    )
    torch.set_num_threads(1)
    try:
        if backend == "nccl":
            torch.cuda.set_device(rank)
        dist.init_process_group(
            backend, f"file://{folder}/store", timedelta(seconds=45), world_size=world, rank=rank
        )
        warnings.filterwarnings("error", module="roc_metric")
        function(rank, world, *args)
        Path(folder, f"{rank}.txt").write_text("ok")
    except BaseException:
        Path(folder, f"{rank}.txt").write_text(traceback.format_exc())
    # Leaving before the others have read their last message would break their connection.
    deadline = time.monotonic() + 5
    while len(list(Path(folder).glob("*.txt"))) < world and time.monotonic() < deadline:
        time.sleep(0.01)
    os._exit(0)


def run_ranks(function, world, *args, backend="gloo", may_die=()):
    """Fail unless `function(rank, world, *args)` returns on every rank within two minutes."""
    with tempfile.TemporaryDirectory() as folder:
        ranks = [
            CONTEXT.Process(target=_run_rank, args=(function, rank, world, folder, backend, args))
            for rank in range(world)
        ]
        for rank in may_die:
            Path(folder, f"{rank}.txt").write_text("ok")
        for process in ranks:
            process.start()
        deadline = time.monotonic() + 120
        for process in ranks:
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()
        reports = [Path(folder, f"{rank}.txt") for rank in range(world)]
        outcomes = [path.read_text() if path.exists() else "hung or died" for path in reports]
    assert outcomes == ["ok"] * world, "\n".join(outcomes)
