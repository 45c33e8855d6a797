"""`kibitz.load` leaves its host's process as it was, and what it returns can go to a worker."""

import json
import pickle
import platform
from dataclasses import replace

import pytest

import kibitz
from kibitz.formats import Comment
from kibitz.inference.assembly import build_pipeline
from kibitz.inference.commenter import NO_COMMENTS
from tests.backbones import write_backbone
from tests.commands import ROOT, TINY_STOCK, run, train

STORED = ROOT / "tests" / "stored" / "version_1"
CONTEXT, CANDIDATES = "fox made pancakes", ["I love pancakes", "not tacos again"]

HOST = """
import ctypes, json, logging, os, pickle, random, sys, warnings
import numpy, torch

def state():
    return {
        "root logger": (logging.root.level, list(logging.root.handlers)),
        "warning filters": list(warnings.filters),
        "environment": dict(os.environ),
        "Python's random state": random.getstate(),
        "NumPy's": pickle.dumps(numpy.random.get_state()),
        "torch's": torch.get_rng_state().tolist(),
        "the hook for errors": sys.excepthook,
    }

def resident_megabytes():
    return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20

before = state()
import kibitz
with open(sys.argv[1], "rb") as file:
    texts = [each.text for each in pickle.load(file).suggest(["I love it"], seed=1)]
kibitz.load(sys.argv[2], "cpu").suggest(["I love it"])
kibitz.load(sys.argv[3], "cpu").reply("pancakes", 1, oversample=1)
changed = [name for name, value in state().items() if value != before[name]]

kept = 0
if sys.argv[4] == "glibc":
    start = resident_megabytes()
    numpy.ones(200 << 20, "u1")
    kept = resident_megabytes() - start
print(json.dumps({"changed": changed, "kept": kept, "texts": texts}))
"""


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return write_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="module")
def host(demo, commenter, backbone, tmp_path_factory):
    """What a new program finds, after it has unpickled one model and loaded two."""
    pickled = tmp_path_factory.mktemp("host") / "model.pickle"
    pickled.write_bytes(pickle.dumps(commenter))
    models = (pickled, demo.stream_checkpoint, f"hf:{backbone}")
    done = run("python", "-c", HOST, *models, platform.libc_ver()[0], new_interpreter=True)
    return json.loads(done.stdout)


def test_the_hosts_logging_warnings_environment_and_random_state_stay(host):
    assert host["changed"] == []


def test_the_host_still_gives_freed_memory_back(host):
    assert host["kept"] < 50


def test_a_model_writes_in_another_process_what_it_does_here(host, commenter):
    assert host["texts"] == [each.text for each in commenter.suggest(["I love it"], seed=1)]


@pytest.mark.parametrize(
    "name", [*sorted(path.name for path in STORED.glob("*.pt")), "exported", "stream", "hf", "int8"]
)
def test_a_model_that_has_been_used_can_be_pickled(name, demo, backbone):
    others = {"stream": demo.stream_checkpoint, "hf": f"hf:{backbone}", "int8": demo.checkpoint}
    model = kibitz.load(
        others.get(name, STORED / name), "cpu", "int8" if name == "int8" else "auto"
    )

    def results(model):
        write = getattr(model, "suggest", None) or model.reply
        return write(CONTEXT, n=1, oversample=2, seed=1), model.rank(CONTEXT, CANDIDATES)

    expected = results(model)
    assert results(pickle.loads(pickle.dumps(model))) == expected


def test_so_can_one_with_fairseqs_transformer_inside(demo, tmp_path):
    flags = f"--arch latent_seq2seq --base-arch {TINY_STOCK['transformer']}"
    path, _ = train(demo.post_data, tmp_path, *flags.split(), "--max-update", 1, "--eval-limit", 2)
    expected = (model := kibitz.load(path, "cpu")).rank(CONTEXT, CANDIDATES)
    assert pickle.loads(pickle.dumps(model)).rank(CONTEXT, CANDIDATES) == expected


def test_a_command_shows_no_loading_bar(backbone):
    flags = ("-n", 1, "--oversample", 1)
    said = run("kibitz", "reply", f"hf:{backbone}", "pancakes", *flags).stderr
    assert "Loading" not in said


def test_a_model_that_reads_no_comments_says_so_once_and_only_of_viewers(demo, caplog):
    model = kibitz.load(demo.speech_checkpoint, "cpu")
    model.task.cfg = replace(model.task.cfg, context_comments=0)
    model = type(model)(build_pipeline(model.task, model.model))
    line = kibitz.media.read_subtitles(demo.subtitles)[0]
    assert model.comment(subtitles=[line], n=1, oversample=1) and NO_COMMENTS not in caplog.messages
    model.comment([Comment(1, line.text)], n=1, oversample=1)
    model.suggest([line.text], n=1)
    assert caplog.messages.count(NO_COMMENTS) == 1
