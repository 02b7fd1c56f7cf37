"""MoNet against ChebNet on MNIST as a grid of pixels (Monti et al. 2017).

MoNet reads each edge's direction, and so can be any 3×3 filter. ChebNet cannot tell left from up.
"""

import functools
import time

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy

import edgewise as ew
from reproductions.common import accuracy, data_file, parse, print_header, print_row, spread, train

BATCH = 50


@functools.cache
def grids(side, loops):
    """A batch of images in which each pixel hears the eight around it, and each edge's offset."""
    pixels = torch.cartesian_prod(torch.arange(side), torch.arange(side)).float()
    distances = torch.cdist(pixels, pixels, p=torch.inf)
    target, source = ((distances == 1) | (distances == 0) & loops).nonzero().T
    graph = ew.Graph.batch([ew.Graph(source, target, side * side)] * BATCH)
    return graph, (pixels[source] - pixels[target]).repeat(BATCH, 1)


def monet(in_dim, out_dim):
    layer = ew.nn.MoNet(in_dim, out_dim, kernels=9)
    with torch.no_grad():  # a narrow Gaussian starts on each offset
        layer.mean.copy_(torch.cartesian_prod(*[torch.arange(-1.0, 2)] * 2))
        layer.inverse_sigma.fill_(2)
    return layer


class Model(nn.Module):
    """Two layers, each with a 2×2 maximum after it, and a head."""

    def __init__(self, make_layer, head):
        super().__init__()
        self.layers, self.head = nn.ModuleList([make_layer(1, 16), make_layer(16, 32)]), head

    def forward(self, images):
        h = images.view(-1, 1)
        for layer, side in zip(self.layers, (28, 14), strict=True):
            is_monet = isinstance(layer, ew.nn.MoNet)
            graph, offsets = grids(side, is_monet)
            h = layer(graph, h, offsets if is_monet else None).view(BATCH, side, side, -1)
            h = nn.functional.max_pool2d(h.permute(0, 3, 1, 2), 2).relu()
            pooled, h = h, h.permute(0, 2, 3, 1).flatten(0, 2)
        return self.head(pooled.flatten(1))


def run(make_layer, images, labels, seed, epochs):
    torch.manual_seed(seed)
    tenths = torch.randperm(len(labels)).view(10, -1, BATCH)
    training, validation, test = tenths[:7].flatten(), tenths[7], tenths[8:].flatten(0, 1)
    head = nn.Sequential(nn.Linear(7 * 7 * 32, 128), nn.ReLU(), nn.Dropout(0.5), nn.Linear(128, 10))
    model = Model(make_layer, head)

    def losses():
        for rows in training[torch.randperm(len(training))].split(BATCH):
            yield cross_entropy(model(images[rows]), labels[rows])

    @torch.no_grad()
    def score(batches):
        return accuracy(
            torch.cat([model(images[rows]) for rows in batches]), labels[batches.flatten()]
        )

    optimizer = torch.optim.Adam(model.parameters(), 0.003, fused=True)
    train(model, optimizer, losses, lambda: -score(validation), epochs, anneals=True)
    return score(test)


def main(arguments=None):
    options, results = parse(__doc__, arguments), {}
    step, seeds, epochs = (10, 1, 4) if options.quick else (1, 3, 12)
    table = np.loadtxt(data_file("images/mnist_5k/mnist_5k.csv.gz"), np.float32, delimiter=",")
    table = torch.from_numpy(table[::step])
    images, labels = table[:, :-1] / 255, table[:, -1].long()
    print_header("Layer", "Test accuracy", "CPU seconds a seed")
    for name, make in {
        "MoNet": monet,
        "ChebNet": functools.partial(ew.nn.Chebyshev, order=4),
    }.items():
        start = time.process_time()
        results[name] = [run(make, images, labels, seed, epochs) for seed in range(seeds)]
        print_row(name, spread(results[name]), round((time.process_time() - start) / seeds))
    return results


if __name__ == "__main__":
    main()
