"""Which kernel each op is said to be in, against Inductor's own account."""

import json
import re

import pytest
import torch

import fxdraw
from tests.benchmarks import inferred_kernels
from tests.support.pictures import all_text

pytestmark = pytest.mark.usefixtures("cpp_compiler", "one_compile_thread")


@pytest.fixture
def one_compile_thread():
    with torch._inductor.config.patch(compile_threads=1):
        yield


@pytest.mark.parametrize(("name", "share"), [("An MLP", 1.0), ("A ResNet block", 0.4)])
def test_inference_states_nothing_that_inductor_denies(name, share):
    part = inferred_kernels.compiled_part(inferred_kernels.steps()[name])
    assert len(part.generated) == 2
    for stage, generated in part.generated.items():
        right, wrong, unknown = inferred_kernels.verdicts(part.graphs[stage], generated)
        assert wrong == []
        assert len(right) >= share * len(right + unknown)


def kernels_of(run):
    programs = [json.loads(each.render("json"))["program"] for each in run.drawings.values()]
    return [kernel for program in programs for kernel in program.get("kernels", [])]


def in_a_cond(x):
    return torch.cond(x.sum() > 0, lambda x: (x @ x).sin(), lambda x: (x @ x).cos(), (x,))


def in_a_region(x):
    region = torch.compiler.nested_compile_region(lambda x: (x @ x).sin())
    return region(region(x))


@pytest.mark.parametrize(
    ("function", "settings"),
    [(in_a_cond, {}), (in_a_region, {}), (lambda x: (x @ x).sin(), {"cpp_wrapper": True})],
    ids=["cond", "region", "cpp_wrapper"],
)
def test_kernels_of_nested_graphs_and_of_cpp(function, settings):
    if function is in_a_region and not hasattr(torch.compiler, "nested_compile_region"):
        pytest.skip("This torch has no nested regions.")
    with torch._inductor.config.patch(settings), fxdraw.record() as run:
        torch.compile(function)(torch.ones(8, 8))
    places = {
        re.sub(r".*/|_\d+$", "", node): kernel["name"]
        for kernel in kernels_of(run)
        for node in kernel.get("nodes", [])
    }
    assert re.search(r"[._]mm", places["mm"])
    assert re.match(r"cpp_fused.*sin", places["sin"])


START = "V0102 03:04:05.000001 7 torch/_inductor/x.py:1] [0/0] [__{}] "
SHARDED = """\
TRACED GRAPH
 ===== Forward graph 0 =====
 class GraphModule(torch.nn.Module):
    def forward(self, arg0_1: "f32[4, 4]", arg1_1: "f32[4, 4]"):
        mm: "f32[4, 4]" = torch.ops.aten.mm.default(arg0_1, arg1_1)
        relu: "f32[4, 4]" = torch.ops.aten.relu.default(mm)
        all_reduce: "f32[4, 4]" = torch.ops._c10d_functional.all_reduce.default(relu, 'sum', '0')
        wait_tensor: "f32[4, 4]" = torch.ops._c10d_functional.wait_tensor.default(all_reduce)
        return (wait_tensor,)
"""
WRAPPER = """\
Output code:
# Topologically Sorted Source Nodes: [relu, y], Original ATen: [aten.relu, all_reduce]
# Graph fragment:
#   %relu : [num_users=1] = call_function[target=torch.ops.aten.relu.default](args = (%mm,))
#   %all_reduce : [num_users=1] = call_function[target=torch.ops._c10d_functional.all_reduce]()
triton_poi_fused_all_reduce_relu_0 = async_compile.triton('triton_', '''
def triton_(in_out_ptr0, xnumel, XBLOCK : tl.constexpr):
    pass
''', device_str='cuda')
triton_poi_fused_spare_1 = async_compile.triton('triton_', '''
def triton_(out_ptr0, xnumel, XBLOCK : tl.constexpr):
    tl.store(out_ptr0, 417)
''', device_str='cuda')

def call(args):
    arg0_1, arg1_1 = args
    buf0 = empty_strided_cuda((4, 4), (4, 1), torch.float32)
    extern_kernels.mm(arg0_1, arg1_1, out=buf0)
    buf1 = buf0; del buf0  # reuse
    triton_poi_fused_all_reduce_relu_0.run(buf1, 16, grid=grid(16), stream=stream0)
    torch.ops._c10d_functional.all_reduce_.default(buf1, 'sum', '0')
    torch.ops._c10d_functional.wait_tensor.default(buf1)
    buf5 = empty_strided_cuda((2, ), (1, ), torch.float32)
    triton_poi_fused_spare_1.run(buf5, 2, grid=grid(2), stream=stream0)
    return (buf1, )
"""


def logged(**messages):
    rows = (START.format(kind) + row for kind, text in messages.items() for row in text.split("\n"))
    return "\n".join(rows)


def test_a_collective_is_its_own_call_and_a_kernel_without_ops_is_in_the_page():
    run = fxdraw.loads(logged(aot_graphs=SHARDED, output_code=WRAPPER))
    assert {kernel["name"]: kernel.get("nodes", []) for kernel in kernels_of(run)} == {
        "extern_kernels.mm": ["mm"],
        "triton_poi_fused_all_reduce_relu_0": ["relu"],
        "torch.ops._c10d_functional.all_reduce_.default": ["all_reduce"],
        "torch.ops._c10d_functional.wait_tensor.default": ["wait_tensor"],
        "triton_poi_fused_spare_1": [],
    }
    assert b"tl.store(out_ptr0, 417)" in run.render("html")
    assert "2 calls of generated kernels and 3 extern calls" in str(run)
    (drawing,) = run.drawings.values()
    assert "No op is known for 1 kernel" in " ".join(all_text(drawing.render()).split())
