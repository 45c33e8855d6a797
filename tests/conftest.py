import fcntl
import os
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.commands import USER_DIR, run

os.environ["OMP_NUM_THREADS"] = "1"  # tiny models are faster without threads
os.environ["HF_HUB_OFFLINE"] = "1"

SLOW_FILES = {
    "test_mixing.py",
    "test_recipes.py",
    "test_distributed.py",
    "test_training.py",
    "test_player_waits.py",
}


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(autouse=True)
def int8_in_every_layer(monkeypatch):
    """A tiny model's layers are so small that they would all stay in fp32."""
    monkeypatch.setattr("kibitz.core.precision._FEWEST_INT8_WEIGHTS", 0)


@pytest.fixture(scope="session", autouse=True)
def preloaded():
    import tests.preloaded  # noqa: F401


def pytest_collection_modifyitems(items):
    """One worker runs the demo at once, while the other takes the files that do not need it.

    Of the rest, the slow files come first, so that neither worker ends long after the other.
    """
    needs_demo = list(dict.fromkeys(item.path for item in items if "demo" in item.fixturenames))
    items.sort(key=lambda item: item.path.name not in SLOW_FILES)
    items.sort(key=lambda item: (item.path not in needs_demo[:1], item.path in needs_demo))


@dataclass
class Demo:
    folder: Path
    printed: str

    @property
    def data(self):
        return self.folder / "data"

    @property
    def checkpoint(self):
        return self.folder / "sotvae" / "checkpoint_last.pt"

    @property
    def stream_checkpoint(self):
        return self.folder / "checkpoints" / "checkpoint_last.pt"

    @property
    def speech_data(self):
        return self.folder / "show-data"

    @property
    def speech_checkpoint(self):
        return self.folder / "show-checkpoints" / "checkpoint_last.pt"

    @property
    def subtitles(self):
        return self.folder / "shows" / "test" / "test-00.srt"

    @property
    def post_data(self):
        return self.folder / "post-data"

    @property
    def post_checkpoint(self):
        return self.folder / "post-checkpoints" / "checkpoint_last.pt"


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """One run of `kibitz demo`, and a So-TVAE trained on its data, which many tests share."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root  # the workers share it too
    folder, printed = root / "demo", root / "demo.txt"
    with (root / "demo.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not printed.exists():
            done = run("kibitz", "demo", "--out", folder, cwd=root, new_interpreter=True)
            sotvae = ("--user-dir", USER_DIR, "--arch", "sotvae_tiny", "--save-dir", "sotvae")
            log = run("fairseq-train", "data", *sotvae, cwd=folder).stdout
            (folder / "sotvae.log").write_text(log)
            printed.write_text(done.stdout)
    return Demo(folder, printed.read_text())


@pytest.fixture(scope="session")
def commenter(demo):
    import kibitz

    return kibitz.load(demo.checkpoint, device="cpu")


@pytest.fixture(scope="session")
def replier(demo):
    import kibitz

    return kibitz.load(demo.post_checkpoint, device="cpu")
