"""A probe that no model passes by luck: each architecture must learn to read each of its inputs.

A comment has one word of its video's topic (1 of 64, four words each), one word for its second's
picture (1 of 32), and two to six of 200 fillers, in any order. With fewer topics or a fixed order,
a model that cannot read real comments passes too.
"""

import json
import random

import numpy as np
import pytest
import torch

import kibitz.plugins  # noqa: F401
from kibitz.core.model import WordLayers
from kibitz.core.recipes import RECIPES
from kibitz.corpus.arrays import RaggedWriter, Texts
from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.preparation import Settings
from kibitz.corpus.profile import Profile
from kibitz.training.video_commenting import VideoCommentingTask
from kibitz.training.word_vectors import init_from_counts
from tests.commands import TINY_STOCK, train, write_rows

TOPICS, PICTURES, SECONDS = 64, 32, 100
READS = 1.0  # nats; knowing the topic is worth at least ln 64 = 4.2, and the picture 3.5

WITH_FRAMES = [
    "sotvae",
    "sotvae_plus",
    "stream_lm",
    "livebot_s2s",
    "fusional_rnn",
    "unified_transformer",
    "mml_cg",
    "cmac_s2s",
    "cmac_transformer",
]
TEXT_ONLY = {"sarn": 100, "vrnn": 150, "cvrnn": 100, "spacefusion": 400, "seq2seq": 250}  # updates
FIRST_RELEASE = (
    "--word-vectors random --first-weights random --output-layer separate --lstm-residual off"
)


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    folder, rng, shown = tmp_path_factory.mktemp("probe"), random.Random(0), []
    for video in range(4 * TOPICS):
        shown.append([rng.randrange(PICTURES) for _ in range(SECONDS)])
        rows = []
        for second, picture in enumerate(shown[-1]):
            words = [f"topic{video % TOPICS}x{rng.randrange(4)}", f"picture{picture}"]
            words += [f"filler{rng.randrange(200)}" for _ in range(rng.randint(2, 6))]
            rng.shuffle(words)
            sentiment = rng.choice(["negative", "neutral", "positive"])
            rows.append({"time": second, "text": " ".join(words), "sentiment": sentiment})
        split = "train" if video < 3 * TOPICS else "valid" if video < 4 * TOPICS - 4 else "test"
        write_rows(folder / "src" / split / f"{video:03}.jsonl", rows)
    data = folder / "data"
    prepare_danmaku(folder / "src", data, Settings("space", 600))

    # Each picture is a random vector, in place of an encoder's features.
    features = np.random.default_rng(0).normal(size=(PICTURES, 32))
    frames = RaggedWriter(data, "frames", np.float16)
    for name in Texts(data, "videos"):
        frames.append(features[shown[int(name[-3:])]], [SECONDS])
    meta = json.loads((data / "meta.json").read_text())
    (data / "meta.json").write_text(json.dumps(meta | {"frame_dim": 32}))
    return data


def gains(probe, folder, flags):
    quick = "--max-update 150 --context-comments 3 --frames 2 --eval-limit 200 --no-save"
    _, log = train(probe, folder, *f"{quick} --arch {flags}".split())
    last = [record for record in log if "valid_loss" in record][-1]
    return float(last["valid_context_gain"]), float(last.get("valid_frame_gain", "nan"))


def test_the_probe_leaves_no_architecture_out():
    tiny = {name.removesuffix("_tiny") for name in RECIPES if name.endswith("_tiny")}
    assert tiny - {"bag_vae"} == {*WITH_FRAMES, *TEXT_ONLY, "matching_transformer"}


@pytest.mark.parametrize("arch", WITH_FRAMES)
def test_it_reads_the_context_and_the_frames(probe, tmp_path, arch):
    longer = " --max-update 300" * (arch == "livebot_s2s")  # one attention serves both inputs
    context, frame = gains(probe, tmp_path, f"{arch}_tiny{longer}")
    assert context > READS and frame > READS


@pytest.mark.parametrize(("arch", "updates"), TEXT_ONLY.items())
def test_it_reads_the_context(probe, tmp_path, arch, updates):
    context, _ = gains(probe, tmp_path, f"{arch}_tiny --max-update {updates}")
    assert context > READS


def write_fitted_vectors(probe, file, width):
    """Write the vectors that the other models start from, for --encoder-embed-path."""
    task = VideoCommentingTask({"data": str(probe), "context_comments": 3}, Profile.read(probe))
    symbols = task.target_dictionary.symbols
    torch.manual_seed(0)
    embedding = torch.nn.Embedding(len(symbols), width)
    init_from_counts(WordLayers(embedding), task.examples("train", True))
    rows = zip(symbols, torch.nn.functional.normalize(embedding.weight).tolist(), strict=True)
    lines = (" ".join(map(str, [symbol, *vector])) for symbol, vector in rows)
    file.write_text("\n".join([f"{len(symbols)} {width}", *lines]))
    return file


def test_a_stock_model_with_a_latent_reads_the_context(probe, tmp_path):
    """From random vectors it reads nothing for hundreds of updates, and luck decides how many."""
    vectors = write_fitted_vectors(probe, tmp_path / "vectors.txt", 32)
    flags = f"--encoder-embed-path {vectors} --share-all-embeddings --lr 0.004 --batch-size 32"
    flags += f" --max-update 400 --base-arch {TINY_STOCK['transformer']}"
    context, _ = gains(probe, tmp_path, f"latent_seq2seq {flags}")
    assert context > READS


def test_the_matching_transformer_reads_each_input(probe, tmp_path):
    """Either input tells a comment from its one decoy, which is worth only ln 2 = 0.69 nats.

    So the model is given one input at a time.
    """
    context, _ = gains(probe, tmp_path / "text", "matching_transformer_tiny --frames 0")
    _, frame = gains(probe, tmp_path / "frames", "matching_transformer_tiny --context-comments 0")
    assert context > READS / 2 and frame > READS / 2


def test_sotvae_with_the_first_releases_choices_fails(probe, tmp_path):
    context, _ = gains(probe, tmp_path, f"sotvae_tiny {FIRST_RELEASE}")
    assert context < READS / 4
