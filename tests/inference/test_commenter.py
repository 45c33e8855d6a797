import os
import shutil

import numpy as np
import pytest
import torch

import kibitz
from kibitz.demo.videos import VERDICTS, write_video
from kibitz.errors import InputError, KibitzError
from kibitz.formats import Comment, read_comments
from kibitz.inference.track import Track
from kibitz.pipeline import Candidate
from tests.commands import in_process, refusal, run

COLOURS = ["red"] * 3 + ["blue"] * 2 + ["yellow"] * 2 + ["green"] * 3
VIEWERS = [Comment(0.1 * i, "otter your red ball rolls by") for i in range(5)]


@pytest.fixture
def video(tmp_path):
    write_video(tmp_path / "video.mp4", COLOURS)
    return tmp_path / "video.mp4"


def test_a_track_follows_the_picture_the_viewers_and_the_sentiment(commenter, video):
    track = commenter.comment(
        VIEWERS, video, every=1, n=1, oversample=1, sentiment="negative", seed=1
    )
    assert [comment.time for comment in track] == list(range(10))
    for comment, colour in list(zip(track, COLOURS, strict=True))[1:]:
        assert comment.text.startswith(f"otter your {colour} ball")
        assert comment.text.endswith(VERDICTS["negative"])
        assert comment.generated and comment.sentiment == "negative"


def test_a_file_of_features_stands_in_for_the_video(demo, commenter, video, tmp_path):
    np.save(tmp_path / "video.npy", commenter.frame_features(video))
    flags = ("--features", tmp_path / "video.npy", "--out", tmp_path / "track.jsonl", "--seed", 1)
    in_process("kibitz", "comment", demo.checkpoint, *flags)
    track = read_comments(tmp_path / "track.jsonl").comments
    assert track == commenter.comment(video=video, seed=1) != []


def test_with_a_video_alone_the_models_own_comments_are_its_context(commenter, video):
    track = commenter.comment(video=video, every=1, n=3, oversample=1, seed=1)
    assert [comment.text.split()[2] for comment in track[::3]] == COLOURS
    assert {comment.sentiment for comment in track} == set(VERDICTS)
    names = [comment.text.split()[0] for comment in track]
    assert set(names[3:12]) <= set(names[:3])


def test_a_model_that_reads_its_own_comments_does_not_stay_on_one_subject(commenter):
    def names_after(first):
        track, contexts, names = Track(commenter.pipeline, n=1, oversample=1, seed=1), [], []
        track.place(track.prompt(0), [Candidate(f"{first} your red ball rolls by")])
        for second in range(2, 54, 2):
            prompt = track.prompt(second)
            [comment] = track.place(prompt, commenter.write([prompt])[0])
            contexts.append(len(prompt.context.texts))
            names.append(comment.text.split()[0])
        assert contexts == (list(range(9)) * 3)[1:]
        return names

    otter, owl = names_after("otter"), names_after("owl")
    assert (otter[:8], owl[:8]) == (["otter"] * 8, ["owl"] * 8)
    assert otter[8:] == owl[8:]


@pytest.mark.parametrize(
    ("options", "viewers", "samples"), [({}, 0, True), ({}, 1, False), ({"beam": 2}, 0, False)]
)
def test_only_a_model_left_to_itself_samples_its_words(commenter, options, viewers, samples):
    track = Track(commenter.pipeline, n=1, **options)
    for comment in VIEWERS[:viewers]:
        track.add_viewer_comment(comment)
    assert (track.prompt(2).options.top_p is not None) == samples


def test_with_comments_alone_a_stray_time_does_not_stretch_the_track(commenter):
    assert [comment.time for comment in commenter.comment(VIEWERS, n=1)] == [2]
    track = commenter.comment([*VIEWERS, Comment(200_000.5, "otter")], every=20, n=1)
    assert [comment.time for comment in track] == [20, 40, 60, 200_020]


def test_a_moment_knows_nothing_of_later_comments(commenter, video):
    later = [Comment(4 + 0.1 * i, "fox your blue ball is great") for i in range(5)]
    before, after = (
        commenter.comment(given, video, n=1, seed=3) for given in (VIEWERS, VIEWERS + later)
    )
    assert after[:3] == before[:3]
    assert after[3].text.startswith("fox") and before[3].text.startswith("otter")


@pytest.mark.parametrize(("options", "count"), [({"density": 90}, 15), ({"n": 2}, 10), ({}, 5)])
def test_flags_set_the_density_of_a_model_that_cannot_predict_it(commenter, video, options, count):
    assert len(commenter.comment(VIEWERS, video, seed=1, **options)) == count


def test_choosing_from_more_draws_gives_a_more_varied_set(commenter):
    def different(oversample):
        asked = {"n": 5, "sentiment": "positive", "oversample": oversample}
        rows = (commenter.suggest(["owl"], seed=seed, **asked) for seed in range(10))
        return sum(len({each.text for each in row}) for row in rows)

    assert different(4) > different(1)


def test_suggestions_repeat_only_with_a_seed(commenter, video):
    frames = commenter.frame_features(video)[:5]
    context = [comment.text for comment in VIEWERS]
    first, again = (
        commenter.suggest(context, frames, n=30, oversample=1, seed=4) for _ in range(2)
    )
    assert first == again != commenter.suggest(context, frames, n=30)
    assert all(each.text.startswith("otter your blue") and each.score < 0 for each in first)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"n": 0}, "must be from 1"),
        ({"top_p": 2}, "--top-p"),
        ({"block_words": "ball"}, "list of words"),
        ({"frames": np.zeros((2, 7))}, "192 features"),
    ],
)
def test_bad_options_are_explained(commenter, options, problem):
    with pytest.raises(KibitzError, match=problem):
        commenter.suggest(["hello"], **options)


def test_the_command_needs_only_the_checkpoint(demo, commenter, video, tmp_path):
    checkpoint = torch.load(demo.checkpoint, weights_only=True)
    checkpoint["cfg"]["task"]["data"] = str(tmp_path / "deleted")
    torch.save(checkpoint, tmp_path / "model.pt")
    (tmp_path / "words.txt").write_text("great\n")
    flags = ("--sentiment", "positive", "-n", 4, "--seed", 2, "--block-words", "words.txt")

    run(
        "kibitz",
        "comment",
        "model.pt",
        "--video",
        video,
        "--out",
        "track.xml",
        *flags,
        cwd=tmp_path,
    )

    options = {"video": video, "sentiment": "positive", "n": 4, "seed": 2}
    track = read_comments(tmp_path / "track.xml").comments
    assert track == commenter.comment(**options, block_words=["great"])
    assert "great" in str(commenter.comment(**options)) and "great" not in str(track)


def test_the_command_never_overwrites_the_viewers_comments(demo, tmp_path):
    mine = shutil.copy(demo.folder / "comments/test/test-00.jsonl", tmp_path)
    assert "would be lost" in refusal(
        "kibitz", "comment", demo.checkpoint, "--comments", mine, "--out", mine
    )


def test_a_checkpoint_runs_no_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Payload()}, tmp_path / "model.pt")
    with pytest.raises(InputError, match="could run code"):
        kibitz.load(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_other_files_are_refused(demo, tmp_path):
    (tmp_path / "cut.pt").write_bytes(demo.checkpoint.read_bytes()[:5000])
    torch.save({"model": {}}, tmp_path / "foreign.pt")
    newer = torch.load(demo.checkpoint, weights_only=True)
    newer["task_state"]["profile"]["format_version"] = 99
    torch.save(newer, tmp_path / "newer.pt")
    problems = {
        "cut": "damaged",
        "foreign": "not a checkpoint of",
        "newer": "upgrade",
        "none": "not a file",
    }
    for name, problem in problems.items():
        with pytest.raises(InputError, match=problem):
            kibitz.load(tmp_path / f"{name}.pt")
