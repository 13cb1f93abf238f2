"""Which ops we have, and which ones a graph would miss."""

from __future__ import annotations

from pathlib import Path

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from simcluster.errors import UsageError
from simcluster.graph.lower import FUNCTIONAL_OPS
from simcluster.kernels import OPS
from simcluster.wire.graph_pb2 import GraphDef


def supported_ops() -> list[str]:
    return sorted(name for name in {*OPS, *FUNCTIONAL_OPS} if not name.startswith("_"))


def unsupported_ops(graph_def: GraphDef) -> dict[str, str]:
    """Each missing op, with the first node that uses it. Library functions count too."""
    functions = graph_def.library.function
    known = {*OPS, *FUNCTIONAL_OPS, *(function.signature.name for function in functions)}
    nodes = [*graph_def.node, *(node for function in functions for node in function.node_def)]
    missing = {node.op: node.name for node in reversed(nodes) if node.op not in known}
    return dict(sorted(missing.items()))


def read_graph_file(path: Path) -> GraphDef:
    try:
        if path.suffix.lower() in (".pbtxt", ".txt", ".textproto"):
            text = path.read_text("utf-8-sig")
            graph_def = text_format.Parse(text, GraphDef(), allow_unknown_field=True)
        else:
            graph_def = GraphDef.FromString(path.read_bytes())
    except (DecodeError, text_format.ParseError, UnicodeError) as error:
        raise UsageError(
            f"{path} is not a GraphDef ({error}). One in text format must be named *.pbtxt"
        ) from None
    if not graph_def.node:
        raise UsageError(f"{path} is not a GraphDef, or has no nodes")
    return graph_def
