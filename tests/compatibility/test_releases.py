"""The two promises: programs keep working, and what was stored opens whole."""

import json
import shutil
import socket

import pytest

import thresher

from support import releases, servers, surface
from support.console import Console
from support.project import wait_until

each_release = pytest.mark.parametrize("release", releases.names())
pytestmark = pytest.mark.timeout(600)


def turn_at(port):
    """Held while a test needs that port, since two may run at once."""
    turn = socket.socket()

    def is_mine():
        try:
            turn.bind(("127.0.0.1", port + 100))
        except OSError:
            return False
        return True

    wait_until(is_mine, seconds=400, pause=0.2)
    return turn


def read(release):
    return json.loads(releases.play(release, "read", servers.free_port()))


@each_release
def test_all_that_was_offered_still_is(project, release):
    with Console() as console:
        offered = surface.offered(console.app.openapi())
    promised = (releases.FOLDER / release / "surface.txt").read_text().splitlines()
    assert promised and sorted(set(promised) - set(offered)) == []


@each_release
def test_its_program_works_from_nothing(project, release):
    releases.play(release, "fill", port := servers.free_port(), cold=True)
    releases.play(release, "carry-on", port)


@each_release
def test_what_it_stored_opens_whole_and_goes_on(project, each_back_end, release, request):
    bucket = request.getfixturevalue("on_s3") if each_back_end == "fleet" else None
    stored = releases.unpack(release, each_back_end, bucket)
    project.cli("db", "migrate")
    assert releases.lost(stored, read(release)) == []
    with turn_at(port := releases.PORTS[each_back_end]):
        releases.play(release, "carry-on", port)


@each_release
def test_its_backup_restores(project, release):
    stored = releases.unpack(release, "fleet")
    shutil.rmtree(project.home)
    thresher.restore("backups")
    assert releases.lost(stored, read(release)) == []


def test_a_loss_is_seen_and_a_new_key_is_none():
    stored = {"rows": [{"sku": "S1", "price": "2.50"}]}
    assert releases.lost(stored, {"rows": [{"sku": "S1", "price": "2.50", "new": 1}]}) == []
    for changed in ([], [{"sku": "S1"}], [{"sku": "S1", "price": "2.5"}]):
        assert releases.lost(stored, {"rows": changed})
