"""A chore that a process of its own can import."""

import os


def note_process(home):
    with (home.folder / "heavy").open("a") as file:
        print(os.getpid(), file=file)
