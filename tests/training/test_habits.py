"""What a user of fairseq does with any checkpoint works with ours."""

import os
import shutil

import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.models import BaseFairseqModel

import kibitz
from kibitz.errors import KibitzError
from kibitz.models.sarn import SARN
from kibitz.storage.checkpoints import read_saved
from tests.commands import ROOT, TINY_STOCK, USER_DIR, run, train

STORED = ROOT / "tests" / "stored" / "version_1"
POST = "my neighbour made pancakes"


def test_from_pretrained_needs_only_the_checkpoint(demo, tmp_path, replier):
    shutil.copy(demo.post_checkpoint, tmp_path / "model.pt")
    [expected] = replier.reply(POST, 1, latent_temperature=0, oversample=1, no_repeat_ngram=0)
    for hub in (
        BaseFairseqModel.from_pretrained(str(tmp_path), latent_temperature=0),
        SARN.from_pretrained(tmp_path / "model.pt", latent_temperature=0),
    ):
        assert hub.sample(POST) == expected.text
        with pytest.raises(KibitzError, match="name a prepared folder"):
            hub.task.load_dataset("test")


def test_from_pretrained_reads_plain_text_with_the_models_tokenizer(demo, commenter):
    hub = BaseFairseqModel.from_pretrained(str(demo.checkpoint.parent), demo.checkpoint.name)
    context = ["fox your red ball is great", "I love it"]
    tokens = hub.encode("<sep>".join(context))
    assert tokens.tolist() == commenter.prompt(context).example.context.tolist()


def test_the_first_releases_checkpoint_opens_without_the_data_that_it_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [model], _, task = checkpoint_utils.load_model_ensemble_and_task([str(STORED / "sarn_tiny.pt")])
    assert isinstance(model, SARN) and task.name == "post_commenting"


@pytest.fixture(scope="module")
def finetuned(demo, tmp_path_factory):
    """A stock model's run with many paths, which is then fine-tuned."""
    folder = tmp_path_factory.mktemp("private")
    (folder / "vectors.txt").write_text("1 32\nnoodles" + " 0.5" * 32 + "\n")
    flags = ["--arch", *TINY_STOCK["lstm"].split(), "--max-update", 1, "--eval-limit", 20]
    flags += ["--encoder-embed-path", folder / "vectors.txt", "--batch-size", 7]
    first, _ = train(demo.post_data, folder / "first", *flags)
    second, log = train(demo.post_data, folder / "second", *flags, "--finetune-from-model", first)
    first.unlink()
    (folder / "vectors.txt").unlink()
    return second, log


def test_a_checkpoint_holds_no_path(demo, finetuned, tmp_path):
    for path in (demo.checkpoint, finetuned[0]):
        for place in (demo.folder.parent, tmp_path.parent, ROOT):
            assert os.fsencode(place) not in path.read_bytes()


def test_validate_needs_no_batch_size_and_gives_the_loss_of_training(demo, finetuned):
    path, log = finetuned
    flags = ("--user-dir", USER_DIR, "--path", path, "--log-format", "json")
    printed = run("fairseq-validate", demo.post_data, *flags).stdout
    expected = next(record["valid_loss"] for record in log if "valid_loss" in record)
    assert f'"valid_loss": "{expected}"' in printed


def test_loading_keeps_every_setting_that_is_not_a_path(demo, tmp_path):
    kept = {"teacher_model": "owner/name", "name_or_path": "owner/name", "pattern": r"\w+/\d"}
    checkpoint = torch.load(demo.checkpoint)
    checkpoint["cfg"]["model"] |= kept | {"lexicon_path": "/gone/words.txt"}
    torch.save(checkpoint, path := tmp_path / "model.pt")
    settings = read_saved(path).settings
    assert settings.items() >= kept.items() and "lexicon_path" not in settings
    assert kibitz.load(path, "cpu").suggest(["I love it"], n=1)
