import json
import pickle
from unittest import mock

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from scipy.spatial.distance import pdist

import kibitz
from kibitz.decoding.options import Ranking
from kibitz.errors import KibitzError
from kibitz.formats import read_comments
from kibitz.media import image_features, load_encoder, video_features
from kibitz.media.tower import VisionTower
from tests.backbones import write_backbone, write_seeing_backbone
from tests.commands import in_process, train, write_rows
from tests.media.recordings import write_recording

CANDIDATES = ["that soup looks tasty", "that soup", "oh no <image>"]
DISHES = {"red": "curry", "green": "salad", "blue": "soup"}
QUICK = ["--arch", "pretrained_lm", "--precision", "fp32", "--run-length", 1]


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return write_seeing_backbone(tmp_path_factory.mktemp("seeing"))


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for colour in DISHES:
        picture = Image.new("RGB", (512, 512), colour)
        picture.paste("white", (0, 0, 200, 100))
        picture.save(folder / f"{colour}.png")
    return [folder / f"{colour}.png" for colour in DISHES]


def prepare(folder, pictures, encoder):
    for split, numbers in {"train": range(40), "valid": range(40, 100)}.items():
        rows = [
            {"images": [str(path)], "comments": [f"{dish} {n}" for n in numbers]}
            for path, dish in zip(pictures, DISHES.values(), strict=True)
        ]
        write_rows(folder / "posts" / f"{split}.jsonl", rows)
    flags = ["--out", folder / "data", "--frame-encoder", encoder]
    in_process("kibitz", "prepare", "posts", folder / "posts", *flags)
    return folder / "data"


@pytest.mark.parametrize(("family", "end"), [("idefics3", "<end_of_utterance>"), ("llava", None)])
@torch.no_grad()
def test_scores_in_one_batch_are_those_of_transformers_for_each_picture(
    tmp_path, pictures, family, end
):
    folder = write_seeing_backbone(tmp_path, family)
    replier = pickle.loads(pickle.dumps(kibitz.load(f"hf:{folder}", replies=True, device="cpu")))
    shown = [pictures[:1], pictures[1:2], pictures[:2], pictures[1::-1], []]
    prompts = [replier.prompt("now we make", each) for each in shown]
    found = replier.pipeline.rank(prompts, [CANDIDATES] * len(shown), Ranking("sum"))

    processor = transformers.AutoProcessor.from_pretrained(folder, do_image_splitting=False)
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    tokenizer = processor.tokenizer
    for paths, scores in zip(shown, found, strict=True):
        text = f"User:{'<image>' * len(paths)}A: now we make\n"
        text += "Write a viewer's short, casual reaction to this scene."
        text += f"{end}\nAssistant:" if end else " Assistant:"
        inputs = processor(list(map(Image.open, paths)) or None, text, return_tensors="pt")
        expected = []
        for candidate in CANDIDATES:
            words = tokenizer.encode(f" {candidate}", split_special_tokens=True)
            words += tokenizer.encode(end or tokenizer.eos_token)
            ids = torch.cat([inputs["input_ids"], torch.tensor([words[:-1]])], 1)
            logits = model(ids, pixel_values=inputs.get("pixel_values")).logits[0, -len(words) :]
            expected.append(logits.log_softmax(-1)[range(len(words)), words].sum().item())
        assert scores["sum"] == pytest.approx(expected, abs=5e-3)  # features are stored in fp16
    assert pdist([each["sum"] for each in found], "chebyshev").min() > 0.02


def test_a_silent_video_gets_comments_and_each_scene_one_look_ever(tmp_path, backbone):
    video = write_recording(tmp_path / "v.mkv", [30] * 6 + [220] * 5 + [30] * 2)
    flags = ["--video", video, "--out", tmp_path / "track.jsonl", "--oversample", 1, "-n", 1]
    flags += ["--every", 4, "--allow", "offensive,personal", "--seed", 1]
    with mock.patch.object(VisionTower, "encode", autospec=True, side_effect=VisionTower.encode):
        in_process("kibitz", "comment", f"hf:{backbone}", *flags)
        features = video_features(video, load_encoder(str(backbone)))
        assert VisionTower.encode.call_count == 2
    assert read_comments(tmp_path / "track.jsonl").comments
    assert (features == features[0]).all(1).tolist() == [True] * 6 + [False] * 5 + [True] * 2

    commenter = kibitz.load(f"hf:{backbone}", device="cpu")
    dark, light = (commenter.rank([], CANDIDATES, features[:end]) for end in (6, 7))
    assert dark == pytest.approx(commenter.rank([], CANDIDATES, features), abs=1e-4)
    assert dark != pytest.approx(light, abs=0.01)


def test_lora_learns_what_goes_with_each_picture(tmp_path, backbone, pictures):
    data = prepare(tmp_path, pictures, backbone)
    flags = ["--backbone", backbone, "--max-update", 60, "--lr", 0.02, "--batch-size", 12]
    checkpoint, log = train(data, tmp_path / "run", *QUICK, *flags, "--validate-interval", 99)
    losses = [float(each["train_loss"]) for each in log if "train_loss" in each]
    assert losses[-1] < 0.7 * losses[0]
    replier, candidates = kibitz.load(checkpoint), [f"{dish} 7" for dish in DISHES.values()]
    assert [np.argmax(replier.rank("", candidates, [path])) for path in pictures] == [0, 1, 2]

    rows = ["--path", checkpoint, "--path", f"bare=hf:{backbone}", "--split", "valid"]
    report = in_process("kibitz", "evaluate", data, *rows, "--only", "ranking", "--json")
    tuned, bare = (row["mrr"]["value"] for row in json.loads(report)["models"].values())
    assert tuned == 1 > bare


def test_another_encoders_features_are_refused_or_left_unread(tmp_path, backbone, pictures):
    other = write_seeing_backbone(tmp_path / "other", seed=1)
    assert load_encoder(str(other)).width == len(
        image_features(pictures, load_encoder(str(backbone)))[0]
    )
    data, advice = prepare(tmp_path, pictures, other), f"with --frame-encoder {backbone}"
    with pytest.raises(KibitzError, match=advice):
        train(data, tmp_path / "run", *QUICK, "--backbone", backbone)
    with pytest.raises(KibitzError, match=advice):
        in_process("kibitz", "evaluate", data, "--path", f"hf:{backbone}", "--split", "valid")
    blind = ["--backbone", write_backbone(tmp_path / "blind"), "--max-update", 1]
    checkpoint, _ = train(data, tmp_path / "run", *QUICK, *blind, "--disable-validation")
    assert not kibitz.load(checkpoint).abilities.pictures


def test_a_family_with_its_own_attention_for_pictures_is_refused(tmp_path):
    folder = write_seeing_backbone(tmp_path, "paligemma")
    with pytest.raises(KibitzError, match=r"^[^\n]*kind that Kibitz cannot use \(it needs \w+ b"):
        kibitz.load(f"hf:{folder}")
