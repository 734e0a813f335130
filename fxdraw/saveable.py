"""Saving and showing, which drawings, diffs and recordings do alike."""

from __future__ import annotations

import abc
import os
import tempfile
import webbrowser
from collections.abc import Collection, Mapping
from pathlib import Path

from fxdraw.errors import InputError, warn
from fxdraw.files import FileNames, write_whole
from fxdraw.notebook import viewer_bundle
from fxdraw.render.request import Settings


class Saveable(abc.ABC):
    @property
    @abc.abstractmethod
    def _name(self) -> str: ...

    @abc.abstractmethod
    def _render(self, format: str, settings: Settings) -> bytes: ...

    @abc.abstractmethod
    def _parts(self) -> Mapping[str, Saveable]:
        """What goes into a folder, by name."""

    def render(self, format: str = "svg") -> bytes:
        """A file's content: "svg", "png", "pdf", "html", "json", "onnx", "netron" and more."""
        return self._render(format.lower().removeprefix("."), Settings.resolve())

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the format that the extension names or, into a folder, an SVG for each graph."""
        target = Path(path).expanduser()
        if (
            target.is_dir()
            or not target.suffix[1:2].isalpha()
            or os.fspath(path).endswith(("/", os.sep))
        ):
            if target.is_file():
                raise InputError(f"{target} has no extension. Add one, such as .svg or .png.")
            names = FileNames()
            files = {
                f"{names.claim(name)}.svg": part.render() for name, part in self._parts().items()
            }
            target.mkdir(parents=True, exist_ok=True)
            for file, data in files.items():
                write_whole(target / file, data)
        else:
            data = self.render(target.suffix)
            target.parent.mkdir(parents=True, exist_ok=True)
            write_whole(target, data)
        return target

    def show(self) -> Path:
        """Open the viewer in a browser, from a temporary file, which is returned."""
        folder = Path(tempfile.mkdtemp(prefix="fxdraw-"))
        path = self.save(folder / f"{FileNames().claim(self._name)}.html")
        if not webbrowser.open(path.as_uri()):
            warn(f"No browser could be opened. The viewer is in {path}.")
        return path

    def _repr_mimebundle_(
        self, include: Collection[str] | None = None, exclude: Collection[str] | None = None
    ) -> dict[str, str]:
        return viewer_bundle(repr(self), self.render("html"), self.render("svg"), include, exclude)
