"""Each family of image model, tiny and random, against what its own library computes."""

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

from kibitz.errors import KibitzError
from kibitz.media import image_features, load_encoder, video_features
from tests.media.image_models import CROP, TOWER, save_dinov2, save_resnet
from tests.media.test_features import write_greys

SQUARE = {"size": {"height": 32, "width": 32}}
TEXT = {key: TOWER[key] for key in TOWER if key not in ("image_size", "patch_size")}
TOWERS = {"vision_config": TOWER, "text_config": TEXT | {"vocab_size": 9}}


def both_towers(model, inputs):
    return model.get_image_features(**inputs).pooler_output


# Each has a model, its processor, and the features that its own task reads.
FAMILIES = {
    "dinov2": lambda: (
        hf.Dinov2Model(hf.Dinov2Config(**TOWER)),
        hf.BitImageProcessorPil(**CROP),
        lambda model, inputs: model(**inputs).pooler_output,
    ),
    "clip": lambda: (
        hf.CLIPModel(hf.CLIPConfig(**TOWERS, projection_dim=6)),
        hf.CLIPImageProcessorPil(**CROP),
        both_towers,
    ),
    "siglip": lambda: (
        hf.SiglipModel(hf.SiglipConfig(**TOWERS)),
        hf.SiglipImageProcessorPil(**SQUARE),
        both_towers,
    ),
    "siglip's vision tower": lambda: (
        hf.SiglipVisionModel(hf.SiglipVisionConfig(**TOWER)),
        hf.SiglipImageProcessorPil(**SQUARE),
        lambda model, inputs: model(**inputs).pooler_output,
    ),
    "vit classifier": lambda: (
        hf.ViTForImageClassification(hf.ViTConfig(**TOWER)),
        hf.ViTImageProcessorPil(**SQUARE, image_mean=[0.2, 0.5, 0.7]),
        lambda model, inputs: model.vit(**inputs).last_hidden_state[:, 0],
    ),
    "masked autoencoder": lambda: (
        hf.ViTMAEModel(hf.ViTMAEConfig(**TOWER)),
        hf.ViTImageProcessorPil(**SQUARE),
        lambda model, inputs: (
            setattr(model.config, "mask_ratio", 0.0) or model(**inputs).last_hidden_state.mean(1)
        ),
    ),
    "resnet": lambda: (
        hf.ResNetModel(hf.ResNetConfig(embedding_size=4, hidden_sizes=[8, 12], depths=[1, 1])),
        hf.ConvNextImageProcessorPil(size={"shortest_edge": 32}),
        lambda model, inputs: model(**inputs).pooler_output.flatten(1),
    ),
}


@pytest.fixture
def pictures(tmp_path):
    rng, paths = np.random.default_rng(0), []
    for height, width in [(50, 90), (50, 90), (70, 41), (3, 3), (1, 1)]:
        paths.append(tmp_path / f"{len(paths)}.png")
        coarse = Image.fromarray(rng.integers(256, size=(4, 5, 3), dtype=np.uint8))
        coarse.resize((width, height)).save(paths[-1])
    return paths


@pytest.mark.parametrize("family", FAMILIES)
def test_features_are_the_models_own_after_its_own_preprocessing(tmp_path, pictures, family):
    model, processor, features_of = FAMILIES[family]()
    model.eval().save_pretrained(tmp_path / "net")
    processor.save_pretrained(tmp_path / "net")
    inputs = processor([Image.open(path).copy() for path in pictures], return_tensors="pt")
    expected = features_of(model, inputs).detach()
    encoder = load_encoder(str(tmp_path / "net"))
    np.testing.assert_allclose(image_features(pictures, encoder), expected, rtol=2e-3, atol=1e-4)
    assert encoder.width == expected.shape[1]


@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_a_timm_model_gives_its_own_features(tmp_path, pictures, name):
    timm = pytest.importorskip("timm")
    model = timm.create_model(name).eval()
    timm.models._hub.save_for_hf(model, tmp_path / "net", safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    inputs = torch.stack([transform(Image.open(path).copy()) for path in pictures])
    expected = model.forward_head(model.forward_features(inputs), pre_logits=True).detach()
    features = image_features(pictures, load_encoder(str(tmp_path / "net")))
    np.testing.assert_allclose(features, expected, rtol=2e-3, atol=1e-4)


def test_a_very_thin_picture_is_not_enlarged_whole(tmp_path):
    encoder = load_encoder(str(save_dinov2(tmp_path)))
    thin, square = (np.full((1, 1, width, 3), 99, np.uint8) for width in (16_000_000, 1))
    np.testing.assert_allclose(encoder.encode(thin), encoder.encode(square), atol=1e-5)


def test_a_resnet_with_no_processor_sees_the_whole_frame_and_new_weights_are_noticed(tmp_path):
    video = write_greys(tmp_path / "v.mkv", [(0, 0), (1000, 255)])
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    images = (torch.stack([torch.zeros(3, 224, 224), torch.ones(3, 224, 224)]) - mean) / std
    for seed in (0, 1):  # new weights in the same folder must not be answered from the cache
        expected = save_resnet(tmp_path / "net", seed).resnet(images).pooler_output.flatten(1)
        features = video_features(video, load_encoder(str(tmp_path / "net")))
        np.testing.assert_allclose(features, expected.detach(), rtol=0.05, atol=0.02)


def test_other_models_and_names_are_refused(tmp_path):
    hf.BertModel(hf.BertConfig(**TEXT, vocab_size=9)).save_pretrained(tmp_path / "text")
    deeper = hf.Dinov2Config(**TOWER | {"num_hidden_layers": 2})
    deeper.save_pretrained(save_dinov2(tmp_path / "cut"))
    for name, reason in [("text", ""), ("typo", ""), ("cut", "lack weights such as encoder")]:
        with pytest.raises(KibitzError, match=f"{name} is not 'pixels', nor an image .*{reason}"):
            load_encoder(str(tmp_path / name))
