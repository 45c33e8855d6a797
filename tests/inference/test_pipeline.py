"""These tests propose, rerank and choose, through the commands, on shows with their own names."""

import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from fastapi.testclient import TestClient

import kibitz
from kibitz.bench import live
from kibitz.core.precision import BF16, is_native
from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.preparation import Settings
from kibitz.decoding.options import Ranking
from kibitz.errors import KibitzError
from kibitz.evaluation.reranker_fitting import TrainingSet, fitted, training_set
from kibitz.evaluation.splits import open_split
from kibitz.formats import Comment, read_comments, write_comments
from kibitz.inference.track import Track
from kibitz.metrics.copies import is_copy
from kibitz.pipeline.reranker.features import REACH
from kibitz.serve.app import build_app
from kibitz.serve.guard import Access
from tests.commands import ROOT, in_process, refusal, train

ENDINGS = {
    "negative": ["bores me to tears", "was a real letdown"],
    "neutral": ["comes back later on", "stands over there now"],
    "positive": ["made my whole day", "is simply the best"],
}
SCENES = 30


def show(rng, hero):
    """Each scene has its own prop, and scenes always follow each other in one order."""
    first, comments = rng.randrange(SCENES), []
    for tick in range(240):
        mood, scene = rng.choice(list(ENDINGS)), (first + tick // 10) % SCENES
        text = f"{hero} w{rng.randrange(40)} prop{scene} {rng.choice(ENDINGS[mood])}"
        comments.append(Comment(tick / 2, text, mood))
    return comments


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pipeline"), random.Random(0)
    for number in range(28):
        split = "train" if number < 24 else "valid"
        write_comments(folder / f"src/{split}/{number}.jsonl", show(rng, f"hero{number % 8}"))
    prepare_danmaku(folder / "src", folder / "data", Settings("space"))
    flags = ("--arch", "stream_lm_tiny", "--max-update", 120, "--warmup-updates", 20)
    checkpoint, _ = train(folder / "data", folder / "model", *flags, "--disable-validation")
    (folder / "bare").mkdir()
    shutil.copy(checkpoint, folder / "bare")
    in_process("kibitz", "fit-reranker", folder / "data", checkpoint, "--moments", 250)
    in_process("kibitz", "index", folder / "data", checkpoint)
    return folder


@pytest.fixture(scope="module")
def model(run):
    return kibitz.load(run / "model/checkpoint_last.pt")


@pytest.fixture(scope="module")
def context(run):
    return [each.text for each in read_comments(run / "src/valid/24.jsonl").comments[:47]]


def comments_of(run, split):
    files = (run / "src" / split).iterdir()
    return {each.text: each.sentiment for file in files for each in read_comments(file).comments}


def test_the_reranker_puts_a_true_comment_above_each_thing_that_goes_wrong(model, context):
    hero, _, prop = context[-1].split()[:3]
    later = f"prop{(int(prop[4:]) + 12) % SCENES}"
    true, *wrong = model.rank(
        context,
        [
            f"{hero} w7 {prop} made my whole day",
            f"{hero} w7 {later} made my whole day",
            f"hero5 w7 {prop} made my whole day",
            f"{hero} w7 {prop} made my",
            f"{hero} w7 {prop} made my a real letdown",
            f"{hero} whole day",
        ],
    )
    assert true > max(wrong)


def test_a_first_fit_reads_as_far_back_as_the_reranker_will(run, model):
    """Each show has 240 comments. The model itself reads 10, and that must not limit the fit."""
    split, rng = open_split(run / "data", "train", REACH), np.random.default_rng
    bare = kibitz.load(run / "bare/checkpoint_last.pt")
    first, again = (
        training_set(each.pipeline.model, split, 20, rng(1)).rows for each in (bare, model)
    )
    assert np.array_equal(first, again)


def test_a_model_that_knows_its_training_comments_is_not_trusted_alone():
    """The first feature gives the class away, as such a model's score does. The second is fair."""
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=2000)
    rows = (classes == 0)[:, None] + rng.normal(size=(2000, 2)) * [0.05, 0.5]

    def weight_of_the_fair_feature(leaking_features):
        reranker = fitted(TrainingSet(None, rows, classes, leaking_features), seed=1)
        units = np.maximum([[0.5, 1], [0.5, 0]] @ reranker.hidden + reranker.hidden_bias, 0)
        logits = units @ reranker.output
        return -np.diff(logits[:, 0] - logits[:, 1:].mean(1)).item()

    assert weight_of_the_fair_feature(1) > weight_of_the_fair_feature(0) + 1


def test_what_a_track_remembers_changes_no_score(model, context):
    track = Track(model.pipeline, n=1)
    for second, text in enumerate(context):
        track.add_viewer_comment(Comment(second, text))
    for second in (20, 30, 40):  # each moment has some new candidates, and some of the last one's
        prompt, texts = track.prompt(second), context[second - 15 : second]
        fresh = replace(prompt, example=replace(prompt.example, cache=None))
        remembered, computed = (
            model.pipeline.rank([each], [texts], Ranking())[0]["pmi"] for each in (prompt, fresh)
        )
        assert remembered == pytest.approx(computed, abs=0.05 if is_native(BF16) else 1e-4)
    assert prompt.example.cache.likelihoods


def test_a_score_does_not_depend_on_the_other_candidates(model, context):
    texts = [context[-1], "hero1 w2", "", "未知 words"]
    alone = [model.rank(context, [text])[0] for text in texts]
    assert model.rank(context, texts) == pytest.approx(alone, abs=0.05)
    assert np.isfinite(model.rank([], texts)).all()


def test_the_models_own_scores_and_draws_stay_as_they_were(run, model, context):
    bare = kibitz.load(run / "bare/checkpoint_last.pt")
    assert bare.rank(context, context[:3]) == model.rank(context, context[:3], scoring="pmi")
    assert bare.rank(context, context[:3]) != model.rank(context, context[:3])
    assert bare.suggest(context, oversample=1, seed=1) == model.suggest(
        context, oversample=1, seed=1
    )
    with pytest.raises(KibitzError, match="fit-reranker"):
        bare.rank(context, ["x"], scoring="reranker")
    with pytest.raises(KibitzError, match="kibitz index"):
        bare.suggest(context, source="both")


def test_retrieved_comments_are_training_comments_that_pass_the_filters(run, model, context):
    training = comments_of(run, "train")
    found = model.suggest(context, n=3, sentiment="all", source="retrieved", block_words=["BEST"])
    assert [each.sentiment for each in found] == [name for name in ENDINGS for _ in range(3)]
    for each in found:
        assert each.retrieved and training[each.text] == each.sentiment
        assert "best" not in each.text and not is_copy(each.text, context)
    assert not any(each.retrieved for each in model.suggest(context, source="written"))


def test_an_answer_repeats_no_comment(model, context):
    found = model.suggest(context, n=5, sentiment="positive", source="written", seed=1)
    assert len({each.text for each in found}) == 5


def test_videos_too_short_for_later_decoys_get_no_reranker(run, tmp_path):
    for number in range(4):
        short = show(random.Random(number), "hero1")[:50]
        write_comments(tmp_path / f"src/{number}.jsonl", short)
    prepare_danmaku(tmp_path / "src", tmp_path / "data", Settings("space"))
    checkpoint = run / "bare/checkpoint_last.pt"
    assert "--like" in refusal("kibitz", "fit-reranker", tmp_path / "data", checkpoint)
    like = ("--out", tmp_path / "data", "--like", run / "bare/checkpoint_last.pt")
    in_process("kibitz", "prepare", "danmaku", tmp_path / "src", *like)
    assert "30 seconds" in refusal("kibitz", "fit-reranker", tmp_path / "data", checkpoint)
    assert "kibitz_reranker" not in torch.load(checkpoint)


def test_it_also_finds_what_came_next_though_that_shares_no_word(run, model):
    found = [
        x for x, _ in model.pipeline.retriever.index.find(["prop7"], model.task.profile.vocabulary)
    ]
    assert {text.split()[2] for text in found} == {"prop7", "prop8"}
    assert set(found) <= comments_of(run, "train").keys()


@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_track_marks_what_was_retrieved(run, tmp_path, suffix):
    write_comments(tmp_path / "in.jsonl", read_comments(run / "src/valid/24.jsonl").comments[:20])
    flags = ("--comments", tmp_path / "in.jsonl", "--out", tmp_path / f"out{suffix}", "-n", 1)
    in_process(
        "kibitz", "comment", run / "model/checkpoint_last.pt", *flags, "--source", "retrieved"
    )
    track = read_comments(tmp_path / f"out{suffix}").comments
    assert track and all(each.generated and each.retrieved for each in track)


def test_the_server_marks_them_too(model, context):
    with TestClient(build_app(model, Access(None, local=False))) as client:
        assert client.get("/health").json()["retrieves"]
        body = {"context": context, "source": "retrieved", "n": 2}
        answer = client.post("/v1/comments", json=body).json()["comments"]
    assert [(each["generated"], each["retrieved"]) for each in answer] == [(True, True)] * 2


def test_an_export_holds_viewers_words_only_when_asked(run, model, context, tmp_path):
    in_process("kibitz", "export", run / "model/checkpoint_last.pt", "--out", tmp_path)
    assert not any(b"my whole day" in file.read_bytes() for file in tmp_path.iterdir())
    exported = kibitz.load(tmp_path)
    assert exported.rank(context, context[:3]) == model.rank(context, context[:3])
    assert exported.suggest(context, seed=1) == model.suggest(context, seed=1, source="written")

    in_process(
        "kibitz", "export", run / "model/checkpoint_last.pt", "--out", tmp_path, "--with-index"
    )
    assert "word for word, as real people wrote them" in (tmp_path / "README.md").read_text()
    assert kibitz.load(tmp_path).suggest(context, seed=1) == model.suggest(context, seed=1)


def test_a_table_gives_the_models_own_score_beside_the_rerankers(run, tmp_path):
    flags = (
        "--split",
        "valid",
        "--limit",
        30,
        "--json",
        "--samples",
        tmp_path,
        "--baseline",
        "random",
    )
    path = f"m={run}/model/checkpoint_last.pt"
    report = json.loads(in_process("kibitz", "evaluate", run / "data", "--path", path, *flags))
    row = {name: each["value"] for name, each in report["models"]["m"].items()}
    assert {"mrr_pmi", "stock", "copied"} <= row.keys()
    assert row["mrr"] > 2 * report["baselines"]["random"]["mrr"]["value"]
    assert "moderation:off" in report["signature"]
    assert "scoring=reranker" in report["signature"] and "source=both" in report["signature"]

    files = (tmp_path / "m.jsonl", tmp_path / "random.jsonl", "--real")
    in_process("kibitz", "human", "export", *files, "--scale", "reading", "--out", tmp_path / "s")
    header, *lines = (tmp_path / "s/for-raters/sheet.csv").read_text().splitlines()
    assert len(lines) == 3 * 30
    (tmp_path / "ann.csv").write_text("\n".join([header, *(f"{x[:-1]}Yes,否" for x in lines)]))
    marks = in_process("kibitz", "human", "report", tmp_path / "s", tmp_path / "ann.csv", "--json")
    figures = json.loads(marks)["models"]["random"]
    assert (figures["well formed"]["value"], figures["fitting"]["value"]) == (100, 0)


def said_by_comment(run, checkpoint, tmp_path, caplog):
    """Return the warnings of `kibitz comment`, and whether it retrieved anything."""
    write_comments(tmp_path / "in.jsonl", read_comments(run / "src/valid/24.jsonl").comments[:20])
    caplog.clear()
    flags = ("--comments", tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl", "-n", 5)
    in_process("kibitz", "comment", checkpoint, *flags, "--seed", 1)
    return caplog.messages, any(x.retrieved for x in read_comments(tmp_path / "out.jsonl").comments)


def test_what_still_fits_is_used_and_one_line_says_how_to_mend_the_rest(run, tmp_path, caplog):
    shutil.copytree(run / "model", folder := tmp_path / "model")
    checkpoint, index = folder / "checkpoint_last.pt", folder / "comment-index.safetensors"
    assert said_by_comment(run, checkpoint, tmp_path, caplog) == ([], True)
    train(run / "data", folder, "--arch", "stream_lm_tiny", "--max-update", 121, "--eval-limit", 4)
    for trained_on in (checkpoint, folder / "checkpoint_best.pt"):
        [line], retrieved = said_by_comment(run, trained_on, tmp_path, caplog)
        assert "kibitz fit-reranker" in line and retrieved

    shutil.copy(run / "model/checkpoint_last.pt", folder)
    foreign = (ROOT / "tests/stored/version_2/shows" / index.name).read_bytes()
    for problem, content in {"another model": foreign, "damaged": b"cut", "no index": b""}.items():
        index.write_bytes(content) if content else index.unlink()
        [line], retrieved = said_by_comment(run, checkpoint, tmp_path, caplog)
        assert problem in line and "kibitz index" in line and not retrieved


def test_two_models_of_one_folder_keep_their_own_comments(run, tmp_path):
    public, private = (
        shutil.copy(run / "bare/checkpoint_last.pt", tmp_path / name) for name in ("a.pt", "b.pt")
    )
    texts = ["hero1 has a secret", "hero1 is at ann@example.com", "hero1 is a fucking idiot"]
    write_comments(
        tmp_path / "src/train/1.jsonl", [Comment(*each) for each in enumerate(texts * 9)]
    )
    like = ("--out", tmp_path / "data", "--like", run / "bare/checkpoint_last.pt")
    in_process("kibitz", "prepare", "danmaku", tmp_path / "src", *like)
    in_process("kibitz", "index", tmp_path / "data", private)

    def exported(model):
        in_process("kibitz", "export", model, "--out", tmp_path / "out", "--with-index")
        content = (tmp_path / "out/comment-index.safetensors").read_bytes()
        return [text for text in texts if text.encode() in content]

    with pytest.raises(KibitzError, match="another model; make one with `kibitz index"):
        exported(public)
    in_process("kibitz", "index", run / "data", public)
    assert (exported(public), exported(private)) == ([], texts[:1])

    in_process("kibitz", "index", tmp_path / "data", private, "--allow", "offensive,personal")
    assert exported(private) == texts

    # A third model shares the index of its corpus, and leaves it to the first when it gets another.
    shutil.copytree(run / "model", shared := tmp_path / "shared")
    third = shutil.copy(public, shared / "c.pt")
    in_process("kibitz", "index", tmp_path / "data", third)
    assert (exported(shared / "checkpoint_last.pt"), exported(third)) == ([], texts[:1])
    options = {"context": ["hero1 w1"], "source": "retrieved", "sentiment": "all", "n": 3}
    found = (model := kibitz.load(private)).suggest(**options)
    assert [x.text for x in found] == texts[:1] and found.refused == {"offensive": 1, "personal": 1}
    assert {each.text for each in model.suggest(**options, allow="personal")} == set(texts[:2])


def test_an_index_that_names_no_owner_is_not_exported_from_among_several_models(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/version_2/shows", tmp_path / "run")
    export = ("export", folder / "checkpoint_last.pt", "--out", tmp_path / "out", "--with-index")
    in_process("kibitz", *export)
    shutil.copy(folder / "checkpoint_last.pt", folder / "private.pt")
    with pytest.raises(KibitzError, match="may be for another model"):
        in_process("kibitz", *export)


def test_a_reranker_is_stored_only_on_the_weights_that_it_was_fitted_for(
    run, tmp_path, monkeypatch
):
    checkpoint = shutil.copy(run / "bare/checkpoint_last.pt", tmp_path)

    def fit_while_training(*arguments):
        stored = torch.load(checkpoint)
        next(iter(stored["model"].values())).add_(1)
        torch.save(stored, checkpoint)
        return fitted(*arguments)

    monkeypatch.setattr("kibitz.evaluation.reranker_fitting.fitted", fit_while_training)
    with pytest.raises(KibitzError, match="changed while"):
        in_process("kibitz", "fit-reranker", run / "data", checkpoint, "--moments", 10)
    assert "kibitz_reranker" not in torch.load(checkpoint)
    with pytest.raises(KibitzError, match="is no checkpoint"):
        in_process("kibitz", "fit-reranker", run / "data", "hf:nobody/nothing")


def test_foreign_data_or_a_damaged_reranker_is_named(demo, run, tmp_path):
    checkpoint = shutil.copy(run / "model/checkpoint_last.pt", tmp_path)
    assert "--like" in refusal("kibitz", "index", demo.data, checkpoint)
    stored = torch.load(checkpoint)
    del stored["kibitz_reranker"]["hidden"]
    torch.save(stored, checkpoint)
    with pytest.raises(KibitzError, match="damaged reranker"):
        kibitz.load(checkpoint)


def test_replies_are_retrieved_and_reranked_for_a_model_without_sentiment(demo, tmp_path):
    checkpoint = shutil.copy(demo.post_checkpoint, tmp_path)
    in_process("kibitz", "fit-reranker", demo.post_data, checkpoint, "--moments", 60)
    in_process("kibitz", "index", demo.post_data, checkpoint)
    flags = ("my neighbour made pancakes", "--source", "retrieved", "--sentiment", "positive")
    lines = in_process("kibitz", "reply", checkpoint, *flags, "-n", 2).splitlines()[1:]
    assert len(lines) == 2
    assert all(line.startswith("  [retrieved, positive]") and "pancakes" in line for line in lines)


def test_the_live_benchmark_times_each_source(run, monkeypatch):
    monkeypatch.setattr(live, "_EARLY", 5)
    monkeypatch.setattr(live, "_LATE", 20)
    figures = live.measure_live(run / "model/checkpoint_last.pt", run / "src/valid/24.jsonl", 2)
    assert list(figures["after_two_minutes"]) == ["written", "retrieved", "both"]
    assert figures["after_two_hours"]["p50_ms"] > 0
