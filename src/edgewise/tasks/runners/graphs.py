"""Whole graphs, in batches."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from edgewise.models import GraphModel
from edgewise.tasks import member, workers
from edgewise.tasks.runners.base import Runner, Work, even_batches

_NODES_AT_ONCE = 20_000


class OnGraphs(Runner):
    @cached_property
    def _given(self) -> dict[str, Any]:
        return member.arguments(self.recipe, self.model, self.feed)

    @cached_property
    def _sizes(self) -> Tensor:
        graph = self._given["graph"]
        return graph.graph_index.bincount(minlength=graph.num_graphs).cpu()

    def _run(self, rows: Tensor) -> tuple[Tensor, Any]:
        graph: Any = self.feed.loader(self._given["graph"]).select(rows).graph
        picks = {"x": graph.parent_nodes, "extra": graph.parent_nodes}
        given = {
            name: graph
            if name == "graph"
            else table.index_select(0, picks.get(name, graph.parent_edges))
            for name, table in self._given.items()
        }
        if isinstance(self.model, GraphModel):
            return self.model.with_side_loss(**given)
        return member.bound(self.recipe, self.model, given, "graph")(), 0

    def compute(self, rows: Tensor) -> Tensor:
        batch = self._sizes[rows.cpu()].cumsum(0) // _NODES_AT_ONCE
        counts = batch.unique_consecutive(return_counts=True)[1].tolist()
        return torch.cat([self._run(part)[0] for part in rows.split(counts)])

    def batches(self, rows: Tensor) -> Iterator[Work]:
        # Batches are planned on the host, which then never waits for a GPU.
        for batch in even_batches(rows.cpu(), self.recipe.batch_size):
            parts = workers.shares(batch)
            if all(self._sizes[part].sum() > 1 for part in parts):  # or batch norm would fail
                yield Work(batch, parts[workers.rank()], partial(self._run, parts[workers.rank()]))
