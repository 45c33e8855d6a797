import json
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import kibitz
from kibitz.cli.prepare import app
from kibitz.corpus.arrays import Texts
from kibitz.corpus.news import prepare_cmac
from kibitz.corpus.posts import prepare_posts
from kibitz.corpus.preparation import Settings
from kibitz.corpus.profile import Profile
from kibitz.corpus.threads import prepared_pairs
from kibitz.errors import InputError, KibitzError
from tests.benchmark_files import FEATURES, frame, write_cmac
from tests.commands import train, write_rows

COLOURS = ("red", "blue")


def examples(data, split, images=15):
    pairs = prepared_pairs(data, split, 99, 99, images=images)
    return [pairs[index] for index in range(len(pairs))]


def prepare_with_images(source, data):
    return prepare_posts(source, data, Settings(tokenizer="space"), frame_encoder="pixels")


def trained(data, updates):
    flags = ("--arch", "sotvae_tiny", "--max-update", updates, "--precision", "fp32")
    checkpoint, _ = train(data, data.parent / "model", *flags, "--disable-validation")
    return kibitz.load(checkpoint, device="cpu")


@pytest.fixture
def cmac(tmp_path):
    return write_cmac(tmp_path / "src")


@pytest.fixture
def posts(tmp_path):
    """Only a post's image says which comment it gets."""
    rows = [{"post": "look", "images": [f"img/{c}.png"], "comment": f"so {c}"} for c in COLOURS]
    write_rows(tmp_path / "src/train.jsonl", rows * 16 + [{"post": "look", "comment": "at what"}])
    write_rows(tmp_path / "src/valid.jsonl", [rows[0] | {"post": "see"}])
    (tmp_path / "src/img").mkdir()
    for colour in COLOURS:
        Image.new("RGB", (30, 20), colour).save(tmp_path / f"src/img/{colour}.png")
    return tmp_path / "src"


def test_cmac_stores_each_article_once_with_its_images(cmac, tmp_path):
    data = tmp_path / "data"
    result = CliRunner().invoke(app, ["cmac", str(cmac), "--out", str(data)])
    assert "60 in 24 posts" in result.output and "no shared articles" in result.output
    assert len(Texts(data, "posts")) == 24

    symbols = np.array(Profile.read(data).vocabulary.symbols)
    rows, found = json.loads((cmac / "valid.json").read_text()), examples(data, "valid", images=3)
    for row, example in zip(rows, found, strict=True):
        assert " ".join(symbols[example.context[:-1]]) == row["src"]
        assert " ".join(symbols[example.comment[:-1]]) == row["tgt"]
        own = [frame(example.group, image) for image in range(1 + example.group % 4)]
        np.testing.assert_array_equal(example.frames, np.float16(own[:3]))


def test_images_stay_with_their_records_when_one_is_skipped_or_has_none(cmac, tmp_path):
    rows = [{"src": "新闻", "tgt": text} for text in ("", "来 了", "真 可爱")]
    (cmac / "test.json").write_text(json.dumps(rows))
    (cmac / "test.img").write_bytes(pickle.dumps([frame(0, 0)[None], [], frame(2, 0)[None]]))
    summary = prepare_cmac(cmac, tmp_path / "data")
    assert summary.facts["skipped"] == "1 empty comment"
    assert [list(each.frames[:, 0]) for each in examples(tmp_path / "data", "test")] == [[], [2]]


def test_cmac_reports_overlap_and_prepares_without_images(cmac, tmp_path):
    for path in cmac.glob("*.img"):
        path.unlink()
    shutil.copy(cmac / "valid.json", cmac / "test.json")
    printed = str(prepare_cmac(cmac, tmp_path / "data"))
    assert "share articles: 4 of 4 in test are also in valid" in printed
    assert "(same article and text): 12 of 12 in test are also in valid" in printed
    assert "prepared without train.img, valid.img, test.img" in printed
    assert examples(tmp_path / "data", "train")[0].frames is None


@pytest.mark.parametrize(
    ("images", "problem"),
    [
        (None, "does not exist, though another split"),
        ({}, "must hold a list"),
        ([np.ones((1, FEATURES))] * 11, "has 11 entries for the 12 records of test.json"),
        ([np.ones((1, FEATURES))] * 13, "has 13 entries for the 12 records"),
        ([np.ones((1, 3))] * 12, f"entry 1 has the shape .*not vectors of {FEATURES}"),
        ([print] * 12, "names 'builtins.print'"),
    ],
)
def test_a_bad_image_file_is_named(cmac, tmp_path, images, problem):
    (cmac / "test.img").unlink()
    if images is not None:
        (cmac / "test.img").write_bytes(pickle.dumps(images))
    with pytest.raises(InputError, match=rf"test\.img: {problem}"):
        prepare_cmac(cmac, tmp_path / "data")
    assert list(tmp_path.iterdir()) == [cmac]


def test_a_model_of_cmac_takes_features_and_no_image_file(cmac, tmp_path):
    prepare_cmac(cmac, tmp_path / "data")
    replier = trained(tmp_path / "data", updates=3)
    replies = replier.reply("今天新闻报道", 2, images=frame(0, 0)[None], seed=1)
    assert replies and not any(" " in each.text for each in replies)
    with pytest.raises(KibitzError, match="ready-made features"):
        replier.reply("今天新闻报道", images=["photo.png"])


def test_posts_that_differ_in_their_images_are_different_posts(posts, tmp_path):
    summary = prepare_with_images(posts, tmp_path / "data")
    assert summary.facts["images"] == "3 in 3 posts, by pixels"
    assert summary.facts["skipped"] == "nothing"
    red, blue, *_, plain = examples(tmp_path / "data", "train")
    assert [each.group for each in (red, blue, plain)] == [0, 1, 2]
    np.testing.assert_allclose(red.frames, [[1, -1, -1] * 64], atol=0.03)
    np.testing.assert_allclose(blue.frames, [[-1, -1, 1] * 64], atol=0.03)
    assert not len(plain.frames)


def test_a_trained_model_replies_to_the_image(posts, tmp_path):
    prepare_with_images(posts, tmp_path / "data")
    replier = trained(tmp_path / "data", updates=100)
    shutil.rmtree(tmp_path / "data")
    for colour in COLOURS:
        [reply] = replier.reply(
            "look", 1, images=[posts / f"img/{colour}.png"], sentiment="predicted", seed=1
        )
        assert reply.text == f"so {colour}"


@pytest.mark.parametrize(
    ("name", "problem"),
    [("gone.png", "cannot be read"), ("train.jsonl", "is not an image"), ("a\0.png", "image")],
)
def test_a_bad_image_is_named_with_the_line_of_its_post(posts, tmp_path, name, problem):
    rows = [{"post": "a", "comment": "b"}, {"post": "c", "comment": "d", "images": [name]}]
    write_rows(posts / "valid.jsonl", rows)
    with pytest.raises(InputError, match=rf"valid\.jsonl, line 2: the image .*{name}.*{problem}"):
        prepare_with_images(posts, tmp_path / "data")
    assert list(tmp_path.iterdir()) == [posts]
