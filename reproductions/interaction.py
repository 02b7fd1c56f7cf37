"""An Interaction Network (Battaglia et al. 2016) learns each world's next velocities.

It is then tried on systems of other sizes, and run on its own predictions.
"""

import functools
import re
from itertools import pairwise

import torch
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from torch import nn

import edgewise as ew
from reproductions.common import parse, picture_file, print_header, print_row, train
from reproductions.physics import STEP, WORLDS

BATCH, STEPS_IN_A_SCENE = 100, 100


def mlp(*widths):
    steps = [step for pair in pairwise(widths) for step in (ew.nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*steps[:-1])


class Network(nn.Module):
    """The change of each velocity. Relations see relative positions and velocities."""

    def __init__(self, world, states):
        super().__init__()
        self.world, self.graphs = world, functools.cache(world.graph)
        self.relation = mlp(8, 100, 100, 100, 32)
        self.object = mlp(4 + world.external(states).shape[-1] + 32, 100, 100, 2)
        self.layer = ew.nn.InteractionNetwork(self.effect, self.update)
        graph, x = self.graphs(states.shape[1], len(states)), states.flatten(0, 1)
        self.unit = (ew.at_sources(graph, x) - ew.at_targets(graph, x))[:, :4].std(0)

    def effect(self, own, other):
        return self.relation(
            torch.cat([(other - own)[:, :4] / self.unit, own[:, 4:], other[:, 4:]], dim=1)
        )

    def update(self, own, external, effects):
        return self.object(torch.cat([own[:, 2:], external, effects], dim=1))

    def forward(self, states):
        graph, x = self.graphs(states.shape[1], len(states)), states.flatten(0, 1)
        return self.layer(graph, x, external=self.world.external(x)).view(len(states), -1, 2)


def flat_mlp(world, states):
    """The paper's baseline, which sees the whole scene as one vector."""
    size = states.shape[1]
    return nn.Sequential(
        nn.Flatten(), mlp(6 * size, 300, 300, 2 * size), nn.Unflatten(1, (size, 2))
    )


def examples(world, size, scenes):
    """States, and the change of velocity that follows each."""
    states = world.simulate(size, scenes, STEPS_IN_A_SCENE)
    return states[:-1].flatten(0, 1), states[..., 2:4].diff(dim=0).flatten(0, 1)


def fitted(make, world, training, validation, epochs):
    """A function from states to changes of velocity. `training` has examples for each size."""
    model, scale = make(world, validation[0]), validation[1].std()

    def loss(states, changes):
        return (model(states) - changes / scale).square().mean()

    def losses():
        for rows in torch.randperm(len(training[0][0])).split(BATCH // len(training)):
            yield sum(loss(states[rows], changes[rows]) for states, changes in training)

    optimizer = torch.optim.Adam(model.parameters(), 0.002, fused=True)
    train(model, optimizer, losses, lambda: loss(*validation), epochs, anneals=True)
    return torch.no_grad()(lambda states: model(states) * scale)


def rollout(predict, states, steps):
    path = [states]
    for _ in range(steps):
        change, states = predict(states), states.clone()
        states[..., :2] += STEP * (states[..., 2:4] + change / 2)
        states[..., 2:4] += change
        path.append(states)
    return torch.stack(path)


def animate(paths, file):
    """For each world, the true path and the predicted one, as [steps, objects, 6]."""
    figure, circles = Figure((2.8 * len(paths), 3.2), layout="constrained"), []
    figure.suptitle(
        "Grey: the simulator. Blue: the network, run on its own predictions", fontsize=10
    )
    for axes, (name, both) in zip(
        figure.subplots(1, len(paths), squeeze=False)[0], paths.items(), strict=True
    ):
        reach = 1 if name == "balls" else 1.1 * float(both[0][..., :2].abs().max())
        axes.set(
            title=name, xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], yticks=[], aspect=1
        )
        for path, style in zip(
            both, [{"color": "0.75"}, {"color": "#2b6cb0", "fill": False}], strict=True
        ):
            for track in path.transpose(0, 1).numpy():
                circles.append((axes.add_patch(Circle((0, 0), track[0, 5], **style)), track))

    def show(step):
        for circle, track in circles:
            circle.center = track[step, :2]

    FuncAnimation(figure, show, range(0, len(both[0]), 2)).save(file, "pillow", fps=15, dpi=80)


def main(arguments=None):
    options, results, paths = parse(__doc__, arguments, epochs=10, only=""), {}, {}
    scenes, held_out, epochs, frames = (
        (100, 5, 2, 4) if options.quick else (1000, 100, options.epochs, 100)
    )
    print_header("World", "Objects", "Constant velocity", "MLP", "Interaction Network")
    for name in filter(re.compile("n-body" if options.quick else options.only).search, WORLDS):
        torch.manual_seed(0)
        world, usual = WORLDS[name], WORLDS[name].sizes[0]
        validation = examples(world, usual, held_out // 2)
        baseline = fitted(flat_mlp, world, [examples(world, usual, scenes)], validation, epochs)
        # On one size alone, idle relations add up to a bias that is wrong for any other.
        training = [examples(world, size, scenes // 2) for size in (usual, usual - 1)]
        network = fitted(Network, world, training, validation, epochs)
        for size in world.sizes:
            states, changes = examples(world, size, held_out)
            guesses = 0, baseline(states) if size == usual else None, network(states)
            results[name, size] = [
                None if g is None else (g - changes).square().mean().item() for g in guesses
            ]
            print_row(name, size, *("" if e is None else f"{e:.1e}" for e in results[name, size]))
        truth = world.simulate(usual, 1, frames)
        paths[name] = truth[:, 0], rollout(network, truth[0], frames)[:, 0]
    animate(paths, picture_file(options, "rollout.gif"))
    return results


if __name__ == "__main__":
    main()
