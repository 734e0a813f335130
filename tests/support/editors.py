"""The real programs that open the editable formats."""

import subprocess
from pathlib import Path

from tests.support.programs import program, require

MAXGRAPH = Path(__file__).parents[2] / "node_modules/@maxgraph/core/lib/esm"
ORIGIN = "https://maxgraph.test/"
OPEN_IN_MAXGRAPH = """
async (xml) => {
  const { Graph, ModelXmlSerializer } = await import("ORIGINindex.js");
  const graph = (window.graph = new Graph(document.getElementById("canvas")));
  graph.setHtmlLabels(true);
  const model = new DOMParser().parseFromString(xml, "text/xml").querySelector("mxGraphModel");
  new ModelXmlSerializer(graph.getDataModel()).import(model.outerHTML);
  window.cells = () =>
    Object.values(graph.getDataModel().cells).flatMap((cell) => {
      const state = graph.getView().getState(cell);
      const text = state?.text?.node?.textContent ?? "";
      if (!state) return [];
      const box = [state.x, state.y, state.width, state.height];
      if (!cell.isEdge()) return [{ id: cell.id, text, box }];
      const points = state.absolutePoints.map(({ x, y }) => [x, y]);
      return [{ id: cell.id, source: cell.source.id, target: cell.target.id, points }];
    });
  return window.cells();
}
""".replace("ORIGIN", ORIGIN)


def run(*command, folder):
    program(command[0])
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", timeout=120
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def compile_tex(file):
    run(
        "pdflatex",
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
        file.name,
        folder=file.parent,
    )
    return file.with_suffix(".pdf")


def convert_slides(file, format):
    profile = f"-env:UserInstallation={(file.parent / 'profile').as_uri()}"
    run("soffice", profile, "--headless", "--convert-to", format, file.name, folder=file.parent)
    return file.with_suffix(f".{format}")


def words_of_pdf(file):
    return run("pdftotext", "-raw", file.name, "-", folder=file.parent)


def open_in_maxgraph(page, xml):
    """Load a file into draw.io's engine, with no request but those for its own files."""

    def serve(route):
        name = route.request.url.removeprefix(ORIGIN)
        if name == route.request.url:
            route.abort()
        elif (MAXGRAPH / name).is_file():
            route.fulfill(path=MAXGRAPH / name, content_type="text/javascript")
        else:
            route.fulfill(body='<body style="margin:0"><div id="canvas">', content_type="text/html")

    require("@maxgraph/core (npm install)", MAXGRAPH.exists())
    page.route("**/*", serve)
    page.goto(ORIGIN)
    return page.evaluate(OPEN_IN_MAXGRAPH, xml)
