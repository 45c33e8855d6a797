import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from kibitz.errors import InputError
from kibitz.sentiment import load_labeller
from kibitz.sentiment.linear import LinearLabeller


def corpus(classes, size=300, seed=0):
    """Each class favours its own character."""
    rng = np.random.default_rng(seed)
    indices = np.arange(size) % classes
    alphabet = "零一二三四五六七八九"
    texts = ["".join(rng.choice([*alphabet, "😀", "A", *alphabet[i] * 6], 6)) for i in indices]
    return texts, indices


@pytest.fixture(scope="module")
def fitted():
    return LinearLabeller.fit(*corpus(3))


@pytest.fixture
def folder(fitted, tmp_path):
    fitted.save(tmp_path)
    return tmp_path


@pytest.mark.parametrize("classes", [2, 3, 5, 10])
def test_it_equals_scikit_learns_pipeline(classes):
    texts, indices = corpus(classes)
    unseen = [*corpus(classes, seed=1)[0], "", "zzz", "一 a 一"]
    options = {"analyzer": "char", "ngram_range": (1, 3), "sublinear_tf": True}
    repeated = TfidfVectorizer(**options, min_df=2).fit(texts).vocabulary_
    vectorizer = TfidfVectorizer(**options, vocabulary=repeated)
    oracle = LogisticRegression(C=3, class_weight="balanced", solver="newton-cg")
    oracle.fit(vectorizer.fit_transform(texts), indices)
    features = vectorizer.transform(unseen)

    labels = LinearLabeller.fit(texts, indices).label(unseen, max(classes, 3))

    expected = oracle.predict_proba(features) @ np.linspace(-1, 1, classes)
    np.testing.assert_allclose(labels.score, expected, atol=1e-4)
    if classes > 2:
        assert labels.index[:300].tolist() == oracle.predict(features)[:300].tolist()


@settings(deadline=None, max_examples=40)
@given(st.lists(st.text("零一二 A\0\ud800\U0010ffff", max_size=5), max_size=5))
def test_neighbours_change_nothing(fitted, texts):
    alone = [fitted.label([text], 3).score[0] for text in texts]
    assert fitted.label(texts, 3).score.tolist() == alone


@pytest.mark.parametrize("classes", [5, 10])
def test_other_class_counts_follow_the_score(fitted, classes):
    labels = fitted.label(corpus(3)[0], classes)
    in_order = labels.index[np.argsort(labels.score)]
    assert (np.diff(in_order) >= 0).all()
    assert (in_order[0], in_order[-1]) == (0, classes - 1)


def test_a_saved_folder_gives_the_same_labels(fitted, folder):
    texts = corpus(3)[0]
    loaded = load_labeller(str(folder))
    assert loaded.label(texts, 3).score.tolist() == fitted.label(texts, 3).score.tolist()
    assert (loaded.name, loaded.advice) == (f"linear:{folder.name}", None)


def test_a_newer_format_is_refused(folder):
    (folder / "labeller.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match=r"version 2.*upgrade"):
        load_labeller(str(folder))


@pytest.mark.parametrize("name", ["labeller.json", "labeller.safetensors"])
@pytest.mark.parametrize("damage", [None, b"", b"[]", b"\xff\xfe\xfd", "cut"])
def test_a_damaged_file_is_named(folder, name, damage):
    path = folder / name
    if damage is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[:-9] if damage == "cut" else damage)
    with pytest.raises(InputError, match=f"{name}: is damaged"):
        load_labeller(str(folder))


@pytest.mark.parametrize("change", [lambda array: array[1:], lambda array: array * np.nan])
@pytest.mark.parametrize("key", ["keys", "idf", "weights", "bias"])
def test_wrong_arrays_are_refused(folder, key, change):
    arrays = load_file(folder / "labeller.safetensors")
    save_file({**arrays, key: change(arrays[key])}, folder / "labeller.safetensors")
    with pytest.raises(InputError, match="is damaged"):
        load_labeller(str(folder))


@pytest.mark.parametrize("spec", ["typo", "runs/typo", "./a/b", "a/b/c", "~typo/a", "a#b"])
def test_a_mistyped_folder_is_not_taken_for_a_hub_name(spec, tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="no such folder"):
        load_labeller(spec)


def test_composed_and_decomposed_letters_are_the_same():
    labeller = LinearLabeller.fit(["caf\u00e9", "cafe"], [0, 1])
    composed, decomposed = labeller.label(["caf\u00e9", "cafe\u0301"], 3).score
    assert composed == decomposed < 0
