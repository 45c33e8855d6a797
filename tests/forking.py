"""Runs an installed command in a fork of a process that has already imported Kibitz.

Those imports take several seconds, which is longer than most of the tests' commands work. A fork
still has its own arguments, folder, streams and exit status.
"""

import atexit
import logging
import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

_IMPORT_PATH = os.pathsep.join([str(Path(__file__).parents[1]), os.getenv("PYTHONPATH", "")])
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.preloaded"])


def run_forked(line, cwd=None, input=""):
    """Return what `subprocess.run(line, capture_output=True, text=True)` would."""
    with TemporaryDirectory() as scratch:
        streams = [Path(scratch, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(input)
        arguments = (line, cwd or Path.cwd(), dict(os.environ), streams)
        process = _FORKS.Process(target=_run_script, args=arguments)
        with mock.patch.dict(os.environ, PYTHONPATH=_IMPORT_PATH):  # for the server's preload
            process.start()
        process.join()
        printed = [stream.read_text() for stream in streams[1:]]
    return subprocess.CompletedProcess(line, process.exitcode, *printed)


def _run_script(line, cwd, environment, streams):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv, sys.stdin = line, streams[0].open()
    for descriptor in (1, 2):
        os.dup2(os.open(streams[descriptor], os.O_WRONLY | os.O_CREAT), descriptor)
    logging.root.handlers.clear()  # importing fairseq configured logging, which the command does
    try:
        runpy.run_path(line[0], run_name="__main__")
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(1)
    finally:
        atexit._run_exitfuncs()
