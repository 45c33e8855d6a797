import random
import re
from contextlib import suppress

import pytest

from kibitz.errors import InputError
from kibitz.formats import WRITABLE, Comment, clean_text, read_comments, render_comments
from kibitz.formats.posts import read_posts
from kibitz.formats.times import is_possible_time
from tests.formats.exports import PAIRS, SITES, workbook

ROUNDS = 150
PIECES = [
    *("<d", ' p="', "</d>", "/>", "<!--", "-->", "<![CDATA[", "&#", "&#55357;", "nan", "1e999"),
    *('<?xml version="2.0"?>', "null", "true", "[]", "{}", '""', '"\\ud83d"', "9" * 5000, "-1"),
    *("\\p1", "Format:", "sep=", "好", "²", "\ufeff", *"{}[]<>&\"',;:\\ \t\r\n\0"),
]
COMMENTS = [Comment(1.5, '好 <3 {"a"}', 2, True, "ep1"), Comment(83.25, "=1+1")]
TIMED = {
    **{name: export(PAIRS) for name, export in SITES.items()},
    **{f"a{suffix}": render_comments(suffix, COMMENTS) for suffix in WRITABLE},
    "a.tsv": b'time\ttext\n1\t"a,\nb"\n2\tc\n',
    "a.json": b'[{"time": 1, "text": "a"}, {"time": "0:02", "text": "b"}]',
    "a.xlsx": workbook([("time", "text"), *PAIRS]),
}
POSTS = {
    "a.jsonl": b'{"post": "p", "comments": ["a", {"text": "b", "label": 1}], "images": ["c"]}\n',
    "a.csv": b'id,post,comment,label\n1,p,"a, b",2\n2,q,c,0\n',
    "a.tsv": b'p\t"a, b"\nq\tc\n',
}


def damaged(data):
    """Yield copies with a few words, strings or bytes replaced, repeated, dropped or cut off."""
    draw = random.Random(1)
    for _ in range(ROUNDS):
        parts = re.findall(rb'"\w*"|[\w.]+|.', data, re.DOTALL)
        for _ in range(draw.randint(1, 3)):
            piece = draw.choice(PIECES).encode()
            choices = [piece, piece, draw.choice(parts), draw.randbytes(1), b""]
            parts[draw.randrange(len(parts))] = draw.choice(choices)
        yield b"".join(parts[: draw.randrange(len(parts))] if draw.random() < 0.1 else parts)


@pytest.mark.parametrize("name", TIMED)
def test_damage_gives_clean_comments_or_our_error(tmp_path, name):
    for data in damaged(TIMED[name]):
        (tmp_path / name).write_bytes(data)
        with suppress(InputError):
            for comment in read_comments(tmp_path / name).comments:
                assert is_possible_time(comment.time)
                assert comment.text == clean_text(comment.text) != ""


@pytest.mark.parametrize("name", POSTS)
def test_damage_gives_clean_replies_or_our_error(tmp_path, name):
    for data in damaged(POSTS[name]):
        (tmp_path / name).write_bytes(data)
        with suppress(InputError):
            for reply in read_posts(tmp_path / name).replies:
                assert reply.post and reply.text == clean_text(reply.text) != ""
