"""Preparing over an earlier folder removes that folder's own files, and nothing else."""

import json
import shutil

import pytest

from kibitz.corpus.arrays import Texts
from kibitz.corpus.benchmarks import prepare_benchmark
from kibitz.corpus.danmaku import prepare_danmaku
from kibitz.corpus.preparation import Preparation, Settings
from kibitz.errors import InputError
from kibitz.formats.benchmarks.record import LIVEBOT
from tests.benchmark_files import write_livebot
from tests.commands import ROOT, write_rows

STORED = ROOT / "tests/stored/version_1"


@pytest.fixture
def prepare(tmp_path):
    source = write_rows(tmp_path / "a.jsonl", [{"time": i, "text": "new"} for i in range(20)])
    return lambda out: prepare_danmaku(source, out, Settings(tokenizer="space"))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["my_embeddings.npy", "borrowed.npy", ".env", "runs/a.pt"])
@pytest.mark.parametrize("released", [False, True])
def test_a_users_file_is_named_and_kept(prepare, tmp_path, name, released):
    data = tmp_path / "data"
    shutil.copytree(STORED / "data", data) if released else prepare(data)
    write_rows(data / name, ["mine"])
    before = contents(tmp_path)
    with pytest.raises(InputError, match=rf"would be lost \({name.split('/')[0]}\)"):
        prepare(data)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("earlier", [False, True])
def test_checkpoints_saved_during_the_run_stay_and_so_does_its_result(
    prepare, tmp_path, monkeypatch, earlier
):
    data, finish, before = tmp_path / "data", Preparation.finish, {}
    if earlier:
        shutil.copytree(STORED / "data", data)

    def finish_while_training_saves(*arguments):
        write_rows(data / "checkpoints" / "checkpoint_last.pt", ["hours of work"])
        before.update(contents(data))
        return finish(*arguments)

    monkeypatch.setattr(Preparation, "finish", finish_while_training_saves)
    with pytest.raises(InputError, match="checkpoints") as refused:
        prepare(data)
    assert contents(data) == before
    [result] = tmp_path.glob("data-new-*")
    assert str(result) in str(refused.value) and set(Texts(result, "comments")) == {"new"}


@pytest.mark.parametrize("kind", ["data", "post-data", "livebot"])
def test_a_folder_with_no_list_of_its_files_is_replaced(prepare, tmp_path, kind):
    data = tmp_path / "data"
    if kind == "livebot":
        prepare_benchmark(LIVEBOT, write_livebot(tmp_path / "files"), data)
        meta = json.loads((data / "meta.json").read_text())
        (data / "meta.json").write_text(json.dumps({k: meta[k] for k in meta if k != "files"}))
    else:
        shutil.copytree(STORED / kind, data)
    prepare(data)
    assert set(Texts(data, "comments")) == {"new"} and not (data / "owners.npy").exists()
