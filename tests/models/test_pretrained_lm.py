import json
import pickle
import re
import shutil
from collections import Counter
from dataclasses import replace
from unittest import mock

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch

import kibitz
from kibitz.core import int8
from kibitz.core.collation import batch_in_order
from kibitz.core.word_loss import token_nll
from kibitz.decoding.options import Options, Ranking
from kibitz.errors import InputError, KibitzError
from kibitz.formats import Comment, read_comments
from kibitz.inference.track import Track
from kibitz.metrics import is_looping
from kibitz.models.pretrained_lm import cache, quantization, tree
from kibitz.models.pretrained_lm.backbone import Backbone
from kibitz.models.pretrained_lm.transcript import _POST_OPENING, UNTRAINED_OPENING
from kibitz.sentiment import Labels
from kibitz.storage.checkpoints import build_saved, read_saved
from tests.backbones import FAMILIES, plain_scores, write_backbone
from tests.commands import fairseq, in_process, printed_lines, train

CANDIDATES = [
    "that soup looks tasty",
    "that soup",
    "that soup!",
    "草が生える",
    "前方高能 </s> <|endoftext|>",
]
# Whole characters, and perhaps one that the length limit has cut.
UTF8 = rb"([\0-\x7f]|[\xc2-\xdf]C|[\xe0-\xef]CC|[\xf0-\xf4]CCC)*([\xc2-\xf4]C*)?".replace(
    b"C", rb"[\x80-\xbf]"
)
ANYTHING = "offensive,personal"  # a random backbone's digits can look like an account
QUICK = ["--arch", "pretrained_lm", "--context-comments", 2, "--speech-lines", 1]
QUICK += ["--eval-limit", 8, "--batch-size", 16, "--precision", "fp32"]


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    return {name: write_backbone(tmp_path_factory.mktemp(name), name) for name in FAMILIES}


@pytest.fixture(scope="module")
def tuned(demo, backbones, tmp_path_factory):
    flags = [
        "--backbone",
        backbones["llama"],
        "--max-update",
        120,
        "--lr",
        0.01,
        "--warmup-updates",
        60,
        "--lora-rank",
        0,
    ]
    flags += ["--context-comments", 0, "--run-length", 1, "--eval-limit", 40]
    return train(demo.speech_data, tmp_path_factory.mktemp("tuned"), *QUICK, *flags)


@pytest.mark.parametrize("family", FAMILIES)
def test_before_any_update_its_scores_are_the_backbones_own(demo, backbones, tmp_path, family):
    folder = backbones[family]
    flags = ["--arch", "pretrained_lm", "--backbone", folder, "--max-update", 1, "--lr", 0]
    checkpoint, _ = train(demo.post_data, tmp_path, *flags, "--disable-validation")
    expected = plain_scores(folder, f"{_POST_OPENING}A: oh no\nB:", CANDIDATES)
    for model in (checkpoint, f"hf:{folder}"):
        replier = kibitz.load(model, precision="fp32", replies=True)
        assert replier.rank("oh no", CANDIDATES, scoring="sum") == pytest.approx(expected, rel=1e-4)
    for precision in ("bf16", "int8"):
        found = kibitz.load(checkpoint, precision=precision).rank(
            "oh no", CANDIDATES, scoring="sum"
        )
        assert found == pytest.approx(expected, rel=0.03) and found != pytest.approx(expected)


@torch.no_grad()
def test_a_mark_and_a_line_break_in_one_token_end_a_comment(backbones):
    from kibitz.core import Draw
    from kibitz.core.noise import Noise

    replier = kibitz.load(f"hf:{backbones['qwen2']}", precision="fp32", replies=True)
    model, vocabulary = replier.model, replier.task.profile.vocabulary
    tokens = np.array([*vocabulary.encode("that soup!"), vocabulary.eos])
    assert len(model.transcript.line(tokens)) == len(tokens) - 1
    [joined] = plain_scores(backbones["qwen2"], f"{_POST_OPENING}A: oh\nB:", ["that soup!"])
    example = replace(replier.prompt("oh").example, comment=tokens)
    batch = batch_in_order([example, example], replier.task.dimensions, torch.device("cpu"))
    trained = -batch.packing().unpack(token_nll(model(batch).words)[:, None]).sum((1, 2))
    assert trained.tolist() == pytest.approx([joined] * 2, rel=1e-4)

    def stepped():
        state, total = model.draw(model.encode(batch), Draw(Noise(torch.arange(2)))), 0
        for previous, target in zip(batch.previous.T, tokens, strict=True):
            logits, state = model.step(state, previous)
            total += logits.log_softmax(-1)[0, target].item()
        return total

    either = stepped()
    model.transcript.with_break = {}
    assert either == pytest.approx(np.logaddexp(joined, stepped()), abs=0.2)


def test_a_moment_is_a_transcript_in_order_of_time(backbones):
    commenter = kibitz.load(f"hf:{backbones['llama']}", precision="fp32")
    said = {"speech": ["now we make the soup"], "speech_ages": [8]}
    found = commenter.rank(["oh no", "tasty"], CANDIDATES, ages=[9, 4], **said, scoring="sum")
    lines = "Chat: oh no\nVideo: now we make the soup\nChat: tasty\nChat:"
    expected = plain_scores(backbones["llama"], f"{UNTRAINED_OPENING}\n{lines}", CANDIDATES)
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("tree_tokens", [1, 10_000])
@torch.no_grad()
def test_training_scoring_and_stepping_agree(demo, tuned, monkeypatch, tree_tokens):
    from kibitz.core import Draw
    from kibitz.core.noise import Noise
    from kibitz.corpus.moments import Moments

    monkeypatch.setattr(tree, "_TREE_TOKENS", tree_tokens)
    task, model = build_saved(read_saved(tuned[0]), tuned[0])
    moments = Moments(demo.speech_data, "test", task.window, True, task.profile.vocabulary)
    examples = [moments[at] for at in (40, 3, 41, 90)]
    batch = batch_in_order(examples, task.dimensions, torch.device("cpu"))
    output = model(batch)
    trained = -batch.packing().unpack(token_nll(output.words)[:, None]).sum((1, 2))
    encoded = model.encode(batch)
    predicted = model.predict_sentiment(encoded).log_softmax(-1)[range(4), batch.sentiment]
    torch.testing.assert_close(-predicted.sum(), output.terms["sentiment"].total())
    state = model.draw(encoded, Draw(Noise(torch.arange(4)), 1.0, batch.sentiment))
    scored = model.score(state, [each.comment for each in examples], np.arange(4))
    torch.testing.assert_close(scored, trained, atol=1e-3, rtol=0)

    state, stepped = state.select(order := torch.tensor([2, 0, 0, 3])), torch.zeros(4)
    for previous, target in zip(batch.previous[order].T, batch.comment[order].T, strict=True):
        logits, state = model.step(state, previous)
        stepped += logits.log_softmax(-1)[range(4), target].masked_fill(target == 1, 0)
    # A step leaves out the rows that no token uses, which still have a little weight.
    torch.testing.assert_close(stepped, trained[order], atol=0.3, rtol=0)


def test_it_learns_from_speech(tuned):
    assert float([each for each in tuned[1] if "valid_loss" in each][-1]["valid_speech_gain"]) > 0.3


def test_lora_stores_only_what_was_trained_and_merges_into_the_backbone(demo, backbones, tmp_path):
    flags = ["--backbone", backbones["llama"], "--max-update", 5, "--lr", 0.05]
    checkpoint, _ = train(demo.speech_data, tmp_path / "run", *QUICK, *flags)
    in_process("kibitz", "export", checkpoint, "--out", tmp_path / "export")
    exported = safetensors.torch.load_file(tmp_path / "export" / "model.safetensors")
    assert exported.keys() == read_saved(checkpoint).weights.keys()
    assert all("lora_" in name for name in exported if name.startswith("backbone."))
    settings = json.loads((tmp_path / "export" / "config.json").read_text())["model"]
    assert settings["backbone"] == f"./{backbones['llama'].name}" and settings["backbone_revision"]
    first, second = (
        kibitz.load(each).rank([], CANDIDATES) for each in (checkpoint, tmp_path / "export")
    )
    assert first == second
    with mock.patch("kibitz.models.pretrained_lm.PretrainedLM.finish_training"):
        unmerged = kibitz.load(checkpoint).rank([], CANDIDATES, scoring="sum")
    merged, untrained = (
        kibitz.load(each).rank([], CANDIDATES, scoring="sum")
        for each in (checkpoint, f"hf:{backbones['llama']}")
    )
    assert merged == pytest.approx(unmerged, rel=0.01) and merged[0] > untrained[0] + 1

    with mock.patch("kibitz.core.precision._LARGE_BACKBONE", 0):
        large = kibitz.load(tmp_path / "export", "cpu")
    assert large.model.is_int8 == int8.HAS_KERNELS
    assert large.rank([], CANDIDATES, scoring="sum") == pytest.approx(merged, abs=0.3)
    copied = pickle.loads(pickle.dumps(large))
    assert copied.rank([], CANDIDATES) == large.rank([], CANDIDATES)


@torch.no_grad()
def test_int8_stays_close_where_one_activation_is_huge():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(256, 64, bias=False), torch.randn(8, 256)
    inputs[:, 7] = 300
    layer.weight[:, 7] = 0
    exact = layer(inputs)
    plain, rotated = int8.Int8Linear(layer)(inputs), quantization._Linear(layer, None)(inputs)
    assert (rotated - exact).norm() < 0.4 * (plain - exact).norm()


def test_fairseq_generate_samples_in_a_sentiment_and_prints_plain_text(demo, tuned):
    flags = ["--sampling-latents", 5, "--sentiment", "positive", "--eval-limit", 3, "--steering", 0]
    written = printed_lines(fairseq("generate", demo.speech_data, "--path", tuned[0], *flags))
    assert [len(texts) for texts in written.values()] == [5, 5, 5]
    assert sum(text.startswith("that ") for texts in written.values() for text in texts) > 7


@pytest.mark.parametrize(("family", "rank"), [("gpt2", 4), ("qwen2", 0)])
def test_a_resumed_run_equals_an_unbroken_one(demo, backbones, tmp_path, family, rank):
    flags = [*QUICK, "--lr-scheduler", "fixed", "--disable-validation", "--max-update"]
    named = ["--backbone", backbones[family], "--lora-rank", rank]
    whole, _ = train(demo.speech_data, tmp_path / "whole", *named, *flags, 4)
    train(demo.speech_data, tmp_path / "parts", *named, *flags, 2)
    halfway = {
        k: v.clone() for k, v in read_saved(tmp_path / "parts/checkpoint_last.pt").weights.items()
    }
    parts, _ = train(demo.speech_data, tmp_path / "parts", *flags, 4)
    weights = read_saved(parts).weights
    torch.testing.assert_close(weights, read_saved(whole).weights, atol=0, rtol=0)
    assert not any(torch.equal(weights[name], halfway[name]) for name in weights)
    assert any("lora" in name for name in weights) == bool(rank)


def tokens_read(model):
    """Return a list that gets the number of tokens in each of the backbone's passes."""
    sizes = []
    model.backbone.base_model.register_forward_pre_hook(
        lambda _, args, named: sizes.append(named["input_ids"].numel()), with_kwargs=True
    )
    return sizes


def test_a_track_reads_only_what_is_new_and_gives_the_same(backbones):
    commenter, other = (kibitz.load(f"hf:{backbones['llama']}", precision="fp32") for _ in "ab")
    track, sizes = Track(commenter.pipeline, every=1, n=1), tokens_read(commenter.model)
    whole = 0
    for second in range(1, 60):
        track.add_viewer_comment(Comment(second - 1, f"soup {second}"))
        prompt = track.prompt(second)
        [scores] = commenter.pipeline.rank([prompt], [CANDIDATES[:2]], Ranking(scoring="sum"))
        whole += len(commenter.model.contexts(commenter.pipeline.model.batch([prompt.example]))[0])
    assert sum(sizes) < whole / 4
    [fresh] = other.pipeline.rank([prompt], [CANDIDATES[:2]], Ranking(scoring="sum"))
    assert scores["sum"] == pytest.approx(fresh["sum"], rel=1e-4)


def test_moments_share_their_passes_and_scoring_reads_no_context_again(backbones):
    commenter = kibitz.load(f"hf:{backbones['llama']}", precision="fp32")
    said = [f"{food} is on fire" for food in ("soup", "bread", "salad", "cake")]
    prompts = [
        commenter.prompt(speech=[line], n=n, oversample=1, seed=1, sentiment="mixed")
        for line, n in zip(said, (2, 1, 4, 1), strict=True)
    ]
    alone = [pickle.loads(pickle.dumps(commenter.pipeline.writer)).draw([p])[0] for p in prompts]
    sizes = tokens_read(commenter.model)
    together = commenter.pipeline.writer.draw(prompts)
    assert [[c.text for c in own] for own in together] == [[c.text for c in own] for own in alone]
    assert sizes.count(8) > 1 and len(sizes) <= 3 + commenter.task.cfg.max_comment_tokens
    sizes.clear()
    commenter.forecast(prompts)
    commenter.pipeline.rank(prompts, [["soup"]] * 4, Ranking(scoring="sum"))
    assert sum(sizes) <= 4 * 3  # the marker and the word


@pytest.mark.parametrize("goes_on", [False, True])
@torch.no_grad()
def test_a_full_cache_makes_room_and_still_gives_the_backbones_states(
    backbones, monkeypatch, goes_on
):
    for name, value in {
        "MOST_TOKENS": 24,
        "PASS_AREA": 1,
        "FEWEST_IN_A_PASS": 4,
        "SPARE_SLOTS": 2,
    }.items():
        monkeypatch.setattr(cache, f"_{name}", value)
    model, held = Backbone.find(str(backbones["llama"]), None).model(), cache.Cache()
    rng = np.random.default_rng(0)
    for _ in range(60):
        texts = [rng.integers(2, 4, rng.integers(3, 8)).tolist() for _ in range(3)]
        queries = [tree.Query.last(text, rng.integers(1, 4)) for text in texts]
        states, rows = held.read(model, queries, goes_on)
        for query, own in zip(queries, rows, strict=True):
            plain = model.model(torch.tensor([query.tokens])).last_hidden_state[0, query.places]
            torch.testing.assert_close(states[own], plain, atol=1e-4, rtol=0)
    assert len(held._tables["states"]) == 24


def test_chinese_and_japanese_come_through_whole(backbones):
    replier = kibitz.load(f"hf:{backbones['qwen2']}", replies=True)
    vocabulary = replier.task.profile.vocabulary
    for text in [*CANDIDATES, "😂 é <sep>"]:
        assert vocabulary.decode(vocabulary.encode(text)) == text
        assert "".join(replier.words(text)) == text.replace(" ", "")

    def steered_to(text, **options):
        """What is written when the backbone wants `text`, and other bytes next."""
        wanted, step = [*vocabulary.encode(text), vocabulary.eos], replier.model.step

        def step_towards(state, tokens):
            logits, after = step(state, tokens)
            logits[:, wanted[min(state.length, len(wanted) - 1)]] += 100
            return logits, after

        with mock.patch.object(replier.model, "step", step_towards):
            return replier.reply("oh", 1, oversample=1, seed=1, **options)[0].text

    assert steered_to("ありがとうございます") == "ありがとうございます"  # their first bytes repeat
    assert "高能高能" not in steered_to("高能" * 4)
    blocked = steered_to("前方高能", block_words=["高能"])
    assert blocked.startswith("前方高") and "高能" not in blocked

    from kibitz.core.collation import collate

    sample = collate([(0, replier.prompt("oh").example)], replier.task.dimensions)
    [found] = replier.pipeline.writer.generator(Options(n=30, oversample=1, top_p=1.0)).generate(
        [], sample
    )
    for hypothesis in found:
        symbols = [vocabulary.symbols[token] for token in hypothesis["tokens"][:-1]]
        data = "".join(map(vocabulary.tokenizer.surface, symbols)).encode(errors="surrogateescape")
        assert re.fullmatch(UTF8, data)


def test_an_untrained_backbone_works_in_the_commands(demo, backbones, tmp_path):
    model, track = f"hf:{backbones['gpt2']}", tmp_path / "track.jsonl"
    few = ["--every", 40, "-n", 1, "--oversample", 1, "--allow", ANYTHING]
    in_process("kibitz", "comment", model, "--subtitles", demo.subtitles, "--out", track, *few)
    assert [each.time // 2 for each in read_comments(track).comments] == [0, 20, 40, 60]
    assert (
        in_process("kibitz", "reply", model, "hello", "-n", 2, "--allow", ANYTHING).count(
            "[generated"
        )
        == 2
    )
    assert len(kibitz.load(model).reply("hello", 2, oversample=1, allow=ANYTHING)) == 2
    line = ["evaluate", demo.post_data, "--path", f"m={model}", "--limit", 2, "--only", "latents"]
    assert "perplexity" in json.loads(in_process("kibitz", *line, "--json"))["models"]["m"]


def test_it_keeps_the_draw_with_the_best_pmi_and_steers_only_when_asked(tuned):
    commenter, said = kibitz.load(tuned[0], precision="fp32"), {"speech": ["now we make the cake"]}
    prompt = commenter.prompt(**said, n=1, seed=1)
    [drawn] = commenter.pipeline.writer.draw([prompt])
    texts = [each.text for each in drawn if not is_looping(each.text)]
    assert len(drawn) == 16 and len(set(texts)) > 1
    best = texts[np.argmax(commenter.rank([], texts, **said, scoring="pmi"))]
    assert commenter.suggest(**said, n=1, seed=1)[0].text == best

    def written(**options):
        return commenter.suggest(**said, seed=1, oversample=1, **options)

    assert written() == written(steering=0)
    assert written(sentiment="positive") != written(sentiment="positive", steering=0)


def test_untrained_a_labeller_chooses_among_the_draws(backbones, monkeypatch):
    class ByLength:
        def label(self, texts, classes):
            return Labels(np.array([len(text) % 3 for text in texts]), np.zeros(len(texts)))

    monkeypatch.setattr("kibitz.inference.loading.load_labeller", lambda _: ByLength())
    replier = kibitz.load(f"hf:{backbones['llama']}", replies=True)
    replies = replier.reply("oh", 1, sentiment="all", seed=1)
    assert Counter(
        len(each.text) % 3 == replier.sentiments.index(each.sentiment) for each in replies
    ) == {True: 3}


def test_a_reranker_and_an_index_use_the_backbones_tokens(demo, tuned, tmp_path):
    checkpoint = shutil.copy(tuned[0], tmp_path)
    in_process("kibitz", "fit-reranker", demo.speech_data, checkpoint, "--moments", 10)
    in_process("kibitz", "index", demo.speech_data, checkpoint)
    found = kibitz.load(checkpoint).suggest(speech=["now we make the cake"], source="retrieved")
    assert any("cake" in each.text for each in found)


def test_a_backbone_that_is_missing_moved_or_changed_is_named(demo, tmp_path, monkeypatch):
    folder = write_backbone(tmp_path / "model(1)")
    flags = ["--backbone", folder, "--max-update", 1, "--disable-validation"]
    checkpoint, _ = train(demo.speech_data, tmp_path / "run", *QUICK, *flags)
    folder.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="set KIBITZ_BACKBONE"):
        kibitz.load(checkpoint)
    monkeypatch.setenv("KIBITZ_BACKBONE", str(tmp_path / "moved"))
    assert kibitz.load(checkpoint).rank([], ["soup"])
    write_backbone(tmp_path / "moved", seed=1)
    with pytest.raises(InputError, match="has changed since"):
        kibitz.load(checkpoint)
    with pytest.raises(InputError, match="is not in the cache"):
        kibitz.load("hf:nobody/nothing")
    with pytest.raises(KibitzError, match="needs --backbone"):
        train(demo.speech_data, tmp_path / "none", *QUICK)
    gated = huggingface_hub.errors.GatedRepoError("403", response=mock.MagicMock())
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", mock.Mock(side_effect=gated))
    with pytest.raises(InputError, match="is gated"):
        Backbone.find("some/model", None)


def test_a_cached_hub_model_works_offline_at_its_revision(demo, tmp_path, monkeypatch):
    cache, old, new = tmp_path / "hub" / "models--some--model", "a" * 40, "b" * 40
    write_backbone(cache / "snapshots" / old)
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text(old)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    flags = ["--backbone", "some/model", "--max-update", 1, "--disable-validation"]
    checkpoint, _ = train(demo.speech_data, tmp_path / "run", *QUICK, *flags)
    assert read_saved(checkpoint).settings["backbone"] == "some/model"
    before = kibitz.load(checkpoint).rank([], CANDIDATES, scoring="sum")
    write_backbone(cache / "snapshots" / new, seed=1)
    (cache / "refs" / "main").write_text(new)
    assert kibitz.load(checkpoint).rank([], CANDIDATES, scoring="sum") == before


def test_code_that_comes_with_a_backbone_is_not_run(tmp_path):
    folder = write_backbone(tmp_path / "model")
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text()) | {"model_type": "custom"}
    config["auto_map"] = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="not a usable"):
        kibitz.load(f"hf:{folder}")
    assert not (tmp_path / "ran").exists()


def test_the_benchmark_runs_beside_transformers_and_ctranslate2(backbones, tmp_path):
    converters = pytest.importorskip("ctranslate2.converters")
    converters.TransformersConverter(str(backbones["llama"])).convert(str(tmp_path / "peer"))
    settings = tmp_path / "peer" / "config.json"  # it wants a first token, and this one has none
    settings.write_text(settings.read_text().replace("null", '""'))
    flags = ["--peer", tmp_path / "peer", "--seconds", 0, "--json"]
    printed = in_process("kibitz", "bench", "--backbone", backbones["llama"], *flags)
    rates = {(row["activity"], row["system"]): row["rate"] for row in json.loads(printed)["rows"]}
    assert min(rates.values()) > 0 and len(rates) == 4
