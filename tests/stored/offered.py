"""Lists the Python names and the flags that the imported Kibitz offers.

Run `python offered.py > offered.json` with a release. Later ones must keep all that it lists.
"""

import dataclasses
import inspect
import json
import pkgutil
from importlib import import_module

import typer
from fairseq import criterions, models, optim, tasks
from fairseq.optim import lr_scheduler

import kibitz.plugins
from kibitz.cli.main import app

# The README, the docs or the examples name these, and no `__all__` of the first release did.
NAMED = """
kibitz:load kibitz.errors:KibitzError kibitz.options:option kibitz.text.vocabulary:PAD
kibitz.formats.jsonl:read_rows kibitz.fairseq_patches:report_errors_plainly
kibitz.layers.draw:Draw kibitz.layers.gaussians:Gaussian kibitz.layers.rows:Rows
kibitz.layers.records:Batch kibitz.layers.records:Dimensions kibitz.layers.records:Latent
kibitz.layers.records:ModelOutput kibitz.layers.records:WordScores
kibitz.models.architecture:register_architecture kibitz.models.comment_model:CommentModel
kibitz.inference.commenter:Commenter kibitz.inference.replier:Replier
kibitz.inference.suggestion:Options kibitz.inference.suggestion:Suggestion
""".split()  # noqa: SIM905


def describe(name):
    """Return the parameters, in order, of what `module:name` is and of each of its members."""
    return {member: " ".join(each) for member, each in signatures(name).items()}


def signatures(name):
    module, _, attribute = name.partition(":")
    value = getattr(import_module(module), attribute)
    described = {"": _parameters(value)}
    for owner in inspect.getmro(value) if inspect.isclass(value) else ():
        if owner.__module__.startswith("kibitz"):
            members = (each for each in vars(owner) if not each.startswith("_"))
            described |= {each: _parameters(getattr(value, each)) for each in members}
    return described


def _parameters(value):
    if not getattr(value, "__module__", "").startswith("kibitz") or not callable(value):
        return {}
    if inspect.isclass(value) and not inspect.isfunction(value.__init__):
        return {}
    return inspect.signature(value).parameters


def flags():
    """Return the flags of each command, and the settings of each name that fairseq knows."""
    found = {}

    def add(path, command):
        found[path] = sorted(flag for each in command.params for flag in each.opts)
        for name, child in getattr(command, "commands", {}).items():
            add(f"{path} {name}", child)

    add("kibitz", typer.main.get_command(app))
    registries = {
        "--arch": models.ARCH_MODEL_REGISTRY,
        "--task": tasks.TASK_REGISTRY,
        "--criterion": criterions.CRITERION_REGISTRY,
        "--optimizer": optim.OPTIMIZER_REGISTRY,
        "--lr-scheduler": lr_scheduler.LR_SCHEDULER_REGISTRY,
    }
    for flag, registry in registries.items():
        for name, value in registry.items():
            if value.__module__.startswith("kibitz") or name.startswith("seq2seq"):
                config = getattr(value, "__dataclass", None)
                fields = dataclasses.fields(config) if config else ()
                found[f"{flag} {name}"] = [each.name for each in fields]
    return {name: " ".join(each) for name, each in found.items()}


if __name__ == "__main__":
    names = [*NAMED]
    for package in pkgutil.walk_packages(kibitz.__path__, "kibitz."):
        if package.ispkg:
            offered = getattr(import_module(package.name), "__all__", ())
            names += [f"{package.name}:{name}" for name in offered]
    print(
        json.dumps({"names": {name: describe(name) for name in names}, "flags": flags()}, indent=1)
    )
