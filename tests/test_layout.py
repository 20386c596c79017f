"""Imports point one way, and importing the package changes nothing in the process."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import roc_metric

PACKAGE = Path(roc_metric.__file__).parent
# A stage may import from those before it.
STAGES = [
    *("_backend", "_options", "_results", "_missing", "_inputs", "_kernel", "_stats", "_state"),
    *("_watcher", "curve", "_distributed", "_evaluate", "functional", "metrics", "classification"),
    *("padding", "lightning"),
]
MODULES = {
    ".".join(path.with_suffix("").relative_to(PACKAGE.parent).parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def named_by(module):
    """The modules of ours that it imports: at its top, in a function, or only for types."""
    path = MODULES[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                yield name if (name := f"{source}.{alias.name}") in MODULES else source


def test_a_stage_imports_only_from_those_before_it():
    for module in MODULES.keys() - {"roc_metric"}:
        allowed = STAGES[: STAGES.index(module.split(".")[1]) + 1]
        for name in named_by(module):
            assert name.split(".")[1] in allowed, (module, name)


def test_no_chain_of_imports_leads_back_to_its_start():
    order = TopologicalSorter({module: set(named_by(module)) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)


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
