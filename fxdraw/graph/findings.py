"""What a saved diff or profile holds beside its picture."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class DiffFindings:
    """The keys of the nodes that differ, and the lines of the summary."""

    added: tuple[str, ...]
    removed: tuple[str, ...]
    changed: tuple[str, ...]
    moved: tuple[str, ...]
    lines: tuple[str, ...]


@dataclass(frozen=True)
class ProfileFindings:
    """The public attributes of a Profile, and the lines of its report."""

    values: dict[str, dict[str, float]]
    lines: tuple[str, ...]
    first_nonfinite: str | None
    first_divergent: str | None
    failed: str | None
    no_gradient: tuple[str, ...]
    memory: dict[str, int]


Findings = DiffFindings | ProfileFindings
