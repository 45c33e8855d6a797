"""These patches make architectures and recipes hold under fairseq-hydra-train.

That command builds its config before it imports the user dir, and then fills the gaps from plain
defaults, so `sotvae_tiny` would get the paper's size and no recipe. Here the settings that the user
gave go through fairseq-train's own parser instead, so both commands train the same model.
"""

import os
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator, Mapping
from dataclasses import is_dataclass
from functools import wraps
from multiprocessing import process
from pathlib import Path
from typing import Any

from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf, omegaconf_no_object_check
from fairseq.models import ARCH_MODEL_NAME_REGISTRY, ARCH_MODEL_REGISTRY, MODEL_DATACLASS_REGISTRY
from fairseq.registry import REGISTRIES
from fairseq.tasks import TASK_DATACLASS_REGISTRY
from hydra._internal.utils import get_args
from omegaconf import DictConfig, OmegaConf, open_dict

from kibitz.errors import KibitzError
from kibitz.training.command_defaults import DECIDING_FLAGS, defaults_for
from kibitz.training.patches.commands import set_up_process
from kibitz.training.stored_flags import GROUPS


def apply() -> None:
    command: Any = sys.modules.get("fairseq_cli.train")
    if command is None or not Path(sys.argv[0]).stem.endswith(("hydra-train", "hydra_train")):
        return
    add_defaults = command.add_defaults

    @wraps(add_defaults)
    def add_recipe(cfg: DictConfig) -> None:
        os.environ["HYDRA_FULL_ERROR"] = "1"  # or Hydra prints a traceback for a user's mistake
        if complete(cfg, get_args()):
            set_up_process()
        add_defaults(cfg)

    command.add_defaults = add_recipe


def complete(cfg: DictConfig, line: Namespace) -> bool:
    """Fill in `cfg` as fairseq-train would. Return False for a run that does not involve Kibitz."""
    named = _named_settings(line)
    given = dict(_given_settings(cfg, named))
    if not line.config_name:  # fairseq's own YAML then chose these two, and the user did not
        for key in {"criterion._name", "lr_scheduler._name"} - named:
            given.pop(key, None)
    flags = {_flag(key): value for key, value in given.items()}
    argv = [
        f"--{name.replace('_', '-')}={flags[name]}"
        for name in (*DECIDING_FLAGS, "required_batch_size_multiple")
        if flags.get(name) is not None
    ]
    argv.append(str(flags.get("data") or ""))
    if not defaults_for(argv):
        return False
    if flags.get("arch") not in ARCH_MODEL_REGISTRY:
        raise KibitzError(f"model._name must be an architecture, not {flags.get('arch')}")
    if not flags.get("data"):
        raise KibitzError("task.data must name a prepared folder")

    parser = options.get_training_parser()
    args = options.parse_args_and_arch(
        parser, argv, modify_parser=lambda parser: parser.set_defaults(**flags)
    )
    parsed = convert_namespace_to_omegaconf(args)
    offered = {action.dest for action in parser._actions}
    for key in given:
        group, name = key.split(".", 1)
        is_field = isinstance(parsed[group], DictConfig) and name in parsed[group].keys()  # noqa: SIM118
        if _flag(key) not in offered and not is_field and not name.endswith("_name"):
            raise KibitzError(f"{key} is not a setting of this run")
    with open_dict(cfg), omegaconf_no_object_check():
        for group in GROUPS:
            cfg[group] = parsed[group]
    return True


def _named_settings(line: Namespace) -> set[str]:
    """Return each `group.name` that Hydra's command line or its YAML has.

    The YAML is read again, since a worker that fairseq has spawned is outside Hydra.
    """
    keys = (override.partition("=")[0].lstrip("+") for override in line.overrides)
    named = {key if "." in key else f"{key}._name" for key in keys}
    if (folder := line.config_dir or line.config_path) and line.config_name:
        started_in = process.ORIGINAL_DIR  # type: ignore[attr-defined]
        path = Path(started_in, folder, line.config_name.removesuffix(".yaml") + ".yaml")
        written: Any = OmegaConf.to_container(OmegaConf.load(path)) if path.is_file() else {}
        for group, settings in written.items():
            if isinstance(settings, dict):
                named |= {f"{group}.{name}" for name in settings}
    return named


def _flag(key: str) -> str:
    """Return the name that fairseq-train has for `group.name`, or for `group.part.name`."""
    group, name = key.split(".", 1)
    if name == "_name":
        return "arch" if group == "model" else group
    return name.replace(".", "_")


def _given_settings(cfg: DictConfig, named: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Yield the settings that came from the user. fairseq has already added its own defaults."""
    groups: Any = OmegaConf.to_container(cfg, resolve=True, enum_to_str=True)
    for group in GROUPS:
        settings = groups.get(group) or {}
        settings = {"_name": settings} if isinstance(settings, str) else settings
        defaults = _defaults(group, settings.get("_name"))
        is_filled = bool(defaults) and defaults.keys() <= settings.keys()
        for name, value in settings.items():
            key, default = f"{group}.{name}", defaults.get(name)
            is_default = value == default or (isinstance(default, str) and "${" in default)
            if key in named or not (is_filled and is_default):
                yield from _leaves(key, value)


def _defaults(group: str, name: Any) -> Mapping[str, Any]:
    """Return the defaults of the dataclass of a group, if it has one."""
    if group == "model":
        config_class = MODEL_DATACLASS_REGISTRY.get(ARCH_MODEL_NAME_REGISTRY.get(name))
    elif group == "task":
        config_class = TASK_DATACLASS_REGISTRY.get(name)
    elif group in REGISTRIES:
        config_class = REGISTRIES[group]["dataclass_registry"].get(name)
    else:
        config_class = GROUPS[group]
    if not is_dataclass(config_class):
        return {}
    return OmegaConf.to_container(OmegaConf.structured(config_class), enum_to_str=True)  # type: ignore[return-value]


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(f"{key}.{name}", inner)
    else:
        yield key, value
