"""From a 32-layer Llama to its figure, beside its compact picture.

python -m tests.benchmarks.figure
"""

import fxdraw
from tests.benchmarks import measuring
from tests.benchmarks.recorded_run import llama

if __name__ == "__main__":
    model, ids, _ = llama(32)
    actions = (
        lambda: fxdraw.figure(model, ids).render("svg"),
        lambda: fxdraw.draw(model, ids).render("svg"),
    )
    print(measuring.machine())
    measuring.medians(actions, 1)  # imports and Graphviz start up
    figure, compact = measuring.medians(actions, 21)
    print(f"figure {figure:.3f} s, compact picture {compact:.3f} s, ratio {figure / compact:.2f}")
