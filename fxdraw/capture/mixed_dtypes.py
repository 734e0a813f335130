"""The tracers' fake tensors let an op mix dtypes that its real kernel would refuse."""

from __future__ import annotations

import dataclasses

from fxdraw.capture.attempt import ModelFailed
from fxdraw.capture.call import Call
from fxdraw.capture.methods.run.method import by_running
from fxdraw.errors import warn
from fxdraw.graph.effects import only_tensor
from fxdraw.graph.model import Graph, Node, Program
from fxdraw.graph.ops import op_of

_ON_FAKE_TENSORS = ("symbolic", "export", "given")
#: Other ops promote their operands. These only give the suspicion, and a real run decides.
_STRICT_FAMILIES = ("linear", "norm", "attention")


def with_dtypes_checked(program: Program, call: Call) -> Program:
    """With a note and a warning, if it mixes dtypes and a real run of the call fails."""
    is_on_meta = bool(call.given_tensors)
    if program.method not in _ON_FAKE_TENSORS or not call.has_inputs or is_on_meta:
        return program
    if not any(map(_mixes_dtypes, program.graphs)):
        return program
    try:
        by_running(call, program.name)
    except ModelFailed as failed:
        module = failed.program.graphs[0].nodes[-1].module_path
        where = f" in module {module}" if module else ""
        note = f"It mixes dtypes, and a real run fails{where}: {str(failed).rstrip('.')}."
        warn(f"{note} Check the dtypes of the inputs.")
        return dataclasses.replace(program, notes=(*program.notes, note))
    except Exception:  # the recording is to blame, and not the model
        pass
    return program


def _mixes_dtypes(graph: Graph) -> bool:
    dtypes = {node.name: tensor.dtype for node in graph.nodes if (tensor := only_tensor(node))}
    for node in filter(_is_strict, graph.nodes):
        found = {dtypes.get(operand) for operand in node.operands}
        found |= {weight.tensor.dtype for weight in node.weights if weight.kind == "parameter"}
        if len(found - {None, "bool"}) > 1:  # a mask may go with any
            return True
    return False


def _is_strict(node: Node) -> bool:
    op = op_of(node)
    return op.family in _STRICT_FAMILIES and "embedding" not in op.name.lower()
