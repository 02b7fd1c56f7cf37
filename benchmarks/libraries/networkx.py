import networkx

from benchmarks.tasks import Library


class Adapter(Library):
    @staticmethod
    def settings(task, name, device):
        return ["3 rounds"] if task == "wl" else []

    def wl(self, graphs):
        graphs = [networkx.Graph(edges.T.tolist()) for edges, _ in graphs]
        return lambda: [networkx.weisfeiler_lehman_graph_hash(graph) for graph in graphs]
