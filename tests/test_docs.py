"""The code in the README and the docs runs, and so do the examples."""

import csv
import inspect
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from lightning_warnings import ignore_lightnings_warnings
from matplotlib import pyplot
from processes import LOOPBACK

import roc_metric

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@ignore_lightnings_warnings
@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name
)
def test_a_pages_code_runs_and_its_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    exec(compile("\n".join(code_of(page)), page.name, "exec"), {"__name__": "docs"})
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def run_example(name, folder, *launcher):
    return subprocess.check_output(
        [sys.executable, *launcher, ROOT / "examples" / name],
        cwd=folder,
        env=os.environ | {"GLOO_SOCKET_IFNAME": LOOPBACK, "MPLBACKEND": "Agg"},
        text=True,
        timeout=120,
    )


# A group that is left open aborts only some exits, so the exit status alone would miss it.
THEN_SAY_IF_A_GROUP_IS_OPEN = """
import runpy, sys, torch
runpy.run_path(sys.argv.pop(), run_name="__main__")
print("group open:", torch.distributed.is_initialized())
"""


def test_the_lightning_example_logs_each_epoch_and_closes_its_group(tmp_path):
    output = run_example("lightning_ddp.py", tmp_path, "-c", THEN_SAY_IF_A_GROUP_IS_OPEN)
    assert "group open: False" in output
    logs = tmp_path / "lightning_logs/version_0"
    rows = csv.DictReader((logs / "metrics.csv").read_text().splitlines())
    areas = [float(row["val_roc_auc"]) for row in rows]
    assert areas[0] + 0.1 < 0.95 < areas[-1]
    assert all(f"{area:.3f}" in output for area in areas)
    assert len(list(logs.glob("roc/val_roc/*.png"))) == len(areas) == 8
    assert [(tmp_path / name).exists() for name in re.findall(r"lightning_logs\S+", output)] == [
        True
    ] * 3


def test_the_comparison_example_picks_a_threshold(tmp_path):
    assert "score >= " in run_example("compare_models.py", tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"model_comparison.png", "subgroups.png"}


def test_the_digits_example_scores_each_class(tmp_path):
    output = run_example("digits.py", tmp_path)
    areas = re.findall(r"^ +\d  (\d\.\d+)", output, re.MULTILINE)
    assert [0.8 < float(area) <= 1 for area in areas] == [True] * 10
    assert (tmp_path / "digits.png").exists()


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two ranks need two GPUs, or none")
def test_the_torchrun_example_gives_one_value_for_any_number_of_ranks(tmp_path):
    outputs = set()
    for ranks in (1, 2):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        options = f"--nproc-per-node {ranks} --master-addr 127.0.0.1 --master-port {port}".split()
        output = run_example("torchrun_eval.py", tmp_path, "-m", "torch.distributed.run", *options)
        outputs.update(re.findall(r"pixel AUROC 0\.9\d+", output) or [ranks])
    assert len(outputs) == 1


def public_callables():
    for name in roc_metric.__all__:
        value = getattr(roc_metric, name)
        if inspect.isfunction(value) or name in roc_metric.metrics.__all__:
            yield value


@pytest.mark.parametrize("value", list(public_callables()), ids=lambda value: value.__name__)
def test_a_docstring_names_each_argument_in_order_and_has_an_example(value):
    text = inspect.cleandoc(value.__doc__)
    section = text.partition("Args:\n")[2].partition("\n\n")[0]
    if isinstance(value, type):
        value = value.__new__ if "__new__" in vars(value) else value.__init__
    names = [name for name in inspect.signature(value).parameters if name not in ("self", "cls")]
    assert re.findall(r"^    (\w+):", section, re.MULTILINE) == names
    assert ">>> " in text
