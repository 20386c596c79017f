"""The page on loops runs on two real ranks, with Fabric, Accelerate and Hugging Face's Trainer."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

from processes import LOOPBACK

PAGE = Path(__file__).parents[2] / "docs/loops.md"

# The page's assertions would prove nothing if the ranks ran apart, or a repeat changed nothing.
CHECK = """
assert accelerator.num_processes == fabric.world_size == trainer.args.world_size == 2
assert binary_auroc(*data[[*range(101), 0]]) != true_auc
"""


def test_every_framework_gives_the_plain_data_sets_auc(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    closing = "if world_size > 1:\n    dist.barrier"
    program = tmp_path / "program.py"
    assert closing in blocks[-1]
    program.write_text("\n".join(blocks).replace(closing, CHECK + closing))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}".split()
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *options, program],
        cwd=tmp_path,
        env=os.environ
        | offline
        | {"GLOO_SOCKET_IFNAME": LOOPBACK, "PYTHONWARNINGS": "error:A distributed loader"},
        check=True,
        timeout=120,
    )
