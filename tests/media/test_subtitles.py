from fractions import Fraction

import av
import pytest
from av.stream import Disposition

from kibitz.errors import InputError, KibitzError
from kibitz.formats import Comment, write_comments
from kibitz.media import Line, NoSpeech, read_subtitles, video_speech, write_subtitles
from kibitz.media.sound import read_sound
from tests.commands import in_process, refusal
from tests.media.recordings import RATE, tone, write_picture_subtitles, write_recording

LINES = [Line(0.5, "hello, 世界", 1.25), Line(2, "goodbye", 2.75)]
ASS = """[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:00.50,0:00:01.25,Default,,0,0,0,,{\\blur3}hello,\\N世界
Dialogue: 1,0:00:00.50,0:00:01.25,Default,,0,0,0,,{\\bord0}hello, 世界
Dialogue: 0,0:00:01.00,0:00:02.00,Default,,0,0,0,,{\\p1}m 0 0 l 9 9
Dialogue: 0,0:00:02.00,0:00:02.04,Default,,0,0,0,,{\\pos(1,1)}goodbye
Dialogue: 0,0:00:02.04,0:00:02.75,Default,,0,0,0,,{\\pos(2,2)}goodbye
"""
ROLLING = """WEBVTT
Kind: captions

00:00:01.000 --> 00:00:02.990 align:start position:0%
\x20
so<00:00:01.500><c> today</c>

00:00:02.990 --> 00:00:03.000 align:start position:0%
so today
\x20

00:00:03.000 --> 00:00:04.990 align:start position:0%
so today
we<00:00:03.500><c> bake</c>

00:00:04.990 --> 00:00:05.000 align:start position:0%
we bake
\x20

00:00:05.000 --> 00:00:07.000 align:start position:0%
we bake
bake<00:00:05.500><c> bread</c>
"""


def written(path, lines=LINES):
    write_subtitles(path, lines)
    return path


def test_layers_animations_and_drawings_give_each_line_once(tmp_path, caplog):
    (file := tmp_path / "a.ass").write_text(ASS, "utf-8")
    assert read_subtitles(file) == LINES
    assert caplog.messages == [f"{file}: subtitle cues skipped: 2 repeated, 1 drawing code"]


def test_rolling_captions_give_each_line_once(tmp_path):
    (file := tmp_path / "a.vtt").write_text(ROLLING)
    expected = [Line(1, "so today", 3), Line(3, "we bake", 5), Line(5, "bake bread", 7)]
    assert read_subtitles(file) == expected


def test_words_that_are_said_twice_are_kept(tmp_path):
    texts = ["no", "no I will not", "why", "because"]
    lines = [Line(time, text, time + 1) for time, text in enumerate(texts)] + [Line(9, "no", 10)]
    assert read_subtitles(written(tmp_path / "a.srt", lines)) == lines


def test_a_file_with_nothing_said_is_refused(tmp_path):
    (tmp_path / "empty.srt").touch()
    with pytest.raises(InputError, match=r"empty\.srt: has no subtitle lines"):
        read_subtitles(tmp_path / "empty.srt")
    write_comments(tmp_path / "track.srt", [Comment(1, "lol", generated=True)])
    with pytest.raises(InputError, match=r"has no subtitle lines \(skipped 1 generated\)"):
        read_subtitles(tmp_path / "track.srt")


@pytest.mark.parametrize("name", ["a.srt", "a.VTT"])
def test_a_transcript_keeps_its_ends_and_its_text_stays_text(tmp_path, name):
    lines = [Line(1, "a --> 00:00:09.000 <b>{\\b1}", 1.5), Line(3601.25, "x", 3612)]
    assert read_subtitles(written(tmp_path / name, lines)) == lines
    with av.open(str(tmp_path / name)) as file:
        shown = [each.duration * each.time_base for each in file.demux() if each.size]
    assert shown == [0.5, 10.75]


@pytest.mark.parametrize("name", ["a.srt", "a.vtt", "a.ass"])
def test_a_videos_own_subtitles_come_before_listening(tmp_path, name):
    file = tmp_path / name
    file.write_text(ASS, "utf-8") if name == "a.ass" else written(file)
    video = write_recording(tmp_path / "v.mkv", [0, 0, 0], tone(3), subtitles=[(file, {})])
    in_process("kibitz", "transcribe", video, "--out", tmp_path / "out.srt")
    assert read_subtitles(tmp_path / "out.srt") == LINES


@pytest.mark.parametrize("in_video", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.vtt", "WEBVTT\n\n00:00.500 --> 00:01.250\nhello&#44; <ruby>&#x4E16;界<rt>sekai</ruby>"),
        ("a.srt", "1\n00:00:00,500 --> 00:00:01,250\n<c.red>hello,</c.red>\n<i>世界</i>\n"),
        ("a.ass", ASS.replace(",,{\\pos", ",Banner;8,{\\pos")),
        ("a.ass", ASS.replace("pos(", "move(1920,40,-90,40)}{\\fad(")),
    ],
    ids=["vtt", "srt", "banner", "move"],
)
def test_markup_and_danmaku_are_not_speech_in_a_file_or_a_stream(tmp_path, name, content, in_video):
    (file := tmp_path / name).write_text(content, "utf-8")
    video = write_recording(tmp_path / "v.mkv", [0], subtitles=[(file, {})])
    assert (video_speech(video) if in_video else read_subtitles(file)) == LINES[:1]


def test_the_subtitles_of_an_mp4_are_read(tmp_path):
    with av.open(str(tmp_path / "v.mp4"), "w") as container:
        stream = container.add_stream("mov_text")
        stream.codec_context.subtitle_header = ASS.encode()
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for start, end, text in [(0, 500, ""), (500, 1250, "hello,\n世界"), (1250, 2000, "")]:
            packet = av.Packet(len(text.encode()).to_bytes(2, "big") + text.encode())
            packet.stream, packet.time_base = stream, Fraction(1, 1000)
            packet.pts, packet.dts, packet.duration = start, start, end - start
            container.mux(packet)
    assert video_speech(tmp_path / "v.mp4") == LINES[:1]


def test_subtitles_count_from_the_containers_start(tmp_path):
    file = written(tmp_path / "a.srt", [Line(8, "hello", 9)])
    video = write_recording(tmp_path / "v.mkv", [0], tone(3), 2, 7, subtitles=[(file, {})])
    assert video_speech(video) == [Line(1, "hello", 2)]


@pytest.mark.parametrize(
    ("worse", "lines", "better"),
    [
        ({"language": "jpn", "disposition": Disposition.forced}, 4, {}),
        ({"language": "jpn", "disposition": Disposition.default}, 1, {}),
        ({"language": "eng", "disposition": Disposition.default}, 5, {"language": "jpn"}),
        ({"language": "und", "disposition": Disposition.default}, 5, {"language": "ja-JP"}),
        ({}, 5, {"disposition": Disposition.default}),
        (
            {"title": "Signs/Songs", "disposition": Disposition.default},
            4,
            {"title": "Full + songs"},
        ),
    ],
)
def test_the_stream_that_holds_the_spoken_words_is_chosen(tmp_path, worse, lines, better):
    def stream(text, count):
        return written(tmp_path / f"{text}.srt", [Line(i, text, i + 0.5) for i in range(count)])

    streams = [(stream("worse", lines), worse), (stream("better", 4), better)]
    video = write_recording(tmp_path / "v.mkv", [0], tone(1), subtitles=streams)
    assert [line.text for line in video_speech(video)] == ["better"] * 4


@pytest.mark.parametrize(
    ("sound", "pictures", "recognizer", "message"),
    [
        (None, False, "whisper:tiny", "has no sound, and no subtitles; give --subtitles FILE$"),
        (tone(1), False, None, "has no subtitles; give --subtitles FILE, or --speech whisper:"),
        (tone(1), True, None, "has subtitles that are pictures, not text; .* or --speech"),
        (None, True, None, "has no sound, and subtitles that are pictures, not text"),
    ],
)
def test_a_video_that_gives_no_speech_says_why(tmp_path, sound, pictures, recognizer, message):
    streams = [(write_picture_subtitles(tmp_path / "a.sup"), {})] if pictures else []
    video = write_recording(tmp_path / "v.mkv", [0], sound, subtitles=streams)
    with pytest.raises(NoSpeech, match=rf"v\.mkv: {message}"):
        video_speech(video, recognizer)


@pytest.mark.parametrize("recognizer", ["whisper", "whisper:", "whisper:tinny", "vosk:small"])
def test_a_wrong_recognizer_is_not_taken_for_a_silent_video(tmp_path, recognizer):
    with pytest.raises(KibitzError, match="write whisper:SIZE") as raised:
        video_speech(write_recording(tmp_path / "v.mkv", [0]), recognizer)
    assert not isinstance(raised.value, NoSpeech)


@pytest.mark.parametrize("out", ["a.txt", "file/a.srt"])
def test_transcribe_checks_its_output_before_it_opens_the_video(tmp_path, out):
    (tmp_path / "file").touch()
    line = refusal("kibitz", "transcribe", "missing.mp4", "--out", out, cwd=tmp_path)
    assert line.startswith(f"error: {out}: ")


@pytest.mark.parametrize("names", [["Ann Lee", "Dr. B. O'Neil"], ["[SPEAKER_00]", "[SPEAKER_01]"]])
def test_speakers_names_go_only_if_nearly_every_line_has_one(tmp_path, names):
    said = [*(f"line {n}: yes" for n in range(9)), "Bob subscribed with Prime."]
    named = [f"{names[n % 2]}: {text}" for n, text in enumerate(said[:-1])] + said[-1:]
    for texts in (said, named):
        file = written(tmp_path / "a.vtt", [Line(5 * n, text) for n, text in enumerate(texts)])
        assert [line.text for line in read_subtitles(file)] == said


@pytest.mark.parametrize("effect", [r"fx,{\move(9,9,-9,9)}", r",{\pos(9,9)}"])
def test_a_song_drawn_in_pieces_is_left_out(tmp_path, effect, caplog):
    pieces = (
        f"Dialogue: 0,0:00:05.{n}0,0:00:09.00,OP,,0,0,0,{effect}{text}\n"
        for n, text in enumerate(["so", "ra", "ni", "chou"])
    )
    answer = "Dialogue: 0,0:00:10.00,0:00:11.00,Default,,0,0,0,,{\\pos(1,1)}No\n"
    (tmp_path / "a.ass").write_text(ASS + "".join(pieces) + answer, "utf-8")
    assert read_subtitles(tmp_path / "a.ass") == [*LINES, Line(10, "No", 11)]
    assert "4 pieces of a song" in caplog.text


def test_a_forced_stream_alone_is_not_the_speech(tmp_path):
    streams = [(written(tmp_path / "a.srt"), {"disposition": Disposition.forced})]
    with pytest.raises(NoSpeech, match="has only forced subtitles"):
        video_speech(write_recording(tmp_path / "v.mkv", [0], tone(1), subtitles=streams))


@pytest.mark.parametrize(
    ("asked", "heard"), [(None, 2), ("zh", 3), ("zho", 3), ("en", 1), ("fr", 2)]
)
def test_the_sound_in_the_asked_language_is_heard_or_else_the_default(tmp_path, asked, heard):
    with av.open(str(video := tmp_path / "v.mkv"), "w") as container:
        streams = [container.add_stream("flac", RATE, layout="mono") for _ in range(3)]
        for stream, language in zip(streams, ["eng", "und", "chi"], strict=True):
            stream.metadata["language"] = language
            stream.disposition = Disposition.default.value * (language == "und")
        for seconds, stream in enumerate(streams, 1):
            frame = av.AudioFrame.from_ndarray(tone(seconds)[None].astype("f"), "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux(stream.encode(frame) + stream.encode())
    assert len(next(read_sound(video, 9 * RATE, asked))) == heard * RATE


def test_transcribe_takes_the_subtitles_in_the_asked_language(tmp_path):
    streams = [
        (written(tmp_path / f"{tag}.srt", [Line(0, tag, 1)]), {"language": tag})
        for tag in ("jpn", "ger")
    ]
    video = write_recording(tmp_path / "v.mkv", [0], tone(1), subtitles=streams)
    in_process("kibitz", "transcribe", video, "--language", "de", "--out", tmp_path / "out.srt")
    assert read_subtitles(tmp_path / "out.srt") == [Line(0, "ger", 1)]
    with pytest.raises(KibitzError, match="--language is a code"):
        video_speech(video, None, "not a language")
