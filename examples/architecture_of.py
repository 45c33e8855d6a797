"""Print the architecture of a checkpoint, so that a recipe can go on with it."""

import sys
from pathlib import Path

from kibitz.errors import KibitzError
from kibitz.storage.checkpoints import read_saved

try:
    print(read_saved(Path(sys.argv[1])).settings["_name"])
except KibitzError as error:
    sys.exit(f"error: {error}")
