"""Stores tiny models with the Kibitz that is imported, for later releases to open.

When a format version is raised, run `python store.py version_N` with the release before it. The
weights are fitted on made-up posts alone.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import kibitz

POST, CANDIDATES = "w1 w2 w3", ["w1 w4", "w5 w2 w2", "w9"]
_BLOCKS = "--embed-dim 4 --ffn-dim 4 --attention-heads 2 --decoder-layers 1"
_SOTVAE = f"{_BLOCKS} --coattention-layers 1 --predictor-dim 4 --latent-dim 2"
_SARN = (
    "--embed-dim 4 --hidden-dim 3 --attention-dim 2 --latent-dim 2 --mlp-dim 5 --auxiliary-dim 2"
)
# fairseq stores a bare architecture's settings in one form, and a named size's in another.
ARCHITECTURES = {
    "sotvae": f"{_SOTVAE} --batch-attention off --lr 0.01",
    "sotvae_tiny": _SOTVAE,
    "sarn_tiny": _SARN,
    "mml_cg_tiny": _BLOCKS,
    "fusional_rnn_tiny": "--embed-dim 4",
}
RESUMABLE = ("sotvae", "sarn_tiny")


def computed(path):
    """What a stored model gives for one post."""
    model = kibitz.load(path, device="cpu", precision="fp32")
    return {
        "scores": [float(score) for score in model.rank(POST, CANDIDATES)],
        "replies": [each.text for each in model.reply(POST, n=3, oversample=1, seed=1)],
    }


def store():
    rng, user_dir = random.Random(0), Path(kibitz.__file__).parents[2] / "user_dir"

    def text():
        return " ".join(f"w{rng.randrange(10)}" for _ in range(3))

    def run(line):
        subprocess.run(line.split(), check=True, capture_output=True)

    rows = [{"post": text(), "comments": [text() for _ in range(4)]} for _ in range(40)]
    Path("posts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("user_dir").symlink_to(user_dir)  # so that the checkpoints name no path of this machine
    run("kibitz prepare posts posts.jsonl --out data --tokenizer space")
    for arch, sizes in ARCHITECTURES.items():
        optimizer = "" if arch in RESUMABLE else "--no-save-optimizer-state"
        flags = f"--arch {arch} {sizes} --max-update 3 --precision fp32 {optimizer}"
        run(f"fairseq-train data --user-dir user_dir {flags}")
        shutil.move("checkpoints/checkpoint_last.pt", f"{arch}.pt")
        shutil.rmtree("checkpoints")
    run("kibitz export sotvae_tiny.pt --out exported")
    stored = [*(f"{arch}.pt" for arch in ARCHITECTURES), "exported"]
    figures = {name: computed(name) for name in stored}
    Path("computed.json").write_text(json.dumps(figures, indent=1) + "\n")
    for name in ("posts.jsonl", "user_dir"):
        Path(name).unlink()


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    store()
