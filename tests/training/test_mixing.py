"""These tests run our models and fairseq's on each other's data."""

import json

import pytest
import torch

import kibitz
from kibitz.demo.posts import REPLIES
from kibitz.errors import KibitzError
from tests.commands import (
    ROOT,
    TINY_STOCK,
    USER_DIR,
    fairseq,
    log_records,
    printed_lines,
    run,
    train,
)

BRIEFLY = "--max-update 40 --lr 0.01 --batch-size 16 --log-interval 10 --eval-limit 8"


def train_and_generate(data, folder, arch, *flags):
    checkpoint, log = train(data, folder, "--arch", *arch.split(), *BRIEFLY.split())
    losses = [float(r.get("nll_loss", r["loss"])) for r in log if "loss" in r]
    assert losses[-1] < losses[0] - 0.2
    printed = fairseq("generate", data, "--path", checkpoint, "--eval-limit", 6, *flags)
    found = printed_lines(printed)
    assert len(found) == 6
    assert all(text and "<" not in text for row in found.values() for text in row)
    return checkpoint, found


@pytest.fixture(scope="module")
def data_bin(demo, tmp_path_factory):
    """Return the demo's posts after fairseq-preprocess, with a dictionary for each side."""
    folder = tmp_path_factory.mktemp("plain")
    threads = map(json.loads, (demo.folder / "posts" / "posts.jsonl").read_text().splitlines())
    pairs = [(thread["post"], each["text"]) for thread in threads for each in thread["comments"]]
    for split, rows in {"train": pairs, "valid": pairs[::100], "test": pairs[7::100]}.items():
        for side, texts in zip(("post", "reply"), zip(*rows, strict=True), strict=True):
            (folder / f"{split}.{side}").write_text("\n".join(texts) + "\n")
    prefixes = ("--trainpref", "train", "--validpref", "valid", "--testpref", "test")
    run("fairseq-preprocess", "-s", "post", "-t", "reply", *prefixes, cwd=folder)
    return folder / "data-bin"


@pytest.mark.parametrize(
    ("arch", "data"), [("transformer", "data"), ("lstm", "data"), ("lightconv", "post_data")]
)
def test_stock_models_train_and_generate_on_both_tasks(demo, tmp_path, arch, data):
    flags = ("--beam", 3, "--nbest", 2)
    checkpoint, found = train_and_generate(getattr(demo, data), tmp_path, TINY_STOCK[arch], *flags)
    assert {len(set(row)) for row in found.values()} == {2}
    loaded = kibitz.load(checkpoint)
    write = loaded.suggest if data == "data" else loaded.reply
    assert len({each.text for each in write("my noodles", n=4)}) == 4
    assert write("my noodles", top_p=0.9, seed=1) == write("my noodles", top_p=0.9, seed=1)
    with pytest.raises(KibitzError, match="no latents to sample"):
        fairseq("generate", getattr(demo, data), "--path", checkpoint, "--sampling-latents", 5)


@pytest.mark.parametrize("arch", ["vrnn_tiny", "cvrnn_tiny", "spacefusion_tiny", "sarn_tiny"])
def test_the_reply_models_also_train_on_a_videos_comments(demo, tmp_path, arch):
    _, found = train_and_generate(
        demo.data, tmp_path, f"{arch} --warmup-updates 1", "--sampling-latents", 3
    )
    assert {len(row) for row in found.values()} == {3}


@pytest.mark.parametrize(
    "arch",
    [
        "sotvae_tiny --warmup-updates 50",
        "latent_seq2seq --latent-prior mixture --kl-floor 1 "
        f"--base-arch {TINY_STOCK['transformer']}",
        f"latent_seq2seq --latent-prior mixture --kl-floor 1 --base-arch {TINY_STOCK['lstm']}",
    ],
    ids=["sotvae", "transformer", "lstm"],
)
def test_replies_with_a_chosen_sentiment(demo, tmp_path, arch):
    flags = ("--max-update", 150, "--lr", 0.01, "--batch-size", 32, "--disable-validation")
    checkpoint, _ = train(demo.post_data, tmp_path, "--arch", *arch.split(), *flags)
    replies = kibitz.load(checkpoint).reply("we made tacos today", 10, sentiment="all", seed=1)
    openings = {
        name: tuple(form.split("{")[0] for form in forms) for name, forms in REPLIES.items()
    }
    assert sum(each.text.startswith(openings[each.sentiment]) for each in replies) >= 25


# A post has nine equally likely replies, so under log 9 nats can only come from the latent.
# The LSTM is far slower to get there.
@pytest.mark.parametrize(("base", "rate", "nats"), [("transformer", 0.005, 2), ("lstm", 0.03, 6)])
def test_a_gaussian_latent_varies_a_stock_models_replies(data_bin, tmp_path, base, rate, nats):
    flags = f"--base-arch {TINY_STOCK[base]} --latent-dim 8 --max-update 250 --lr {rate}"
    flags += " --disable-validation"
    checkpoint, log = train(
        data_bin, tmp_path, "--arch", "latent_seq2seq", "--batch-size", 32, *flags.split()
    )
    assert float(log[-1]["train_reconstruction"]) < nats
    drawing = ("--sampling-latents", 8, "--beam", 2, "--eval-limit", 6)
    found = printed_lines(fairseq("generate", data_bin, "--path", checkpoint, *drawing))
    assert len(found) == 6
    assert all(len(row) == 8 and len(set(row)) > 1 for row in found.values())


def test_sarn_reads_a_fairseq_preprocess_folder_with_no_other_flag(data_bin, tmp_path):
    checkpoint, _ = train(data_bin, tmp_path, "--arch", "sarn_tiny", "--max-update", 20)
    printed = fairseq("generate", data_bin, "--path", checkpoint, "--sampling-latents", 5)
    for kind, side in (("S", "post"), ("T", "reply")):
        lines = [text for _, [text] in sorted(printed_lines(printed, kind).items())]
        assert lines == (data_bin.parent / f"test.{side}").read_text().splitlines()
    written = {
        word for row in printed_lines(printed).values() for text in row for word in text.split()
    }
    assert written <= set((data_bin.parent / "train.reply").read_text().split())

    posts = data_bin.parent / "test.post"
    flags = ("--path", checkpoint, "--input", posts, "--sampling-latents", 5)
    assert printed_lines(fairseq("interactive", data_bin, *flags)) == printed_lines(printed)


def test_kl_annealing_goes_on_after_a_resume(demo, tmp_path):
    flags = ("--arch", "sarn_tiny", "--kl-warmup-updates", 20, "--log-interval", 1)
    flags += ("--disable-validation",)
    logs = [train(demo.post_data, tmp_path, *flags, "--max-update", end)[1] for end in (3, 6)]
    weights = [float(r["kl_weight"]) for log in logs for r in log if "kl_weight" in r]
    assert weights == pytest.approx([0, 0.05, 0.1, 0.15, 0.2, 0.25])


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("sotvae_tiny", "sentiment labels"),
        ("latent_seq2seq --latent-prior mixture --base-arch lstm", "sentiment labels"),
        ("sarn_tiny --task translation", "leave --task out"),
        ("sarn_tiny --task video_commenting", "not a prepared folder"),
        ("sarn_tiny --criterion cross_entropy", "cannot read this model's output; use elbo"),
        ("spacefusion_tiny --criterion elbo", "use fusion"),
        ("seq2seq_tiny --criterion elbo", "needs a model of Kibitz"),
        ("lstm --criterion elbo --batch-size 8", "needs a model and a task of Kibitz"),
        ("latent_seq2seq --base-arch fconv", "cannot be given a latent"),
        ("fconv --task post_commenting", "its own task"),
        ("lstm_lm --task post_commenting", "not an encoder-decoder"),
    ],
)
def test_a_pairing_that_cannot_work_is_refused_before_training(data_bin, tmp_path, flags, reason):
    with pytest.raises(KibitzError, match=reason):
        train(data_bin, tmp_path, "--arch", *flags.split())
    assert not list(tmp_path.glob("*.pt"))


def test_translation_gives_the_same_loss_with_our_user_dir(data_bin, tmp_path):
    pytest.importorskip("fairseq.data.data_utils_fast", reason="this fairseq cannot batch alone")
    flags = f"--arch {TINY_STOCK['transformer']} --dropout 0.3"
    flags += " --optimizer adam --lr 0.01 --batch-size 16"
    flags += " --max-update 5 --log-interval 1 --log-format json --no-save --num-workers 0"
    runs = [
        run(
            "fairseq-train", data_bin, *flags.split(), *extra, cwd=tmp_path, new_interpreter=True
        ).stdout
        for extra in ((), ("--user-dir", USER_DIR))
    ]
    losses = [[(r["loss"], r["gnorm"]) for r in log_records(log) if "loss" in r] for log in runs]
    assert len(losses[0]) == 5 and losses[0] == losses[1]
    assert "task: TranslationTask" in runs[1]


def test_a_stock_checkpoints_settings_run_no_code(tmp_path):
    stored, path = ROOT / "tests" / "stored" / "version_1", tmp_path / "model.pt"
    checkpoint = torch.load(stored / "seq2seq_tiny.pt", weights_only=True)
    checkpoint["cfg"]["model"].decoder_attention = f"open({str(tmp_path / 'ran')!r}, 'w')"
    torch.save(checkpoint, path)
    for load in (
        kibitz.load,
        lambda path: fairseq("generate", stored / "post-data", "--path", path),
    ):
        with pytest.raises(KibitzError, match="holds code"):
            load(path)
    assert not (tmp_path / "ran").exists()


def test_the_third_partys_model(demo, tmp_path):
    user_dir = ROOT / "examples" / "new_model" / "bag_vae"
    assert len((user_dir / "__init__.py").read_text().splitlines()) < 100
    common = (demo.post_data, "--user-dir", user_dir)
    run("fairseq-train", *common, "--arch", "bag_vae", cwd=tmp_path)
    flags = ("--path", "checkpoints/checkpoint_last.pt", "--sampling-latents", 5)
    found = printed_lines(run("fairseq-generate", *common, *flags, cwd=tmp_path).stdout)
    assert {len(row) for row in found.values()} == {5}
    assert sum(len(set(row)) for row in found.values()) / len(found) > 2

    evaluation = ("evaluate", demo.post_data, "--path", flags[1], "--limit", 8, "--json")
    report = run("kibitz", "--user-dir", user_dir, *evaluation, cwd=tmp_path).stdout
    assert json.loads(report)["metrics"]["kl"]["value"] > 0
