"""What the first release stored computes today what it computed then."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from kibitz.inference.exporting import export_model
from tests.commands import fairseq, printed_lines, train
from tests.stored.store import ARCHITECTURES, RESUMABLE, computed

STORED = Path(__file__).parent / "version_1"
THEN = json.loads((STORED / "computed.json").read_text())


def assert_as_then(path, name):
    now = computed(path)
    assert now["scores"] == pytest.approx(THEN[name]["scores"], abs=1e-4)
    assert now["replies"] == THEN[name]["replies"]


@pytest.mark.parametrize("name", THEN)
def test_a_stored_model_computes_what_it_did(name):
    assert_as_then(STORED / name, name)


@pytest.mark.parametrize("name", ["sotvae.pt", "sarn_tiny.pt"])
def test_so_does_its_export_of_today(name, tmp_path):
    export_model(STORED / name, tmp_path / "out")
    assert_as_then(tmp_path / "out", name)


@pytest.mark.parametrize("arch", RESUMABLE)
@pytest.mark.parametrize("start", ["resume", "finetune"])
def test_training_goes_on_from_it_with_its_own_choices(arch, start, tmp_path):
    """At a learning rate of 0, the new checkpoint must compute what the old one did."""
    flags = ["--arch", arch, *ARCHITECTURES[arch].split(), "--lr", 0, "--max-update", 4]
    if start == "resume":
        shutil.copy(STORED / f"{arch}.pt", tmp_path / "checkpoint_last.pt")
    else:
        flags += ["--finetune-from-model", STORED / f"{arch}.pt"]
    checkpoint, _ = train(STORED / "data", tmp_path, *flags)
    assert torch.load(checkpoint)["task_state"]["profile"]["format_version"] == 2
    assert_as_then(checkpoint, f"{arch}.pt")

    def generated(path):
        return printed_lines(fairseq("generate", STORED / "data", "--path", path))

    assert generated(checkpoint) == generated(STORED / f"{arch}.pt") != {}
