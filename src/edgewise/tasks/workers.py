"""The processes that torchrun starts. With a single one, each function here does nothing much.

All workers must call the ones that exchange anything equally often, and in the same order.
"""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from edgewise import _scratch
from edgewise.data.neighbor_loader import rows_of, start_reading

T = TypeVar("T")
_is_alone: ContextVar[bool] = ContextVar("is alone", default=False)
_history = {"groups": 0, "rounds": 0}  # made by this process, and by the job as a whole


@contextmanager
def joined() -> Iterator[None]:
    """Under torchrun, the process group. One that the caller has made is left as it is."""
    is_ours = int(os.environ.get("WORLD_SIZE", 1)) > 1 and count() == 1
    if is_ours:
        store, number, size = next(distributed.rendezvous("env://"))
        _history.update(groups=_history["groups"] + 1, rounds=_round(store, number, size))
        fresh = distributed.PrefixStore(f"edgewise round {_history['rounds']}", store)
        distributed.init_process_group(_backends(), store=fresh, rank=number, world_size=size)
    try:
        yield
    finally:
        if is_ours:
            distributed.destroy_process_group()


def _round(store: Any, number: int, size: int) -> int:
    """A number that all living workers agree on, and that no dead ones have used.

    torchrun's store outlives a restart, with the dead workers' addresses in it. Its count of
    restarts is no help, because each machine keeps its own.
    """
    if number:
        store.set(f"edgewise asks {number}", token := secrets.token_hex())
        current = int(store.get(f"edgewise answer {token}"))
        store.set(f"edgewise knows {current} {number}", "")
        return current
    current, deadline = (
        store.add("edgewise rounds", 1),
        time.monotonic() + store.timeout.total_seconds(),
    )
    for other in range(1, size):
        while not store.check([f"edgewise knows {current} {other}"]):
            if time.monotonic() > deadline:
                raise TimeoutError(f"worker {other} did not join")
            store.set(
                f"edgewise answer {store.get(f'edgewise asks {other}').decode()}", str(current)
            )
            time.sleep(0.01)
    return current


@contextmanager
def alone() -> Iterator[None]:
    """Meanwhile this process works by itself, whatever group it is in."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


def _backends() -> str:
    return (
        "cpu:gloo,cuda:nccl"
        if torch.cuda.is_available() and distributed.is_nccl_available()
        else "gloo"
    )


def is_restart() -> bool:
    """Whether torchrun has started any of the workers again."""
    counted = int(os.environ.get("TORCHELASTIC_RESTART_COUNT", 0))
    return bool(most(counted + (_history["rounds"] > _history["groups"])))


def count() -> int:
    has_group = distributed.is_available() and distributed.is_initialized()
    return distributed.get_world_size() if has_group and not _is_alone.get() else 1


def rank() -> int:
    return distributed.get_rank() if count() > 1 else 0


def agreed(value: T) -> T:
    """The first worker's value."""
    box = [value]
    if count() > 1:
        distributed.broadcast_object_list(box, 0)
    return box[0]


def by_first(action: Callable[[], T]) -> T:
    """Only the first worker acts. All get its result, or its error."""
    if count() == 1:
        return action()
    try:
        result: Any = action() if rank() == 0 else None
    except (ValueError, OSError) as error:
        result = ValueError(str(error))
    if isinstance(result := agreed(result), ValueError):
        raise result
    return result


def most(number: int) -> int:
    box = torch.tensor([number])
    if count() > 1:
        distributed.all_reduce(box, distributed.ReduceOp.MAX)
    return int(box)


def bounds(rows: int) -> list[int]:
    """Where each worker's even share of these rows starts, and where the last ends."""
    return [rows * number // count() for number in range(count() + 1)]


def own_rows(rows: int) -> range:
    return range(*bounds(rows)[rank() : rank() + 2])


def shares(batch: Tensor) -> list[Tensor]:
    """Each worker's part. A batch that is too small to part, for batch norm's sake, goes to all."""
    return [batch] * count() if len(batch) < 2 * count() else list(batch.tensor_split(count()))


def in_shares(compute: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
    """`compute(batch)`, with each worker doing its part."""
    parts = shares(batch)
    own = compute(parts[rank()])
    if parts[0] is batch or count() == 1:
        return own
    results = [
        own.cpu() if n == rank() else own.new_empty(len(p), own.shape[1], device="cpu")
        for n, p in enumerate(parts)
    ]
    for number, result in enumerate(results):
        distributed.broadcast(result, number)
    return torch.cat(results).to(own.device)


class Rows:
    """A table with a row for each node. If it is sharded, each worker holds its `own_rows` only."""

    def __init__(self, held: Tensor, total: int, is_sharded: bool = False) -> None:
        self.held, self.total, self.is_sharded = held, total, is_sharded and count() > 1

    def start_fetching(self, nodes: Tensor) -> Callable[[], Tensor]:
        """Any thread may start. Only the main one may finish, to keep exchanges in order."""
        if self.is_sharded:
            return lambda: self._exchange(nodes)
        return start_reading(self.held, nodes)

    def _exchange(self, nodes: Tensor) -> Tensor:
        starts, (ordered, order) = bounds(self.total), nodes.sort()
        wanted = torch.searchsorted(ordered, torch.tensor(starts)).diff()
        owed = torch.empty_like(wanted)
        distributed.all_to_all_single(owed, wanted)
        asked = ordered.new_empty(int(owed.sum()))
        distributed.all_to_all_single(asked, ordered, owed.tolist(), wanted.tolist())
        answers = self.held.new_empty(len(nodes), self.held.shape[1])
        distributed.all_to_all_single(
            answers, rows_of(self.held, asked - starts[rank()]), wanted.tolist(), owed.tolist()
        )
        return torch.empty_like(answers).index_copy_(0, order, answers)

    def own(self) -> Tensor:
        rows = own_rows(self.total)
        if self.is_sharded or count() == 1:
            return self.held
        return (
            rows_of(self.held, torch.tensor(rows))
            if self.held.is_sparse_csr
            else self.held[rows.start : rows.stop]
        )

    def whole(self) -> Tensor:
        if not self.is_sharded:
            return self.held
        out = torch.from_numpy(
            _scratch.empty((self.total, self.held.shape[1]), self.held.numpy().dtype)
        )
        for number, part in enumerate(out.tensor_split(bounds(self.total)[1:-1])):
            if number == rank():
                part.copy_(self.held)
            for rows in _scratch.steps(*part.shape):
                distributed.broadcast(part[rows], number)
        return out


class _Stepping(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, step: Callable[[], Tensor]) -> Tensor:
        return step()


def synchronised(model: nn.Module) -> Callable[[Callable[[], Tensor]], Tensor]:
    """Runs a step that gives a loss, so that its gradients are averaged over the workers."""
    if count() == 1:
        return lambda step: step()
    return nn.parallel.DistributedDataParallel(_Stepping(model), find_unused_parameters=True)


def share_buffers(model: nn.Module) -> None:
    """Batch norm's running statistics are the first worker's."""
    for buffer in model.buffers() if count() > 1 else ():
        distributed.broadcast(buffer, 0)
