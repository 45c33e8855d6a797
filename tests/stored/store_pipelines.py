"""Stores tiny pipelines with the Kibitz that is imported, and what they write and rank.

`python -m tests.stored.store_pipelines tests/stored/version_2` ran with the second release. The
weights are fitted on the demo's made-up shows and posts alone, and the backbone is random.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from unittest import mock

import huggingface_hub

import kibitz
from kibitz.demo.posts import write_posts
from kibitz.demo.talks import write_shows
from kibitz.formats import Comment
from kibitz.media.speech import Line
from tests.backbones import write_backbone
from tests.stored.store import _BLOCKS, _SARN, _run

BACKBONE, POST = "tests/backbone", "my neighbour made pancakes"
CANDIDATES = ["that soup looks tasty", "that cake is ruined", "I love pancakes", "that soup"]
VIEWERS = [Comment(1, "that cake serves four"), Comment(5.5, "that soup needs salt")]
LINES = [Line(0, "now we make the cake"), Line(4, "oh no the soup is on fire")]
MOMENT = {"ages": [6, 2], "speech": [line.text for line in LINES], "speech_ages": [7, 3]}
# Each model, with the options under which it writes.
_CHOICES = [{"oversample": 1}, {}, {"source": "written"}, {"source": "retrieved"}]
_CHOICES += [{"sentiment": "positive", "source": "retrieved", "block_words": ["tasty"]}]
MODELS = {
    "shows/checkpoint_last.pt": [*_CHOICES, {"sentiment": "all", "block_words": ["soup"]}],
    "exported": [{}],
    "posts/checkpoint_last.pt": [*_CHOICES, {"source": "written", "search": "post-data"}],
    "unranked/checkpoint_last.pt": [{"source": "written"}, {"source": "both", "n": 9}],
    "tuned/checkpoint_last.pt": [{"oversample": 1}, {}, {"sentiment": "negative"}],
}


def computed(name):
    """Return what a model ranks and writes. Run this in the stored folder."""
    with mock.patch.object(huggingface_hub.constants, "HF_HUB_CACHE", str(Path("hub").resolve())):
        model = kibitz.load(name, device="cpu", precision="fp32")
        choices = [{"n": 3, "seed": 1} | each for each in MODELS[name]]
        if name.startswith("posts"):
            track, scores = [], model.rank(POST, CANDIDATES)
            written = [model.reply(POST, **each) for each in choices]
        else:
            context = [each.text for each in VIEWERS]
            scores = model.rank(context, CANDIDATES, **MOMENT)
            written = [model.suggest(context, **MOMENT, **each) for each in choices]
            track = model.comment(VIEWERS, subtitles=LINES, **choices[-1] | {"n": None})
    return {
        "scores": scores + [each.score for row in written for each in row],
        "texts": [[[x.text, x.sentiment, x.retrieved] for x in row] for row in written],
        "track": [[each.time, each.text, each.retrieved] for each in track],
    }


def store():
    write_shows(Path("source"))
    for path in Path("source").glob("*/*"):
        if path.stem[-2:] > "03":
            path.unlink()
    write_posts(posts := Path("posts.jsonl"))
    posts.write_text("\n".join(posts.read_text().splitlines()[::12]))
    _run("kibitz prepare danmaku source --subtitles source --out data --tokenizer space")
    _run("kibitz prepare posts posts.jsonl --out post-data --tokenizer space")
    cache = Path("hub/models--tests--backbone")
    write_backbone(cache / "snapshots" / ("0" * 40))
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text("0" * 40)

    brief = "--precision fp32 --tensorboard-logdir= --no-save-optimizer-state --disable-validation"
    brief += " --no-epoch-checkpoints --lr 0.02 --warmup-updates 5 --max-update"
    tuned = f"pretrained_lm --backbone {BACKBONE} --lora-rank 2 --context-comments 2 {brief} 8"
    runs = {
        "shows": ("data", f"stream_lm_tiny {_BLOCKS} --embed-dim 16 {brief} 60"),
        "posts": ("post-data", f"sarn_tiny --embed-dim 8 {_SARN} {brief} 60"),
        "unranked": ("data", f"sotvae_tiny --speech {_BLOCKS} --latent-dim 2 {brief} 40"),
        "tuned": ("data", f"{tuned} --max-comment-tokens 8"),
    }
    with mock.patch.object(huggingface_hub.constants, "HF_HUB_CACHE", str(Path("hub").resolve())):
        for name, (data, flags) in runs.items():
            _run(f"train {data} --save-dir {name} --arch {flags}")
            if name in ("shows", "posts"):
                _run(f"kibitz fit-reranker {data} {name}/checkpoint_last.pt --moments 40")
            if name != "tuned":
                _run(f"kibitz index {data} {name}/checkpoint_last.pt")
    _run("kibitz export shows/checkpoint_last.pt --out exported --with-index")
    posts.unlink()
    for folder in ("source", "data"):
        shutil.rmtree(folder)
    rows = (f"{json.dumps(name)}: {json.dumps(computed(name))}" for name in MODELS)
    Path("computed.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    os.chdir(sys.argv[1])
    store()
