import os
import pickle
import pickletools
import sys
from collections import OrderedDict, defaultdict
from functools import partial

import numpy as np
import pytest
import torch

from kibitz.errors import InputError
from kibitz.formats.benchmarks.pickles import FeatureFile, VideoFrames
from tests.benchmark_files import save_from_cuda

VALUES = np.random.default_rng(0).normal(size=(3, 80)).astype(np.float32)


def dump(content, path, protocol=4):
    path.write_bytes(pickle.dumps(content, protocol))


PLAIN = {f"protocol-{n}": partial(dump, protocol=n) for n in range(6)}
TORCH = {"cuda": save_from_cuda, "cuda-zip": partial(save_from_cuda, zipped=True)}
SAVERS = PLAIN | TORCH


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.pkl"


def read_video(path):
    return VideoFrames(FeatureFile(path)).read("7")


@pytest.mark.parametrize("saver", SAVERS)
def test_numpy_frames_read_as_they_were_saved(path, saver):
    values = VALUES
    for frames in (
        dict(enumerate(values)),
        OrderedDict((np.int64(second), row) for second, row in enumerate(values)),
        {str(second): row.tolist() for second, row in enumerate(values)},
        list(values),
        np.asfortranarray(values),
        values.astype(">f8")[..., None, None],
    ):
        SAVERS[saver](defaultdict(dict, {7: frames}), path)
        np.testing.assert_array_equal(read_video(path), values.astype(np.float16))


@pytest.mark.parametrize("saver", TORCH)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_tensors_from_cuda_read_without_it_also_as_views_of_one_storage(path, saver, dtype):
    tensor = torch.from_numpy(VALUES).to(dtype)
    for frames in ([row.clone() for row in tensor], list(tensor), list(tensor.T.contiguous().T)):
        TORCH[saver]({6: {0: torch.ones(80)}, 7: dict(enumerate(frames))}, path)
        assert b"cuda:0" in path.read_bytes()
        np.testing.assert_array_equal(read_video(path), VALUES.astype(np.float16))


def test_a_missing_second_repeats_the_frame_before_it(path):
    dump({7: {4: VALUES[2], 1: VALUES[0], 2: VALUES[1]}}, path)
    np.testing.assert_array_equal(read_video(path), VALUES[[0, 0, 1, 1, 2]].astype(np.float16))


class Call:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("saver", SAVERS)
def test_a_name_off_the_allow_list_is_refused_and_runs_nothing(tmp_path, path, saver):
    trace = tmp_path / "ran"
    makes_trace = Call(os.mkdir, str(trace))
    for name, call in {
        "mkdir": makes_trace,
        "exec": Call(exec, f"open({str(trace)!r}, 'w').close()"),
        "loads": Call(pickle.loads, pickle.dumps(makes_trace)),
        "_load_from_bytes": Call(torch.storage._load_from_bytes, pickle.dumps(makes_trace)),
    }.items():
        SAVERS[saver]({7: {0: VALUES[0], 1: call}}, path)
        with pytest.raises(InputError, match=rf"x\.pkl: names '[\w.]*\b{name}'.* not opened"):
            read_video(path)
    assert not trace.exists()


@pytest.mark.parametrize("part", range(5))
def test_each_of_the_pickles_in_torchs_old_format_is_checked(tmp_path, path, part):
    save_from_cuda({7: {0: torch.ones(4)}}, path)
    with path.open("r+b") as file:
        for _ in range(part):
            list(pickletools.genops(file))
        pickle.dump(Call(os.mkdir, str(tmp_path / "ran")), file, 2)
    with pytest.raises(InputError, match="mkdir"):
        read_video(path)
    assert not (tmp_path / "ran").exists()


def test_a_named_module_is_not_even_imported(tmp_path, path, monkeypatch):
    (tmp_path / "beside_the_data.py").write_text("thing = 1")
    monkeypatch.syspath_prepend(tmp_path)
    path.write_bytes(b"cbeside_the_data\nthing\n.")
    with pytest.raises(InputError, match=r"names 'beside_the_data\.thing'"):
        read_video(path)
    assert "beside_the_data" not in sys.modules


def test_an_allowed_name_cannot_be_altered(path):
    path.write_bytes(b"cnumpy\ndtype\n(dVchanged\nI1\nsb.")
    with pytest.raises(InputError, match="is damaged"):
        read_video(path)


@pytest.mark.parametrize("saver", ["protocol-2", "protocol-5", *TORCH])
def test_a_file_that_is_cut_off_anywhere_is_refused(path, saver):
    SAVERS[saver]({7: torch.from_numpy(VALUES) if saver in TORCH else VALUES}, path)
    whole = path.read_bytes()
    for size in [*range(0, len(whole), 23), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"x\.pkl: (is damaged|names)"):
            read_video(path)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ([VALUES], "must hold {video"),
        ({7: {"0.bmp": VALUES[0]}}, "video '7' has the key '0.bmp'"),
        ({7: {0: VALUES[0], 1000: VALUES[1]}}, "it needs one a second"),
        ({7: {0: VALUES[0], 1: VALUES[1, :5]}}, "second 1 has the shape .5,., not vectors of 80"),
        ({7: {0: VALUES}}, "second 0 has 3 vectors"),
        ({7: {0: "frame.bmp"}}, "second 0 is not an array of numbers"),
        ({7: {0: VALUES[0] * np.nan}}, "NaN"),
        ({7: {0: VALUES[0] * 1e9}}, "beyond"),
        ({7: np.array([{}], object)}, "not numbers"),
    ],
)
def test_other_contents_are_refused_with_their_place(path, content, problem):
    dump(content, path)
    with pytest.raises(InputError, match=rf"x\.pkl: .*{problem}"):
        read_video(path)
