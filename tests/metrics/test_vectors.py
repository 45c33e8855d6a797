import gzip
import math

import numpy as np
import pytest

from kibitz.errors import InputError
from kibitz.metrics import Sample, fit_vectors, read_vectors, text_measures, tokenize

KEYS = ("average", "extrema", "greedy")


def scores(vectors, *samples):
    measures = text_measures(samples, vectors)
    return [measures[key].value / 100 for key in KEYS]


def vectors_of(tmp_path, data):
    path = tmp_path / "vectors.txt"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return read_vectors(path)


@pytest.mark.parametrize(
    ("words", "hypothesis", "reference"),
    [
        (("cat", "dog", "bird"), "Cat and dog", "a bird"),
        (("小猫", "小狗", "鸟"), "小猫和小狗", "一只鸟"),
    ],
)
def test_embedding_metrics_on_paper(tmp_path, words, hypothesis, reference):
    vectors = vectors_of(tmp_path, "{} 1 0\n{} -3 4\n{} 0 2\n".format(*words))
    # Against (0, 1): the sum is (-2, 4) and the extrema (-3, 4). The words' cosines are 0 and 0.8.
    expected = [4 / math.sqrt(20), 4 / 5, ((0 + 0.8) / 2 + 0.8) / 2]
    assert scores(vectors, Sample([hypothesis], [reference])) == pytest.approx(expected)
    assert scores(vectors, Sample([hypothesis], [reference, hypothesis])) == pytest.approx([1] * 3)
    unknown = Sample([reference, "?"], [reference]), Sample([reference], ["?"])
    assert scores(vectors, *unknown) == pytest.approx([0.5] * 3)


def test_the_longest_known_word_is_taken(tmp_path):
    vectors = vectors_of(tmp_path, "高 1 0\n高能 0 1\n高能预警 1 1\n")
    assert vectors.look_up(tuple(tokenize("高能预警，高能预，高"))) == [2, 1, 0]


@pytest.mark.parametrize(
    "data",
    [
        "cat 1 0\n猫 0.5 -1\n",
        "2 2\ncat 1 0 \n猫 5e-1 -1 \n",
        "\ufeffCat\t1\t0\r\n\r\ncat 9 9\r\n猫\t.5\t-1",
        gzip.compress("cat 1 0\n猫 0.5 -1\n".encode(), mtime=0),
    ],
    ids=["glove", "word2vec", "edited", "gzip"],
)
def test_layouts_of_a_file(tmp_path, data):
    vectors = vectors_of(tmp_path, data)
    assert vectors.matrix[vectors.look_up(("cat", "猫"))].tolist() == [[1, 0], [0.5, -1]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "holds no vectors"),
        ("cat 1 0\ndog 1 0 1\n", "line 2: has 3 numbers, not 2"),
        ("cat 1 0\ndog 1 nan\n", "line 2: does not end in finite numbers"),
        (b"1 2\ncat " + np.ones(2, np.float32).tobytes(), "line 2: does not end in finite"),
        ("可爱 1 0\n".encode("gbk"), "another encoding"),
    ],
)
def test_bad_files(tmp_path, data, message):
    with pytest.raises(InputError, match=message):
        vectors_of(tmp_path, data)


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        (("{} purrs softly", "feed my {}", "{} drives fast", "park your {}"), "cat kitten car bus"),
        (("{}很可爱", "喂小{}", "{}开得快", "坐大{}"), "猫 狗 车 船"),
    ],
)
def test_fitted_vectors_bring_words_in_like_places_together(frames, words):
    cat, kitten, car, bus = words.split()
    texts = [frame.format(word) for frame in frames[:2] for word in (cat, kitten)]
    texts += [frame.format(word) for frame in frames[2:] for word in (car, bus)]
    vectors = fit_vectors(texts)
    assert scores(vectors, Sample([cat], [kitten]))[0] > 0.9
    assert scores(vectors, Sample([cat], [car]))[0] < 0.1
    again = fit_vectors(texts[::-1] * 2)
    assert again.name == vectors.name
    np.testing.assert_allclose(again.matrix, vectors.matrix)


def test_texts_too_short_to_fit_vectors_on_score_nothing():
    assert scores(fit_vectors(["好", ""]), Sample(["好"], ["好"])) == [0, 0, 0]
