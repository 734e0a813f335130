"""Sharded models draw as the plain model, on one rank alone, and then go on training."""

import datetime
import pickle
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import _functional_collectives, fsdp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import parallel

import fxdraw
from fxdraw.capture.failures import MADE_UP_VALUES
from tests.support.looking import LOOKS, look_at
from tests.support.pictures import all_text
from tests.support.svg_geometry import measure

X = torch.linspace(-1, 1, 128).view(2, 64)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(64, 66), nn.Linear(66, 64)

    def forward(self, x):
        return x + self.down(self.up(x).relu())


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.blocks = nn.Sequential(Block(), Block(), Block())
        self.head, self.tied = nn.Linear(64, 64), nn.Linear(64, 64, bias=False)
        self.tied.weight = self.head.weight

    def forward(self, x):
        return self.tied(self.head(self.blocks(x)))


class Communicates(Net):
    def forward(self, x):
        y = super().forward(x)
        total, parts = y.detach().sum(), torch.empty(4, 64)
        dist.barrier()
        dist.all_reduce(total, async_op=True).wait()
        dist.all_gather_into_tensor(parts, y.detach())
        mean = _functional_collectives.all_reduce(y.detach(), "sum", dist.group.WORLD)
        return y @ parts.T + total + mean.sum()


def fully_sharded(model=None, mesh=None):
    model, mesh = model or Net(), mesh or init_device_mesh("cpu", (2,))
    fsdp.fully_shard(model.blocks[0], mesh=mesh)
    fsdp.fully_shard([model.blocks[1], model.blocks[2]], mesh=mesh)
    fsdp.fully_shard(model, mesh=mesh)
    return model


def flat_sharded(**options):
    policy = fsdp.wrap.ModuleWrapPolicy([Block])
    cpu = torch.device("cpu")
    return fsdp.FullyShardedDataParallel(Net(), auto_wrap_policy=policy, device_id=cpu, **options)


def replicated():
    from torch.distributed._composable import replicate

    return replicate(Net())


def tensor_parallel(mesh=None):
    plan = {"blocks.*.up": parallel.ColwiseParallel(), "blocks.*.down": parallel.RowwiseParallel()}
    return parallel.parallelize_module(Net(), mesh or init_device_mesh("cpu", (2,)), plan)


def sharded_both_ways():
    mesh = init_device_mesh("cpu", (1, 2), mesh_dim_names=("data", "tensor"))
    return fully_sharded(tensor_parallel(mesh["tensor"]), mesh["data"])


AS_PLAIN = {
    "fully_shard": fully_sharded,
    "FSDP": flat_sharded,
    "FSDP, original parameters": lambda: flat_sharded(use_orig_params=True),
    "DDP": lambda: nn.parallel.DistributedDataParallel(Net()),
    "replicate": replicated,
}
MODELS = AS_PLAIN | {
    "tensor parallel": tensor_parallel,
    "fully_shard and tensor parallel": sharded_both_ways,
    "own collectives": Communicates,
}


def pictures(model, looks):
    found = {look: look_at(look, model, X) for look in looks}
    return {look: result and result.view(depth=None).render() for look, result in found.items()}


def train(make, looks):
    """Gives the weights after two steps, and the pictures from before, within and after them."""
    model = make()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, foreach=False)
    drawn = [pictures(model, looks)]
    for _ in range(2):
        loss = model(X + dist.get_rank()).square().mean()
        drawn.append(pictures(model, looks[:1]))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    drawn.append(pictures(model, looks))
    shards = (getattr(weight, "_local_tensor", weight) for weight in model.parameters())
    return [shard.detach().numpy().tobytes() for shard in shards], drawn


def run_rank(rank, folder):
    """Only rank 0 draws. A collective of its own would pair with the wrong one of rank 1's."""
    timeout = datetime.timedelta(seconds=90)
    dist.init_process_group("gloo", f"file://{folder}/store", timeout, world_size=2, rank=rank)
    looks = list(LOOKS) if rank == 0 else []
    if rank == 0:
        look_at("dynamo", lambda x: (dist.all_gather_object([None, None], "text"), x + 1), X)
    results = {name: (train(make, looks), train(make, [])) for name, make in MODELS.items()}
    whole = fully_sharded()
    results["part"] = rank == 0 and fxdraw.draw(whole.blocks[0].up, X, name="part").render()
    with open(f"{folder}/{rank}.pkl", "wb") as file:
        pickle.dump(results, file)
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    name = "tests.capture.isolation.test_distributed"
    commands = ([sys.executable, "-W", "ignore", "-m", name, str(rank), folder] for rank in (0, 1))
    processes = [subprocess.Popen(command) for command in commands]
    try:
        assert [process.wait(400) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [pickle.loads((folder / f"{rank}.pkl").read_bytes()) for rank in (0, 1)]


@pytest.mark.skipif(torch.__version__ < "2.8", reason="FSDP cannot train on the CPU")
def test_one_rank_draws_alone(ranks):
    """One test, so that two workers do not each start the ranks."""
    for name in MODELS:
        for results in ranks:
            (looked_at, _), (left_alone, _) = results[name]
            assert looked_at == left_alone, name

    plain = pictures(Net(), LOOKS)
    for name in AS_PLAIN:
        for drawn in ranks[0][name][0][1]:
            for look in {"auto", "symbolic", "export", "backward"} & set(drawn):
                # FSDP keeps its parameters flat, so the caption can count only the graph's.
                said = " ".join(all_text(drawn[look]).split()).replace(" in the graph", "")
                same = said.replace(f" {MADE_UP_VALUES}", "") == " ".join(
                    all_text(plain[look]).split()
                )
                assert same and measure(drawn[look]).edges == measure(plain[look]).edges, (
                    name,
                    look,
                )
    assert "weight 66×64" in all_text(ranks[0]["part"])

    def words(name, look):
        return " ".join(all_text(ranks[0][name][0][1][-1][look]).split())

    for name in MODELS:
        needs_others = name not in ("DDP", "replicate")
        for look in "auto", "make_fx", "profile":
            assert ("No other rank was asked" in words(name, look)) == needs_others, (name, look)
    assert "all_reduce" in words("tensor parallel", "make_fx")
    assert "allreduce_" in words("own collectives", "make_fx")


if __name__ == "__main__":
    run_rank(int(sys.argv[1]), sys.argv[2])
