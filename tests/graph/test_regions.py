"""Regions against the addresses that torch's own views have."""

import itertools
import random

import torch

from fxdraw.capture.read.constants import read_value
from fxdraw.capture.read.tensors import describe_tensor
from fxdraw.graph import regions

ADDRESSES = torch.arange(4 * 5 * 6).view(4, 5, 6)
WHOLE = regions.region_of(describe_tensor(ADDRESSES))


def random_index(rng):
    def item(size):
        start, stop = sorted(rng.sample(range(size + 1), 2))
        return rng.choice([slice(None), slice(start, stop), slice(start, None, 2), start - size])

    items = [item(size) for size in ADDRESSES.shape]
    return tuple(rng.choice([items, items[:1], [..., items[-1]], [None, *items[:2]]]))


def test_an_index_gives_the_region_of_torchs_view():
    rng = random.Random(0)
    for index in (random_index(rng) for _ in range(300)):
        region = regions.indexed(WHOLE, read_value(index))
        assert ADDRESSES.as_strided(region.shape, region.stride, region.offset).equal(
            ADDRESSES[index]
        )


def test_regions_that_share_an_element_may_overlap():
    rng, told_apart, apart = random.Random(0), 0, 0
    for pair in itertools.combinations([random_index(rng) for _ in range(60)], 2):
        first, second = (set(ADDRESSES[index].flatten().tolist()) for index in pair)
        may_overlap = regions.may_overlap(*(regions.indexed(WHOLE, read_value(i)) for i in pair))
        assert may_overlap or first.isdisjoint(second), pair
        apart += first.isdisjoint(second)
        told_apart += not may_overlap
    assert told_apart > 0.8 * apart
