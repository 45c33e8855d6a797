import io

import numpy as np
import pytest
from PIL import Image

from kibitz.media import as_jpeg, video_pictures
from kibitz.media.scenes import by_scene
from tests.media.recordings import write_recording


def shown(video):
    return [np.mean(Image.open(io.BytesIO(each))) for each in video_pictures(video)]


def test_a_picture_stays_until_the_scene_changes_and_for_five_seconds_at_least(tmp_path):
    greys = [50] * 3 + [55] * 4 + [200, 100, 200, 100, 100, 100, 100]
    expected = [50] * 7 + [200] * 5 + [100] * 2
    assert shown(write_recording(tmp_path / "v.mkv", greys)) == pytest.approx(expected, abs=3)


def test_a_slow_change_adds_up_and_a_small_moving_thing_is_none():
    fading = (np.full((64, 64, 3), 3 * second, np.uint8) for second in range(15))
    assert list(by_scene(fading, np.max)) == [0] * 7 + [21] * 7 + [42]
    moving = np.zeros((12, 64, 64, 3), np.uint8)
    for second, frame in enumerate(moving):
        frame[:8, 4 * second : 4 * second + 8] = 255 - second
    assert set(by_scene(moving, np.max)) == {255}


def test_a_large_picture_is_shrunk_and_keeps_its_shape():
    assert Image.open(io.BytesIO(as_jpeg(np.zeros((1080, 1920, 3), np.uint8)))).size == (768, 432)
