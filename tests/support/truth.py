"""What a real run says that results depend on, and what a picture says."""

import inspect

import torch
from torch.utils import _pytree

import fxdraw


def true_dependencies(make, args):
    """The pairs of an input's name and an output's number where a NaN gets through."""
    model = make()
    names = inspect.signature(getattr(model, "forward", model)).parameters
    found = set()
    for index, name in enumerate(names):
        tainted = [arg * torch.nan if at == index else arg.clone() for at, arg in enumerate(args)]
        with torch.no_grad():
            outputs = _pytree.tree_leaves(make()(*tainted))
        found |= {(name, number) for number, output in enumerate(outputs) if output.isnan().any()}
    return found


def drawn_dependencies(drawing):
    """The same pairs, where the picture's arrows lead from one to the other."""
    picture, tails = drawing._picture, {}
    for link in picture.links:
        tails.setdefault(link.head, []).append(link.tail)
    ends = [box for box in picture.boxes if not box.frame]
    inputs = {box.id: box.title for box in ends if box.kind == "input"}
    found = set()
    for number, output in enumerate(box for box in ends if box.kind == "output"):
        reached = [output.id]
        for name in reached:
            reached += [tail for tail in tails.get(name, ()) if tail not in reached]
        found |= {(inputs[name], number) for name in reached if name in inputs}
    return found


def assert_true_edges(make, args, **options):
    """`make` builds the model anew for each run, since a run may write to it."""
    drawing = fxdraw.draw(make(), args, depth=None, **options)
    assert drawn_dependencies(drawing) == true_dependencies(make, args)
