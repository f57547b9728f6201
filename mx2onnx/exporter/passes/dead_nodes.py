"""Removes the nodes that no output depends on."""

from mx2onnx.ir.graph import Graph


def drop_dead_nodes(graph: Graph) -> None:
    """Remove unused nodes from the graph and its subgraphs.

    Before, with the output y:
        y = Relu(x); z = Exp(x)
    After:
        y = Relu(x)
    """
    needed, live = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs):
            for subgraph in node.subgraphs:
                drop_dead_nodes(subgraph)
            needed.update(node.reads())
            live.append(node)
    graph.nodes = live[::-1]
