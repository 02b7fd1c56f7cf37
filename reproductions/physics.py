"""Three small worlds to learn.

States are [scenes, objects, 6]: position, velocity, 1 / mass and radius.
"""

import torch

import edgewise as ew

STEP, SUBSTEPS = 0.02, 20


def uniform(low, high, *shape):
    return low + (high - low) * torch.rand(shape)


def _offsets(positions):
    """From each object to each other, and their lengths."""
    offsets = positions[:, None] - positions[:, :, None]
    return offsets, offsets.norm(dim=3, keepdim=True).clamp(min=1e-6)


class World:
    def graph(self, size, scenes):
        return ew.Graph.complete(size, scenes)

    def external(self, states):
        """What an object may know of its surroundings."""
        return states[..., :0]

    def advanced(self, states):
        states = states.clone()
        for _ in range(SUBSTEPS):
            states[..., 2:4] += self.acceleration(states) * (STEP / SUBSTEPS)
            states[..., :2] += states[..., 2:4] * (STEP / SUBSTEPS)
        return states

    def simulate(self, size, scenes, steps):
        """[steps + 1, scenes, size, 6]."""
        states = [self.start(size, scenes)]
        for _ in range(steps):
            states.append(self.advanced(states[-1]))
        return torch.stack(states)


class Bodies(World):
    """Gravity among all pairs, softened at short range."""

    sizes = 6, 3, 12

    def start(self, size, scenes):
        positions, masses = uniform(-1, 1, scenes, size, 2), uniform(0.5, 2, scenes, size, 1)
        swirl = 0.6 * positions.flip(2) * torch.tensor([-1, 1])
        velocities = swirl + 0.2 * torch.randn(scenes, size, 2)
        return torch.cat([positions, velocities, 1 / masses, 0.05 * masses.sqrt()], dim=2)

    def acceleration(self, states):
        offsets, lengths = _offsets(states[..., :2])
        return 0.1 * (offsets / states[:, None, :, 4:5] / (lengths**2 + 0.2**2) ** 1.5).sum(2)


class Balls(World):
    """Elastic balls in a box. Contact is a stiff spring."""

    sizes = 6, 3, 9

    def start(self, size, scenes):
        cells = torch.rand(scenes, 16).argsort(1)[:, :size]
        positions = torch.stack([cells // 4, cells % 4], dim=2) / 2 - 0.75
        ranges = [(-1.2, 1.2), (-1.2, 1.2), (0.7, 1.4), (0.12, 0.22)]
        return torch.cat([positions, *(uniform(*r, scenes, size, 1) for r in ranges)], dim=2)

    def external(self, states):
        return states[..., :2]  # the walls are at -1 and 1

    def acceleration(self, states):
        positions, radii = states[..., :2], states[..., 5:]
        offsets, lengths = _offsets(positions)
        overlaps = (radii[:, None] + radii[:, :, None] - lengths).relu()
        by_walls = positions.sign() * (positions.abs() + radii - 1).relu()
        return -1000 * states[..., 4:5] * ((offsets / lengths * overlaps).sum(2) + by_walls)


class String(World):
    """Masses joined by damped springs, which fall from a pinned end."""

    sizes = 15, 5, 30

    def graph(self, size, scenes):
        return ew.Graph.batch(
            [ew.Graph(range(size - 1), range(1, size), size).to_undirected()] * scenes
        )

    def start(self, size, scenes):
        angles = uniform(0, 2 * torch.pi, scenes, 1) + 0.2 * torch.randn(scenes, size).cumsum(1)
        links = 0.1 * torch.stack([angles.cos(), angles.sin()], dim=2)
        states = torch.zeros(scenes, size, 6)
        states[:, 1:, :2], states[:, 1:, 4], states[..., 5] = links[:, 1:].cumsum(1), 1, 0.03
        return states

    def acceleration(self, states):
        offsets, speeds = states[..., :4].diff(dim=1).split(2, dim=2)
        pulls = 300 * offsets * (1 - 0.1 / offsets.norm(dim=2, keepdim=True)) + speeds
        forces = torch.nn.functional.pad(pulls, (0, 0, 1, 1)).diff(dim=1)
        return states[..., 4:5] * (forces + torch.tensor([0, -1.0]))


WORLDS = {"n-body": Bodies(), "balls": Balls(), "string": String()}
