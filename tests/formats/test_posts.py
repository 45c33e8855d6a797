import csv
import gzip
import io
import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from kibitz.errors import InputError
from kibitz.formats.posts import MAX_POST_LENGTH, Reply, is_post_file, read_posts
from tests.commands import in_process, write_rows
from tests.formats.exports import workbook

PAIRS = [Reply("天气很好", "去公园吧"), Reply("Any plans?", "None yet")]
BODY = "天气很好\t去公园吧\nAny plans?\tNone yet\n"


@pytest.fixture
def tsv(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "posts.tsv").write_bytes(text.encode(encoding))
        return read_posts(tmp_path / "posts.tsv")

    return read


@pytest.fixture
def jsonl(tmp_path):
    def read(*rows):
        (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return read_posts(tmp_path / "posts.jsonl")

    return read


def test_the_suffix_picks_the_format(tmp_path):
    path = tmp_path / "a.b.TSV.Gz"
    path.write_bytes(gzip.compress(BODY.encode()))
    assert read_posts(path).replies == PAIRS
    assert is_post_file(Path("a.NDJSON")) and not is_post_file(Path("a.gz"))
    with pytest.raises(InputError, match=r"must end in \.jsonl"):
        read_posts(Path("a.xml"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "天气很好,去公园吧\nAny plans?,None yet".encode()),
        ("a.csv", "id;回复;帖子\n1;去公园吧;天气很好\n2;None yet;Any plans?".encode()),
        ("a.xlsx", workbook([["Title"], ["post", "comment"], *((p.post, p.text) for p in PAIRS)])),
    ],
    ids=["bare", "semicolons", "workbook"],
)
def test_csv_and_workbooks(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_posts(tmp_path / name).replies == PAIRS


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.jsonl", '{"post": "", "images": ["p.png"], "comments": ["c"]}'),
        ("x.jsonl", '{"post": null, "image": "p.png", "comment": "c"}'),
        ("x.jsonl", '{"images": ["p.png"], "comments": ["c"]}'),
        ("x.csv", "post,comment,image\n,c,p.png"),
        ("x.csv", "image,comment\np.png,c"),
    ],
)
def test_a_post_may_be_a_picture_with_no_text(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_posts(tmp_path / name).replies == [Reply("", "c", images=(tmp_path / "p.png",))]


def test_a_tables_labels_images_and_chosen_columns(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("Saved,today\ntitle,said,label,image\np,c,2,p.png")
    found = read_posts(path, post_column="title", text_column="said")
    assert found.replies == [Reply("p", "c", 2, images=(tmp_path / "p.png",))]
    assert found.skipped == {"above the header": 1}
    with pytest.raises(InputError, match='no "head"'):
        read_posts(path, post_column="head")


def test_lists_and_pairs_keep_their_order_labels_and_lines(jsonl):
    found = jsonl(
        {"post": " p\n1 ", "label": "real", "comments": ["a", {"Text": "b", "Label": "2"}, 2333]},
        {"post": "q", "comment": "c", "label": "positive"},
    )
    assert [(each.post, each.text, each.sentiment, each.line) for each in found.replies] == [
        ("p 1", "a", None, 1),
        ("p 1", "b", 2, 1),
        ("p 1", "2333", None, 1),
        ("q", "c", "positive", 2),
    ]


@pytest.mark.parametrize(
    "row",
    [
        {"POST": "p", "Replies": [{"reply": "c"}]},
        {"query": "p", "response": "c"},
        {"微博": "p", "评论": [{"内容": "c"}]},
        {"帖子": "p", "回复": "c"},
        {"text": "p", "comments": ["c"]},
        {"post": "p", "text": "c"},
        {"post": "p", "comments": None, "comment": "c"},
        {"post": "p", "comments": ["c"], "comment": None},
    ],
)
def test_other_keys(jsonl, row):
    assert jsonl(row).replies == [Reply("p", "c")]


def test_what_is_skipped_is_counted(jsonl):
    found = jsonl(
        {"post": " ", "comments": ["a", "b"]},
        {"post": "p", "comments": ["", None, "c" * 1001]},
        {"post": "p", "comments": []},
        {"post": "p", "comments": None},
        {"post": "p" * (MAX_POST_LENGTH + 1), "comment": "c"},
    )
    assert not found.replies
    assert found.skipped == {
        "empty post": 2,
        "empty comment": 2,
        "comment too long": 1,
        "post with no comments": 2,
        "post too long": 1,
    }


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ({"time": 1, "text": "a"}, 'no "post"'),
        ({"post": "p"}, 'no "comments"'),
        ([{"text": "p", "comments": ["a"]}] * 2, "an array of posts"),
        ({"post": "p", "comments": 12}, "not a list"),
        ({"post": "p", "comments": "['a', 'b']"}, "not a list"),
        ({"post": "p", "comments": [["a", 1]]}, "must be a string"),
        ({"post": "p", "comments": [{"label": 1}]}, r"""no "text" among the keys \['label'\]"""),
        ({"post": "p", "comments": ["a"], "comment": "b"}, "both"),
        ({"post": "p", "reply": "a", "response": "b"}, "differ"),
    ],
)
def test_an_odd_row_is_skipped_and_many_are_named(jsonl, row, problem):
    with pytest.raises(InputError, match=f"line 2: .*{problem}"):
        jsonl({"post": "p", "comment": "c"}, row, row)
    found = jsonl({"post": "p", "comment": "c"}, row)
    assert (found.replies, found.skipped) == ([Reply("p", "c")], {"malformed": 1})


def test_an_odd_comment_costs_neither_its_post_nor_the_next_line(jsonl):
    found = jsonl({"post": "p", "comments": ["a", ["odd"], "b"]}, 7, {"post": "q", "comment": "c"})
    assert ([each.text for each in found.replies], found.skipped) == (list("abc"), {"malformed": 2})


@pytest.mark.parametrize("header", ["", "post\tcomment\n"])
@pytest.mark.parametrize("row", ["a\tb\tc", "the rest"])
def test_an_odd_row_of_a_table_is_skipped(tsv, header, row):
    found = tsv(header + BODY.replace("\n", f"\n{row}\n", 1))
    assert (found.replies, found.skipped) == (PAIRS, {"malformed": 1})


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        BODY.replace("\n", "\r"),
        BODY.replace("\n", "\t\t\r\n\r\n"),
        "Post\tComment\n" + BODY,
        "My corpus\t\n# May\n\n帖子\t评论\n" + BODY,
        "reply\tpost\n去公园吧\t天气很好\nNone yet\tAny plans?",
        "\tpost\tcomment\n\t天气很好\t去公园吧\n\tAny plans?\tNone yet",
        "post\tcomment\n天气很好\t去公园吧\n\ufeffcomment\tpost\nNone yet\tAny plans?\n\x1a",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_tables_as_people_save_them(tsv, text, encoding):
    found = tsv(text, encoding)
    assert (found.replies, found.skipped) == (PAIRS, {})


@pytest.mark.parametrize("comment", ['"Hi', '"Hi" she said', '5" tall', '"Hi"', '""'])
def test_quotes_from_a_script_are_text(tsv, comment):
    assert tsv(f"p\t{comment}\n{BODY}").replies == [Reply("p", comment), *PAIRS]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_quotes_from_a_spreadsheet_are_syntax(tsv, quoting):
    saved = io.StringIO()
    rows = [("post", "comment"), ("two\nlines", '"Hi" she said'), ("a\tb", "c")]
    csv.writer(saved, "excel-tab", quoting=quoting).writerows(rows)
    replies = tsv(saved.getvalue()).replies
    assert replies == [Reply("two lines", '"Hi" she said'), Reply("a b", "c")]
    assert [each.line for each in replies] == [2, 4]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (BODY + "a\tb\tc\n" * 3, "line 3: has 3 columns.*holds a tab"),
        (BODY + "the rest\n" * 3, "line 3: has 1 column.*line break"),
        ("post\tcomment\na\tb\tc", "line 2: has 3 cells under a header of 2"),
        ("post\tcomments\na\t['b', 'c']", "line 2: .*is a list"),
        ('{"post": "p", "comment": "c"}', "not a table but JSON"),
        ("remark\tpost\n" + BODY, "line 1: .*a header or a pair"),
        ('a\t"b\nc\td"\n', "line 1: opens a quote that line 2 closes"),
        pytest.param(f'a\t"{"b," * 70_000}"', "line 1: .*too long", id="huge field"),
    ],
)
def test_a_bad_table_is_named(tsv, text, problem):
    with pytest.raises(InputError, match=problem):
        tsv(text)


def chat(pair, role="role", text="content", names=("system", "user", "assistant")):
    turns = zip(names, ("Be kind.", pair.post, pair.text), strict=True)
    return [{role: name, text: said} for name, said in turns]


@pytest.mark.parametrize(
    "row",
    [
        lambda p: {"messages": chat(p)},
        lambda p: {"conversations": chat(p, "from", "value", ("system", "human", "gpt"))},
        lambda p: [p.post, p.text],
        lambda p: {"instruction": p.post, "input": "", "output": p.text},
        lambda p: {"title": p.post, "description": "", "comments": [{"text": p.text}]},
        lambda p: {"title": p.post, "selftext": "[removed]", "comments": ["[deleted]", p.text]},
        lambda p: {
            "post": p.post,
            "replies": [{"text": "mine", "generated": True}, {"text": p.text}],
        },
    ],
    ids=["openai", "sharegpt", "lccc", "alpaca", "yt-dlp", "reddit", "own"],
)
def test_other_shapes_read_alike_as_lines_and_as_an_array(tmp_path, jsonl, row):
    assert jsonl(*map(row, PAIRS)).replies == PAIRS
    (tmp_path / "a.json").write_text(json.dumps(list(map(row, PAIRS)), indent=1))
    assert is_post_file(tmp_path / "a.json") and read_posts(tmp_path / "a.json").replies == PAIRS


def test_each_turn_answers_the_last_and_a_chat_gives_only_the_assistants(jsonl):
    assert jsonl(list("abc")).replies == [Reply("a", "b"), Reply("b", "c")]
    assert jsonl({"messages": chat(PAIRS[0]) + chat(PAIRS[1])}).replies == PAIRS


def test_parquet(tmp_path):
    columns = {"said": [p.post for p in PAIRS], "comments": [[p.text] for p in PAIRS]}
    pyarrow.parquet.write_table(pyarrow.table(columns), path := tmp_path / "a.parquet")
    assert read_posts(path, post_column="said").replies == PAIRS
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="not Parquet"):
        read_posts(path)


def test_a_title_leads_its_post_and_a_sites_html_goes(tsv):
    found = tsv(
        "Title\tSelftext\tComment Body\n"
        "Cats\tor dogs?\t<a href='/n/ann'>@ann</a> it&#39;s<br />cats<img alt=\"[cat]\" src=a>\n"
        "Tags\tTags again\tuse <b> & <script>\n"
    )
    assert found.replies == [
        Reply("Cats or dogs?", "@ann it's cats[cat]"),
        Reply("Tags again", "use <b> & <script>"),
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("内容\t评论\n天气很好\t12\n下雨了\t1.2万", "counts or labels"),
        ("great soup\tpositive\nlate again\tnegative", "counts or labels"),
        ("review\tlabel\ngreat soup\tjoy", "a header or a pair"),
        ("review\tCategory\ngreat soup\tfood", "a header or a pair"),
    ],
)
def test_counts_and_labels_are_not_comments(tsv, text, problem):
    with pytest.raises(InputError, match=problem):
        tsv(text)


def test_prepare_joins_linked_files_and_ignores_scores_and_other_json(tmp_path, capsys, caplog):
    for split, pair in zip(("train", "valid", "test"), [*PAIRS, Reply("p", "c")], strict=True):
        folder = tmp_path / "src" / split
        write_rows(folder / "r_submissions.jsonl", [{"id": "x", "title": pair.post}])
        rows = f"id,link_id,body,sentiment\n1,t3_x,{pair.text},0.4\n2,t3_y,lost,0\n"
        (folder / "r_comments.csv").write_text(rows, "utf-8")
        (folder / "about.json").write_text('{"licence": "none"}')
        assert [(r.post, r.text) for r in read_posts(folder).replies] == [(pair.post, pair.text)]
    flags = ("--out", tmp_path / "data", "--tokenizer", "space")
    in_process("kibitz", "prepare", "posts", tmp_path / "src", *flags)
    said = capsys.readouterr().err
    assert "0 from the input, 3 model-labelled" in said and "3 empty post" in said
    assert "scores, not classes" in caplog.text
