import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from kibitz.errors import InputError
from kibitz.media import image_features, load_encoder
from kibitz.media.frames import read_image
from kibitz.media.pictures import decode_picture


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("JPEG", "RGB"), ("JPEG", "CMYK"), ("PNG", "RGBA"), ("WEBP", "RGB"), ("GIF", "P")],
)
def test_an_image_is_read_by_its_content_whatever_its_name(tmp_path, kind, mode):
    Image.new("RGB", (33, 17), "red").convert(mode).save(tmp_path / "100%d.jpg", kind)
    picture = read_image(tmp_path / "100%d.jpg", 4)
    np.testing.assert_allclose(picture, np.full((4, 4, 3), [255, 0, 0]), atol=5)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright_and_unmirrored(tmp_path, orientation):
    photo, exif = Image.new("L", (32, 32)), Image.Exif()
    photo.paste(255, (0, 0, 16, 16))
    photo.paste(128, (16, 0, 32, 16))
    exif[ExifTags.Base.Orientation] = orientation
    photo.save(tmp_path / "x.jpg", exif=exif)
    with Image.open(tmp_path / "x.jpg") as saved:
        upright = np.array(ImageOps.exif_transpose(saved).reduce(16), int)
    np.testing.assert_allclose(read_image(tmp_path / "x.jpg", 2)[..., 0], upright, atol=5)


def test_features_keep_the_images_order_across_batches(tmp_path):
    paths = [tmp_path / f"{grey}.png" for grey in range(0, 250, 25)]
    for path in paths:
        Image.new("L", (16, 16), int(path.stem)).save(path)
    features = image_features(paths, load_encoder("pixels"))
    np.testing.assert_allclose(features[:, 0], np.arange(0, 250, 25) / 127.5 - 1, atol=0.02)


@pytest.mark.parametrize("content", [b"", b"<html>Forbidden</html>", b"\x89PNG\r\n\x1a\n"])
def test_a_file_that_is_no_image_is_named(tmp_path, content):
    (tmp_path / "x.png").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.png: is damaged, or is not an image"):
        read_image(tmp_path / "x.png", 4)


@pytest.mark.parametrize(
    ("kind", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("WEBP", "RGBA"), ("GIF", "RGBA")]
)
def test_a_transparent_picture_is_laid_on_white(tmp_path, kind, mode):
    sticker = Image.new("RGBA", (32, 32), (0, 0, 0, 0))
    sticker.paste((0, 0, 0, 255), (0, 0, 32, 16))
    sticker.convert(mode).save(tmp_path / "x", kind)
    np.testing.assert_allclose(read_image(tmp_path / "x", 2)[..., 0], [[0, 0], [255, 255]], atol=5)


def test_sixteen_bit_greys_are_scaled(tmp_path):
    Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)).save(tmp_path / "x.png")
    assert read_image(tmp_path / "x.png", 1).tolist() == [[[100, 100, 100]]]


def test_a_file_may_have_more_pixels_than_a_request(tmp_path):
    Image.new("1", (4097, 4096), 1).save(tmp_path / "x.png")
    assert read_image(tmp_path / "x.png", 1).tolist() == [[[255, 255, 255]]]
    with pytest.raises(InputError, match=r"frame 2: is too large.* 16,777,216 pixels"):
        decode_picture((tmp_path / "x.png").read_bytes(), 1, "frame 2")
