from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from transformers import BertConfig, ResNetConfig, ResNetForImageClassification

from kibitz.demo.videos import write_video
from kibitz.errors import InputError, KibitzError
from kibitz.media import load_encoder, video_features
from kibitz.media.frames import read_frames


def write_greys(path, frames):
    """A video with a frame of each (milliseconds, grey level)."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=1000)
        stream.width = stream.height = 32
        for milliseconds, grey in frames:
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), grey, np.uint8), format="rgb24")
            frame.pts, frame.time_base = milliseconds, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("start", [0, 7300])
def test_each_second_gets_its_first_frame_or_the_one_still_shown(tmp_path, start):
    frames = [(0, 0), (500, 40), (1000, 80), (1900, 120), (4200, 160), (4600, 200)]
    video = write_greys(tmp_path / "v.mkv", [(start + time, grey) for time, grey in frames])
    assert [p.mean() for p in read_frames(video, 4)] == pytest.approx([0, 80, 120, 120, 160], abs=3)


def test_an_absurd_length_is_refused(tmp_path):
    video = write_greys(tmp_path / "v.mkv", [(0, 0), (49 * 3_600_000, 0)])
    with pytest.raises(InputError, match="48 hours"):
        list(read_frames(video, 4))


@pytest.mark.parametrize("content", [b"", b'{"code": -404}'])
def test_a_file_that_is_no_video_is_named(tmp_path, content):
    (tmp_path / "v.mp4").write_bytes(content)
    with pytest.raises(InputError, match=r"v\.mp4: cannot be read as a video"):
        video_features(tmp_path / "v.mp4", load_encoder("pixels"))


def test_features_are_kept_until_the_video_changes(tmp_path, monkeypatch):
    video, encoder = tmp_path / "v.mp4", load_encoder("pixels")
    write_video(video, ["red", "blue"])
    first = video_features(video, encoder)
    with monkeypatch.context() as patch:
        patch.setattr(encoder, "encode", None)
        assert np.array_equal(video_features(video, encoder), first)
    write_video(video, ["red", "blue", "green"])
    assert video_features(video, encoder).shape == (3, 192)


def save_resnet(folder, seed):
    torch.manual_seed(seed)
    config = ResNetConfig(embedding_size=4, hidden_sizes=[8, 12], depths=[1, 1])
    model = ResNetForImageClassification(config).eval()
    model.save_pretrained(folder)
    return model


def test_a_resnet_from_a_folder_gives_its_pooled_features(tmp_path):
    video = write_greys(tmp_path / "v.mkv", [(0, 0), (1000, 255)])
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    images = (torch.stack([torch.zeros(3, 224, 224), torch.ones(3, 224, 224)]) - mean) / std
    for seed in (0, 1):  # new weights in the same folder must not be answered from the cache
        expected = save_resnet(tmp_path / "net", seed).resnet(images).pooler_output.flatten(1)
        features = video_features(video, load_encoder(str(tmp_path / "net")))
        np.testing.assert_allclose(features, expected.detach(), rtol=0.05, atol=0.02)


def test_other_models_and_names_are_refused(tmp_path):
    BertConfig().save_pretrained(tmp_path)
    with pytest.raises(KibitzError, match="not a ResNet"):
        load_encoder(str(tmp_path))
    with pytest.raises(KibitzError, match="is not 'pixels'"):
        load_encoder(str(tmp_path / "typo"))
