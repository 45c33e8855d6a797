import shutil

import pytest
import torch

import kibitz
from kibitz.errors import KibitzError
from tests.commands import ROOT, TINY_STOCK, fairseq, in_process, printed_lines, refusal, train

STORED = ROOT / "tests" / "stored" / "version_1"
KEEPING = ("--save-interval-updates", 4, "--keep-interval-updates", 3, "--eval-limit", 2)


@pytest.fixture(scope="module")
def run_folder(demo, tmp_path_factory):
    """A run that was resumed, of a model whose settings hold all of the run's flags."""
    folder = tmp_path_factory.mktemp("run")
    flags = ("--arch", *TINY_STOCK["transformer"].split(), "--share-all-embeddings", *KEEPING)
    for updates in (8, 16):
        train(demo.post_data, folder, *flags, "--batch-size", 4, "--max-update", updates)
    return folder


@pytest.mark.parametrize(("flags", "updates"), [((), (8, 12, 16)), (("--last", 2), (12, 16))])
def test_a_runs_latest_checkpoints_are_averaged(demo, run_folder, tmp_path, flags, updates):
    in_process("kibitz", "average", run_folder, "--out", out := tmp_path / "mean.pt", *flags)
    parts = [torch.load(run_folder / f"checkpoint_1_{each}.pt")["model"] for each in updates]
    expected = {name: torch.stack([each[name] for each in parts]).mean(0) for name in parts[0]}
    weights = torch.load(out)["model"]
    torch.testing.assert_close(dict(weights), expected)
    assert not torch.equal(*(each["decoder.embed_tokens.weight"] for each in (weights, parts[-1])))
    assert (
        len({weights[f"{side}coder.embed_tokens.weight"].data_ptr() for side in ("en", "de")}) == 1
    )
    assert (
        len(printed_lines(fairseq("generate", demo.post_data, "--path", out, "--eval-limit", 2)))
        == 2
    )


def test_the_reranker_is_dropped_aloud(demo, tmp_path, caplog):
    shutil.copy(demo.stream_checkpoint, copy := tmp_path / "copy.pt")
    assert kibitz.load(copy, "cpu").pipeline.reranker
    in_process("kibitz", "average", demo.stream_checkpoint, copy, "--out", tmp_path / "mean.pt")
    assert kibitz.load(tmp_path / "mean.pt", "cpu").pipeline.reranker is None
    assert "reranker is left out" in caplog.text


@pytest.mark.parametrize(
    ("edit", "difference"),
    [
        (lambda saved: saved["cfg"]["model"].update(_name="sotvae_small"), "architecture"),
        (lambda saved: saved["cfg"]["model"].update(attention_heads=1), "--attention-heads"),
        (lambda saved: saved["task_state"]["inputs"].update(frames=1), "--frames"),
        (lambda saved: saved["task_state"]["profile"].update(dictionary="a 1\n"), "vocabulary"),
        (lambda saved: saved["model"].popitem(), "the shapes of their weights"),
    ],
)
def test_different_models_are_refused(tmp_path, edit, difference):
    edit(other := torch.load(first := STORED / "sotvae_tiny.pt"))
    torch.save(other, second := tmp_path / "other.pt")
    with pytest.raises(KibitzError, match=f"not the same model .* differ in {difference}"):
        in_process("kibitz", "average", first, second, "--out", tmp_path / "mean.pt")
    assert list(tmp_path.iterdir()) == [second]


def test_too_few_checkpoints_and_overwriting_one_are_refused(run_folder, tmp_path):
    out, last = tmp_path / "mean.pt", run_folder / "checkpoint_1_16.pt"
    assert "--keep-interval-updates" in refusal(
        "kibitz", "average", run_folder, "--last", 4, "--out", out
    )
    assert "two or more" in refusal("kibitz", "average", last, last, "--out", out)
    assert "name a new file" in refusal("kibitz", "average", run_folder, "--out", last)
