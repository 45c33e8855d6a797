"""The same two lines, in each format that subtitles come in."""

import json

import pytest

from kibitz.errors import InputError
from kibitz.formats import Comment, write_comments
from kibitz.media import Line, read_subtitles
from tests.commands import in_process

LINES = [Line(2.5, "rain & wind", 4), Line(700, "雨 again", 702.5)]
TTML = '<tt xmlns="http://www.w3.org/ns/ttml" xmlns:x="urn:x" {}><body><div>{}</div></body></tt>'
RUBY = '<span x:ruby="container">雨<span x:ruby="text">あめ</span></span><br/>again'


def rows(row):
    return [row(line.time, line.end, line.text) for line in LINES]


def ms(seconds):
    return round(seconds * 1000)


def joined(row):
    return "".join(rows(row)).replace("&", "&amp;")


def json3(start, end, text):
    words = [{"utf8": f" {word}"} for word in text.split()]
    return {"tStartMs": ms(start), "dDurationMs": ms(end - start), "segs": words}


FILES = {
    "whisper.json": {"segments": rows(lambda s, e, t: {"start": s, "end": e, "text": t})},
    "cpp.json": {
        "transcription": rows(lambda s, e, t: {"offsets": {"from": ms(s), "to": ms(e)}, "text": t})
    },
    "ms.json": {"utterances": rows(lambda s, e, t: {"start": ms(s), "end": ms(e), "text": t})},
    "api.json": rows(lambda s, e, t: {"text": t, "start": s, "duration": e - s}),
    "a.bcc": {"body": rows(lambda s, e, t: {"from": s, "to": e, "content": t})},
    "a.json3": {"events": [{"tStartMs": 0, "id": 1}, *rows(json3)]},
    "ms.tsv": "start\tend\ttext\n" + "".join(rows(lambda s, e, t: f"{ms(s)}\t{ms(e)}\t{t}\n")),
    "s.csv": "Start;End;Text\n" + "".join(rows(lambda s, e, t: f"{s};{e};{t}\n")),
    "a.srv3": "<timedtext><body>{}</body></timedtext>".format(
        joined(lambda s, e, t: f'<p t="{ms(s)}" d="{ms(e - s)}"><s>{t}</s></p>')
    ),
    "a.xml": "<transcript>{}</transcript>".format(
        joined(lambda s, e, t: f'<text start="{s}" dur="{e - s}">{t.replace("&", "&amp;")}</text>')
    ),
    "a.ttml": TTML.format(
        'x:frameRate="24"',
        '<p begin="00:00:02:12" end="4s">rain &amp; wind</p>'
        f'<p begin="00:11:40.000" dur="2500ms">{RUBY}</p>',
    ),
    "a.dfxp": TTML.format(
        'x:tickRate="1000"', joined(lambda s, e, t: f'<p begin="{ms(s)}t" end="{ms(e)}t">{t}</p>')
    ),
    "nested.ttml": TTML.format(
        "",
        '<div begin="2s"><p begin="0.5s" end="2s">rain &amp; wind</p><div begin="00:11:00">'
        '<div><p begin="38s" dur="2.5s">雨 again</p></div></div></div>',
    ),
    "lyrics.ttml": TTML.format(
        'xmlns:itunes="http://music.apple.com/lyric-ttml-internal"',
        joined(lambda s, e, t: f'<div begin="{s}"><p begin="{s}" end="{e}">{t}</p></div>'),
    ),
    "together.smi": "<SAMI><BODY>\n"
    + joined(
        lambda s, e, t: (
            f"<SYNC Start={ms(s)}><P Class=ENCC>{t}\n<P Class=KRCC>비<br>바람\n"
            f"<SYNC Start={ms(e)}><P Class=KRCC> <P Class=encc> \n"
        )
    ),
    "apart.smi": "<SAMI><BODY>\n"
    + joined(lambda s, e, t: f'<SYNC Start={ms(s)}><P Class="EN">{t}\n<SYNC Start={ms(e)}><P>\n')
    + joined(lambda s, e, t: f'<SYNC Start={ms(s + 1)}>\n<P Class="ENKR"><i>비</i></P></SYNC>\n'),
    "a.sbv": "0:00:02.500,0:00:04.000\nrain & wind\n\n0:11:40.000,0:11:42.500\n雨\nagain\n",
    "a.smi": "<sami><body>\n<Sync Start=2500><P Class=X><i>rain</i> &amp; wind\n"
    '<SYNC Start=4000><P>&nbsp;\n<SYNC Start="700000"><P>雨<br>again\n'
    "<SYNC Start=702500><P>&nbsp;\n</body></sami>",
    "a.lrc": "[ar:Nobody]\n[00:02.50]rain <00:03.00>& wind\n[00:04.00]\n"
    "[11:40.00]雨 again\n[11:42.50]\n",
}


def text_of(name):
    content = FILES[name]
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_lines(tmp_path, name):
    for encoding, line_end in [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]:
        (tmp_path / name).write_bytes(text_of(name).replace("\n", line_end).encode(encoding))
        assert read_subtitles(tmp_path / name) == LINES


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.csv", "time,text\n1,first", "seems to hold comments"),
        ("a.xml", '<i><d p="1,1">first</d></i>', "seems to hold comments"),
        ("a.ttml", text_of("a.ttml")[:-9], "cut off or not XML"),
        ("a.ttml", '<!DOCTYPE tt [<!ENTITY a "b">]><tt/>', "declares an entity"),
        ("a.lrc", "words with no times", "has no subtitle lines"),
        ("a.sbv", "<html>", "but a web page"),
    ],
    ids=["table", "danmaku", "cut", "entity", "lrc", "sbv"],
)
def test_other_files_are_refused(tmp_path, name, content, problem):
    (tmp_path / name).write_text(content, "utf-8")
    with pytest.raises(InputError, match=problem):
        read_subtitles(tmp_path / name)


def test_prepare_tells_subtitles_from_comments_of_the_same_suffix(tmp_path, capsys):
    for split, name in {"train": "a.xml", "valid": "whisper.json", "test": "a.lrc"}.items():
        write_comments(tmp_path / "src" / split / "ep.xml", [Comment(1, "the end,")])
        (tmp_path / "src" / split / f"ep.en.{name.split('.')[1]}").write_text(
            text_of(name), "utf-8"
        )
    folders = (tmp_path / "src", "--subtitles", tmp_path / "src", "--out", tmp_path / "data")
    in_process("kibitz", "prepare", "danmaku", *folders, "--tokenizer", "space")
    assert "6 lines, in 3 of 3 videos" in capsys.readouterr().err
