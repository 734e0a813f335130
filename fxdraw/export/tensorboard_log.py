"""The raw graph as an event for TensorBoard's Graphs tab."""

from __future__ import annotations

import os
import re
import time
from typing import Any

from fxdraw.errors import InputTypeError, require_extra
from fxdraw.export.attributes import constants, node_metadata, raw_nodes, utf8
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Program, Tensor
from fxdraw.graph.ops import op_name, short_class
from fxdraw.views.box_text import relative
from fxdraw.views.view_graph import ViewGraph, ViewNode

_graphs = require_extra("tensorboard.compat.proto.graph_pb2", "tensorboard")
_events = require_extra("tensorboard.compat.proto.event_pb2", "tensorboard")
_files = require_extra("tensorboard.summary.writer.event_file_writer", "tensorboard")


def write_graph(program: Program, writer_or_logdir: Any, *, scopes: bool) -> None:
    graph = graph_def(program, scopes=scopes).SerializeToString()
    event = _events.Event(wall_time=time.time(), graph_def=graph)
    if isinstance(writer_or_logdir, str | os.PathLike):
        writer = _files.EventFileWriter(os.path.expanduser(writer_or_logdir))
        writer.add_event(event)
        writer.close()
    elif hasattr(writer_or_logdir, "_get_file_writer"):
        # SummaryWriter has no public way to add a finished graph.
        writer_or_logdir._get_file_writer().add_event(event)
        writer_or_logdir.flush()
    else:
        kind = type(writer_or_logdir).__name__
        raise InputTypeError(f"to_tensorboard takes a SummaryWriter or a folder, not a {kind}.")


def graph_def(program: Program, *, scopes: bool) -> Any:
    nodes = raw_nodes(program, weights="nodes")
    names = _unique_names(nodes, scopes)
    graph = _graphs.GraphDef()
    graph.versions.producer = 22
    for node in nodes:
        inputs = [names[source] for source in node.sources]
        proto = graph.node.add(name=names[node], op=utf8(_title(node)), input=inputs)
        for key, value in _attributes(node).items():
            if value != "":
                proto.attr[key].s = utf8(str(value)).encode()
        tensor = _tensor(node)
        if tensor and tensor.shape is not None:
            shape = proto.attr["_output_shapes"].list.shape.add()
            for size in tensor.shape:
                shape.dim.add(size=size if isinstance(size, int) and size < 2**63 else -1)
    return graph


def _unique_names(nodes: list[ViewNode], scopes: bool) -> dict[ViewNode, str]:
    """Name each node with its scopes, since TensorBoard nests nodes by slashes."""
    users = ViewGraph(nodes).users()
    names: dict[ViewNode, str] = {}
    taken: set[str] = set()
    for node in nodes:
        # The weight of a called module stands in that module's scope.
        owner = users[node][0] if not node.fx_nodes and len(users[node]) == 1 else node
        name = "/".join([*_scope_steps(owner, scopes), _step(node.name.rpartition("/")[2])])
        while name in taken:
            name += "_"
        names[node] = name
        taken.add(name)
    return names


def _title(node: ViewNode) -> str:
    if node.fx_nodes and node.kind == "op":
        return op_name(node.fx_nodes[0])
    return node.title or node.kind


def _attributes(node: ViewNode) -> dict[str, object]:
    if not node.fx_nodes:
        return {"note": " ".join(node.notes)}
    fx_node = node.fx_nodes[0]
    attributes: dict[str, object] = {**node_metadata(fx_node), **constants(fx_node)}
    if fx_node.labels:
        attributes["labels"] = ", ".join(fx_node.labels)
    return attributes


def _tensor(node: ViewNode) -> Tensor | None:
    if node.fx_nodes:
        return only_tensor(node.fx_nodes[0])
    return node.weights[0].weight.tensor if node.weights else None


def _scope_steps(node: ViewNode, scopes: bool) -> list[str]:
    steps, within = [], ""
    for enclosure in [*node.place, *([node.module] if node.module else [])]:
        if enclosure.kind != "module":
            steps.append(
                _step(f"{enclosure.title}[{enclosure.path}]" if enclosure.path else enclosure.title)
            )
        elif scopes:
            again = (
                f"@{enclosure.call}" if isinstance(enclosure.call, int) and enclosure.call else ""
            )
            title = short_class(enclosure.title) or "Module"
            steps.append(_step(f"{title}[{relative(enclosure.path, within)}]{again}"))
            within = enclosure.path
    return steps


def _step(text: str) -> str:
    """Replace the signs for a scope (/), an output (:) and a control edge (^)."""
    return re.sub(r"[/:^]", "_", utf8(text)) or "_"
