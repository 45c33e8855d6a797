import errno
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
import torch
from typer.testing import CliRunner

import kibitz
from kibitz.cli.main import app
from kibitz.errors import InputError, KibitzError
from kibitz.models.pretrained_lm.backbone import Backbone
from kibitz.storage.checkpoints import read_saved
from kibitz.storage.exporting import export_model
from tests.backbones import write_backbone
from tests.commands import ROOT, TINY_STOCK, in_process, refusal, train

POST = "I made noodles today"
BRIEFLY = ["--max-update", 1, "--disable-validation", "--tensorboard-logdir", ""]
KILLED = """
import os, pathlib, signal, sys
from kibitz.storage import exporting
exporting.model_card = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
exporting.export_model(*map(pathlib.Path, sys.argv[1:]))
"""


@pytest.fixture
def folder(demo, tmp_path):
    export_model(demo.checkpoint, tmp_path / "model")
    return tmp_path / "model"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def edit_config(folder, edit):
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config))


def test_an_export_writes_its_checkpoints_comments_with_no_pickle(
    demo, commenter, folder, monkeypatch
):
    monkeypatch.delattr(torch, "load")
    exported = kibitz.load(folder, device="cpu")
    video, viewers = (
        min((demo.folder / kind / "test").iterdir()) for kind in ("videos", "comments")
    )
    assert exported.comment(viewers, video, seed=1) == commenter.comment(viewers, video, seed=1)
    assert set(contents(folder)) == {
        *("README.md", "config.json", "dict.txt", "model.safetensors", "tokenizer.model")
    }


def test_the_command_exports_a_reply_model_with_its_card(demo, replier, tmp_path):
    arguments = [demo.post_checkpoint, "--out", tmp_path, "--about", "Made-up posts, CC0."]
    assert CliRunner().invoke(app, ["export", *map(str, arguments)]).exit_code == 0
    assert kibitz.load(tmp_path, "cpu").reply(POST, seed=1) == replier.reply(POST, seed=1)
    card = (tmp_path / "README.md").read_text()
    for fact in ("sarn", "is generated", "Made-up posts, CC0.", "| latent_dim |", "| updates |"):
        assert fact in card


@pytest.mark.parametrize(
    "arch",
    [
        f"{TINY_STOCK['transformer']} --share-all-embeddings",
        TINY_STOCK["lightconv"],
        f"latent_seq2seq --base-arch {TINY_STOCK['lstm']} --share-decoder-input-output-embed",
    ],
    ids=lambda arch: arch.split()[0],
)
def test_stock_models_export_with_tied_weights_and_without_paths(demo, tmp_path, arch):
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("1 32\nnoodles" + " 0.5" * 32 + "\n")
    flags = ["--arch", *arch.split(), "--encoder-embed-path", vectors, *BRIEFLY]
    checkpoint, _ = train(demo.post_data, tmp_path / "run", *flags)
    vectors.unlink()
    export_model(checkpoint, out := tmp_path / "model")

    before, after = (kibitz.load(path, "cpu") for path in (checkpoint, out))
    assert after.reply(POST, 2, seed=1) == before.reply(POST, 2, seed=1)
    assert bool(json.loads(contents(out)["config.json"])["tied_weights"]) == ("-all-" in arch)
    for name in ("config.json", "README.md"):
        text = (out / name).read_text()
        assert not any(str(place) in text for place in (tmp_path.parent, Path.cwd()))


def test_mmi_takes_an_exported_reverse_model(demo, tmp_path):
    flags = ["--arch", "seq2seq_tiny", *BRIEFLY]
    forward, _ = train(demo.post_data, tmp_path / "forward", *flags)
    reverse, _ = train(demo.post_data, tmp_path / "reverse", *flags, "--reverse")
    export_model(reverse, tmp_path / "model")
    reply = kibitz.load(forward, "cpu").reply
    assert reply(POST, 2, mmi_model=tmp_path / "model") == reply(POST, 2, mmi_model=reverse)


def test_a_local_folder_is_found_here_and_its_path_does_not_travel(demo, tmp_path, monkeypatch):
    stored = torch.load(ROOT / "tests/stored/version_2/tuned/checkpoint_last.pt")
    backbone = Backbone.find(str(write_backbone(tmp_path / "someone/backbone")), None)
    stored["cfg"]["model"].update(backbone=backbone.name, backbone_revision=backbone.revision)
    stored["task_state"]["profile"]["frame_encoder"] = "/home/someone/resnet"
    torch.save(stored, tmp_path / "model.pt")
    in_process("kibitz", "export", tmp_path / "model.pt", "--out", out := tmp_path / "out")
    assert b"someone" not in b"".join(contents(out).values())
    assert kibitz.load(out).task.profile.frame_encoder == "/home/someone/resnet"

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another machine"))
    with pytest.raises(InputError, match="set KIBITZ_BACKBONE"):
        kibitz.load(out)
    export_model(demo.checkpoint, out, frame_encoder="some/encoder")
    assert read_saved(out).profile.frame_encoder == "some/encoder"


def test_an_export_opens_by_its_hub_name_and_its_card_has_metadata(demo, tmp_path, monkeypatch):
    cache = tmp_path / "hub/models--someone--model"
    export_model(demo.post_checkpoint, snapshot := cache / "snapshots" / ("a" * 40))
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text(snapshot.name)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache.parent))
    by_name, by_path = (
        in_process("kibitz", "reply", model, POST, "--seed", 1)
        for model in ("someone/model", demo.post_checkpoint)
    )
    assert by_name == by_path
    metadata = huggingface_hub.ModelCard.load(snapshot / "README.md").data
    assert (metadata.library_name, metadata.pipeline_tag) == ("kibitz", "text-generation")
    with pytest.raises(InputError, match="someone/other: is not a file or a folder, nor"):
        kibitz.load("someone/other")


def test_a_third_partys_architecture_is_named_with_the_way_to_load_it(folder):
    edit_config(folder, lambda config: config["model"].update(_name="their_vae"))
    line = refusal("kibitz", "reply", folder, POST)
    assert "architecture their_vae" in line and "kibitz --user-dir PLUGIN" in line


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda config: config.update(format_version=99), "format version 99.*upgrade Kibitz"),
        (lambda config: config["model"].update(x="__import__('os').getpid()"), "holds code"),
        (lambda config: config["model"].update(embed_dim=8), "weights that do not fit"),
        (lambda config: config["model"].update(embed_dim="wide"), "cannot build a model"),
        (lambda config: config.pop("inputs"), "is damaged"),
        (lambda config: config.pop("format"), "no config.json from `kibitz export`"),
    ],
)
def test_a_config_that_cannot_be_trusted_is_refused(folder, edit, message):
    edit_config(folder, edit)
    with pytest.raises(KibitzError, match=message):
        kibitz.load(folder)


def test_cut_and_missing_files_are_named(folder):
    (folder / "model.safetensors").write_bytes(contents(folder)["model.safetensors"][:-9])
    with pytest.raises(InputError, match="is damaged"):
        kibitz.load(folder)
    (folder / "dict.txt").unlink()
    with pytest.raises(InputError, match=r"lacks dict\.txt"):
        kibitz.load(folder)


def test_other_files_are_never_replaced(demo, folder):
    shutil.copy(demo.checkpoint, folder)
    with pytest.raises(InputError, match="would be lost"):
        export_model(demo.checkpoint, folder)


def test_an_edited_model_card_is_never_replaced(demo, folder):
    with (folder / "README.md").open("a") as card:
        card.write("We measured it on our own data.")
    with pytest.raises(InputError, match=r"would be lost \(README\.md\)"):
        export_model(demo.checkpoint, folder)


def test_a_file_saved_during_an_export_stays(demo, folder, monkeypatch):
    def card_while_a_user_saves(*_):
        (folder / "notes.txt").write_text("mine")
        return "card"

    earlier = contents(folder)
    monkeypatch.setattr("kibitz.storage.exporting.model_card", card_while_a_user_saves)
    with pytest.raises(InputError, match=r"notes\.txt"):
        export_model(demo.post_checkpoint, folder)
    assert contents(folder) == earlier | {"notes.txt": b"mine"}


def test_an_export_of_the_first_release_is_replaced_and_its_card_kept(demo, tmp_path):
    out = shutil.copytree(ROOT / "tests/stored/version_1/exported", tmp_path / "model")
    card = (out / "README.md").read_text() + "We measured it on our own data."
    (out / "README.md").write_text(card)
    for _ in range(2):
        export_model(demo.post_checkpoint, out)
        assert read_saved(out).profile.task == "post_commenting"
        assert (out / "README.earlier.md").read_text() == card


def test_a_full_disk_leaves_the_earlier_export_whole(demo, folder, monkeypatch):
    def no_space(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    earlier = contents(folder)
    monkeypatch.setattr(Path, "write_text", no_space)
    with pytest.raises(OSError, match=f"No space.*'{folder}'"):
        export_model(demo.post_checkpoint, folder)
    assert contents(folder) == earlier
    assert list(folder.parent.iterdir()) == [folder]


def test_a_kill_leaves_the_earlier_export_whole(demo, folder):
    earlier = contents(folder)
    done = subprocess.run([sys.executable, "-c", KILLED, demo.post_checkpoint, folder])
    assert done.returncode == -signal.SIGKILL
    assert contents(folder) == earlier
    export_model(demo.post_checkpoint, folder)
    assert list(folder.parent.iterdir()) == [folder]
