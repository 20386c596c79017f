"""Time roc_metric beside its peers, and print Markdown tables.

A peer's column is its time over ours. "Least" is the target, which is to torchmetrics unless named.
The run stops if a peer's answer differs from ours.
"""

import argparse
from importlib.metadata import version

import torch
from matplotlib.figure import Figure

from . import coverage, epochs, family, functions, gpu, points, reading, scale, threads, uncertainty
from .harness import BARE_SORT, OURS, PEERS, Bench

SECTIONS = {
    section.__name__: section
    for section in (
        functions.sizes,
        functions.inputs,
        functions.load,
        functions.curves,
        family.precision,
        points.points,
        family.columns,
        family.column_steps,
        family.groups,
        family.growth,
        family.column_memory,
        epochs.epochs,
        epochs.flatness,
        reading.reading,
        coverage.coverage,
        uncertainty.averages,
        uncertainty.bootstraps,
        uncertainty.clustered,
        scale.fresh,
        scale.memory,
        scale.ranks,
        threads.threads,
        gpu.gpu,
    )
}


def draw_chart(results: dict[str, dict[str, float]], path: str) -> None:
    by_size = {
        int(digits): t for c, t in results.items() if (digits := c.replace(",", "")).isdigit()
    }
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    ax = figure.subplots()
    for name in (OURS, *PEERS, BARE_SORT):
        if points := {size: 1e9 * t[name] / size for size, t in by_size.items() if name in t}:
            style = {OURS: {"linewidth": 3}, BARE_SORT: {"linestyle": ":", "color": "0.4"}}
            ax.loglog(points.keys(), points.values(), marker=".", label=name, **style.get(name, {}))
    ax.set(xlabel="float32 scores", ylabel="nanoseconds per score", title="Time for one AUROC")
    ax.grid(alpha=0.3)
    ax.legend(ncols=2)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="the sections to run")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-size", type=int, default=10**8, help="10**8 needs 12 GB of memory")
    parser.add_argument("--chart", help="a PNG file for the chart of the section `sizes`")
    args = parser.parse_args()

    print(", ".join(f"{name} {version(name)}" for name in ("torch", "numpy", "lightning", *PEERS)))
    print(f"{args.device}, {torch.get_num_threads()} threads, seed {args.seed}")
    bench = Bench(args.device, args.seed, args.max_size)
    on_cpu = [name for name in SECTIONS if name != "gpu"]
    for name in args.only or (on_cpu if args.device.type == "cpu" else ["gpu"]):
        SECTIONS[name](bench)
    if args.chart:
        draw_chart(bench.results, args.chart)


if __name__ == "__main__":
    main()
