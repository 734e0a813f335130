"""Inventing a model's inputs, by trying the forms that its signature and configuration suggest.

A try is a recorded run on the meta device, which takes a fraction of a second.
"""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import nn

from fxdraw.capture.call import Call
from fxdraw.capture.failures import ModelFailed
from fxdraw.capture.run.run_model import run_once
from fxdraw.errors import InputError
from fxdraw.graph.model import Program, Tensor
from fxdraw.hub.audio import audio_inputs
from fxdraw.hub.diffusion import diffusion_inputs
from fxdraw.hub.images import image_inputs
from fxdraw.hub.other_inputs import other_inputs
from fxdraw.hub.repair import repairs
from fxdraw.hub.signature import Inputs, Signature
from fxdraw.hub.text import PLACEHOLDERS, decoder_inputs, text_inputs

_MODALITIES = {"image": image_inputs, "audio": audio_inputs}
_MAX_COUNTS, _MAX_REPAIRS = 3, 80
#: A part of the model with less of its parameters than this is not worth a remark.
_NOTABLE_SHARE = 0.01


@dataclass(frozen=True)
class Invented:
    inputs: Inputs
    #: The largest modules of which a run on these inputs uses no parameter.
    unreached: tuple[str, ...] = ()

    @property
    def note(self) -> str:
        unreached = f" They do not reach {', '.join(self.unreached)}." if self.unreached else ""
        return f"The inputs are invented.{unreached}"


class _Progress(NamedTuple):
    """How far a try got. The greater is the better, field by field."""

    works: bool
    weights: int
    ops: int
    #: An error that names None is mostly about an input that is missing.
    lacks_no_input: bool


@dataclass
class _Try:
    #: All but the text, which follows from `features`.
    media: Inputs
    #: How many placeholders each modality has among the tokens.
    features: dict[str, int] = field(default_factory=dict)
    inputs: Inputs = field(default_factory=dict)
    program: Program | None = None
    works: bool = False
    error: str = ""

    @functools.cached_property
    def progress(self) -> _Progress:
        if self.program is None:
            return _Progress(False, -1, 0, False)
        ops = sum(node.op.startswith("call_") for node in self.program.graphs[0].nodes)
        return _Progress(
            self.works, len(_used_weights(self.program)), ops, "None" not in self.error
        )


class _Runner:
    """Tries inputs, and keeps the tries that failed."""

    def __init__(self, model: nn.Module, signature: Signature) -> None:
        self._model, self._signature = model, signature
        self._failed: list[_Try] = []
        self._seen: dict[str, _Try] = {}

    def run(self, attempt: _Try) -> _Try:
        if (key := _description(attempt.inputs)) not in self._seen:
            try:
                program = run_once(Call.of(self._model, (), attempt.inputs), "try")
                self._seen[key] = replace(attempt, program=program, works=True, error="")
            except InputError:  # a required one is missing
                self._seen[key] = _Try({})
            except ModelFailed as failed:
                self._seen[key] = replace(attempt, program=failed.program, error=str(failed))
                self._failed.append(self._seen[key])
        return self._seen[key]

    def repaired(self) -> _Try:
        """Change the inputs that got furthest, again and again, until some work."""
        best, limit = _Try({}), len(self._seen) + _MAX_REPAIRS
        while self._failed and len(self._seen) < limit:
            start = max(reversed(self._failed), key=lambda each: each.progress)
            self._failed = [each for each in self._failed if each is not start]
            assert start.program
            for inputs in repairs(self._signature, start.inputs, start.program, start.error):
                if _description(inputs) in self._seen:
                    continue
                attempt = self.run(replace(start, inputs=inputs))
                best = max(best, attempt, key=lambda each: each.progress)
                if best.works:
                    return best
                if attempt.progress > start.progress:
                    self._failed.insert(0, start)  # its other repairs may be needed after all
                    break
        return best


def _description(value: object) -> str:
    if isinstance(value, Mapping):
        return str({name: _description(each) for name, each in value.items()})
    if isinstance(value, list):
        return str(list(map(_description, value)))
    return f"{value.shape} {value.dtype}" if isinstance(value, torch.Tensor) else repr(value)


def invent_inputs(model: nn.Module, image_settings: Mapping[str, Any]) -> Invented:
    """Invent inputs for every modality that works, or else return those that got furthest.

    Raises:
        InputError: Nothing is known of what the model takes.
    """
    signature = Signature(model, image_settings)
    runner = _Runner(model, signature)
    if isinstance(signature.config, Mapping):
        best = _best(runner.run(_Try({}, inputs=each)) for each in diffusion_inputs(signature))
    else:
        best = _for_transformers(runner, signature)
    best = best if best.works else max(best, runner.repaired(), key=lambda each: each.progress)
    if not best.inputs:
        names = signature.required or signature.parameters[:1]
        if not names:
            raise InputError("it has no forward pass of its own. Draw one of its submodules.")
        wanted = " ".join(f"--input {name}=SHAPE" for name in names)
        raise InputError(f"fxdraw cannot make up its inputs. Give {wanted}.")
    reached = best.program if best.works else None
    return Invented(best.inputs, tuple(_unreached(model, reached)) if reached else ())


def _best(tries: Iterable[_Try]) -> _Try:
    """Return the first try that works, or else the one that got furthest."""
    best = _Try({})
    for each in tries:
        if each.progress > best.progress or not best.inputs:
            best = each
        if best.works:
            break
    return best


def _for_transformers(runner: _Runner, signature: Signature) -> _Try:
    """Add each modality to the ones that worked before it."""
    best = _Try({})
    for modality, forms in _MODALITIES.items():
        base = best if best.works else _Try({})
        found = _best(
            attempt
            for form in forms(signature)
            for attempt in _with_placeholders(runner, signature, base, modality, form)
        )
        best = max(best, found, key=lambda each: each.progress)
    if best.works:
        return best
    text_alone = _best(_completed(runner, signature, _Try({})))
    return max(best, text_alone, key=lambda each: (each.progress, bool(each.inputs)))


def _with_placeholders(
    runner: _Runner, signature: Signature, base: _Try, modality: str, form: Inputs
) -> Iterator[_Try]:
    """Try one placeholder token, then the counts that this try's shapes suggest."""
    has_placeholders = signature.setting(PLACEHOLDERS[modality])
    features = {**base.features, modality: 1} if has_placeholders else base.features
    first = _best(_completed(runner, signature, _Try(base.media | form, features)))
    yield first
    if has_placeholders and first.program and "input_ids" in first.inputs:
        width = signature.setting("hidden_size", within="text_config")
        length = first.inputs["input_ids"].shape[1]
        counts = (count for count in _last_counts(first.program, width) if count not in (1, length))
        for count in list(dict.fromkeys(counts))[:_MAX_COUNTS]:
            yield from _completed(
                runner, signature, _Try(first.media, {**features, modality: count})
            )


def _last_counts(program: Program, width: int) -> Iterator[int]:
    """Count the vectors of the text's width in each result, last result first."""
    for node in reversed(program.graphs[0].nodes):
        for result in node.results:
            shape = result.value.shape if isinstance(result.value, Tensor) else None
            if shape and shape[-1] == width and not node.holds:
                yield math.prod(map(int, shape[:-1]))


def _completed(runner: _Runner, signature: Signature, start: _Try) -> Iterator[_Try]:
    """Try the media together with text and any other inputs."""
    given = text_inputs(signature, start.features) | start.media
    decoder = decoder_inputs(signature) if given else {}
    for others in other_inputs(signature, given):
        for extra in [decoder, {}] if decoder else [{}]:
            attempt = runner.run(_Try(start.media, start.features, given | others | extra))
            yield attempt
            if "use_cache" in signature.parameters and _fails_in_a_cache(attempt):
                yield runner.run(replace(attempt, inputs=attempt.inputs | {"use_cache": False}))


def _fails_in_a_cache(attempt: _Try) -> bool:
    stack = attempt.program.graphs[0].nodes[-1].stack if attempt.program and attempt.error else ()
    return "cache" in " ".join([attempt.error, *(site.source.code for site in stack)]).lower()


def _used_weights(program: Program) -> set[str]:
    nodes = [node for graph in program.graphs for node in graph.nodes]
    weights = [weight for node in nodes for weight in (*node.weights, node.holds) if weight]
    return {name for weight in weights for name in (weight.path, weight.key)}


def _unreached(model: nn.Module, program: Program) -> Iterator[str]:
    """Yield the large unused modules. Skip those in lists, which may be idle experts."""
    paths, named = _used_weights(program), list(model.named_parameters(remove_duplicate=False))
    used = {id(weight) for path, weight in named if path in paths}
    sizes: collections.Counter[str] = collections.Counter()
    reached = {""}
    for path, weight in named:
        steps = path.split(".")[:-1]
        owners = [".".join(steps[:end]) for end in range(len(steps) + 1)]
        sizes.update(dict.fromkeys(owners, weight.numel()))
        if id(weight) in used:
            reached.update(owners)
    for path, size in sizes.items():
        is_outermost = path not in reached and path.rpartition(".")[0] in reached
        is_in_list = any(step.isdecimal() for step in path.split("."))
        is_replaced = path.endswith(".original_module")  # by an adapter's own copy
        if is_outermost and not (is_in_list or is_replaced) and size >= _NOTABLE_SHARE * sizes[""]:
            yield path
