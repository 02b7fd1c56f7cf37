"""Whether a task on nodes or links sees the whole graph or samples of it."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

from edgewise.data.inputs import Inputs
from edgewise.tasks import workers
from edgewise.tasks.feed import Feed
from edgewise.tasks.sampled_feed import SampledFeed

# What training on the whole graph holds, beyond the features.
_BYTES_A_NODE, _BYTES_AN_EDGE, _BYTES_FOR_EDGE_FEATURES = 8000, 60, 500
_CONTAINER_LIMITS = "memory.max", "memory/memory.limit_in_bytes"


def memory_needed(inputs: Inputs) -> int:
    """For the whole graph, roughly."""
    data, head = inputs.data, inputs.head
    features = 24 * head._nnz() / len(head) if head.is_sparse_csr else 8 * head.shape[1]
    has_columns = data.directed or any(per == "edge" for per, _ in inputs.encoding.encoders)
    for_edges = 2 * len(data.pairs) * (_BYTES_AN_EDGE + _BYTES_FOR_EDGE_FEATURES * has_columns)
    return int(data.nodes.rows * (_BYTES_A_NODE + features) + for_edges)


def memory_available(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    limits = [psutil.virtual_memory().available]
    for name in _CONTAINER_LIMITS:  # which psutil does not see
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


@dataclass(frozen=True)
class Scale:
    """`ew.fit` describes these."""

    sample: bool | None = None
    fanouts: Sequence[int] | None = None
    batch_size: int | None = None
    shard: bool | None = None

    def __post_init__(self) -> None:
        if self.fanouts is not None and (
            not self.fanouts or min(self.fanouts) < -1 or self.sample is False
        ):
            raise ValueError(
                "--fanouts takes a count for each layer, such as 10,10, and means sampling"
            )
        if self.batch_size is not None and self.batch_size < 2:
            raise ValueError("--batch-size must be at least 2")

    def feed(
        self,
        inputs: Inputs,
        per: str,
        device: torch.device,
        obstacle: str | None,
        share: float = 1.0,
    ) -> tuple[Feed, list[str]]:
        """And what to tell the user. `obstacle` says why the model cannot work on samples."""
        is_asked = True if self.fanouts or self.shard else self.sample
        obstacle = "whole graphs come in batches already" if per == "graph" else obstacle
        if is_asked and obstacle:
            raise ValueError(f"there can be no sampling, as {obstacle}")
        team = f" {workers.count()} workers share the work." if workers.count() > 1 else ""
        if per == "graph":
            return Feed(inputs, device), [team.strip()] if team else []
        needed, available = (
            memory_needed(inputs),
            workers.agreed(memory_available(device) // _neighbours(device)),
        )
        is_sampled = (
            (needed > available / 2 or bool(team)) and not obstacle
            if is_asked is None
            else is_asked
        )
        why = f"needs about {needed / 1e9:.1f} GB of the {available / 1e9:.1f} GB available"
        if not is_sampled:
            if needed > 2 * available and is_asked is None:
                raise ValueError(
                    f"the whole graph {why}, and there can be no sampling, as {obstacle}; "
                    "--no-sample tries anyway"
                )
            return Feed(inputs, device, share), [f"Using the whole graph, which {why}.{team}"]
        size = 4 * inputs.data.nodes.rows * inputs.head.shape[1] * _neighbours(torch.device("cpu"))
        room = min(
            memory_available(torch.device("cpu")), shutil.disk_usage(tempfile.gettempdir()).free
        )
        shard = bool(workers.most(size > room / 2)) if self.shard is None else self.shard
        feed = SampledFeed(inputs, device, share, shard)
        team += " Each holds its part of the features." * feed.is_sharded
        return feed, [f"Sampling neighbours. The whole graph {why}.{team}"]


def _neighbours(device: torch.device) -> int:
    """How many workers share this device's memory."""
    return 1 if device.type == "cuda" else int(os.environ.get("LOCAL_WORLD_SIZE", 1))
