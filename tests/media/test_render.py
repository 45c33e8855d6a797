"""`kibitz render`, judged by decoding what it writes. Installed fonts are hidden from it."""

import re
import signal
import subprocess
import time
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.font_manager import findSystemFonts
from PIL import features

from kibitz.errors import KibitzError
from kibitz.formats import Comment, write_comments
from kibitz.media.lettering import Lettering
from tests.commands import command_line, in_process
from tests.media.recordings import tone, write_recording

GREY = 90
FOX = "\U0001f98a"  # an emoji that neither of the packaged fonts has


@pytest.fixture(autouse=True)
def installed_fonts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("kibitz.media.lettering.findSystemFonts", lambda: fonts)
    return (fonts := [])


def write_video(name="in.mp4", times=(0, 500), size=(64, 36), picture=None, **fields):
    """A video of one picture, shown at each of `times`, in milliseconds."""
    picture = np.full((*size[::-1], 3), GREY, np.uint8) if picture is None else picture
    codec, turn = fields.pop("codec", "libvpx-vp9"), fields.pop("turn", None)
    with av.open(name, "w") as file:
        stream = file.add_stream(codec, 25, {"deadline": "realtime", "crf": "4"})
        stream.height, stream.width = picture.shape[:2]
        for field, value in {"time_base": Fraction(1, 1000), **fields}.items():
            setattr(stream.codec_context, field, value)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        for each in times:
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame.pts, frame.time_base = each, Fraction(1, 1000)
            for packet in stream.encode(frame):
                packet.duration = 40
                file.mux(packet)
        file.mux(stream.encode())
    return name


def render(video, *comments, flags="", out="out.mp4"):
    write_comments(Path("track.jsonl"), comments or [Comment(0.9, "late")])
    in_process("kibitz", "render", video, "track.jsonl", "--out", out, *flags.split())
    return frames(out)


def frames(path):
    """The frames in RGB, by their time in milliseconds."""
    with av.open(path) as file:
        return {
            round(frame.time * 1000): frame.to_ndarray(format="rgb24").astype(int)
            for frame in file.decode(video=0)
        }


def sound(path, stream=0):
    with av.open(path) as file:
        return [(bytes(p), p.pts * p.time_base) for p in file.demux(audio=stream) if p.size]


def ink(picture):
    return np.abs(picture - GREY).max(-1) > 50


def write_emoji_font(path, version=0):
    """A font whose one emoji is a red square, in COLR of that version."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for point in ((0, 800), (800, 800), (800, 0)):
        pen.lineTo(point)
    pen.closePath()
    square, blank = pen.glyph(), TTGlyphPen(None).glyph()
    glyphs = {".notdef": square, "fox": blank if version else square, "ink": square}
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap({ord(FOX): "fox"})
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=900, descent=-100)
    font.setupCPAL([[(1, 0, 0, 1)]])
    paint = {"Format": 10, "Glyph": "ink", "Paint": {"Format": 2, "PaletteIndex": 0}}
    font.setupCOLR({"fox": paint if version else [("ink", 0)]}, version)
    font.setupPost()
    font.save(path)
    return path


def test_comments_of_several_tracks_fly_where_the_ass_file_puts_them():
    comments = [Comment(number / 10, "国" * (1 + number % 4)) for number in range(12)]
    comments += [Comment(1.25, "国" * 3)] * 30  # more than there are lanes
    write_comments(Path("all.ass"), comments)
    write_comments(Path("even.xml"), comments[::2])
    write_video(times=(0, 1500, 2900), size=(960, 540))
    drawn = render("in.mp4", *comments[1::2], flags="even.xml")
    event = r"0:00:([\d.]+),0:00:([\d.]+),.*move\((\d+),(\d+),(-\d+),"
    events = np.array(re.findall(event, Path("all.ass").read_text("utf-8")), float)
    assert len(events) == 42 and not ink(drawn.pop(0)).any()
    for milliseconds, picture in drawn.items():
        found = ink(picture)
        for start, end, left, top, right in events:
            x = (left + (right - left) * (milliseconds / 1000 - start) / (end - start)) / 2
            box = found[int(top / 2) : int(top / 2) + 23, int(x) - 1 : int(x - right / 2) + 2]
            assert x > 950 or box[3:-3, :7].any()  # its first character is at the box's left
            box[:] = False
        assert not found.any()


def test_generated_and_retrieved_comments_have_a_colour_and_a_badge():
    viewers = Comment(0, "国国")
    comments = [viewers, viewers.with_origin("generated"), viewers.with_origin("retrieved")]
    picture = render(write_video(times=(0, 1000), size=(1920, 1080)), *comments)[1000]
    lanes, badges = picture[:135].reshape(3, 45, 1920, 3), []
    for lane, colour in zip(lanes, [(255, 255, 255), (0, 255, 255), (255, 255, 0)], strict=True):
        is_coloured = np.abs(lane - colour).max(-1) < 70
        assert is_coloured[:, 1714:].sum() > 200
        badges.append(is_coloured[:, 1680:1712].sum())
    widths = [np.ptp(np.flatnonzero(ink(lane).any(0))) for lane in lanes]
    assert min(widths[1:]) > widths[0] + 25 and badges[1] > 1.5 * badges[2] > 0


@pytest.mark.parametrize(
    ("name", "codecs", "start", "out"),
    [
        ("in.mp4", ("mpeg4", "aac"), 0, "out.mp4"),
        ("in.mkv", ("ffv1", "flac"), 7, "out.mp4"),
        ("in.ts", ("mpeg2video", "mp2"), 7, "out.mp4"),
        ("in.avi", ("mjpeg", "pcm_u8"), 0, "out.MKV"),
    ],
)
def test_the_frames_keep_their_times_and_the_sound_its_bytes(name, codecs, start, out):
    write_recording(Path(name), [20, 235], tone(2), start=start, codecs=codecs)
    before, after = frames(name), render(name, Comment(1.9, "late"), out=out)
    with av.open(name) as file:
        zero = file.start_time / 1000
    assert len(after) == 10 and np.allclose(np.float64(list(before)) - zero, list(after), atol=1)
    for old, new in zip(before.values(), after.values(), strict=True):
        assert np.abs(old - new).max() < 5
    (old_bytes, old_times), (new_bytes, new_times) = (
        zip(*sound(each), strict=True) for each in (name, out)
    )
    assert old_bytes == new_bytes and (name == "in.mp4" or new_times[0] >= 0)  # none is hidden
    assert np.allclose(np.float64(old_times) - zero / 1000, np.float64(new_times), atol=2e-3)


def test_every_sound_is_copied_with_its_language():
    write_recording(Path("one.mkv"), [0], tone(1))
    with av.open("one.mkv") as source, av.open("in.mkv", "w") as file:
        streams = [file.add_stream_from_template(source.streams[n], True) for n in (0, 1, 1)]
        streams[1].metadata["language"], streams[2].metadata["language"] = "jpn", "eng"
        for index, stream in zip((0, 1, 1), streams, strict=True):
            with av.open("one.mkv") as again:
                for packet in filter(lambda each: each.size, again.demux(index)):
                    packet.stream = stream
                    file.mux(packet)
    render("in.mkv")
    with av.open("out.mp4") as file:
        assert [stream.language for stream in file.streams.audio] == ["jpn", "eng"]
    assert sound("out.mp4", 0) == sound("out.mp4", 1) != []


def test_uneven_frames_stay_as_they_are_unless_smoothed():
    times = [0, 2000, 2017, 2050, 2300, 3300]
    assert list(render(write_video(times=times))) == times
    smooth = list(render("in.mp4", flags="--smooth"))
    assert set(times) < set(smooth) and max(np.diff(smooth)) < 40


@pytest.mark.parametrize(
    ("fields", "flags", "shown"),
    [
        ({"turn": (90, False)}, "", np.rot90),
        (
            {"turn": (-90, False)},
            "--height 128",
            lambda p: np.rot90(p, -1).repeat(2, 0).repeat(2, 1),
        ),
        ({"turn": (180, False)}, "", lambda p: p[::-1, ::-1]),
        ({"turn": (0, True)}, "", np.fliplr),
        ({"sample_aspect_ratio": Fraction(2), "codec": "mpeg4"}, "", lambda p: p.repeat(2, 1)),
        ({"pix_fmt": "yuv444p10le", "codec": "ffv1"}, "", np.copy),
        ({"pix_fmt": "rgb24", "codec": "png"}, "", np.copy),
    ],
)
def test_the_picture_comes_out_as_a_player_shows_it(fields, flags, shown):
    picture = np.full((32, 64, 3), GREY, np.uint8)
    picture[:16, :32] = (200, 40, 40)
    drawn = render(write_video(picture=picture, **fields), flags=flags)[0]
    assert drawn.shape == shown(picture).shape and np.abs(drawn - shown(picture)).mean() < 4


def test_an_odd_side_gains_a_pixel_and_small_type_is_reported(caplog):
    assert render(write_video(size=(65, 37)), Comment(0, "国"))[500].shape == (38, 66, 3)
    assert "--height 720" in caplog.text


def test_markup_is_drawn_as_it_was_typed():
    lettering = Lettering(36, "")
    for text in (r"{\an8}a\Nb", "<b>a</b>", "%{pts}", "a\u2060\ufe0fb"):
        width = sum(lettering.draw(each, "white", 45).width - 1 for each in text)
        assert lettering.draw(text, "white", 45).width == pytest.approx(width, abs=len(text))
    assert lettering.draw("a\u2060\ufe0fb", "white", 45) == lettering.draw("ab", "white", 45)


def test_a_japanese_track_gets_japanese_shapes():
    shapes = [
        Lettering(36, each).draw("直", "white", 45) for each in ("直接", "直すよ", "真的の啊")
    ]
    assert shapes[0] == shapes[2] != shapes[1]


def test_a_missing_font_is_named_and_nothing_is_written(installed_fonts, capsys):
    Path("damaged.ttf").write_text("no font")
    installed_fonts += ["damaged.ttf", write_emoji_font("too-new.ttf", version=1)]
    comments = [Comment(0, "草"), Comment(0.25, f"a{FOX}"), Comment(0.25, "ก")]
    advice = r"(?s)2 of the comments.*U\+1F98A\) at 0.25 s.*Noto Color Emoji.*Noto Sans Thai"
    with pytest.raises(KibitzError, match=advice):
        render(write_video(), *comments)
    assert not Path("out.mp4").exists()
    render("in.mp4", *comments, flags="--skip-undrawable")
    assert "drew 1 of 3 comments" in capsys.readouterr().err


@pytest.mark.parametrize("is_installed", [False, True])
def test_an_emoji_keeps_its_colour(installed_fonts, is_installed):
    installed_fonts += [write_emoji_font("fox.ttf")] * is_installed
    flags = "" if is_installed else "--font fox.ttf"
    picture = render(write_video(size=(960, 540)), Comment(0, f"{FOX}\ufe0f"), flags=flags)[500]
    assert 130 < (np.abs(picture - (255, 0, 0)).max(-1) < 70).sum() < 260  # about 14 by 14


def test_notos_emoji_are_scaled_and_joined(installed_fonts):
    installed_fonts += [each for each in findSystemFonts() if each.endswith("NotoColorEmoji.ttf")]
    if not (installed_fonts and features.check("raqm")):
        pytest.skip("needs Noto Color Emoji and FriBiDi")
    for emoji in ("😂", "👍🏽", "👨\u200d👩\u200d👧", "🇯🇵", "❤\ufe0f", "1\ufe0f\u20e3"):
        drawn = np.asarray(Lettering(36, "").draw(emoji, "white", 45), int)
        assert np.ptp(drawn[..., :3], axis=-1).max() > 40 or "\u200d" in emoji  # a family is grey
        assert 36 < drawn.shape[1] < 50 and (drawn[..., 3] > 200).sum() > 500


def test_what_is_not_drawn_is_counted(caplog, capsys):
    comments = [*[Comment(0, "crowd")] * 30, Comment(5, "late")]
    render(write_video(), *comments, flags="--max-delay 0")
    assert "6 of the comments find no room" in caplog.text and "1 of its comments" in caplog.text
    assert "drew 24 of 31 comments" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("in.mp4 a.jsonl --out in.mp4", "is also an input"),
        ("in.mp4 a.jsonl --out other.mp4", "would be lost"),
        ("in.mp4 a.jsonl --out out.gif", r"must end in \.mp4 or \.mkv"),
        ("in.mp4 a.jsonl --out out.mp4 --font a.jsonl", "cannot be read as a font"),
        ("in.mp4 a.jsonl --out out.mp4 --max-delay nan", "0 or more seconds"),
        ("in.mp4 late.jsonl --out out.mp4", "no track has a comment within the 1 s"),
        ("in.mp4 two.jsonl --out out.mp4", "several videos"),
        ("a.jsonl a.jsonl --out out.mp4", "cannot be read as a video"),
        ("sound.mkv a.jsonl --out out.mp4", "has no video frames"),
        ("old.avi a.jsonl --out out.mp4", r"cannot be copied.*\.mkv"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(arguments, problem):
    write_video(), write_video("other.mp4"), write_recording(Path("sound.mkv"), [], tone(1))
    write_recording(Path("old.avi"), [0], tone(1), codecs=("mjpeg", "pcm_u8"))
    write_comments(Path("a.jsonl"), [Comment(0, "a")])
    write_comments(Path("late.jsonl"), [Comment(1.5, "a")])
    write_comments(Path("two.jsonl"), [Comment(0, "a", video=name) for name in "ab"])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(KibitzError, match=problem):
        in_process("kibitz", "render", *arguments.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_killed_render_leaves_the_earlier_video_and_the_next_one_clears_up():
    render(write_video())
    earlier, endless = Path("out.mp4").read_bytes(), write_video("long.mp4", (0, 40, 1_000_000))
    line = command_line("kibitz", "render", endless, "track.jsonl", "--out=out.mp4", "--smooth")
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(Path().glob(".kibitz-partial-*/new/out.mp4")):
            time.sleep(0.02)
        process.kill()
    assert process.returncode == -signal.SIGKILL and Path("out.mp4").read_bytes() == earlier
    render("in.mp4")
    assert not list(Path().glob(".kibitz-partial-*"))
