"""This module tells a user that a fairseq command needs `--user-dir`, which fairseq cannot know.

Without that flag, fairseq imports nothing of Kibitz's. But it hands its flags to Hydra, which
imports every module in `hydra_plugins`, and ours calls this one. Other programs that use Hydra also
come here, so nothing slow is imported until the program is known to be fairseq's.
"""

import argparse
import sys
import zipfile
from collections.abc import Sequence
from pathlib import Path

_COMMANDS = ("fairseq-train", "fairseq-generate", "fairseq-validate", "fairseq-interactive")


def exit_if_forgotten(argv: Sequence[str]) -> None:
    """End a fairseq command that names something of Kibitz's, and has not loaded Kibitz."""
    if not argv or Path(argv[0]).stem not in _COMMANDS or "kibitz.plugins" in sys.modules:
        return
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flags in (["--user-dir"], ["--arch", "-a"], ["--task"], ["--path"]):
        parser.add_argument(*flags, nargs="?")
    given, rest = parser.parse_known_args(argv[1:])
    if given.user_dir is None and (ours := _what_is_ours(given, rest)):
        sys.exit(
            f"error: {ours} is Kibitz's, so fairseq needs --user-dir; "
            'add --user-dir "$(kibitz user-dir)"'
        )


def _what_is_ours(given: argparse.Namespace, rest: Sequence[str]) -> str | None:
    from fairseq.models import ARCH_MODEL_REGISTRY
    from fairseq.tasks import TASK_REGISTRY
    from fairseq.utils import split_paths

    from kibitz.corpus.profile import read_meta

    for flag, registered in (("arch", ARCH_MODEL_REGISTRY), ("task", TASK_REGISTRY)):
        if (name := getattr(given, flag)) and name not in registered:
            import kibitz.plugins  # noqa: F401 (the command fails anyway, so this changes no run)

            return f"--{flag} {name}" if name in registered else None
    for word in rest:
        if read_meta(Path(word)):
            return f"the prepared folder {word}"
    paths = split_paths(given.path) if given.path else []
    return next((f"the checkpoint {path}" for path in paths if _holds_a_profile(path)), None)


def _holds_a_profile(path: str) -> bool:
    """Look for a key of Kibitz's in a checkpoint's index, which torch would refuse to load here."""
    try:
        with zipfile.ZipFile(path) as archive:
            indexes = (name for name in archive.namelist() if name.endswith("/data.pkl"))
            return any(b"tokenizer_model" in archive.read(name) for name in indexes)
    except (OSError, zipfile.BadZipFile):
        return False
