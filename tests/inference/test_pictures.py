"""A model of pictures alone keeps its encoder, from `prepare` to the server."""

import json
import shutil

import numpy as np
import pytest
import transformers as hf
from PIL import Image

import kibitz
from kibitz.corpus.arrays import open_array
from kibitz.corpus.profile import Profile
from kibitz.errors import KibitzError
from kibitz.media import image_features, load_encoder
from tests.commands import fairseq, in_process, train, write_rows
from tests.media.image_models import save_dinov2, save_resnet
from tests.serve.servers import encoded, serving

COLOURS = ("red", "blue", "green")


def prepare(folder, out, *flags):
    in_process("kibitz", "prepare", "posts", folder / "src", "--out", out, *flags)
    return out


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each comment names its picture's colour. The model is `model/checkpoint_last.pt`."""
    folder = tmp_path_factory.mktemp("pictures")
    for split, copies in [("train", 16), ("valid", 1), ("test", 1)]:
        rows = [
            {"images": [f"{name}.png"], "comments": [f"so {name}"] * copies} for name in COLOURS
        ]
        write_rows(folder / f"src/{split}.jsonl", rows)
    for name in COLOURS:
        Image.new("RGB", (60, 45), name).save(folder / f"src/{name}.png")
    flags = "--tokenizer", "space", "--frame-encoder", save_dinov2(folder / "net")
    data = prepare(folder, folder / "data", *flags)
    flags = "--arch sotvae_tiny --max-update 80 --validate-interval 40 --save-interval 40"
    train(data, folder / "model", *flags.split())
    return folder


@pytest.fixture
def model(folder):
    return folder / "model/checkpoint_last.pt"


def reply(model, picture, *flags):
    flags += ("--image", picture, "-n", 1, "--seed", 1, "--sentiment", "predicted", "--json")
    return json.loads(in_process("kibitz", "reply", model, *flags))[0]["replies"][0]["text"]


def test_reply_the_server_and_evaluate_see_the_picture(folder, model, tmp_path):
    assert reply(model, folder / "src/red.png", "--attention-plot", tmp_path / "x.png") == "so red"
    assert (np.asarray(Image.open(tmp_path / "x.png"))[..., :3] == [255, 0, 0]).all(2).mean() > 0.1
    replier = kibitz.load(model)
    [[own, other]] = replier.image_gains("", [folder / "src/red.png"], ["so red", "so blue"])
    assert own > 0 > other
    with serving(replier) as client:
        body = {"images": [encoded(Image.open(folder / "src/blue.png"))], "n": 1, "seed": 1}
        answer = client.call("/v1/replies", body | {"sentiment": "predicted"})
    assert answer["replies"][0]["text"] == "so blue"
    flags = "--path", model, "--only=latents", "--json"
    report = json.loads(in_process("kibitz", "evaluate", folder / "data", *flags))
    assert report["metrics"]["frame_gain"]["value"] > 1


def test_an_export_takes_its_encoder_from_where_it_has_moved(folder, model, tmp_path):
    moved = shutil.copytree(folder / "net", tmp_path / "moved")
    in_process("kibitz", "export", model, "--out", tmp_path / "export")
    picture = folder / "src/green.png"
    assert reply(tmp_path / "export", picture, "--frame-encoder", moved) == "so green"
    data = prepare(folder, tmp_path / "data", "--like", model, "--frame-encoder", moved)
    in_process("kibitz", "evaluate", data, "--path", tmp_path / "export", "--only=latents")


@pytest.mark.parametrize("change", [{"seed": 1}, {"image_mean": [0.1] * 3}])
def test_another_encoder_of_the_same_width_is_refused_everywhere(folder, model, tmp_path, change):
    flag = "--frame-encoder", save_dinov2(tmp_path / "other", **change)
    data = prepare(folder, tmp_path / "data", "--tokenizer", "space", *flag)
    tuning = "--arch", "sotvae_tiny", "--finetune-from-model", model
    for command in [
        lambda: reply(model, folder / "src/red.png", *flag),
        lambda: serving(kibitz.load(model), frame_encoder=str(flag[1])).__enter__(),
        lambda: prepare(folder, tmp_path / "like", "--like", model, *flag),
        lambda: in_process("kibitz", "evaluate", data, "--path", model, "--only=latents"),
        lambda: fairseq("generate", data, "--path", model),
        lambda: train(data, tmp_path / "tuned", *tuning),
    ]:
        with pytest.raises(KibitzError, match="frame encoder"):
            command()


def test_a_resnet_from_before_fingerprints_still_sees_squeezed_pictures(folder, tmp_path):
    save_resnet(net := tmp_path / "net")
    data = prepare(folder, tmp_path / "data", "--tokenizer", "space", "--frame-encoder", net)
    meta = json.loads((data / "meta.json").read_text())
    del meta["encoder_fingerprint"]
    (data / "meta.json").write_text(json.dumps(meta | {"format_version": 1}))
    hf.ConvNextImageProcessorPil(size={"shortest_edge": 32}).save_pretrained(net)

    red, stored = [folder / "src/red.png"], open_array(data, "frames")[:1]
    assert np.array_equal(image_features(red, Profile.read(data).load_encoder()), stored)
    assert not np.allclose(image_features(red, load_encoder(str(net))), stored, rtol=0.05)
