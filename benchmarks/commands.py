"""Whole commands on Cora, from start to exit, beside a short script that does the same in PyG."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NEW_WIDTH = """
import time, torch, edgewise as ew
graph = ew.Graph(*torch.randint(3000, (2, 9000)), 3000)
def step(width):
    start = time.perf_counter()
    x = torch.randn(3000, width, requires_grad=True)
    ew.models.LAYERS["{}"].build(width, width)(graph, x).sum().backward()
    return time.perf_counter() - start
step(64)
print(step(24))
"""


def in_pyg(action, root, weights):
    """The GCN paper's recipe. It writes no report, and reads data that PyG has already prepared."""
    import torch
    from torch_geometric.datasets import Planetoid
    from torch_geometric.nn.models import GCN
    from torch_geometric.transforms import NormalizeFeatures

    data = Planetoid(root, "Cora", transform=NormalizeFeatures())[0]
    model, x = GCN(data.num_features, 16, 2, 7, 0.5, cached=True), data.x.to_sparse()
    if action == "train":
        optimizer, least = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4), torch.inf

        def loss(inputs, rows):
            return torch.nn.functional.cross_entropy(
                model(inputs, data.edge_index)[rows], data.y[rows]
            )

        for _ in range(200):
            model.train()
            kept = torch.dropout(x.values(), 0.5, True)
            optimizer.zero_grad()
            loss(
                torch.sparse_coo_tensor(x.indices(), kept, x.shape, is_coalesced=True),
                data.train_mask,
            ).backward()
            optimizer.step()
            model.eval()
            with torch.no_grad():
                if (found := loss(x, data.val_mask)) < least:
                    least = found
                    torch.save(model.state_dict(), weights)
    model.load_state_dict(torch.load(weights))
    rows = model.eval()(x, data.edge_index).softmax(1).tolist()
    Path(weights).with_suffix(".csv").write_text("\n".join(",".join(map(str, r)) for r in rows))


def seconds(*arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def main(folder):
    cora = Path(os.environ["EDGEWISE_DATA"], "planetoid/cora").resolve()
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
    (folder / "Cora").mkdir()
    (folder / "Cora/raw").symlink_to(cora)
    run, ours = folder / "run", ("-m", "edgewise")
    commands = {
        "train": (*ours, "train", "--dataset", cora, "--model", "gcn", "--out", run, "--overwrite"),
        "predict": (
            *ours,
            "predict",
            run,
            "--dataset",
            cora,
            "--out",
            folder / "out.csv",
            "--overwrite",
        ),
    }
    print("| Case | edgewise | PyG |\n|---|--:|--:|")
    print(f"| The first `train`, which compiles | {seconds(*commands['train']):.1f} s | |")
    for action, command in commands.items():
        theirs = "-m", "benchmarks.commands", action, folder, folder / "weights.pt"
        rounds = [(seconds(*command), seconds(*theirs)) for _ in range(5)]
        medians = (f"{statistics.median(each):.1f} s" for each in zip(*rounds, strict=True))
        print(f"| `{action}` | {' | '.join(medians)} |")
    for layer in "gcn", "gat":
        spent = float(subprocess.check_output([sys.executable, "-c", NEW_WIDTH.format(layer)]))
        print(f"| A first step of `{layer}` at a new width | {spent:.1f} s | |")


if __name__ == "__main__":
    if sys.argv[1:]:
        in_pyg(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as name:
            main(Path(name))
