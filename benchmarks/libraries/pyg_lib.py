from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import models
from torch_geometric.sampler import NeighborSampler, NodeSamplerInput
from torch_geometric.transforms import ToSparseTensor

from benchmarks.cases import FANOUTS, TARGETS
from benchmarks.tasks import Library, Unpacked


class Trimmed(models.GraphSAGE):
    """Each layer computes only the nodes that the next one needs."""

    def forward(self, batch, x):
        sizes = {
            "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
            "num_sampled_edges_per_hop": batch.num_sampled_edges,
        }
        edges = batch.adj_t if "adj_t" in batch else batch.edge_index
        return super().forward(x, edges, **sizes)[: batch.batch_size]


class Adapter(Library):
    """PyG's sampler draws each node's neighbours once, not for each layer, which is less work."""

    @staticmethod
    def settings(task, name, device):
        sampled = ["edge list", "CSR", "CSR, a loading process"]
        return {"sample": ["default"], "sampled": sampled}.get(task, [])

    def sampler(self, edges, count):
        sampler = NeighborSampler(Data(edge_index=edges, num_nodes=count), FANOUTS)
        return lambda nodes: sampler.sample_from_nodes(NodeSamplerInput(None, nodes))

    def model(self, widths, norm, input_dropout):
        return Trimmed(widths[0], widths[1], len(widths) - 1, widths[-1], 0.5)

    def sampled_batches(self, edges, nodes, x, labels):
        data = Data(x=x, y=labels, edge_index=edges)
        data = ToSparseTensor()(data) if "CSR" in self.setting else data
        apart = {"num_workers": 1, "persistent_workers": True} if "process" in self.setting else {}
        loader = NeighborLoader(data, FANOUTS, nodes, batch_size=TARGETS, shuffle=True, **apart)
        return Unpacked(loader, lambda batch: (batch, batch.x, batch.y[: batch.batch_size]))
