"""Stores tiny files of every kind with the Kibitz that is imported, for later releases to open.

When a format version is raised, run `python store.py version_N` with the release before it. The
weights are fitted on the demo's made-up videos and posts alone.
"""

import json
import os
import shutil
import sys
from importlib import import_module
from pathlib import Path
from unittest import mock

import kibitz
from kibitz.demo.posts import write_posts
from kibitz.demo.videos import write_corpus
from kibitz.sentiment import load_labeller

CONTEXT = "fox made pancakes"
CANDIDATES = ["I love pancakes", "fox your red ball is great", "not tacos again"]
_BLOCKS = "--embed-dim 4 --ffn-dim 4 --attention-heads 2 --decoder-layers 1"
_LATENT = f"{_BLOCKS} --predictor-dim 4 --latent-dim 2"
_SARN = "--hidden-dim 3 --attention-dim 2 --latent-dim 2 --mlp-dim 5 --auxiliary-dim 2"
# Each has its data and its flags. fairseq stores a bare architecture's settings in one form, and a
# named size's in another.
ARCHITECTURES = {
    "sotvae": ("post-data", f"{_LATENT} --coattention-layers 1 --batch-attention off --lr 0.01"),
    "sarn_tiny": ("post-data", f"--embed-dim 4 {_SARN}"),
    "seq2seq_tiny": ("post-data", "--encoder-hidden-size 2 --decoder-hidden-size 4"),
    "sotvae_tiny": ("data", f"{_LATENT} --coattention-layers 1"),
    "sotvae_plus_tiny": ("data", _LATENT),
    "mml_cg_tiny": ("data", _BLOCKS),
    "fusional_rnn_tiny": ("data", "--embed-dim 4"),
}
RESUMABLE = ("sotvae", "sarn_tiny")


def computed(path):
    """Return what a stored model gives for one context."""
    model = kibitz.load(path, device="cpu", precision="fp32")
    write = getattr(model, "reply", None) or model.suggest
    return {
        "scores": model.rank(CONTEXT, CANDIDATES),
        "texts": [each.text for each in write(CONTEXT, n=3, oversample=1, seed=1)],
    }


def labelled(folder):
    return load_labeller(str(folder)).label(CANDIDATES, 3).score.tolist()


def generated(data, checkpoint):
    """Return fairseq-generate's sources, targets and hypotheses, for a prepared folder."""
    results = Path("results")
    _run(f"generate {data} --path {checkpoint} --eval-limit 3 --results-path {results}")
    lines = (results / "generate-test.txt").read_text().splitlines()
    shutil.rmtree(results)
    return [line.split("\t")[-1] for line in lines if line.startswith(("S-", "T-", "D-"))]


def _run(line):
    command, *arguments = line.split()
    import_module("kibitz.plugins")
    if command == "kibitz":
        import_module("kibitz.cli.main").app(arguments, standalone_mode=False)
        return
    with mock.patch.object(sys, "argv", [command, *arguments]):
        import_module(f"fairseq_cli.{command}").cli_main()


def _prepare():
    source = Path("source")
    write_corpus(source)
    for path in source.glob("*/*/*"):
        if not path.stem.endswith("-00"):
            path.unlink()
    write_posts(posts := source / "posts.jsonl")
    rows = posts.read_text().splitlines()[::12]
    posts.write_text("\n".join(rows))
    comments = [json.dumps(each) for row in rows for each in json.loads(row)["comments"]]
    (source / "labelled.jsonl").write_text("\n".join(comments))
    frames = "--videos source/videos --frame-encoder pixels"
    _run(f"kibitz prepare danmaku source/comments --out data --tokenizer space {frames}")
    _run("kibitz prepare posts source/posts.jsonl --out post-data --tokenizer space")
    _run("kibitz label --fit source/labelled.jsonl --out labeller")
    shutil.rmtree(source)


def store():
    _prepare()
    for arch, (data, sizes) in ARCHITECTURES.items():
        optimizer = "" if arch in RESUMABLE else "--no-save-optimizer-state"
        brief = "--max-update 3 --precision fp32 --tensorboard-logdir="
        _run(f"train {data} --arch {arch} {sizes} {brief} {optimizer}")
        shutil.move("checkpoints/checkpoint_last.pt", f"{arch}.pt")
        shutil.rmtree("checkpoints")
    _run("kibitz export sotvae_tiny.pt --out exported")
    models = [*(f"{arch}.pt" for arch in ARCHITECTURES), "exported"]
    figures = {
        "models": {name: computed(name) for name in models},
        "labeller": labelled("labeller"),
        "generated": {
            arch: generated(data, f"{arch}.pt") for arch, (data, _) in ARCHITECTURES.items()
        },
    }
    Path("computed.json").write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    store()
