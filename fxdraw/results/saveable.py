"""Saving and showing, which drawings, diffs and recordings do alike."""

from __future__ import annotations

import abc
import os
import tempfile
import webbrowser
from collections.abc import Collection, Mapping
from pathlib import Path

from fxdraw.analysis.disclosure import SOURCE_MODES, SourceMode
from fxdraw.display.notebook import viewer_bundle
from fxdraw.errors import InputError, InputTypeError, choose, warn
from fxdraw.export.output_folder import OutputFolder, safe_stem
from fxdraw.export.signatures import write_signed
from fxdraw.render.request import Engine, LayoutName, Settings
from fxdraw.support.files import write_whole


class Saveable(abc.ABC):
    @property
    @abc.abstractmethod
    def _name(self) -> str: ...

    @abc.abstractmethod
    def _render(self, format: str, settings: Settings) -> bytes: ...

    @abc.abstractmethod
    def _with_source(self, source: SourceMode) -> Saveable: ...

    @abc.abstractmethod
    def split(self) -> Mapping[str, Saveable]:
        """Return what goes into a folder, by name."""

    def render(
        self,
        format: str = "svg",
        *,
        source: SourceMode = "lines",
        dpi: float | None = None,
        engine: Engine | None = None,
        layout: LayoutName | None = None,
        timeout: float | None = None,
    ) -> bytes:
        """Make the content of a file.

        Args:
            format: "svg", "png", "pdf", "eps", "html", "txt", "mermaid", "md", "dot", "json",
                "drawio", "tex", "pptx", "onnx", "netron", or another format of Graphviz's.
            source: How much of your code it holds. "lines" keeps the statements that made nodes or
                breaks, without comments. "functions" keeps whole functions, and "none" no code.
            dpi: The dots per inch of a bitmap. 144 by default, and 96 for detail="full".
            engine: Which Graphviz to use. By default FXDRAW_ENGINE, or else "auto".
            layout: "plain" asks for dot's own layout. By default FXDRAW_LAYOUT, or else "auto".
            timeout: The seconds that Graphviz may take. By default FXDRAW_TIMEOUT, or else 600.

        Returns:
            The bytes of the file. Text is UTF-8.

        Raises:
            InputError: There is no such format or setting.
            RenderError: Graphviz failed.
            RenderTimeout: It took too long.

        Example:
            >>> drawing = fxdraw.draw(nn.Linear(4, 2), torch.ones(4))
            >>> drawing.render("png", timeout=30)[1:4]
            b'PNG'
        """
        if not isinstance(format, str):
            raise InputTypeError('render takes a format, such as "svg". For a path, use save.')
        settings = Settings.resolve(engine=engine, layout=layout, timeout=timeout, dpi=dpi)
        choose("source", source, SOURCE_MODES)
        return self._with_source(source)._render(format.lower().removeprefix("."), settings)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        source: SourceMode = "lines",
        dpi: float | None = None,
        engine: Engine | None = None,
        layout: LayoutName | None = None,
        timeout: float | None = None,
    ) -> Path:
        """Write a file, whole or not at all. Missing folders are made.

        Args:
            path: Its extension names the format. A folder, or a name without an extension, gets
                an SVG for each part of `split()`, under names that replace no file of yours.
            source: As for `render`.
            dpi: As for `render`.
            engine: As for `render`.
            layout: As for `render`.
            timeout: As for `render`.

        Returns:
            The path that was written.

        Raises:
            InputError: The extension is that of no format.
            RenderError: Graphviz failed, or took too long.
            OSError: The file cannot be written, or is read-only.

        Example:
            >>> fxdraw.draw(nn.Linear(4, 2), torch.ones(4)).save("pictures/linear.pdf").exists()
            True
        """
        settings = Settings.resolve(engine=engine, layout=layout, timeout=timeout, dpi=dpi)
        choose("source", source, SOURCE_MODES)
        target = Path(path).expanduser()
        if format := format_of(path):
            data = self._with_source(source)._render(format, settings)
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, data)
        else:
            self._save_parts(target, source, settings)
        return target

    def _save_parts(self, path: Path, source: SourceMode, settings: Settings) -> None:
        if path.is_file():
            raise InputError(f"{path} has no extension. Add one, such as .svg or .png.")
        parts = {name: part._with_source(source) for name, part in self.split().items()}
        pictures = {name: part._render("svg", settings) for name, part in parts.items()}
        path.mkdir(parents=True, exist_ok=True)
        folder = OutputFolder(path)
        for name, svg in pictures.items():
            write_signed(folder.claim(name, "svg")[0], svg)

    def show(self) -> Path:
        """Open the viewer in a browser. If there is none, warn and say where the page is.

        The page has your whole functions. To pass one on, use `save`.

        Returns:
            The temporary file that holds the page.

        Example:
            >>> fxdraw.draw(nn.Linear(4, 2), torch.ones(4)).show().name
            'Linear.html'
        """
        folder = Path(tempfile.mkdtemp(prefix="fxdraw-"))
        path = self.save(folder / f"{safe_stem(self._name)}.html", source="functions")
        if not webbrowser.open(path.as_uri()):
            warn(f"No browser could be opened. The viewer is in {path}.")
        return path

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, str]:
        return viewer_bundle(repr(self), self.render("html"), self.render("svg"), include, exclude)


def format_of(path: str | os.PathLike[str]) -> str:
    """Return the format in which `save` writes a path, or "" if it takes it for a folder."""
    target = Path(path).expanduser()
    has_extension = target.suffix[1:2].isalpha()
    if target.is_dir() or not has_extension or os.fspath(path).endswith(("/", os.sep)):
        return ""
    return target.suffix[1:].lower()
