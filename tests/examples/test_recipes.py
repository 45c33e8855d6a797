"""The shell recipes, at tiny size."""

import json
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from PIL import Image

import kibitz
from kibitz.corpus.arrays import Texts
from kibitz.errors import InputError
from tests.benchmark_files import write_cmac, write_livebot, write_videoic
from tests.commands import ROOT, in_process, train, write_rows

BRIEFLY = "--max-update 2 --disable-validation"
VIDEO_BASELINES = {"livebot_s2s", "fusional_rnn", "unified_transformer", "mml_cg"}
VIDEO_BASELINES.add("matching_transformer")


# Bash runs the recipe, and hands each command to the test, which starts it far more quickly.
HAND_OVER = """
exec 3>&1 >"$SCRATCH/printed"
hand_over() { printf '%q ' "$@" >&3; echo >&3; read -r; cat "$SCRATCH/answer"; }
kibitz() { hand_over kibitz "$@"; }
fairseq-train() { hand_over fairseq-train "$@"; }
fairseq-generate() { hand_over fairseq-generate "$@"; }
export -f hand_over kibitz fairseq-train fairseq-generate
exec "$@"
"""


def recipe(name, *arguments, **variables):
    line = ["bash", "-c", HAND_OVER, "bash", ROOT / "examples" / name, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | variables | {"SCRATCH": scratch}
        with subprocess.Popen(line, env=environment, **pipes) as shell:
            for command in shell.stdout:
                Path(scratch, "answer").write_text(in_process(*shlex.split(command)))
                print(file=shell.stdin, flush=True)
        assert shell.returncode == 0
        return Path(scratch, "printed").read_text()


def table(name, source, tmp_path):
    variables = {"SIZE": "_tiny", "TRAIN": BRIEFLY, "EVALUATE": "--json --limit 6"}
    variables["SEEDS"] = "1 2"
    return json.loads(recipe(f"tables/{name}.sh", source, tmp_path / "out", **variables))


def test_livebot(tmp_path):
    report = table("livebot", write_livebot(tmp_path / "src"), tmp_path)
    rows = report["models"]
    assert VIDEO_BASELINES | {"sotvae", "send", "smd", "no_mask"} <= rows.keys()
    assert all(1 <= row["mr"]["value"] <= 16 for row in rows.values())  # 5 true of the file's 20
    assert "control" in rows["send"] and "kl" not in rows["send"] and "control" not in rows["smd"]
    assert any("leaks" in note for note in report["notes"])


def test_videoic(tmp_path):
    rows = table("videoic", write_videoic(tmp_path / "src"), tmp_path)["models"]
    assert rows.keys() == VIDEO_BASELINES | {"sotvae"}
    assert all("mrr" in row for row in rows.values())


def test_cmac(tmp_path):
    rows = table("cmac", write_cmac(tmp_path / "src"), tmp_path)["models"]
    assert rows.keys() == {"sotvae", "cmac_s2s", "cmac_transformer"}
    assert all({"bleu_ref@1", "rouge_l", "cider", "meteor"} <= row.keys() for row in rows.values())


def test_danmaku_gives_sotvae_and_its_ablations_several_seeds(demo, tmp_path):
    report = table("danmaku", demo.folder / "comments", tmp_path)
    assert (
        VIDEO_BASELINES | {"sotvae_plus", "stream_lm", "unified_nucleus"} <= report["models"].keys()
    )
    seeded = {name for name, row in report["models"].items() if "std" in row["context_gain"]}
    assert seeded == {"sotvae", "no_diversity", "no_mask", "no_batch_attention", "no_kl_floor"}


def test_weibo(demo, tmp_path):
    rows = table("weibo", demo.folder / "posts", tmp_path)["models"]
    assert {"sarn", "sarn_search", "vrnn", "cvrnn", "spacefusion", "seq2seq", "mmi"} <= rows.keys()
    assert all(
        {"context_gain", "bleu_ref@4", "average", "extrema", "greedy"} <= row.keys()
        for row in rows.values()
    )
    assert {"kl_discourse", "kl_word"} <= rows["alpha_0"].keys()


def test_cartoons_are_tested_on_new_captions_and_on_new_pictures(tmp_path):
    for number, split in enumerate(("train", "valid", "test")):
        names = [f"{split}{picture}.png" for picture in range(2)]
        rows = [{"images": [x], "comments": [f"{x} {at}" for at in range(40)]} for x in names]
        write_rows(tmp_path / f"src/{split}.jsonl", rows)
        for picture, name in enumerate(names):
            Image.new("L", (8, 8), 40 * (2 * number + picture)).save(tmp_path / "src" / name)
    arguments = tmp_path / "src", tmp_path / "out", "--frame-encoder", "pixels"
    variables = {"SIZE": "_tiny", "TRAIN": BRIEFLY, "EVALUATE": "--json --only latents"}
    printed = recipe("tables/cartoons.sh", *arguments, **variables)
    known, end = json.JSONDecoder().raw_decode(printed)
    for report in (known, json.loads(printed[end:])):
        assert ["frame_gain" in row for row in report["models"].values()] == [True] * 4
    captions = list(Texts(tmp_path / "out/data", "comments"))
    assert len(set(captions)) == len(captions) == 80


@pytest.mark.parametrize(
    ("name", "source", "arch", "task"),
    [("danmaku", "comments", "sotvae_plus", "video"), ("replies", "posts", "sarn", "post")],
)
def test_the_main_recipes_prepare_then_train(demo, tmp_path, name, source, arch, task):
    variables = {"ARCH": f"{arch}_tiny", "TRAIN": BRIEFLY}
    recipe(f"{name}/run.sh", demo.folder / source, tmp_path, "--classes", 5, **variables)
    profile = kibitz.load(tmp_path / "checkpoints/checkpoint_last.pt").task.profile
    assert (profile.task, len(profile.sentiments)) == (f"{task}_commenting", 5)


def test_the_chat_recipe_adds_a_reranker_and_an_index_and_resumes_its_architecture(demo, tmp_path):
    for name in ("train/train-00", "train/train-01", "valid/valid-00"):
        write_rows(tmp_path / f"src/{name}.jsonl", [])
        shutil.copy(demo.folder / f"comments/{name}.jsonl", tmp_path / f"src/{name}.jsonl")
    arguments = ("twitch/run.sh", tmp_path / "src", tmp_path)
    recipe(*arguments, ARCH="stream_lm_tiny", TRAIN=BRIEFLY, RERANK="no")
    recipe(*arguments, TRAIN="--max-update 3 --disable-validation")
    model = kibitz.load(tmp_path / "checkpoints/checkpoint_last.pt")
    assert model.task.profile.vocabulary.tokenizer.name == "chat"
    assert model.pipeline.reranker and model.pipeline.retriever

    (tmp_path / "src/train/train-01.jsonl").unlink()
    for script in ("twitch/run.sh", "tables/danmaku.sh"):
        line = [ROOT / "examples" / script, *arguments[1:]]
        done = subprocess.run(line, capture_output=True, text=True)
        assert done.returncode == 1 and "was prepared from other files" in done.stderr


def test_mixing(demo, tmp_path):
    printed = recipe("mixing/run.sh", demo.data, demo.post_data, tmp_path, *BRIEFLY.split())
    assert [part.count("\nD-") for part in printed.split("== ")[1:]] == [6] * 4


def test_fine_tuning_learns_the_new_videos_in_the_first_models_words(demo, commenter, tmp_path):
    for video in "abcd":
        rows = [{"time": time, "text": "ball ball lovely"} for time in range(60)]
        write_rows(tmp_path / "src" / f"{video}.jsonl", [*rows, {"time": 9, "text": "unheard"}])
    first = shutil.copy(demo.checkpoint, tmp_path)
    recipe("finetune/run.sh", first, tmp_path / "src", tmp_path / "out", LR="0.01")

    tuned = kibitz.load(tmp_path / "out/checkpoints/checkpoint_best.pt")
    assert tuned.task.profile.vocabulary.symbols == commenter.task.profile.vocabulary.symbols
    asked = {"context": ["ball ball lovely"] * 5, "n": 1, "oversample": 1, "seed": 1}
    assert (
        tuned.suggest(**asked)[0].text == "ball ball lovely" != commenter.suggest(**asked)[0].text
    )

    flags = ("--arch", "sotvae_tiny", "--finetune-from-model", first)
    with pytest.raises(InputError, match="prepare it with --like"):
        train(demo.post_data, tmp_path / "other", *flags)
