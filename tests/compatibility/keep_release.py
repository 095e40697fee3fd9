"""`make keep-release RELEASE=0.2` stores what that release's program makes, and what is offered."""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

from support import releases, surface
from support.console import Console

RELEASE = os.environ["RELEASE"]


def test_keep_what_is_stored(each_back_end, request):
    bucket = request.getfixturevalue("on_s3") if each_back_end == "fleet" else None
    port = releases.PORTS[each_back_end]
    # Paths are stored, and those of pytest's own folders name the user.
    with tempfile.TemporaryDirectory(prefix="thresher-") as folder, chdir(folder):
        releases.play(RELEASE, "fill", port)
        Path("read.json").write_text(releases.play(RELEASE, "read", port))
        releases.pack(RELEASE, each_back_end, bucket)


def test_keep_what_is_offered(project):
    with Console() as console:
        lines = surface.offered(console.app.openapi())
    (releases.FOLDER / RELEASE / "surface.txt").write_text("\n".join(lines) + "\n")
