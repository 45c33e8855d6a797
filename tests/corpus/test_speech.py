import numpy as np
import pytest

from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.moments import Moments, Window
from kibitz.corpus.preparation import Settings
from kibitz.corpus.profile import Profile
from kibitz.errors import InputError, KibitzError
from kibitz.evaluation.splits import open_split
from kibitz.formats import Comment, write_comments
from kibitz.media import read_subtitles

SETTINGS = Settings(tokenizer="space")
NAMES = ("train/a", "train/b", "valid/c")
SAID = {"a": {0.5: "a one", 3.0: "a two", 4.9: "a three", 30: "a late"}, "c": {6.2: "c one"}}


def write_corpus(folder, subtitles=None, comments=".jsonl", suffix=".srt"):
    for name in NAMES:
        rows = [Comment(second + 0.5, f"word{second}", "neutral") for second in range(10)]
        write_comments(folder / f"{name}{comments}", rows)
        if lines := SAID.get(name[-1]):
            place = subtitles / name[-1] if subtitles else folder / name
            write_comments(path := place.with_suffix(suffix), [Comment(*e) for e in lines.items()])
            path.write_text(path.read_text().replace("\\move", "\\pos"))  # subtitles stand still
    return folder


def prepared(source, subtitles):
    data = source.parent / "data"
    return data, prepare_danmaku(source, data, SETTINGS, subtitles=subtitles)


def test_an_example_holds_the_latest_lines_of_its_video_that_have_begun(tmp_path):
    source = write_corpus(tmp_path / "src")
    data, _ = prepared(source, source)
    words = Profile.read(data).vocabulary
    moments = Moments(data, "train", Window(1, 0, 20, 100, words.separator, speech_lines=2))
    assert len(moments) == 20
    for index in range(len(moments)):
        example = moments[index]
        said = SAID["a"] if example.group == 0 else {}
        begun = [(time, text) for time, text in said.items() if time < example.second][-2:]
        tokens, ages = example.speech()
        assert words.decode(tokens) == " ".join(f"{text} <sep>" for _, text in begun)
        assert ages.tolist() == [example.second - int(time) for time, _ in begun for _ in range(3)]
        assert len(example.context) == len(example.ages) == moments.context_sizes[index]
        plain = Moments(data, "train", Window(1, 0, 20, 100, words.separator))[index]
        assert np.array_equal(example.without_speech().context, plain.context)
        assert example.without_comments().context.tolist() == [*tokens, words.eos]


def test_a_case_holds_the_same_lines_as_text(tmp_path):
    source = write_corpus(tmp_path / "src")
    split = open_split(prepared(source, source)[0], "valid")
    heard = {
        case.second: (case.speech, case.speech_ages) for case in map(split.__getitem__, range(5))
    }
    assert heard[6] == ([], []) and heard[7] == (["c one"], [1]) and heard[9] == (["c one"], [3])


@pytest.mark.parametrize(
    ("comments", "suffix", "apart"),
    [
        (".jsonl", ".srt", False),
        (".xml", ".ass", False),
        (".ass", ".vtt", False),
        (".jsonl", ".zh-Hans.srt", False),
        (".ass", ".ass", True),
        (".jsonl", ".JA.SRT", True),
    ],
)
def test_subtitles_are_matched_by_name_and_never_read_as_comments(
    tmp_path, comments, suffix, apart
):
    folder = tmp_path / "subtitles" if apart else None
    source = write_corpus(tmp_path / "src", folder, comments, suffix)
    facts = prepared(source, folder or source)[1].facts
    assert facts["comments"] == "20 train, 10 valid, 0 test"
    assert facts["speech"] == "5 lines, in 2 of 3 videos" and facts["skipped"] == "nothing"


def test_strays_are_counted(tmp_path):
    source = write_corpus(tmp_path / "src")
    write_comments(source / "train" / "other.srt", [Comment(1, "of no video")])
    (source / "episodes.csv").write_text("name,season\na,1\n")
    skipped = prepared(source, source)[1].facts["skipped"]
    assert "1 unmatched subtitle files" in skipped and "1 files in other formats" in skipped


def test_mistakes_are_named(tmp_path):
    source = write_corpus(tmp_path / "src")
    with pytest.raises(InputError, match="give its folder as --subtitles"):
        prepared(source, None)
    with pytest.raises(KibitzError, match="needs --videos"):
        prepare_danmaku(source, tmp_path / "data", SETTINGS, speech="whisper:tiny")
    write_comments(source / "train" / "a.en.srt", [Comment(1, "another language")])
    with pytest.raises(InputError, match="could both be the subtitles of 'train/a'"):
        prepared(source, source)
    assert not (tmp_path / "data").exists()


def write_ass_subtitles(path, *texts):
    cues = (
        f"Dialogue: 0,0:00:0{at}.00,0:00:0{at}.50,,,0,0,0,,{text}\n"
        for at, text in enumerate(texts)
    )
    path.write_text("[Events]\n" + "".join(cues))


def test_an_ass_file_is_comments_if_it_scrolls_and_speech_if_not(tmp_path):
    source = write_corpus(tmp_path / "src")
    write_ass_subtitles(source / "train" / "b.ass", "hello", r"{\move(0,0,9,9)}a sign", "goodbye")
    write_ass_subtitles(source / "train" / "orphan.ja.ass", "of no video")
    facts = prepared(source, source)[1].facts
    assert facts["comments"].startswith("20 train") and facts["speech"].startswith("8 lines")
    assert facts["skipped"] == "1 unmatched subtitle files"

    write_comments(danmaku := source / "train" / "b.ass", [Comment(1, "one"), Comment(2, "two")])
    with pytest.raises(InputError, match="keep one, or join them"):
        prepared(source, source)
    with pytest.raises(InputError, match="skipped 2 scrolling comments"):
        read_subtitles(danmaku)


def test_an_episode_does_not_get_the_subtitles_of_another_seasons(tmp_path):
    source = write_corpus(tmp_path / "src")
    write_comments(source / "valid" / "a.jsonl", [Comment(1, "a namesake with no subtitles")])
    write_comments(source / "valid" / "b.srt", [Comment(1, "subtitles with no comments")])
    assert prepared(source, source)[1].facts["speech"] == "5 lines, in 2 of 4 videos"
