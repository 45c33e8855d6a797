import json

from tests.commands import ROOT, in_process

STORED = ROOT / "tests" / "stored" / "version_2"


def test_samples_do_not_call_peoples_words_generated(tmp_path):
    model = STORED / "posts" / "checkpoint_last.pt"
    flags = ["--path", model, "--baseline", "random", "--limit", 2, "-n", 2]
    for source, origin in {"written": "generated", "retrieved": "retrieved"}.items():
        more = ["--source", source, "--samples", tmp_path / source]
        in_process("kibitz", "evaluate", STORED / "post-data", *flags, *more)
        files = list((tmp_path / source).iterdir())
        assert len(files) == 2
        for file in files:
            row = json.loads(file.read_text().splitlines()[0])
            expected = "retrieved" if file.name == "random.jsonl" else origin
            assert row["origins"] == [expected] * len(row["hypotheses"])
            assert row.get("generated", False) == (expected == "generated")
