import io
import math
import random
import re
from itertools import combinations

import av
import pytest

from kibitz.errors import InputError
from kibitz.formats import Comment, render_comments
from kibitz.formats.ass import FONT_SIZE, HEIGHT, WIDTH
from kibitz.formats.times import parse_time
from tests.formats.exports import PAIRS, pairs

ASS = r"""[Script Info]
[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Comment: 0,0:00:00.00,0:00:01.00,R2L,,0,0,0,,a note
Dialogue: 0,0:00:01.50,0:00:09.50,R2L,,0,0,0,,{\move(9,0,-9,0)}{\c&H722E00}前方高能
Dialogue: 0,0:01:23.25,0:01:30.00,Top,,0,0,0,,{\pos(9,0)}so\N\h{\i1}good
"""
SRT = r"""1
00:00:01,500 --> 00:00:05,500 X1:0 X2:9
{\an8}<font color="#ff0000">前方高能</font>

2
00:01:23,250 --> 00:01:30,000
<i>so</i>
good
"""
VTT = """WEBVTT - a title

STYLE
::cue { color: red }

00:01.500 --> 00:05.500 align:start
<v Ann><ruby>前方<rt>qián fāng</rt></ruby><00:02.000>高能

NOTE of
two lines

second cue
00:01:23.250 --> 00:01:30.000
<c.red>so</c>&nbsp;
good
"""
FILES = {"a.ass": ASS, "a.srt": SRT, "a.vtt": VTT}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_styling_is_not_text_also_in_joined_files(read_as, name, line_end):
    text = "\ufeff" + FILES[name].replace("\n", line_end).replace("good", "go\x08od")
    assert pairs(read_as(name, text)) == PAIRS
    assert pairs(read_as(name, text * 2)) == sorted(PAIRS * 2)


def test_ass_fields_follow_the_format_line_and_drawings_are_counted(read_as):
    events = [r"{\p1}m 0 0 l 9 9", r"{\p1}m 0 0{\p0}a, b {c", "{\\pos(1,1)}"]
    text = "[Events]\nFormat: End, Start, Text\n"
    text += "".join(f"Dialogue: 0:00:09.00,0:00:02.00,{event}\n" for event in events)
    found = read_as("a.ssa", text + "Dialogue: 0:00")
    assert pairs(found) == [(2, "a, b {c")]
    assert found.skipped == {"drawing code": 1, "empty": 1, "cut off": 1}


@pytest.mark.parametrize("between", ["\n\n", "\n"])
def test_srt_numbers_and_faces_are_comments(read_as, between):
    texts = ["2333", ">_< <script> R&B", "", "1:23 -> 4:56\n\nb", "666"]
    cues = (f"{n}\n00:00:0{n},000 --> 00:00:09,000\n{text}" for n, text in enumerate(texts, 1))
    found = read_as("a.srt", between.join(cues))
    assert pairs(found) == [(1, "2333"), (2, ">_< <script> R&B"), (4, "1:23 -> 4:56 b"), (5, "666")]
    assert found.skipped == {"empty": 1}


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.ass", re.sub(r"0:0.:..\..[05],0:", "soon,0:", ASS), "line 5: 'soon' is not a time"),
        ("a.ass", ASS + "Dialogue: 0,0:00:01.00\n" * 3, "line 7: has 2 of the 10 fields"),
        ("a.ass", SRT, "is not ASS"),
        ("a.srt", ASS, "is not SRT"),
        ("a.srt", SRT.replace("0 -->", "x -->"), "line 2: .*not a timing"),
        ("a.vtt", "WEBVTT\n\n01:83.250 --> 01:30.000\na", "line 3: .*not a time"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_cause_and_the_line(read_as, name, content, problem):
    with pytest.raises(InputError, match=problem):
        read_as(name, content)


@pytest.mark.parametrize("suffix", [".ass", ".srt", ".vtt"])
def test_ffmpeg_finds_every_cue_and_no_markup_in_the_texts(suffix):
    texts = ["<script>", r"{\an8}", r"a\Nb", "<i>x</i>", "00:00:01,000 --> 00:00:02,000"]
    data = render_comments(suffix, [Comment(time, text) for time, text in enumerate(texts)])
    with av.open(io.BytesIO(data)) as file:
        cues = [(p.pts * p.time_base, bytes(p).decode()) for p in file.demux() if p.size]
    assert [time for time, _ in cues] == [0, 1, 2, 3, 4]
    markup = r"\{\\an8|\\N" if suffix == ".ass" else r"\{\\an8|\\N|<[a-z/]|-->"
    assert not [text for _, text in cues if re.search(markup, text)]


def test_scrolling_comments_never_overlap_even_in_a_flood():
    draw = random.Random(1)
    comments = [Comment(draw.uniform(0, 6), "弹" * draw.randint(1, 30)) for _ in range(150)]
    event = r"Dialogue: 0,([^,]+),([^,]+),.*move\((\d+),(\d+),(-\d+),\4\)\}(.+)"
    scroll_paths = [
        (parse_time(start), parse_time(end), int(x0), int(x1), int(top), len(text) * FONT_SIZE)
        for start, end, x0, top, x1, text in re.findall(
            event, render_comments(".ass", comments, max_delay=math.inf).decode()
        )
    ]
    assert len(scroll_paths) == len(comments)
    for _, _, x0, x1, top, width in scroll_paths:
        assert x0 >= WIDTH and x1 + width <= 0 and top + FONT_SIZE <= HEIGHT
    for now in range(30):
        boxes = [
            (x0 + (x1 - x0) * (now - start) / (end - start), top, width)
            for start, end, x0, x1, top, width in scroll_paths
            if start <= now <= end
        ]
        for (left, top, width), (next_left, next_top, _) in combinations(sorted(boxes), 2):
            assert abs(top - next_top) >= FONT_SIZE or left + width <= next_left


def test_several_videos_are_not_merged_into_one_track():
    with pytest.raises(InputError, match="several videos"):
        render_comments(".srt", [Comment(1, "a", video="one"), Comment(1, "b", video="two")])
