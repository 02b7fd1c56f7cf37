"""The training loop, which can stop after any epoch and go on as if it had not."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor

from edgewise.tasks import workers
from edgewise.tasks.adam import Adam, Group
from edgewise.tasks.member import OwnModel, copied_state
from edgewise.tasks.problems.labelled import Labelled
from edgewise.tasks.problems.pairs import Pairs
from edgewise.tasks.recipes import Recipe
from edgewise.tasks.tensors import under

Task = Labelled | Pairs
_WARM_UP = 0.05  # of the epochs


class Check(NamedTuple):
    epoch: int
    training_loss: float
    loss: float  # on validation, as is `error`
    error: float


class Trial:
    """One recipe in training. It has random numbers of its own, and leaves torch's alone."""

    def __init__(self, task: Task, recipe: Recipe, seed: int, own: OwnModel | None = None) -> None:
        self.task, self.recipe, self.epoch = task, recipe, 0
        self.history: list[Check] = []
        self._best_state: dict[str, Tensor] = {}
        self._gpus = [task.feed.device] if task.feed.device.type == "cuda" else []
        self._chance = [
            torch.Generator(d).manual_seed(seed % 2**64).get_state()
            for d in [torch.device("cpu"), *self._gpus]
        ]
        with self._own_chance():
            self.problem = task.problem(recipe, own)
            self.model = self.problem.model
            if recipe.family == "own":  # lazy modules take their shapes from a first call
                self.evaluate("validation")
        self._optimizer = _optimizer(self.model, recipe)
        self._run_step = workers.synchronised(self.model)

    @contextmanager
    def _own_chance(self) -> Iterator[None]:
        with torch.random.fork_rng(self._gpus):
            torch.set_rng_state(self._chance[0])
            for gpu in self._gpus:
                torch.cuda.set_rng_state(self._chance[-1], gpu)
            yield
            self._chance = [torch.get_rng_state(), *map(torch.cuda.get_rng_state, self._gpus)]

    def best(self, up_to: float = math.inf) -> Check | None:
        """None if validation never gave a finite figure."""
        checks = (c for c in self.history if c.epoch <= up_to and math.isfinite(c.loss + c.error))
        return min(checks, key=lambda c: (getattr(c, self.recipe.stops_on), c.loss), default=None)

    def run(self, until: int, after_check: Callable[["Trial"], None]) -> None:
        """Stops early once validation has not improved for `recipe.patience` epochs."""
        recipe, best = self.recipe, self.best()
        while self.epoch < until and self.epoch - (best.epoch if best else 0) < recipe.patience:
            with self._own_chance():
                for _ in range(min(recipe.check_every, until - self.epoch)):
                    training_loss = self._train_epoch()
                answers, loss = self.evaluate("validation")
            self.history.append(
                Check(self.epoch, float(training_loss), loss, self.task.error(answers))
            )
            if (best := self.best()) is self.history[-1]:
                self._best_state = copied_state(self.model)
            after_check(self)

    @torch.enable_grad()
    def _train_epoch(self) -> Any:
        """Its mean loss, as a tensor, since a number would make a GPU wait."""
        self.epoch += 1
        rate = self.recipe.learning_rate
        if self.recipe.anneals:
            done = (self.epoch - 0.5) / self.recipe.epochs
            rate *= min(1, done / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2
        self.model.train()
        losses = []
        torch.set_rng_state(workers.agreed(torch.get_rng_state()))  # so all draw the same batches
        for loss in map(self._run_step, self.problem.steps()):
            loss.backward()
            self._optimizer.step(rate)
            losses.append(loss.detach())
        return sum(losses) / len(losses) if losses else math.nan

    @torch.no_grad()
    def evaluate(self, part: str) -> tuple[Tensor, float]:
        self.model.eval()
        workers.share_buffers(self.model)
        answers, loss = self.problem.evaluate(part)
        if workers.count() > 1:  # or a rounding error could set them on different paths
            answers, loss = workers.agreed((answers.cpu(), loss))
        return answers.to(self.task.feed.device), loss

    def rewind(self) -> None:
        """To the best epoch. Training cannot go on from there."""
        self.model.load_state_dict(self._best_state)

    def snapshot(self) -> dict[str, Tensor]:
        moments = self._optimizer.state
        return {
            "history": torch.tensor(self.history, dtype=torch.float64),
            **{f"chance/{place}": state for place, state in enumerate(self._chance)},
            **{f"model/{name}": tensor for name, tensor in self.model.state_dict().items()},
            **{f"best/{name}": tensor for name, tensor in self._best_state.items()},
            **{
                f"moments/{n}/{name}": t
                for n, state in moments.items()
                for name, t in state.items()
            },
        }

    def restore(self, snapshot: dict[str, Tensor]) -> None:
        self.history = [Check(int(epoch), *rest) for epoch, *rest in snapshot["history"].tolist()]
        self.epoch = self.history[-1].epoch if self.history else 0
        self._chance = [snapshot.get(f"chance/{n}", state) for n, state in enumerate(self._chance)]
        self.model.load_state_dict(under("model", snapshot))
        self._best_state = under("best", snapshot)
        for number in {int(name.split("/")[0]) for name in under("moments", snapshot)}:
            self._optimizer.restore(number, under(f"moments/{number}", snapshot))


def _optimizer(model: Any, recipe: Recipe) -> Adam:
    named = (model.layers[0] if recipe.decay_first_layer_only else model).named_parameters()
    decayed = [p for name, p in named if name.endswith(recipe.main_weights)]
    others = [p for p in model.parameters() if all(p is not q for q in decayed)]
    groups = (
        Group(decayed, recipe.weight_decay),
        Group(others, pace=0.1 if recipe.main_weights else 1),
    )
    return Adam(groups, recipe.anneals)
