"""Hydra imports this module by itself, so it runs in a fairseq command that has no `--user-dir`."""

import sys

from kibitz.forgotten_user_dir import exit_if_forgotten

exit_if_forgotten(sys.argv)
