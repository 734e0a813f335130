"""Inventing a model's inputs, by trying the forms that its signature and configuration suggest.

A try is a recorded run on the meta device, which takes a fraction of a second.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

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
from fxdraw.hub.repair import repaired
from fxdraw.hub.signature import Inputs, Signature
from fxdraw.hub.text import PLACEHOLDERS, decoder_inputs, text_inputs

_MODALITIES = {"image": image_inputs, "audio": audio_inputs}
_MAX_COUNTS, _MAX_REPAIRS = 3, 2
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

    @property
    def progress(self) -> tuple[bool, int]:
        return self.works, len(_used_weights(self.program)) if self.program else -1


def invent_inputs(model: nn.Module) -> Invented:
    """Invent inputs for every modality that works, or else return those that got furthest.

    Raises:
        InputError: Nothing is known of what the model takes.
    """
    signature = Signature(model)
    if isinstance(signature.config, Mapping):
        best = _best(_run(model, _Try({}, inputs=each)) for each in diffusion_inputs(signature))
    else:
        best = _for_transformers(model, signature)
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


def _for_transformers(model: nn.Module, signature: Signature) -> _Try:
    """Add each modality to the ones that worked before it."""
    best = _Try({})
    for modality, forms in _MODALITIES.items():
        base = best if best.works else _Try({})
        found = _best(
            attempt
            for form in forms(signature)
            for attempt in _with_placeholders(model, signature, base, modality, form)
        )
        best = max(best, found, key=lambda each: each.progress)
    if best.works:
        return best
    text_alone = _best(_completed(model, signature, _Try({})))
    return max(best, text_alone, key=lambda each: (each.progress, bool(each.inputs)))


def _with_placeholders(
    model: nn.Module, signature: Signature, base: _Try, modality: str, form: Inputs
) -> Iterator[_Try]:
    """Try one placeholder token, then the counts that this try's shapes suggest."""
    has_placeholders = signature.setting(PLACEHOLDERS[modality])
    features = {**base.features, modality: 1} if has_placeholders else base.features
    first = _best(_completed(model, signature, _Try(base.media | form, features)))
    yield first
    if has_placeholders and first.program and "input_ids" in first.inputs:
        width = signature.setting("hidden_size", within="text_config")
        length = first.inputs["input_ids"].shape[1]
        counts = (count for count in _last_counts(first.program, width) if count not in (1, length))
        for count in list(dict.fromkeys(counts))[:_MAX_COUNTS]:
            yield from _completed(
                model, signature, _Try(first.media, {**features, modality: count})
            )


def _last_counts(program: Program, width: int) -> Iterator[int]:
    """Count the vectors of the text's width in each result, last result first."""
    for node in reversed(program.graphs[0].nodes):
        for result in node.results:
            shape = result.value.shape if isinstance(result.value, Tensor) else None
            if shape and shape[-1] == width and not node.holds:
                yield math.prod(map(int, shape[:-1]))


def _completed(model: nn.Module, signature: Signature, start: _Try) -> Iterator[_Try]:
    """Try the media together with text and any other inputs."""
    given = text_inputs(signature, start.features) | start.media
    decoder = decoder_inputs(signature) if given else {}
    for others in other_inputs(signature, given):
        for extra in [decoder, {}] if decoder else [{}]:
            attempt = _run(model, _Try(start.media, start.features, given | others | extra))
            yield attempt
            if "cache" in attempt.error.lower() and "use_cache" in signature.parameters:
                yield _run(model, replace(attempt, inputs=attempt.inputs | {"use_cache": False}))


def _run(model: nn.Module, attempt: _Try, repairs: int = _MAX_REPAIRS) -> _Try:
    try:
        program = run_once(Call.of(model, (), attempt.inputs), "try")
    except InputError:  # a required one is missing
        return _Try({})
    except ModelFailed as failed:
        attempt = replace(attempt, program=failed.program, error=str(failed))
        if repairs and (inputs := repaired(attempt.inputs, failed.program)):
            media = {name: inputs[name] for name in attempt.media}
            again = _run(model, replace(attempt, media=media, inputs=inputs), repairs - 1)
            return max(attempt, again, key=lambda each: each.progress)
        return attempt
    return replace(attempt, program=program, works=True, error="")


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
        if is_outermost and not is_in_list and size >= _NOTABLE_SHARE * sizes[""]:
            yield path
