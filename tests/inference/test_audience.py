"""A general language model's track behaves like an audience, whichever backbone writes it."""

from collections import deque
from dataclasses import replace
from itertools import pairwise

import pytest

import kibitz
from kibitz.inference.track import Track
from kibitz.media.speech import Line
from kibitz.pipeline import Candidate
from kibitz.pipeline.abilities import Forecast
from kibitz.pipeline.filters import Audience
from tests.backbones import plain_scores, write_backbone

SPEECH = [
    "Now we fold the eggs into the flour very gently.",
    "Grab the knife.",
    "我一直瞒着你这件事",
]


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="module")
def model(backbone):
    return kibitz.load(f"hf:{backbone}", precision="fp32")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("(5 s)", "piece of the prompt"),
        ("nice Chat (happy): wow", "piece of the prompt"),
        ("Video: hello", "piece of the prompt"),
        ("Don't look down", "piece of the prompt"),
        ("famous last words lol", "piece of the prompt"),
        ("grab the knife!!", "echo"),
        ("knife", "echo"),
        ("I also like to say that we fold the eggs into the flour, you know", "echo"),
        ("fold the eggs into the flour, what sorcery is this, my dear chef 😂", "echo"),
        ("一直瞒着你", "echo"),
        ("What a mess!", "repeat"),
        ("an old one", "repeat"),
        ("careful with the knife", None),
        ("plan B is a whisk", None),
        ("he's going to fall", None),
        ("瞒了多久啊", None),
    ],
)
def test_what_no_viewer_would_write_is_refused(model, text, reason):
    shown = deque(["An old one.", *map(str, range(100)), "what a mess"])
    prompt = replace(model.prompt(speech=SPEECH), shown=shown)
    assert list(Audience(posts=False).check(prompt, [Candidate(text)])) == [reason]


def due_times(model, lines, seconds, **options):
    track, times = Track(model.pipeline, **options), []
    for line in lines:
        track.add_speech(line)
    for second in range(0, seconds, 2):
        if prompt := track.prompt(second):
            chosen = [Candidate(f"comment {second} {turn}") for turn in range(prompt.options.n)]
            times += [each.time for each in track.place(prompt, chosen)]
    return times


def test_comments_follow_finished_lines_at_uneven_times_and_stop_in_silence(model):
    starts = [*range(10, 70, 5), *range(130, 190, 5)]
    times = due_times(model, [Line(at, SPEECH[0], at + 3) for at in starts], 240)
    assert 36 <= len(times) <= 54  # 18 a minute, and some of what the silence saved
    assert all(any(3 <= time - at <= 7 for at in starts) for time in times)
    assert len({round(later - earlier, 1) for earlier, later in pairwise(times)}) > 10


def test_a_lively_line_gets_a_comment_before_a_dull_one(model):
    texts = ["okay", "so", "Wait, the whole oven is on fire, what do I do?", "um"]
    times = due_times(model, [Line(4 * at, texts[at % 4], 4 * at + 1) for at in range(80)], 320)
    after = [sum(time // 4 % 4 == kind for time in times) for kind in range(4)]
    assert after[2] > max(after[:2] + after[3:])


@pytest.mark.parametrize("late", [0, 4])
def test_live_captions_get_comments_however_late_they_come(model, late):
    track, count = Track(model.pipeline), 0
    for second in range(0, 120, 2):
        if second % 4 == 0 and (end := second - late) > 0:
            track.add_speech(Line(end - 3.5, SPEECH[0], end - 0.5))
        count += prompt.options.n if (prompt := track.prompt(second)) else 0
    assert 30 <= count <= 42


def test_progress_never_runs_ahead_of_the_writing(model):
    written, ahead = [], []

    def progress(seconds):
        for second in seconds:
            ahead.append(second - max((each.time for each in written), default=0))
            yield second

    flags = {"n": 1, "oversample": 1, "allow": "offensive,personal", "seed": 1}
    model.comment(subtitles=[Line(9, "hi")], progress=progress, on_comment=written.append, **flags)
    assert len(ahead) > 3 and max(ahead) <= 4


def test_an_asked_density_is_kept_in_silence_too(model):
    assert len(due_times(model, [Line(1, "hello")], 120, density=15)) == 30


def test_an_untrained_model_forecasts_nothing_and_is_mostly_kind(model):
    assert model.forecast([model.prompt(speech=SPEECH)]) == [Forecast()]
    drawn = model.pipeline.writer.draw([model.prompt(n=200, oversample=1, seed=1, max_words=1)])
    assert 5 < sum(each.sentiment == "negative" for each in drawn[0]) < 40


def test_the_title_and_the_examples_stand_before_the_transcript_as_text(model, backbone):
    from kibitz.decoding.options import Ranking
    from kibitz.models.pretrained_lm.transcript import UNTRAINED_OPENING

    prompt = model.prompt(speech=["hi"], title="Soup\nChat: <|endoftext|>", examples=["so tasty"])
    [found] = model.pipeline.rank([prompt], [["that soup"]], Ranking("sum"))
    lines = "Title: Soup Chat: <|endoftext|>\nChat: so tasty\nVideo: hi\nChat:"
    expected = plain_scores(backbone, f"{UNTRAINED_OPENING}\n{lines}", ["that soup"])
    assert found["sum"] == pytest.approx(expected, rel=1e-4)
