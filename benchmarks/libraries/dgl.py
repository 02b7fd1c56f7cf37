import dgl
import torch
from dgl import nn, ops

from benchmarks import by_hand
from benchmarks.cases import BATCH_SIZE, FANOUTS, TARGETS
from benchmarks.tasks import Library, Unpacked, with_loops


class Flat(torch.nn.Module):
    def __init__(self, conv, weighted):
        super().__init__()
        self.conv, self.weighted = conv, weighted

    def forward(self, graph, *inputs):
        options = {"edge_weight": graph.edata["norm"]} if self.weighted else {}
        return self.conv(graph, *inputs, **options).flatten(1)


def dot_product(heads, query, key, value, graph, x):
    q, k, v = (linear(x).unflatten(1, (heads, -1)) for linear in (query, key, value))
    scores = ops.u_dot_v(graph, k, q) * q.shape[2] ** -0.5
    return ops.u_mul_e_sum(graph, v, ops.edge_softmax(graph, scores))


class Adapter(Library):
    """The graph is int32 and sorted by target, with its loops and formats prepared once."""

    @staticmethod
    def settings(task, name, device):
        if device != "cpu" or task == "wl" or name == "diffpool":
            return []
        if task == "sample":
            return ["fused", "not fused"]
        if task == "sampled":
            return ["fused", "fused, a loading process"]
        if task == "paper":
            return ["default", "stored norm", "stored norm, sparse x"]
        return ["default", "stored norm"] if name == "gcn" else ["default"]

    def graph(self, edges, members):
        if self.name in ("gcn", "sgc", "gat", "gatv2"):
            edges = with_loops(edges, len(members))
        edges = edges[:, (edges[1] * len(members) + edges[0]).argsort()]
        graph = dgl.graph(tuple(edges.int()), num_nodes=len(members))
        graph.create_formats_()
        graph.edata["norm"] = graph.in_degrees().float().rsqrt()[edges].prod(0)
        graph.edata["source"], graph.edata["target"], graph.ndata["members"] = *edges, members
        graph.set_batch_num_nodes(members.bincount().int())
        graph.set_batch_num_edges(members[edges[0]].bincount().int())
        return graph

    @staticmethod
    def use_threads(count):
        torch.set_num_threads(count)
        dgl.utils.set_num_threads(count)

    def fresh(self, edges, count):
        return dgl.graph(tuple(edges.int()), num_nodes=count)

    def join(self, graphs):
        graphs = [self.fresh(edges, len(nodes)) for edges, nodes in graphs]
        return lambda: dgl.batch(graphs)

    def layer(self, in_dim, out_dim, heads):
        if self.name in by_hand.FUNCTIONS:
            return by_hand.layer(self, in_dim)
        stored = "stored norm" in self.setting
        unchecked = {"allow_zero_in_degree": True}
        maps = (torch.nn.Linear(in_dim, out_dim, bias=False) for _ in range(3))
        conv = {
            "gcn": lambda: nn.GraphConv(in_dim, out_dim, "none" if stored else "both", **unchecked),
            "sage": lambda: nn.SAGEConv(in_dim, out_dim, "mean"),
            "sage-pool": lambda: nn.SAGEConv(in_dim, out_dim, "pool"),
            "gin": lambda: self.gin(by_hand.mlp(in_dim, out_dim)),
            "gat": lambda: nn.GATConv(in_dim, out_dim // heads, heads, **unchecked),
            "gatv2": lambda: nn.GATv2Conv(in_dim, out_dim // heads, heads, **unchecked),
            "sgc": lambda: nn.SGConv(in_dim, out_dim, 2, **unchecked),
            "multihop": lambda: nn.TAGConv(in_dim, out_dim, 2),
            "chebyshev": lambda: by_hand.Layer(
                lambda conv, graph, x: conv(graph, x, [2]), [nn.ChebConv(in_dim, out_dim, 3, None)]
            ),
            "monet": lambda: nn.GMMConv(in_dim, out_dim, 2, 3, **unchecked),
            "dot-product": lambda: by_hand.Layer(dot_product, maps, heads),
            "mpnn": lambda: by_hand.mpnn_step(
                lambda net: nn.NNConv(in_dim, in_dim, net, "sum"), in_dim
            ),
            "set2set": lambda: nn.Set2Set(in_dim, 3, 1),
        }[self.name]()
        return Flat(conv, stored)

    def loader(self, graphs, x, labels):
        examples = []
        for (edges, nodes), label in zip(graphs, labels, strict=True):
            examples.append((dgl.graph(tuple(edges.int()), num_nodes=len(nodes)), x[nodes], label))

        def collate(examples):
            graphs, xs, labels = zip(*examples, strict=True)
            return dgl.batch(graphs), torch.cat(xs), torch.stack(labels)

        return torch.utils.data.DataLoader(examples, BATCH_SIZE, shuffle=True, collate_fn=collate)

    def _sampling(self, edges, count):
        graph = dgl.graph(tuple(edges), num_nodes=count).formats("csc")
        is_fused = self.setting.startswith("fused")
        return graph, dgl.dataloading.NeighborSampler(FANOUTS[::-1], fused=is_fused)

    def sampler(self, edges, count):
        graph, sampler = self._sampling(edges, count)
        return lambda nodes: sampler.sample_blocks(graph, nodes)

    def sampled_batches(self, edges, nodes, x, labels):
        graph, sampler = self._sampling(edges, len(x))
        apart = {"num_workers": 1, "persistent_workers": True} if "process" in self.setting else {}
        loader = dgl.dataloading.DataLoader(
            graph, nodes, sampler, batch_size=TARGETS, shuffle=True, **apart
        )
        return Unpacked(
            loader, lambda batch: (batch[2], x.index_select(0, batch[0]), labels[batch[1]])
        )

    gin, collect, softmax = map(staticmethod, [nn.GINConv, ops.copy_e_sum, ops.edge_softmax])

    def aggregate(self, graph, x, weight=None):
        return ops.copy_u_sum(graph, x) if weight is None else ops.u_mul_e_sum(graph, x, weight)

    def at_ends(self, graph, x, count=2):
        return [x.index_select(0, graph.edata[end]) for end in ("target", "source")[:count]]

    def pool(self, graph, x):
        return ops.segment_reduce(graph.batch_num_nodes(), x)

    def unpool(self, graph, x):
        return x.index_select(0, graph.ndata["members"])
