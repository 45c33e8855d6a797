"""What the first release stored computes today what it computed then."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from kibitz.errors import InputError
from kibitz.storage.exporting import export_model
from kibitz.training.command_defaults import defaults_for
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
    data, _ = ARCHITECTURES[arch]
    flags = ["--arch", arch, "--lr", 0, "--max-update", 4]
    if start == "resume":
        shutil.copy(STORED / f"{arch}.pt", tmp_path / "checkpoint_last.pt")
    else:
        flags += ["--finetune-from-model", STORED / f"{arch}.pt"]
    checkpoint, _ = train(STORED / data, tmp_path, *flags)
    assert torch.load(checkpoint)["task_state"]["profile"]["format_version"] == 3
    assert_as_then(checkpoint, f"{arch}.pt")


def test_a_run_with_a_checkpoint_suffix_keeps_its_choices(tmp_path):
    shutil.copy(STORED / "fusional_rnn_tiny.pt", tmp_path / "checkpoint_last-a.pt")
    flags = f"--arch fusional_rnn_tiny --save-dir {tmp_path} --checkpoint-suffix=-a"
    assert defaults_for([str(STORED / "data"), *flags.split()])["output_layer"] == "separate"


@pytest.mark.parametrize("other", ["--output-layer tied", "--lstm-residual on"])
def test_a_choice_that_would_misread_the_weights_is_refused(other, tmp_path):
    flags = f"--arch fusional_rnn_tiny --embed-dim 4 {other} --finetune-from-model".split()
    with pytest.raises(InputError, match=other.split()[0]):
        train(STORED / "data", tmp_path, *flags, STORED / "fusional_rnn_tiny.pt")


def test_a_run_goes_on_by_the_recipe_that_it_began_with(tmp_path):
    checkpoint = torch.load(STORED / "sotvae_tiny.pt")
    checkpoint["cfg"]["optimization"] |= {"lr": [3e-3], "max_update": 4000}
    torch.save(checkpoint, tmp_path / "checkpoint_last.pt")
    resumed = defaults_for([str(STORED / "data"), "--save-dir", str(tmp_path)])
    for flag, first in {"lr": [3e-3], "max_update": 4000, "context_dropout": 0}.items():
        assert resumed[flag] == first
