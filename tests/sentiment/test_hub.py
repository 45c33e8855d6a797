import json
import shutil

import numpy as np
import pytest
import torch

from kibitz.errors import InputError
from kibitz.sentiment import load_labeller

transformers = pytest.importorskip("transformers")

WORDS = ["good", "bad", "cat", "dog", "very", "not"]
TEXTS = [" ".join(np.random.default_rng(n).choice(WORDS, 1 + n % 4)) for n in range(40)]


def save_classifier(folder, names):
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    config = transformers.BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
        max_position_embeddings=16,
        initializer_range=0.5,
        id2label=dict(enumerate(names)),
    )
    torch.manual_seed(0)
    transformers.BertForSequenceClassification(config).save_pretrained(folder)
    return str(folder)


def pipeline_probabilities(folder, names):
    results = transformers.pipeline("text-classification", folder, top_k=None)(TEXTS)
    by_name = [{each["label"]: each["score"] for each in result} for result in results]
    return np.array([[scores[name] for name in names] for scores in by_name])


@pytest.mark.parametrize(
    "ordered",
    [
        ["NEGATIVE", "POSITIVE"],
        ["neg", "neu", "pos"],
        ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"],
        ["Very Negative", "Negative", "Neutral", "Positive", "Very Positive"],
    ],
)
def test_it_equals_the_pipeline_whatever_the_order_of_outputs(tmp_path, ordered):
    folder = save_classifier(tmp_path, ordered[1:] + ordered[:1])
    expected = pipeline_probabilities(folder, ordered)
    labeller = load_labeller(folder)
    labels = labeller.label(TEXTS, max(3, len(ordered)))

    np.testing.assert_allclose(labels.score, expected @ np.linspace(-1, 1, len(ordered)), atol=1e-4)
    assert labels.score.std() > 0.01
    if len(ordered) > 2:
        assert labels.index.tolist() == expected.argmax(axis=1).tolist()
    assert (labeller.name, labeller.advice) == (tmp_path.name, None)


def test_unclear_names_must_be_stated(tmp_path):
    names = ["joy", "anger", "fear"]
    folder = save_classifier(tmp_path, names)
    for spec in (folder, f"{folder}#neg,pos"):
        with pytest.raises(InputError, match=r"joy, anger, fear.*#negative,\.\.\.,positive"):
            load_labeller(spec)
    with pytest.raises(InputError, match="'glad' is not"):
        load_labeller(f"{folder}#glad,neg,neg")

    score = load_labeller(f"{folder}#pos,neg,neg").label(TEXTS, 3).score
    expected = pipeline_probabilities(folder, names) @ [1, -1, -1]
    np.testing.assert_allclose(score, expected, atol=1e-4)


@pytest.fixture
def folder(tmp_path):
    save_classifier(tmp_path, ["negative", "positive"])
    return tmp_path


def test_long_empty_and_no_texts(folder):
    labeller = load_labeller(str(folder))
    assert np.isfinite(labeller.label(["good " * 900, ""], 10).score).all()
    assert labeller.label([], 3).index.shape == (0,)


def test_a_model_with_no_trained_head_is_refused(folder):
    transformers.AutoModel.from_pretrained(folder).save_pretrained(folder)
    with pytest.raises(InputError, match="no trained weights"):
        load_labeller(str(folder))


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "vocab.txt"])
def test_a_damaged_folder_gets_one_line(folder, name):
    (folder / name).write_bytes(b"")
    with pytest.raises(InputError) as caught:
        load_labeller(str(folder))
    assert "\n" not in str(caught.value)


def test_a_models_own_code_is_not_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w').close()")
    classes = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(InputError, match="custom code"):
        load_labeller(str(folder))
    assert not (folder / "ran").exists()


def test_a_pickle_is_not_run(folder):
    class Copies:
        def __reduce__(self):
            return shutil.copy, (str(folder / "vocab.txt"), str(folder / "ran"))

    (folder / "model.safetensors").unlink()
    torch.save(Copies(), folder / "pytorch_model.bin")
    with pytest.raises(InputError):
        load_labeller(str(folder))
    assert not (folder / "ran").exists()
