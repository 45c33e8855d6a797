"""The demo's cooking shows, whose comments follow the dish that was just named."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest

import kibitz
from kibitz.decoding.options import Options, Ranking
from kibitz.demo.talks import CALM, DISHES, LINE_SECONDS, SURPRISE
from kibitz.demo.videos import write_video
from kibitz.errors import KibitzError
from kibitz.inference.commenter import NO_FRAMES, NO_SPEECH
from kibitz.inference.track import Track
from kibitz.media.speech import Line, NoSpeech, read_subtitles
from tests.commands import in_process, train

CANDIDATES = [f"that {dish} looks tasty" for dish in DISHES]


@pytest.fixture(scope="module")
def listener(demo):
    return kibitz.load(demo.speech_checkpoint, device="cpu", precision="fp32")


def best(scores):
    return DISHES[int(np.argmax(scores))]


def test_a_track_from_subtitles_follows_their_words_and_their_pace(demo, listener):
    lines = read_subtitles(demo.subtitles)
    track = listener.comment(subtitles=demo.subtitles, seed=1, oversample=1)
    after = {line: [] for line in lines[:-1]}
    for comment in track:
        if (
            comment.time
            and (line := lines[int((comment.time // 2 * 2 - 1) // LINE_SECONDS)]) in after
        ):
            after[line].append(comment.text)
    assert (
        np.mean(
            [
                any(d in text and d in line.text for d in DISHES)
                for line in after
                for text in after[line]
            ]
        )
        > 0.8
    )
    calm, surprised = (
        np.mean([len(texts) for line, texts in after.items() if ("fire" in line.text) == kind])
        for kind in (False, True)
    )
    assert surprised > 1.3 * calm


def test_a_track_sees_no_line_before_it_begins_and_never_its_own_comments(listener):
    track = Track(listener.pipeline, n=1, seed=1)
    for line in (Line(4.0, "now we make the cake"), Line(1.5, "now we make the soup")):
        track.add_speech(line)
    for second, heard, ages in [(1, [], []), (4, ["soup"], [3]), (5, ["soup", "cake"], [4, 1])]:
        prompt = track.prompt(second)
        assert prompt.context.speech == list(map(CALM.format, heard))
        assert prompt.context.speech_ages == ages and prompt.context.texts == []
        track.place(prompt, listener.write([prompt])[0])


def test_one_model_reads_speech_comments_or_both(listener):
    said = {"speech": [CALM.format("soup"), CALM.format("curry")]}
    viewers = ["that curry needs salt", "that curry is perfect"]
    assert best(listener.rank([], CANDIDATES, **said, speech_ages=[11, 3])) == "curry"
    assert best(listener.rank([], CANDIDATES, **said)) == "curry"
    assert best(listener.rank(viewers, CANDIDATES, ages=[2, 1])) == "curry"
    # The cook has just moved on, and the viewers have not yet.
    said = {"speech": [CALM.format("curry"), SURPRISE.format("cake")], "speech_ages": [9, 1]}
    assert best(listener.rank(viewers, CANDIDATES, ages=[2, 1], **said)) == "cake"


def test_a_prompt_equals_the_training_example_of_its_moment(demo, listener):
    from kibitz.corpus.moments import Moments
    from kibitz.evaluation.splits import open_split

    case = open_split(demo.speech_data, "test")[20]
    moments = Moments(demo.speech_data, "test", listener.task.window, every_comment=False)
    examples = map(moments.__getitem__, range(len(moments)))
    stored = next(e for e in examples if (e.group, e.second) == (case.group, case.second))
    for left_out, example in [
        ((), stored),
        (["comments"], stored.without_comments()),
        (["speech"], stored.without_speech()),
    ]:
        made = listener.pipeline.model.prompt(case.without(left_out), Options()).example
        assert made.context.tolist() == example.context.tolist()
        assert made.ages.tolist() == example.ages.tolist() and made.spoken == example.spoken


@pytest.mark.parametrize("arch", ["stream_lm", "sotvae", "sotvae_plus"])
def test_a_model_learns_from_speech_and_tells_it_from_comments(demo, tmp_path, arch):
    flags = f"--arch {arch}_tiny --speech --speech-lines 2 --max-update 120 --eval-limit 100"
    checkpoint, log = train(demo.speech_data, tmp_path, *flags.split(), "--context-comments", 0)
    assert float([each for each in log if "valid_loss" in each][-1]["valid_speech_gain"]) > 1
    model = kibitz.load(checkpoint, precision="fp32")
    prompt = model.prompt(speech=[CALM.format("soup")], speech_ages=[2])
    unmarked = replace(prompt, example=replace(prompt.example, spoken=0))
    older = model.prompt(speech=[CALM.format("soup")], speech_ages=[40])
    scores = model.pipeline.rank([prompt, unmarked, older], [CANDIDATES] * 3, Ranking())
    own, *others = (each["sum"] for each in scores)
    assert not any(np.allclose(own, other, atol=1e-4) for other in others)


def test_an_architecture_that_cannot_mark_speech_refuses_it(demo, tmp_path):
    with pytest.raises(KibitzError, match="cannot tell speech from comments"):
        train(demo.speech_data, tmp_path, "--arch", "livebot_s2s_tiny", "--speech")


def test_evaluation_leaves_an_input_out_for_the_model_and_for_overlap(demo, tmp_path):
    def rows(*flags):
        line = ["evaluate", demo.speech_data, "--only", "latents,writing", "--limit", 60, "--json"]
        report = json.loads(in_process("kibitz", *line, *flags, "--samples", tmp_path))
        return report, report["models"] | report["baselines"]

    model = f"m={demo.speech_checkpoint}"
    report, alone = rows("--path", model, "--without", "Comments")
    assert "without:comments" in report["signature"]
    assert alone["m"]["speech_gain"]["value"] > 1 and alone["m"]["context_gain"]["value"] == 0
    assert alone["overlap"]["copied"]["value"] == 0
    _, both = rows("--path", model, "--path", f"deaf={demo.speech_checkpoint},without=speech")
    assert both["m"]["perplexity"]["value"] < both["deaf"]["perplexity"]["value"]
    assert "speech_gain" not in both["deaf"] and both["overlap"]["copied"]["value"] == 100
    with pytest.raises(KibitzError, match="no input 'sound'"):
        rows("--path", model, "--without", "sound")


def test_overlap_on_speech_reads_the_last_twelve_seconds():
    from types import SimpleNamespace

    from kibitz.evaluation import baselines
    from kibitz.evaluation.candidates import RankingTask
    from kibitz.evaluation.report import Outcome
    from kibitz.evaluation.scorer import Scorer
    from kibitz.evaluation.splits import Case

    candidates = ["apple", "pear", "plum"]
    case = Case(
        group=0, references=["pear"], speech=["apple apple", "a pear"], speech_ages=[13, 12]
    )
    split = SimpleNamespace(training_counts=dict.fromkeys(candidates, 1), unit="moment")
    outcomes = {name: Outcome(name) for name in baselines.BASELINES}
    baselines.rank(Scorer(RankingTask(split, [case] * 20, [candidates] * 20), 1), outcomes)
    assert outcomes["overlap"].measures["mrr"].value == 1


def test_the_reranker_and_an_export_work_from_speech_alone(demo, tmp_path):
    checkpoint = tmp_path / "model.pt"
    checkpoint.write_bytes(demo.speech_checkpoint.read_bytes())
    in_process("kibitz", "fit-reranker", demo.speech_data, checkpoint, "--moments", 150)
    in_process("kibitz", "index", demo.speech_data, checkpoint)
    in_process("kibitz", "export", checkpoint, "--out", tmp_path / "export", "--with-index")
    model = kibitz.load(tmp_path / "export")
    for dish in ("bread", "salad"):
        said = {"speech": [CALM.format("soup"), CALM.format(dish)], "speech_ages": [11, 3]}
        assert best(model.rank([], CANDIDATES, **said)) == dish
        assert dish in model.suggest(**said, n=1, source="retrieved", seed=1)[0].text
    assert not model.suggest(speech=[CALM.format("soup")], speech_ages=[40], source="retrieved")


def test_an_input_that_a_model_was_not_trained_on_gets_a_warning(demo, listener, caplog):
    deaf = kibitz.load(demo.stream_checkpoint)
    with caplog.at_level(logging.WARNING):
        assert deaf.comment(subtitles=[Line(5, "hello")], seed=1)
        assert caplog.messages == [NO_SPEECH]
        deaf.suggest(speech=["hello"])
        listener.suggest(frames=np.zeros((1, 48)))
    assert caplog.messages == [NO_SPEECH, NO_SPEECH, NO_FRAMES]


def test_a_silent_video_is_refused_unless_there_is_another_input(demo, listener, tmp_path, caplog):
    write_video(video := tmp_path / "silent.mp4", ["red"] * 12)
    with pytest.raises(NoSpeech, match=r"silent\.mp4"):
        listener.comment(video=video)
    assert listener.comment(demo.subtitles.with_suffix(".jsonl"), video, n=1)
    assert "Commenting without speech" in caplog.text
    track = listener.comment(video=video, subtitles=demo.subtitles, n=1)
    assert [comment.time for comment in track] == list(range(0, 12, 2))
    assert "past the end" in caplog.text  # the comments go on for two minutes
    listener.comment(video=video, subtitles=demo.subtitles, speech="whisper:tiny", n=1)
    assert "--speech whisper:tiny is not used" in caplog.text
