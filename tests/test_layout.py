"""Imports point one way, and importing the package changes nothing in the process."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import roc_metric

PACKAGE = Path(roc_metric.__file__).parent
# A stage may import from those before it.
STAGES = [
    *("_backend", "_options", "_watcher", "_inputs", "_kernel", "_stats", "_state"),
    *("curve", "_distributed", "_results", "_uncertainty", "functional", "metrics"),
    *("padding", "lightning"),
]


def run_time_imports(node):
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    if isinstance(node, ast.ImportFrom) and node.level:
        yield from (
            "." * node.level + ".".join(filter(None, [node.module, n.name])) for n in node.names
        )
    for child in ast.iter_child_nodes(node):
        yield from run_time_imports(child)


@pytest.mark.parametrize("stage", sorted({p.stem for p in PACKAGE.glob("[_a-z][a-z]*")} - {"py"}))
def test_a_stage_imports_only_from_those_before_it(stage):
    allowed = STAGES[: STAGES.index(stage) + 1]
    for path in [*PACKAGE.glob(f"{stage}.py"), *PACKAGE.glob(f"{stage}/**/*.py")]:
        package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        for name in run_time_imports(ast.parse(path.read_text(encoding="utf-8"))):
            assert resolve_name(name, package).split(".")[1] in allowed, (path, name)


def test_importing_allocates_no_large_buffer_and_starts_no_thread():
    code = """
import threading, tracemalloc, numpy, torch
tracemalloc.start()
import roc_metric
peak = tracemalloc.get_traced_memory()[1]
print(peak < 12 << 20, threading.active_count(), roc_metric.__version__)
"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120)
    assert output.split() == ["True", "1", roc_metric.__version__]
