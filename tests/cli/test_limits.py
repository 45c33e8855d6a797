import pytest

from kibitz.errors import KibitzError
from tests.commands import in_process


@pytest.mark.parametrize(
    "flags",
    [
        "--every 0",
        "--every 100000000000",
        "--density nan",
        "--no-repeat-ngram 1000",
        f"--seed {10**400}",
        "--beam 100 --oversample 20 -n 1000",
        "--allow everything",
    ],
    ids=lambda flags: flags[:20],
)
def test_an_option_past_its_limit_is_refused_before_the_model_is_opened(flags, tmp_path):
    out = ("--out", tmp_path / "track.jsonl")
    with pytest.raises(KibitzError, match=flags.split()[0]):
        in_process("kibitz", "comment", "no-model.pt", *out, *flags.split())
