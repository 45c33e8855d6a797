import pytest

from kibitz.errors import KibitzError
from kibitz.sentiment import class_index, class_names


def test_names_run_from_negative_to_positive():
    assert class_names(3) == ("negative", "neutral", "positive")
    assert class_names(5) == ("very-negative", "negative", "neutral", "positive", "very-positive")
    assert class_names(10) == tuple(str(index) for index in range(10))


@pytest.mark.parametrize("classes", [-3, 0, 2, 4, 11])
def test_other_counts_are_refused(classes):
    with pytest.raises(KibitzError, match="3, 5 or 10"):
        class_names(classes)


@pytest.mark.parametrize("classes", [3, 5, 10])
def test_a_class_is_found_by_name_index_or_digit(classes):
    for index, name in enumerate(class_names(classes)):
        for label in (name, name.upper(), index, f" {index} "):
            assert class_index(label, classes) == index


@pytest.mark.parametrize(
    ("label", "classes", "index"),
    [
        ("POS", 3, 2),
        ("ｐｏｓｉｔｉｖｅ", 3, 2),
        ("正面", 5, 3),
        ("Very_Negative", 5, 0),
        ("5 stars", 5, 4),
        ("negative (stars 1, 2 and 3)", 3, 0),
        ("neg", 10, 0),
        ("neutral", 10, 5),
        ("positive", 10, 9),
    ],
)
def test_synonyms(label, classes, index):
    assert class_index(label, classes) == index


@pytest.mark.parametrize("label", [3, -1, True, "", "1.5", "²", "happy", "very-positive"])
def test_an_unknown_label_gets_the_valid_ones(label):
    with pytest.raises(KibitzError, match="negative, neutral, positive, or an index from 0 to 2"):
        class_index(label, 3)
