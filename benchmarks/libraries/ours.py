import edgewise as ew
from benchmarks.cases import HEADS
from benchmarks.tasks import Library, gin_mlp


class Adapter(Library):
    @staticmethod
    def settings(task, name, device):
        return ["default"]

    def graph(self, edges, num_nodes):
        return ew.Graph(*edges, num_nodes)

    def layer(self, in_dim, out_dim, heads):
        if self.name == "gin":
            return ew.nn.GIN(gin_mlp(in_dim, out_dim))
        options = {"heads": heads} if "gat" in self.name else {}
        return ew.models.LAYERS[self.name].build(in_dim, out_dim, **options)

    def model(self, widths, norm, input_dropout):
        return ew.models.NodeModel(
            self.name, widths[0], widths[1], widths[-1], len(widths) - 1, 0.5,
            "batch" if norm else None, heads=HEADS if "gat" in self.name else 1,
            input_dropout=input_dropout,
        )  # fmt: skip

    def bag_of_words(self, x):
        return x.to_sparse_csr()
