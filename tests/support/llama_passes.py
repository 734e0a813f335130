"""Two passes on an exported Llama, each with a bug that can be planted in one layer."""

import operator

import torch

from tests.support import workloads

aten = torch.ops.aten


@torch.library.custom_op("llama_passes::rms_norm", mutates_args=())
def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float) -> torch.Tensor:
    return weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + eps))


rms_norm.register_fake(lambda x, weight, eps: torch.empty_like(x))


def exported_llama(layers):
    """The program, and its keyword inputs."""
    torch.manual_seed(0)
    inputs = {"input_ids": torch.randint(100, (1, 8))}
    return torch.export.export(workloads.llama_model(layers), (), inputs, strict=False), inputs


def _reader_of(module, path):
    (weight,) = module.graph.find_nodes(op="get_attr", target=path)
    return weight, next(iter(weight.users))


def fuse_qkv(module, layers, wrong_layer=None):
    """One linear and a split for three. In the wrong layer, k and v change places."""
    graph = module.graph
    for layer in range(layers):
        paths = [f"model.layers.{layer}.self_attn.{name}_proj.weight" for name in "qkv"]
        weights, linears = zip(*(_reader_of(module, path) for path in paths))
        sizes = [module.get_parameter(path).shape[0] for path in paths]
        with graph.inserting_before(linears[0]):
            weight = graph.call_function(aten.cat.default, (list(weights),))
            fused = graph.call_function(aten.linear.default, (linears[0].args[0], weight))
            pieces = graph.call_function(aten.split_with_sizes.default, (fused, sizes, -1))
            for linear, index in zip(linears, (0, 2, 1) if layer == wrong_layer else (0, 1, 2)):
                linear.replace_all_uses_with(graph.call_function(operator.getitem, (pieces, index)))
        for linear in linears:
            graph.erase_node(linear)
    module.recompile()
    return module


def replace_norms(module, wrong_norm=None):
    """One custom op for each RMSNorm. The wrong one, by its path, gets another eps."""
    graph = module.graph
    paths = [name for name, _ in module.named_parameters() if name.endswith("norm.weight")]
    for path in paths:
        weight, last = _reader_of(module, path)
        norm = path.removesuffix(".weight")
        stacks = ((node, node.meta.get("nn_module_stack") or {}) for node in graph.nodes)
        own = [node for node, stack in stacks if norm in (each for each, _ in stack.values())]
        own = [node for node in own if node.op == "call_function"]
        with graph.inserting_after(last):
            eps = 1e-3 if norm == wrong_norm else 1e-6
            arguments = own[0].args[0], weight, eps
            new = graph.call_function(torch.ops.llama_passes.rms_norm.default, arguments)
        # The residual reads the norm's cast of its input, which changes nothing.
        for node in reversed(own):
            node.replace_all_uses_with(new if node is last else own[0].args[0])
            graph.erase_node(node)
    module.recompile()
    return module
