"""Drop the nodes that no output depends on."""

from mx2onnx.ir.graph import Graph


def drop_dead_nodes(graph: Graph) -> None:
    needed, live = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs):
            for subgraph in node.subgraphs:
                drop_dead_nodes(subgraph)
            needed.update(node.reads())
            live.append(node)
    graph.nodes = live[::-1]
