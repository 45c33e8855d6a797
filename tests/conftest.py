import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.commands import run

os.environ["OMP_NUM_THREADS"] = "1"  # tiny models are faster without threads
os.environ["HF_HUB_OFFLINE"] = "1"


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@dataclass
class Demo:
    folder: Path
    printed: str

    @property
    def data(self):
        return self.folder / "data"

    @property
    def checkpoint(self):
        return self.folder / "checkpoints" / "checkpoint_last.pt"

    @property
    def post_data(self):
        return self.folder / "post-data"

    @property
    def post_checkpoint(self):
        return self.folder / "post-checkpoints" / "checkpoint_last.pt"


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """One run of `kibitz demo`, whose corpus and trained model many tests share."""
    folder = tmp_path_factory.mktemp("demo")
    return Demo(folder, run("kibitz", "demo", "--out", folder, cwd=folder.parent).stdout)


@pytest.fixture(scope="session")
def commenter(demo):
    import kibitz

    return kibitz.load(demo.checkpoint, device="cpu")


@pytest.fixture(scope="session")
def replier(demo):
    import kibitz

    return kibitz.load(demo.post_checkpoint, device="cpu")
