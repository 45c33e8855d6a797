"""`kibitz user-dir`."""

from importlib.util import find_spec
from pathlib import Path


def user_dir_path() -> Path:
    spec = find_spec("kibitz_user_dir")
    assert spec and spec.origin, "it is installed with the package"
    return Path(spec.origin).parent


def user_dir() -> None:
    """Print the folder to pass to fairseq as --user-dir."""
    print(user_dir_path())
