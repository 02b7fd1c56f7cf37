"""Nodes, by way of sampled blocks in training, and layer by layer afterwards."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from edgewise.models.network import Network
from edgewise.tasks import member, workers
from edgewise.tasks.feed import FedGraph, in_stretches
from edgewise.tasks.runners.base import Runner, Work, even_batches
from edgewise.tasks.sampled_feed import Request, SampledFeed
from edgewise.tasks.workers import Rows

_LABEL_FOLDS = 3
_CHECKING_FACTOR = 2  # validation sees this many times the neighbours that training does


class OnSamples(Runner):
    feed: SampledFeed
    model: Any  # a Network or a NodeModel
    _exact: Tensor | None = None

    @cached_property
    def _is_network(self) -> bool:
        return isinstance(self.model, Network)

    def _tables(self, fold: int | None = None, rows: Any = None) -> list[Rows]:
        """x and, for a Network, its extra columns. With `fold`, the labels of `rows` are hidden."""
        feed, labels = self.feed, self.labels
        extra = feed.extra(self.recipe.extras)
        if extra is None:
            return [feed.rows]
        if labels is not None:
            shown: Any = lambda: labels if fold is None else labels.index_fill(0, rows, 0)  # noqa: E731
            share = 1 if fold is None else 1 - 1 / _LABEL_FOLDS
            key, plain = (id(labels), self.recipe.extras, fold), extra
            extra = feed.once(key, lambda: feed.with_labels(plain, shown(), share))
        return [*[feed.rows][: self._is_network], Rows(extra, feed.count)]

    def _step(self, number: int, edges: FedGraph, h: Tensor) -> Tensor:
        taken = member.takes(self.recipe, self.model)
        given = {name: t if name in taken else None for name, t in edges._asdict().items()}
        return self.model.step(number, edges.graph, h, given["edge_x"], given["weight"])

    def _forward(self, layers: list[FedGraph], inputs: list[Tensor]) -> Tensor:
        h = self.model.start(*inputs) if self._is_network else inputs[0]
        for number, edges in enumerate(layers):
            h = self._step(number, edges, h)
        return self.model.head(h) if self._is_network else h

    def runs(self, requests: Iterable[Request], factor: int = 1) -> Iterator[Callable[[], Tensor]]:
        """For each request, what gives its outputs. One without tables gets the usual ones."""
        usual, fanouts = self._tables(), [max(-1, factor * each) for each in self.recipe.fanouts]
        filled = (request._replace(tables=request.tables or usual) for request in requests)
        return (
            partial(self._forward, *batch)
            for batch in self.feed.batches(self._is_network, fanouts, filled)
        )

    def batches(self, rows: Tensor) -> Iterator[Work]:
        """To spread labels takes passes over all edges, so a few fixed folds are hidden."""
        folds: list[tuple[Tensor, list[Rows]]] = [(rows, [])]
        if self.labels is not None:
            order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
            parts = rows[order].tensor_split(max(1, min(_LABEL_FOLDS, len(rows) // 2)))
            folds = [(part, self._tables(fold, part)) for fold, part in enumerate(parts)]
        planned = [
            (batch, tables)
            for part, tables in folds
            for batch in even_batches(part, self.recipe.batch_size)
        ]
        planned = [planned[place] for place in torch.randperm(len(planned))]
        draws = torch.randint(2**62, (len(planned),)).tolist()
        requests = [
            Request(workers.shares(batch)[workers.rank()], tables, draw)
            for (batch, tables), draw in zip(planned, draws, strict=True)
        ]
        for (batch, _), request, run in zip(planned, requests, self.runs(requests), strict=True):
            yield Work(batch, request.nodes, lambda run=run: (run(), 0))  # type: ignore[misc]

    def compute(self, rows: Tensor) -> Tensor:
        """An estimate, from the same draw each time."""
        count = workers.most(-(-len(rows) // self.recipe.batch_size))
        requests = (Request(part, []) for part in rows.cpu().tensor_split(count))
        return torch.cat([run() for run in self.runs(requests, _CHECKING_FACTOR)])

    def outputs(self, rows: Tensor) -> Tensor:
        return (
            super().outputs(rows) if self._exact is None else self._exact[rows].to(self.feed.device)
        )

    def settle(self) -> None:
        self.everything()

    @torch.no_grad()
    def everything(self) -> Tensor:
        if self._exact is None:
            self.model.eval()
            self._exact = self._layer_by_layer()
        return self._exact

    def _layer_by_layer(self) -> Tensor:
        feed, model, tables = self.feed, self.model, self._tables()

        def by_rows(function: Callable[..., Tensor], *given: Rows) -> Rows:
            own = in_stretches(
                lambda *rows: function(*(r.to(feed.device) for r in rows)),
                *(t.own() for t in given),
            )
            return Rows(own, feed.count, True)

        h = by_rows(model.start, *tables) if self._is_network else tables[0]
        for number in range(len(model.layers)):
            h = feed.exactly(self._is_network, partial(self._step, number), h)
        if not self._is_network:
            return h.whole()
        out = first = by_rows(model.head, h).whole()

        def smooth(edges: FedGraph, values: Tensor) -> Tensor:
            graph: Any = edges.graph
            own = first[graph.parent_nodes[: graph.num_targets].cpu()].to(feed.device)
            return model.smooth(graph, values, edges.weight, own)

        for _ in range(model.smoothing):
            out = feed.across(smooth, out)
        return out
