"""fairseq has Hydra compose its whole configuration for each command, which takes a second.

`quick_compose` gives the same result, and does the slow parts once. A command that is run in a new
interpreter still goes the long way.
"""

from argparse import Namespace
from copy import deepcopy
from functools import cache

from fairseq.dataclass.utils import compose, override_module_args
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

_DEFAULTS = frozenset(override_module_args(Namespace())[0])
_parsed = cache(OverridesParser.create().parse_override)
ConfigStore.__deepcopy__ = lambda store, memo: store  # it is only read, and copies what it gives


@cache
def _with_groups(name, groups):
    return compose(name, overrides=list(groups))


def quick_compose(name, overrides, strict):
    """An override picks a group, as `task=translation` does, or sets a value within one."""
    groups = tuple(each for each in overrides if "." not in each.partition("=")[0])
    values = [_parsed(each) for each in overrides if each not in groups and each not in _DEFAULTS]
    config = deepcopy(_with_groups(name, groups))
    ConfigLoaderImpl._apply_overrides_to_config(values, config)
    OmegaConf.set_struct(config, strict)
    return config
