"""Compile each kernel that the operations launch, for a GPU that need not be here."""

import os
import re
import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

import edgewise as ew
import edgewise._kernels.cuda
from tests.helpers import GRAPHS


def compile_in_place_of_launching(capability):
    target = GPUTarget("cuda", capability, 32)
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: target,
        )
    )
    run = JITFunction.run

    def compile_only(self, *arguments, grid, warmup, **options):
        kernel = run(self, *arguments, grid=grid, warmup=True, **options)
        assert kernel.asm["cubin"]
        assert not re.search(r"\b(atom|red)\.", kernel.asm["ptx"])
        print(kernel.name)

    JITFunction.run = compile_only
    os.environ["TRITON_INTERPRET"] = "1"  # only now, so that CPU tensors are let through


def launch_everything(heads, width, dtype):
    graph = GRAPHS["hubs"]()

    def new(*shape):
        return torch.zeros(shape, dtype=dtype, requires_grad=True)

    x, scores = new(graph.num_nodes, heads, width), new(graph.num_nodes, heads)
    weight = new(graph.num_edges, heads)
    for out in [
        ew.aggregate(graph, x[:, :1], weight),
        ew.propagate(graph, x, plus=new(heads, width)),
        ew.aggregate(graph, x, reduce="max"),
        ew.aggregate(graph, x, weight, "min"),
        ew.edge_softmax(graph, weight),
        ew.mix(graph, x[:, 0], weight, new(heads, width, width)),
        ew.gat_attention(graph, x, scores, scores, dropout=0.5),
        ew.gatv2_attention(graph, x, x, new(heads, width), self_loops=False),
    ]:
        out.sum().backward()


if __name__ == "__main__":
    capability = int(sys.argv[1])
    compile_in_place_of_launching(capability)
    with ew.backend("triton"):
        launch_everything(*{80: (3, 5, torch.bfloat16), 90: (4, 32, torch.float32)}[capability])
