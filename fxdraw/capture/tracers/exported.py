"""Capture by torch.export, and reading a program that the user exported."""

from __future__ import annotations

import contextlib
import itertools
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.export import Dim, ExportedProgram
from torch.fx.experimental.proxy_tensor import PythonKeyTracer
from torch.fx.proxy import TracerBase

from fxdraw.capture.call import Call, FlatModel
from fxdraw.capture.containers import leaves
from fxdraw.capture.failures import ASSIGNED_DATA, with_gaps
from fxdraw.capture.isolation.sandbox import isolated
from fxdraw.capture.isolation.threads import patched_for_this_thread
from fxdraw.capture.read.program import CaptureMetadata, Run, read_graphs
from fxdraw.capture.read.reader import lifted_weights
from fxdraw.capture.torch_private import tree_unflatten
from fxdraw.capture.user_code import running_stack
from fxdraw.errors import InputError, nearest
from fxdraw.graph.model import Bound, Program
from fxdraw.readers.labels import input_label, output_label
from fxdraw.readers.stacks import stack_text

#: For each input tensor, its dynamic dimensions, each as the user gave it: a name or a Dim.
Dynamic = list[dict[int, Any]]
#: All that export records of `tensor.data = other`.
_CHECK_OF_DATA = "_has_compatible_shallow_copy_type"


def by_export(
    call: Call, name: str, dynamic: Dynamic | None = None, run: Run | None = None
) -> Program:
    with isolated() as sandbox:
        flat = FlatModel(call, sandbox)
        dynamic = dynamic or [{} for _ in flat.inputs]
        # Export's own named dimensions refuse any model that limits them; a picture need not.
        shapes = tuple(dict.fromkeys(dims, Dim.AUTO) or None for dims in dynamic)
        inputs = tuple(map(_unfixed, flat.inputs, dynamic))
        with _whole_stacks():
            program = torch.export.export(
                flat.module, inputs, dynamic_shapes=shapes if any(dynamic) else None, strict=False
            )
        metadata = _metadata(program, flat.input_labels, flat.output_labels)
        metadata.symbols, bounds, fixed = _read_dimensions(program, dynamic, flat.input_labels)
        if run:
            flat_inputs = program._graph_module_flat_inputs(inputs, {})
            run(program.graph_module, flat_inputs, metadata, sandbox)
        graphs = read_graphs(program.graph_module, name, metadata)
    notes = ("Captured with torch.export: only the path that these inputs took.", *fixed)
    captured = Program(name, tuple(graphs), (name,), "export", notes, bounds=bounds)
    assigns_data = any(_CHECK_OF_DATA in node.target for graph in graphs for node in graph.nodes)
    return with_gaps(captured, [ASSIGNED_DATA] if assigns_data else [], must_be_whole=bool(run))


def _read_dimensions(
    program: ExportedProgram, dynamic: Dynamic, labels: list[str]
) -> tuple[dict[str, str], tuple[Bound, ...], list[str]]:
    """Return the user's name for each symbol, the bounds, and a note on each fixed dimension."""
    names: dict[str, str] = {}
    bounds: dict[str, Bound] = {}
    notes = []
    for node, dims, label in zip(_user_inputs(program), dynamic, labels):
        for axis, dim in dims.items():
            size = str(node.meta["val"].shape[axis])
            name = dim if isinstance(dim, str) else getattr(dim, "__name__", None)
            if size.isdecimal():
                notes.append(f"The model fixes dimension {axis} of {label} at {size}.")
                continue
            symbol = names.setdefault(size, name) if name else size
            limits = getattr(dim, "min", None), getattr(dim, "max", None)
            bounds.setdefault(symbol, _bound(symbol, *limits))
    return names, tuple(bounds.values()), notes


def _whole_stacks() -> contextlib.AbstractContextManager[None]:
    """Give nodes their whole stack. Export would keep only the frames called `forward`."""
    create_proxy = TracerBase.create_proxy

    def with_stack(tracer: TracerBase, kind: str, *args: Any, **kwargs: Any) -> Any:
        proxy = create_proxy(tracer, kind, *args, **kwargs)
        # Dynamo traces the branches of a cond, and knows their lines better than the stack does.
        is_replayed = "stack_trace" in torch.fx.traceback.get_current_meta()
        if kind.startswith("call_") and isinstance(tracer, PythonKeyTracer) and not is_replayed:
            stack = running_stack()
            proxy.node.stack_trace = stack_text(stack) or proxy.node.stack_trace
        return proxy

    return patched_for_this_thread(TracerBase, "create_proxy", with_stack)


def _unfixed(tensor: torch.Tensor, dims: Mapping[int, object]) -> torch.Tensor:
    """Double each dynamic dimension of size 1, which export would take for a constant."""
    ones = [axis for axis in dims if tensor.shape[axis] == 1]
    if not ones:
        return tensor
    return tensor.repeat([2 if axis in ones else 1 for axis in range(tensor.dim())])


def dynamic_dimensions(call: Call, dynamic_shapes: Any) -> Dynamic:
    """Read torch.export's form of `dynamic_shapes`, in which a dimension may also be a string."""
    if not isinstance(dynamic_shapes, Mapping):
        dynamic_shapes = dict(zip((name for name, _ in call.named()), dynamic_shapes))
    tensors = {_dotless(path): (i, tensor) for i, (path, tensor) in enumerate(call.tensors())}
    found: Dynamic = [{} for _ in tensors]
    for argument, spec in dynamic_shapes.items():
        for path, dim in _dims(spec, str(argument)):
            match = re.fullmatch(r"(.*)\[(-?\d+)\]", _dotless(path))
            if not match or match[1] not in tensors:
                raise InputError(
                    f"dynamic_shapes names {match[1] if match else path}, which is no input "
                    f"tensor. Write it as {{input: {{axis: name}}}}. "
                    f"Nearest: {nearest(path, tensors)}."
                )
            (index, tensor), axis = tensors[match[1]], int(match[2])
            if not -tensor.dim() <= axis < tensor.dim():
                raise InputError(f"dynamic_shapes: {match[1]} has no dimension {axis}.")
            found[index][axis % tensor.dim()] = dim
    return found


def _dims(spec: Any, path: str) -> list[tuple[str, Any]]:
    if isinstance(spec, Mapping | list | tuple):
        items = spec.items() if isinstance(spec, Mapping) else enumerate(spec)
        return [found for key, item in items for found in _dims(item, f"{path}[{key!r}]")]
    static = spec is None or isinstance(spec, int) or spec == Dim.STATIC
    return [] if static else [(path, spec)]


def _dotless(path: str) -> str:
    return re.sub(r"\.(\w+)", r"['\1']", path)


def read_exported(
    program: ExportedProgram,
    name: str,
    run: Callable[[torch.fx.GraphModule, CaptureMetadata], None] | None = None,
) -> Program:
    inputs = _paths(program.call_spec.in_spec)
    names = getattr(program.module_call_graph[0].signature, "forward_arg_names", None) or []
    labels = [input_label(p, names) or node.name for node, p in zip(_user_inputs(program), inputs)]
    outputs = list(map(output_label, _paths(program.call_spec.out_spec)))
    metadata = _metadata(program, labels, outputs)
    metadata.symbols, metadata.edited = _symbol_names(program), True
    if run:
        run(program.graph_module, metadata)
    graphs = tuple(read_graphs(program.graph_module, name, metadata))
    return Program(name, graphs, (name,), bounds=bounds_of(program, metadata.symbols))


def metadata_of_module(module: torch.fx.GraphModule) -> CaptureMetadata:
    """Find the labels of a user's graph. `program.module()` has flat inputs and outputs."""
    metadata = CaptureMetadata(edited=True)
    outputs = [node for node in module.graph.nodes if node.op == "output" and node.args]
    returned = list(leaves(outputs[0].args[0])) if outputs else []
    labels = [output_label(path) for path, _ in returned]
    if trees := getattr(module.graph._codegen, "pytree_info", None):
        labels = list(map(output_label, _paths(trees.out_spec)))
        inputs = module.graph.find_nodes(op="placeholder")
        found = (input_label(path, trees.orig_args) for path in _paths(trees.in_spec))
        if isinstance(getattr(module, "range_constraints", None), dict):  # as export lays them out
            metadata.input_labels = {
                node.name: label for node, label in zip(inputs, found) if label
            }
    elif calls := getattr(module, "module_call_graph", None):  # of torch.export.unflatten
        labels = list(map(output_label, _paths(calls[0].signature.out_spec)))
    if len(labels) == len(returned):
        nodes = (isinstance(leaf, torch.fx.Node) for _, leaf in returned)
        metadata.output_labels = list(itertools.compress(labels, nodes))
    return metadata


def bounds_of(program: Any, names: Mapping[str, str]) -> tuple[Bound, ...]:
    """Return the bounds of an ExportedProgram or its module, with symbols renamed by `names`."""
    ranges = getattr(program, "range_constraints", None)
    return tuple(
        _bound(names.get(str(symbol), str(symbol)), limits.lower, limits.upper)
        for symbol, limits in (ranges.items() if isinstance(ranges, dict) else ())
        if str(symbol).isidentifier()
    )


def _bound(symbol: str, low: Any, high: Any) -> Bound:
    """Make a bound. Whatever is not all digits is one of torch's ways to write infinity."""
    has_high = str(high).isdecimal() and int(high) < sys.maxsize - 1
    return Bound(symbol, int(low) if str(low).isdecimal() else 0, int(high) if has_high else None)


def _paths(spec: Any) -> list[str]:
    with contextlib.suppress(Exception):  # a class that cannot be rebuilt from stand-ins
        stand_ins = [torch.empty(0) for _ in range(spec.num_leaves)]
        every = leaves(tree_unflatten(stand_ins, spec), open_objects=True)
        return [path for path, leaf in every if isinstance(leaf, torch.Tensor)]
    return []


def _user_inputs(program: ExportedProgram) -> list[torch.fx.Node]:
    nodes = (node for node in program.graph.nodes if node.op == "placeholder")
    specs = program.graph_signature.input_specs
    return [node for node, spec in zip(nodes, specs) if spec.kind.name == "USER_INPUT"]


def _metadata(program: ExportedProgram, inputs: list[str], outputs: list[str]) -> CaptureMetadata:
    returned = next(node for node in reversed(program.graph.nodes) if node.op == "output").args[0]
    given, labels = iter(outputs), []
    for spec, value in zip(program.graph_signature.output_specs, returned):
        own = spec.kind.name == "USER_OUTPUT"
        label = next(given, "output") if own else f"updates.{spec.target or spec.arg.name}"
        if isinstance(value, torch.fx.Node):
            labels.append(label)
    input_labels = {node.name: label for node, label in zip(_user_inputs(program), inputs)}
    return CaptureMetadata(lifted_weights(program), input_labels=input_labels, output_labels=labels)


def _symbol_names(program: ExportedProgram) -> dict[str, str]:
    """Return the names of the user's Dims, which only the shape environment remembers."""
    names = {}
    for node in _user_inputs(program):
        for size in getattr(node.meta.get("val"), "shape", ()):
            with contextlib.suppress(AttributeError, KeyError):
                env = size.node.shape_env
                for source in env.var_to_sources[size.node.expr]:
                    key = source.name() if callable(source.name) else source.name
                    if key in env.source_name_to_debug_name:
                        names[str(size)] = env.source_name_to_debug_name[key]
    return names
