"""The HTML viewer in headless Chromium.

python -m tests.benchmarks.viewer
"""

import shutil
import statistics
import tempfile
from pathlib import Path

import torch
import transformers

import fxdraw
from tests.benchmarks import measuring
from tests.support import workloads
from tests.support.browser import launched

FRAME = "const frame = () => new Promise(requestAnimationFrame);"
USABLE = f"async () => {{ {FRAME} await frame(); await frame(); return performance.now(); }}"
PAN = f"""async () => {{ {FRAME}
    const canvas = document.getElementById("canvas"), start = performance.now();
    for (let step = 0; step < 120; step++) {{
        canvas.dispatchEvent(new WheelEvent("wheel", {{deltaY: step % 60 < 30 ? 25 : -20}}));
        await frame();
    }}
    return 120000 / (performance.now() - start);
}}"""
OPEN = f"""async () => {{ {FRAME}
    const button = document.querySelector(".box .toggle"), start = performance.now();
    if (!button) return null;
    const {{x, y}} = button.getBoundingClientRect();
    button.dispatchEvent(new MouseEvent("click", {{bubbles: true, clientX: x, clientY: y}}));
    await frame(); await frame();
    return performance.now() - start;
}}"""


def visit(browser, path):
    with browser.new_page(viewport={"width": 1400, "height": 900}) as page:
        page.goto(path.as_uri())
        usable, opening, near = (page.evaluate(script) for script in (USABLE, OPEN, PAN))
        page.keyboard.press("f")
        return usable, opening or 0, near, page.evaluate(PAN)


def main():
    with torch.device("meta"):
        llama = transformers.LlamaForCausalLM(transformers.LlamaConfig()).eval()
    drawings = {
        "llama32": fxdraw.draw(llama, torch.zeros(1, 16, dtype=torch.long)),
        "ladder50k": fxdraw.draw(workloads.ladder(5000)),
    }
    with tempfile.TemporaryDirectory() as folder, launched(shutil.which("chromium")) as browser:
        print(measuring.machine(), "Chromium", browser.version)
        measuring.print_row(
            "Graph", "File", "Usable", "Opening a module", "Panning", "Panning, all in view"
        )
        for name, drawing in drawings.items():
            path = drawing.save(Path(folder, "m.html"))
            usable, opening, near, far = map(
                statistics.median, zip(*(visit(browser, path) for _ in range(3)))
            )
            size = f"{path.stat().st_size / 1e6:.2f} MB"
            opened = f"{opening:.0f} ms" if opening else ""
            measuring.print_row(
                name, size, f"{usable / 1000:.2f} s", opened, f"{near:.0f} fps", f"{far:.0f} fps"
            )


if __name__ == "__main__":
    main()
