"""Making a back-end function known to autograd and to `torch.compile`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from edgewise._kernels import reference
from edgewise._kernels.structure import Edges, Side, is_stand_in
from edgewise.ops.backends import is_batched, kernels_of

_STRUCTURE = "str backend, Tensor? source, SymInt num_sources, Tensor target, SymInt num_targets"


def _edges_from(structure: tuple[Any, ...], side: Callable[[Tensor, int], Side]) -> Edges:
    source, num_sources, target, num_targets = structure
    return Edges(None if source is None else side(source, num_sources), side(target, num_targets))


class Primitive:
    """A function that every back end has, called as `primitive(backend, edges, *inputs)`.

    `shapes(edges, *inputs)` gives empty outputs. `keep(ctx, inputs, outputs)` saves what
    `backward(ctx, backend, *grads)` needs; both find `ctx.edges` set.

    Eager calls go through an `autograd.Function`, which is much quicker than the custom operator
    that `torch.compile` needs. The two share one gradient.
    """

    def __init__(
        self,
        name: str,
        inputs: str,
        outputs: str,
        shapes: Callable[..., Any],
        keep: Callable[..., None] | None = None,
        backward: Callable[..., tuple[Tensor | None, ...]] | None = None,
    ) -> None:
        self.name = name
        self.definition: Any = getattr(reference, name, None)
        count = inputs.count(",") + 1

        def run(*arguments: Any) -> Any:
            edges = _edges_from(arguments[count + 1 :], Side.shared)
            return self._run(arguments[count], edges, *arguments[:count])

        def fake(*arguments: Any) -> Any:
            return shapes(_edges_from(arguments[count + 1 :], Side), *arguments[:count])

        schema = f"({inputs}, {_STRUCTURE}) -> {outputs}"
        self.operator = torch.library.custom_op(
            f"edgewise::{name}", run, mutates_args=(), schema=schema
        )
        self.operator.register_fake(fake)
        if keep is None or backward is None:
            return

        def eager_forward(ctx: Any, *arguments: Any) -> Any:
            ctx.backend, ctx.edges = arguments[count:]
            output = self._run(ctx.backend, ctx.edges, *arguments[:count])
            keep(ctx, arguments[:count], output)
            return output

        def keep_traced(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            ctx.backend, ctx.edges = inputs[count], _edges_from(inputs[count + 1 :], Side)
            keep(ctx, inputs[:count], output)

        def padded_backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
            is_many = grads[0] is not None and is_batched(grads[0])
            found = backward(ctx, "reference" if is_many else ctx.backend, *grads)
            return found + (None,) * (len(ctx.needs_input_grad) - len(found))

        self.operator.register_autograd(padded_backward, setup_context=keep_traced)
        methods = {
            "forward": staticmethod(eager_forward),
            "backward": staticmethod(padded_backward),
        }
        self.function: Any = type(
            name.title().replace("_", ""), (torch.autograd.Function,), methods
        )

    def _run(self, backend: str, edges: Edges, *inputs: Any) -> Any:
        return getattr(kernels_of(backend), self.name)(edges, *inputs)

    def __call__(self, backend: str, edges: Edges, *inputs: Any) -> Any:
        if backend == "reference":
            return self.definition(edges, *inputs)
        source, target = edges
        if is_stand_in(target.index):
            sources = (None, 0) if source is None else (source.index, source.size)
            return self.operator(*inputs, backend, *sources, target.index, target.size)
        if torch.is_grad_enabled():
            return self.function.apply(*inputs, backend, edges)
        return self._run(backend, edges, *inputs)
