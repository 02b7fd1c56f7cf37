"""MPNN on QM9 (Gilmer et al. 2017): explicit hydrogens, complete graphs, distances on the edges.

For the whole set on a GPU: --molecules 110831 --device cuda --epochs 300
"""

import functools
import sys
import time

import numpy as np
import torch
from torch import nn

import edgewise as ew
from reproductions.common import data_file, parse, print_header, print_row, train

HARTREE = 27.211386  # in eV
# For each target: the factor from the file's unit, and chemical accuracy.
TARGETS = {
    "mu": (1, 0.1), "alpha": (1, 0.1), "homo": (HARTREE, 0.043), "lumo": (HARTREE, 0.043),
    "gap": (HARTREE, 0.043), "r2": (1, 1.2), "zpve": (HARTREE, 0.0012), "u0": (HARTREE, 0.043),
    "u298": (HARTREE, 0.043), "h298": (HARTREE, 0.043), "g298": (HARTREE, 0.043), "cv": (1, 0.05),
}  # fmt: skip
ELEMENTS, BUMPS, WIDTH = torch.tensor([1, 6, 7, 8, 9]), 48, 64


def read(count):
    """So many molecules at random: their graphs, atoms (element and position) and targets."""
    folder = data_file("molecules/qm9")
    atoms, table = np.load(folder / "qm9_xyz.npz"), folder / "qm9.csv.gz"
    sizes = atoms["num_atoms"].astype(int)
    chosen = np.isin(
        np.arange(len(sizes)), np.random.default_rng(0).permutation(len(sizes))[:count]
    )
    columns = np.loadtxt(table, str, delimiter=",", max_rows=1).tolist()
    values = np.loadtxt(
        table, delimiter=",", skiprows=1, comments=None, usecols=map(columns.index, TARGETS)
    )
    z, positions = (torch.from_numpy(atoms[name][chosen.repeat(sizes)]) for name in ("z", "pos"))
    graph = ew.Graph.batch(map(functools.cache(ew.Graph.complete), sizes[chosen].tolist()))
    x = torch.cat([z[:, None] == ELEMENTS, positions], dim=1)
    return graph, x, torch.from_numpy(values[chosen] * [unit for unit, _ in TARGETS.values()])


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.start = ew.nn.Linear(len(ELEMENTS), WIDTH)
        self.mpnn = ew.nn.MPNN(WIDTH, BUMPS, steps=3)
        self.project = ew.nn.Linear(WIDTH + len(ELEMENTS), 2 * WIDTH)
        self.readout = ew.nn.Set2Set(2 * WIDTH)
        self.head = nn.Sequential(
            nn.Linear(4 * WIDTH, 256), nn.SiLU(), nn.Linear(256, len(TARGETS))
        )
        self.register_buffer("centres", torch.linspace(0.9, 8, BUMPS).log())

    def forward(self, graph, x):
        elements, positions = x[:, :-3], x[:, -3:]
        offsets = ew.at_sources(graph, positions) - ew.at_targets(graph, positions)
        # Bumps over log distance resolve bond lengths finely and far pairs coarsely.
        places = (offsets.norm(dim=1, keepdim=True).log() - self.centres) / self.centres.diff()[0]
        h = self.mpnn(graph, self.start(elements), (-0.5 * places.square().clamp(max=50)).exp())
        return self.head(self.readout(graph, self.project(torch.cat([h, elements], dim=1))))


def main(arguments=None):
    options = parse(__doc__, arguments, molecules=11_000, epochs=150, device="cpu")
    count, held_out, epochs = (
        (640, 100, 3) if options.quick else (options.molecules, 10_000, options.epochs)
    )
    torch.manual_seed(0)
    start, (graph, x, y) = time.process_time(), read(count + 2 * held_out)
    training, validation, test = torch.randperm(len(y)).split([count, held_out, held_out])
    validation = validation[: count // 10]  # it is scored after every epoch

    # What each element adds is fitted on the training molecules, and the model learns the rest.
    counts = ew.pool(graph, x[:, :-3]).double()
    rest = y - counts @ torch.linalg.lstsq(counts[training], y[training]).solution
    scale = rest[training].abs().mean(0).float().to(options.device)
    inputs = graph.to(options.device), x.to(options.device), rest.float().to(options.device) / scale
    loader, model = (
        ew.GraphLoader(*inputs, members=training, batch_size=32),
        Model().to(options.device),
    )

    def errors(batch):
        return (model(batch.graph, batch.x) - batch.y).abs()

    @torch.no_grad()
    def mean_errors(members):
        return torch.cat([errors(loader.select(some)) for some in members.split(100)]).mean(0)

    def validate():
        error = mean_errors(validation).mean().item()
        print(f"{time.process_time() - start:.0f} s: validation {error:.4f}", file=sys.stderr)
        return error

    optimizer = torch.optim.AdamW(model.parameters(), 0.001, fused=True)
    train(
        model,
        optimizer,
        lambda: (errors(batch).mean() for batch in loader),
        validate,
        epochs,
        anneals=True,
    )
    thresholds = torch.tensor([threshold for _, threshold in TARGETS.values()])
    results = {
        "MPNN": (mean_errors(test) * scale).cpu() / thresholds,
        "Element counts alone": rest[test].abs().mean(0) / thresholds,
    }
    print_header("Error over chemical accuracy", *TARGETS)
    for name, ratios in results.items():
        print_row(name, *(f"{ratio:.2f}" for ratio in ratios))
    return results


if __name__ == "__main__":
    main()
