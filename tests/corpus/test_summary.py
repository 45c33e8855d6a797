"""`prepare` splits by amount of comments, and its summary says what went badly."""

import numpy as np
import pytest

from kibitz.corpus.arrays import open_array
from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.posts import prepare_posts
from kibitz.corpus.preparation import Settings
from kibitz.corpus.profile import Profile
from kibitz.corpus.splits import UNSPLIT, hold_out
from kibitz.demo.videos import write_video
from kibitz.errors import KibitzError
from tests.commands import in_process, write_rows

SPACE = Settings(tokenizer="space")


def prepared(folder, groups, kind="danmaku", settings=SPACE, **options):
    """Prepare a corpus that has a video or a post for each named list of comments."""
    for name, texts in groups.items():
        timed = [{"time": time, "text": text} for time, text in enumerate(texts)]
        rows = timed if kind == "danmaku" else [{"post": name, "comments": texts}]
        write_rows(folder / "src" / f"{name}.jsonl", rows)
    prepare = prepare_danmaku if kind == "danmaku" else prepare_posts
    return prepare(folder / "src", folder / "data", settings, **options)


@pytest.mark.parametrize("kind", ["danmaku", "posts"])
def test_of_three_files_the_largest_is_trained_on(tmp_path, kind):
    for sizes in ([60, 9, 4], [4, 60, 9], [9, 4, 60]):
        groups = {name: ["x"] * size for name, size in zip("abc", sizes, strict=True)}
        summary = prepared(tmp_path, groups, kind)
        assert list(np.bincount(open_array(tmp_path / "data", "splits"))) == [60, 9, 4]
        assert "are for training" not in str(summary)
    summary = prepared(tmp_path, dict.fromkeys("abc", ["x"] * 5), kind)
    assert "only 33.3% of the comments are for training" in str(summary)


def test_held_out_splits_get_their_share_of_comments_however_uneven_the_videos():
    sizes = np.random.default_rng(0).lognormal(5, 2, 200).astype(int) + 1
    draws = [hold_out(np.full(200, UNSPLIT), sizes, seed) for seed in range(20)]
    for splits in draws:
        assert np.bincount(splits, sizes) / sizes.sum() == pytest.approx(
            [0.9, 0.05, 0.05], abs=0.01
        )
    assert len({splits.tobytes() for splits in draws}) == 20


def test_a_few_stray_comments_are_not_a_whole_split():
    sizes = np.array([3] + [1000] * 10)
    assert list(np.bincount(hold_out(np.full(11, UNSPLIT), sizes, 1), sizes)) == [8000, 1000, 1003]


def test_unknown_tokens_are_counted_on_held_out_text(tmp_path):
    groups = {"train": ["a b"] * 50, "valid": ["a b c"], "test": ["b d e a a"]}
    assert (
        "37.5% of the held-out comments' tokens" in prepared(tmp_path, groups).facts["vocabulary"]
    )


@pytest.mark.parametrize("kind", ["danmaku", "posts"])
def test_the_share_that_training_will_cut_is_reported(tmp_path, kind):
    from kibitz.training.post_commenting import PostCommentingConfig
    from kibitz.training.video_commenting import VideoCommentingConfig

    limit = (
        VideoCommentingConfig if kind == "danmaku" else PostCommentingConfig
    ).max_comment_tokens
    train = ["a " * length for length in (1, 2, limit, limit + 1)]
    fact = prepared(tmp_path, {"train": train, "valid": ["a " * 99]}, kind).facts["length"]
    assert "cut 25.0%" in fact and f"{limit} tokens" in fact


@pytest.mark.parametrize(
    ("text", "tokenizer", "script"),
    [
        ("очень хорошее видео", "jieba", "Cyrillic"),
        ("ตลกมากเลย", "jieba", "Thai"),
        ("この曲は本当にいいね", "jieba", "Hiragana"),
        ("очень хорошее видео", "space", None),
        ("我觉得这个真好看，so good ❤️ (・ω・) 好", "jieba", None),
    ],
)
def test_words_that_jieba_cuts_into_letters_get_a_warning(tmp_path, text, tokenizer, script):
    summary = prepared(tmp_path, {"a": [text] * 20}, settings=Settings(tokenizer=tokenizer))
    advice = [warning for warning in summary.warnings if "--tokenizer spm" in warning]
    assert [script in warning for warning in advice] == ([True] if script else [])


def test_comments_far_past_the_end_of_their_video_get_a_warning(tmp_path):
    for name in ("train", "valid"):
        write_video(tmp_path / "videos" / f"{name}.mp4", ["red"] * 4)
    options = {"videos": tmp_path / "videos", "frame_encoder": "pixels"}
    groups = {"train": ["x"] * 12, "valid": ["x"] * 4, "test": ["x"] * 99}
    assert "past the end" not in str(prepared(tmp_path, groups, **options))
    summary = prepared(tmp_path, groups | {"valid": ["x"] * 40}, **options)
    [warning] = [each for each in summary.warnings if "past the end" in each]
    for fact in ("25, in 1 of 2 videos", "valid lasts 4 s", "up to 39 s", "--time-unit"):
        assert fact in warning


@pytest.mark.parametrize("tokenizer", ["spm", "chat"])
def test_a_vocabulary_size_that_does_not_fit_gives_the_size_that_does(tmp_path, capsys, tokenizer):
    rows = [{"post": f"p{i}", "comment": f"{chr(0x4E00 + i)} emote{i % 12}X"} for i in range(90)]
    source, data = write_rows(tmp_path / "x.jsonl", rows), tmp_path / "data"
    command = "kibitz", "prepare", "posts", source, "--out", data, "--tokenizer", tokenizer
    with pytest.raises(KibitzError, match="raise --vocab-size to") as refused:
        in_process(*command, "--vocab-size", 16)
    least = int(str(refused.value).split()[-1])
    if tokenizer == "spm":  # with more emotes kept whole, `chat` may need fewer letters
        with pytest.raises(KibitzError, match=f"to {least}"):
            in_process(*command, "--vocab-size", least - 1)
    in_process(*command, "--vocab-size", least)
    in_process(*command, "--vocab-size", 10**7)
    filled = len(Profile.read(data).vocabulary)
    assert f"fill only {filled} of --vocab-size 10,000,000" in capsys.readouterr().err
