"""Draw the README's chart from the table in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
LAYERS = {
    "gcn": "GCN", "sage": "GraphSAGE", "gin": "GIN", "chebyshev": "ChebNet", "gat": "GAT",
    "gatv2": "GATv2", "monet": "MoNet",
}  # fmt: skip
GRAPHS = {
    "small": "2,708 nodes, 10k edges",
    "sparse": "100k nodes, 1.4M edges",
    "dense": "20k nodes, 2M edges",
}


def main():
    table = (DOCS / "performance.md").read_text()
    ratios = dict(re.findall(r"^\| (\S+) \|[^|]*\|[^|]*\| ([\d.]+)x \|", table, re.MULTILINE))
    figure = Figure((9, 3), layout="constrained")
    figure.suptitle("Times as fast as the fastest peer (forward and backward, two CPU cores)")
    for axes, (graph, title) in zip(
        figure.subplots(1, 3, sharey=True), GRAPHS.items(), strict=True
    ):
        values = [float(ratios[f"layer/{layer}/{graph}"]) for layer in LAYERS]
        bars = axes.barh(list(LAYERS.values()), values, color="#2b6cb0")
        axes.bar_label(bars, fmt="%.1fx", padding=3)
        axes.axvline(1, color="#e2a03f", linewidth=1.5)
        axes.set(
            xlim=(0, 1.2 * max(values)),
            ylim=(len(LAYERS) - 0.5, -0.5),
            xticks=[1],
            xticklabels=["peer"],
        )
        axes.set_title(title, fontsize=10)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.savefig(DOCS / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
