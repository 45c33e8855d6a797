"""What the first release stored computes today what it computed then."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from kibitz.inference.exporting import export_model
from tests.commands import train
from tests.stored.store import ARCHITECTURES, RESUMABLE, computed, generated, labelled

STORED = Path(__file__).parent / "version_1"
THEN = json.loads((STORED / "computed.json").read_text())


def assert_as_then(path, name):
    now, then = computed(path), THEN["models"][name]
    assert now["scores"] == pytest.approx(then["scores"], abs=1e-4)
    assert now["texts"] == then["texts"]


@pytest.mark.parametrize("name", THEN["models"])
def test_a_stored_model_computes_what_it_did(name):
    assert_as_then(STORED / name, name)


@pytest.mark.parametrize("name", ["sotvae.pt", "sarn_tiny.pt"])
def test_so_does_its_export_of_today(name, tmp_path):
    export_model(STORED / name, tmp_path / "out")
    assert_as_then(tmp_path / "out", name)


def test_a_stored_labeller_gives_the_scores_that_it_did():
    assert labelled(STORED / "labeller") == pytest.approx(THEN["labeller"])


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_fairseq_generates_from_a_stored_folder_what_it_did(arch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, _ = ARCHITECTURES[arch]
    assert generated(STORED / data, STORED / f"{arch}.pt") == THEN["generated"][arch] != []


@pytest.mark.parametrize("arch", RESUMABLE)
@pytest.mark.parametrize("start", ["resume", "finetune"])
def test_training_goes_on_from_it_with_its_own_choices(arch, start, tmp_path):
    """At a learning rate of 0, the new checkpoint must compute what the old one did."""
    data, sizes = ARCHITECTURES[arch]
    flags = ["--arch", arch, *sizes.split(), "--lr", 0, "--max-update", 4]
    if start == "resume":
        shutil.copy(STORED / f"{arch}.pt", tmp_path / "checkpoint_last.pt")
    else:
        flags += ["--finetune-from-model", STORED / f"{arch}.pt"]
    checkpoint, _ = train(STORED / data, tmp_path, *flags)
    assert torch.load(checkpoint)["task_state"]["profile"]["format_version"] == 2
    assert_as_then(checkpoint, f"{arch}.pt")
