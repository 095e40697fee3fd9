"""The command line, called in the test's own process."""

import logging
import os
import subprocess
import sys
import tempfile
import threading
import warnings
from contextlib import contextmanager
from unittest.mock import patch

from thresher import cli
from thresher.runtime import processes


def call(*arguments):
    """Run a command as a shell would with its streams in files, and return what it did."""
    processes.prepare()  # or a run would fork the server from here, with this test's patches
    words = list(map(str, arguments))
    with (
        _captured("stdout", 1) as out,
        _captured("stderr", 2) as err,
        open(os.devnull) as nothing,  # noqa: PTH123
        patch.object(sys, "stdin", nothing),
        _reporting_to_stderr(),
    ):
        code = cli.invoke(words)
        return subprocess.CompletedProcess(words, code, _text_of(out), _text_of(err))


@contextmanager
def _reporting_to_stderr():
    """Undo pytest's capture of logs, warnings and stray exceptions, all of which a user sees."""

    def show(message, category, filename, lineno, *_):
        sys.stderr.write(warnings.formatwarning(message, category, filename, lineno))

    with (
        patch.object(logging.root, "handlers", []),
        patch.object(threading, "excepthook", threading.__excepthook__),
        patch.object(sys, "unraisablehook", sys.__unraisablehook__),
        warnings.catch_warnings(),
    ):
        warnings.showwarning = show
        yield


@contextmanager
def _captured(name, number):
    """The descriptor is replaced too, so that what child processes write is caught."""
    before = os.dup(number)
    with tempfile.TemporaryFile("a+", 1, "utf-8", errors="replace") as file:
        os.dup2(file.fileno(), number)
        try:
            with patch.object(sys, name, file):
                yield file
        finally:
            os.dup2(before, number)
            os.close(before)


def _text_of(file):
    file.seek(0)
    return file.read()
