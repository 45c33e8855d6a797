"""This module keeps every offered module path importable after its code has moved."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "kibitz.fairseq_patches": "kibitz.training.patches",
    "kibitz.formats.posts.names": "kibitz.formats.posts.reply",
    "kibitz.formats.twitch": "kibitz.formats.live_chat",
    "kibitz.layers.draw": "kibitz.core",
    "kibitz.layers.gaussians": "kibitz.core",
    "kibitz.layers.records": "kibitz.core",
    "kibitz.layers.rows": "kibitz.core",
    "kibitz.models.architecture": "kibitz.core",
    "kibitz.models.comment_model": "kibitz.core",
    "kibitz.models.spacefusion": "kibitz.models.baselines.spacefusion",
    "kibitz.vision": "kibitz.media",
}


class MovedModuleFinder:
    """On `sys.meta_path`, this answers the import of an old path with the new module itself."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
