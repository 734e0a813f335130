"""How many well-known architectures draw with capture="run".

    python -m tests.benchmarks.sweep transformers|diffusers|timm|torchvision [NAME...]

It needs diffusers and timm, and a system that can fork. Models have random weights, and all but
torchvision's detectors are on the meta device. Inputs are invented as for `fxdraw draw hf://...`.
"""

import collections
import multiprocessing
import os
import signal
import sys
import time
import warnings

import torch

import fxdraw
from fxdraw.errors import one_line
from fxdraw.hub import models
from fxdraw.hub.inputs import invent_inputs

SECONDS_EACH = 150
FEW_LAYERS = 4


def transformers_names():
    from transformers.models.auto.modeling_auto import MODEL_MAPPING_NAMES

    return list(MODEL_MAPPING_NAMES)


def with_few_layers(config):
    for part in models.configs_in(config):
        count = vars(part).get("num_hidden_layers")
        # A tower's layers are often picked by their number.
        picks_layers = any("out_" in name or "layer_ind" in name for name in vars(part))
        if isinstance(count, int) and count > FEW_LAYERS and not picks_layers:
            part.num_hidden_layers = FEW_LAYERS
            for name, value in vars(part).items():
                if isinstance(value, list) and len(value) == count:
                    vars(part)[name] = value[:FEW_LAYERS]
    return config


def transformers_models(name):
    """With few layers and then, since that may be what fails, with all."""
    from transformers import AutoConfig

    yield lambda: models.from_config(with_few_layers(AutoConfig.for_model(name)))
    yield lambda: models.from_config(AutoConfig.for_model(name))


def diffusers_names():
    import diffusers

    kinds = [getattr(diffusers, name) for name in diffusers._import_structure["models"]]
    return [
        k.__name__ for k in kinds if isinstance(k, type) and issubclass(k, diffusers.ModelMixin)
    ]


def diffusers_models(name):
    yield lambda: models.from_diffusers_config({"_class_name": name})


def timm_names():
    """The first of each family."""
    import timm

    families = (timm.list_models(module=family, pretrained=True) for family in timm.list_modules())
    return [names[0] for names in families if names]


def timm_models(name):
    """As the hub describes them."""
    import timm
    from transformers import TimmWrapperConfig

    described = timm.get_pretrained_cfg(name).to_dict()
    settings = {"architecture": name.partition(".")[0], "pretrained_cfg": described}
    settings["num_classes"] = described["num_classes"]
    yield lambda: models.from_config(TimmWrapperConfig.from_dict(settings))


def torchvision_names():
    import torchvision

    return torchvision.models.list_models()


def torchvision_models(name):
    import torchvision

    family = torchvision.models.get_model_builder(name).__module__.split(".")[2]
    options = {"weights_backbone": None} if family in ("detection", "segmentation") else {}
    options |= {"quantize": False} if family == "quantization" else {}
    image = torch.rand(1, 3, *[299 if "inception" in name else 224] * 2)
    inputs = {
        "detection": ([torch.rand(3, 320, 320)],),
        "optical_flow": (image, image),
        "video": torch.rand(1, 3, 16, 224, 224),
    }

    def build():
        try:
            with torch.device("cpu" if family == "detection" else "meta"):
                model = torchvision.models.get_model(name, **options)
        except (NotImplementedError, RuntimeError):  # RegNet computes its widths with tensors
            model = torchvision.models.get_model(name, **options).to("meta")
        model.example = inputs.get(family, image)
        return model

    yield build


def outcome_of(build):
    """A word for the tally, and the details."""
    try:
        model = build().eval()
    except Exception as error:
        return "does not build", one_line(error, 100)
    try:
        if hasattr(model, "example"):
            inputs, unreached = (vars(model).pop("example"),), ()
        else:
            invented = invent_inputs(model)
            inputs, unreached = ((), invented.inputs), invented.unreached
        fxdraw.draw(model, *inputs).render("svg")
    except Exception as error:
        return "fails", one_line(error)[:400]
    return ("draws in part", ", ".join(unreached)) if unreached else ("draws", "")


def stop(*_):
    raise SystemExit


def try_one(job):
    library, name = job
    signal.signal(signal.SIGALRM, stop)
    signal.alarm(SECONDS_EACH)
    start, outcomes = time.perf_counter(), []
    try:
        for build in globals()[f"{library}_models"](name):
            outcomes.append(outcome_of(build))
            if outcomes[-1][0].startswith("draws"):
                break
    except SystemExit:
        outcomes.append(("fails", "out of time"))
    signal.alarm(0)
    built = [each for each in outcomes if each[0] != "does not build"]
    return name, *(built or outcomes)[-1], time.perf_counter() - start


if __name__ == "__main__":
    os.environ["HF_HUB_OFFLINE"] = "1"  # some default configurations name a repository
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    library, *names = sys.argv[1:]
    jobs = [(library, name) for name in names or globals()[f"{library}_names"]()]
    tally = collections.Counter()
    with multiprocessing.get_context("fork").Pool(os.cpu_count(), maxtasksperchild=100) as pool:
        for name, outcome, details, seconds in pool.imap_unordered(try_one, jobs):
            tally[outcome] += 1
            print(f"{name} | {outcome} | {seconds:.1f} s | {details}", flush=True)
    built = tally.total() - tally["does not build"]
    drawn = tally["draws"] + tally["draws in part"]
    print(f"{dict(tally)}: {drawn} of {built} that build, {drawn / max(built, 1):.1%}")
