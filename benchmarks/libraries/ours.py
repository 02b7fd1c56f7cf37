import edgewise as ew
from benchmarks import by_hand
from benchmarks.cases import BATCH_SIZE, CLUSTERS, EDGE_WIDTHS, FANOUTS, HEADS, TARGETS
from benchmarks.tasks import Library, Unpacked

FROM_MODULES = {
    "convolutional": ew.nn.Convolutional,
    "attentional": ew.nn.Attentional,
    "message-passing": ew.nn.MessagePassing,
    "interaction": ew.nn.InteractionNetwork,
    "graph-network": ew.nn.GraphNetwork,
    "deepsets": ew.nn.DeepSets,
}


def diffpool(layer, graph, x):
    out = layer(graph, x)
    return out.x, out.weight, out.link_loss, out.entropy_loss


class Adapter(Library):
    @staticmethod
    def settings(task, name, device):
        return ["Triton" if device == "cuda" else "default"]

    def graph(self, edges, members):
        return ew.Graph(*edges, len(members), graph_index=members if members.any() else None)

    empty_cache = staticmethod(ew.empty_cache)

    def fresh(self, edges, count):
        return ew.Graph(edges[0], edges[1], count)

    def join(self, graphs):
        graphs = [ew.Graph(*edges, len(nodes)) for edges, nodes in graphs]
        return lambda: ew.Graph.batch(graphs)

    def layer(self, in_dim, out_dim, heads):
        name = self.name
        if name in FROM_MODULES:
            return FROM_MODULES[name](*by_hand.modules_for(name, in_dim))
        if name == "diffpool":
            networks = ew.nn.SAGE(in_dim, out_dim), ew.nn.SAGE(in_dim, CLUSTERS)
            return by_hand.Layer(diffpool, [ew.nn.DiffPool(*networks)])
        options = {"heads": heads} if "gat" in name else {}
        return {
            "gin": lambda: ew.nn.GIN(by_hand.mlp(in_dim, out_dim)),
            "dot-product": lambda: ew.nn.DotProductAttention(in_dim, out_dim, heads),
            "mpnn": lambda: ew.nn.MPNN(in_dim, EDGE_WIDTHS[name], steps=1),
            "set2set": lambda: ew.nn.Set2Set(in_dim),
            "virtual-node": lambda: ew.nn.VirtualNode(in_dim, *by_hand.modules_for(name, in_dim)),
        }.get(name, lambda: ew.models.LAYERS[name].build(in_dim, out_dim, **options))()

    def model(self, widths, norm, input_dropout):
        return ew.models.NodeModel(
            self.name, widths[0], widths[1], widths[-1], len(widths) - 1, 0.5,
            "batch" if norm else None, heads=HEADS if "gat" in self.name else 1,
            input_dropout=input_dropout,
        )  # fmt: skip

    def graph_model(self, in_dim):
        return ew.models.GraphModel("gin", in_dim, 64, 2, depth=4, norm="batch")

    def finished(self, module):
        module = super().finished(module)
        return module if self.device == "cpu" else by_hand.Layer(on_triton, [module])

    def bag_of_words(self, x):
        return x.to_sparse_csr()

    def loader(self, graphs, x, labels):
        graphs = [ew.Graph(*edges, len(nodes)) for edges, nodes in graphs]
        loader = ew.GraphLoader(graphs, x, labels, batch_size=BATCH_SIZE)
        return Unpacked(loader, lambda batch: (batch.graph, batch.x, batch.y))

    def sampler(self, edges, count):
        return ew.NeighborSampler(ew.Graph(*edges, count), FANOUTS).sample

    def sampled_batches(self, edges, nodes, x, labels):
        sampler = ew.NeighborSampler(ew.Graph(*edges, len(x)), FANOUTS)
        return Unpacked(
            ew.NeighborLoader(sampler, nodes, x, labels, batch_size=TARGETS), lambda b: b[:3]
        )

    def wl(self, graphs):
        graphs = [ew.Graph(*edges, len(nodes)) for edges, nodes in graphs]
        return lambda: ew.wl.classes(graphs)


def on_triton(module, *inputs):
    with ew.backend("triton"):
        return module(*inputs)
