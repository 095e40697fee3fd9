"""Stop each command at each of its writes in turn, and fail each of those writes in turn.

The writes are found by watching an unbroken command, so a new one is tried with no change here.
"""

import re
import signal
import sys
from collections import Counter
from contextlib import closing
from zlib import crc32

import pytest

from thresher import ThresherError

from support import servers
from support.effort import effort
from support.faults import power, views
from support.faults.launcher import Fault, Launcher
from support.faults.scenarios import SCENARIOS
from support.faults.stage import Stage

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the shim needs Linux")

ON_A_FLEET = effort(
    ["second_run"], ["second_run", "publish", "rollback", "gc", "migrate", "restore"]
)
MOST_TRIES = 8  # in which the quick slice must come to two of its faults
FAILURES = ("full", "error once", "error", "full once")  # without "once", from then on
CAUSES = re.compile(
    "No space left|disk is full|Input/output error|disk I/O error|unable to open|"
    "[Cc]onnection|the database went away"
)


@pytest.fixture(scope="module")
def launcher(tmp_path_factory, services):
    with closing(Launcher(servers.need("cc"), tmp_path_factory.mktemp("shim"))) as launcher:
        yield launcher


@pytest.fixture
def stage(request, launcher, project, site, tmp_path_factory, monkeypatch):
    postgres = None
    if request.param == "fleet":
        for name in ("on_postgres", "on_s3"):
            request.getfixturevalue(name)
        postgres = request.getfixturevalue("postgres_server")
    monkeypatch.setenv("THRESHER_WORKERS", "2")
    spare = tmp_path_factory.mktemp("spare")
    with closing(Stage(launcher, project, site, spare, postgres)) as stage:
        yield stage


class Trial:
    """A command, and how things stand before it, after it, and after it is given again."""

    def __init__(self, stage, command):
        self.stage, self.command = stage, command
        stage.save()
        self.sizes, self.old = stage.sizes(), views.published(stage)
        stage.put_back()
        self.unbroken = stage.run(command)
        assert self.unbroken.code == 0, self.unbroken.said
        self.new, self.once = views.published(stage), self._settled()
        self.code_again, self.twice = stage.run(command).code, self._settled()
        for seen in (self.once, self.twice):
            assert not seen.get("damage")
            assert not seen.get("stray segments")

    def faults(self):
        """For each write a stop and a failure, whose kinds take turns."""
        writes, counts, cuts = self.unbroken.writes, Counter(), set()
        totals = Counter(write.pattern for write in writes)
        for number, write in enumerate(writes):
            counts[write.pattern] += 1
            if not is_tried(write, counts[write.pattern], totals[write.pattern]):
                continue
            turn = list(counts).index(write.pattern) + counts[write.pattern]
            kinds = [FAILURES[turn % len(FAILURES)] if write.is_on_disk else "error once"]
            if write.verb != "sync":  # a kill there leaves what a kill at the next write does
                kinds.append("kill-writer" if turn % 3 == 0 else "kill")
            if write.verb == "write" and ".db" not in write.path and counts[write.pattern] < 3:
                kinds.append("short")
            new_cuts = power.Unsynced(writes[:number], self.sizes).cuts() - cuts
            cuts |= new_cuts
            kinds += sorted(kind for kind, _ in new_cuts)
            yield from (Fault(kind, write.pattern, counts[write.pattern]) for kind in kinds)

    def survive(self, fault):
        """Returns whether the command came to that write. How many commits it makes may vary."""
        stage, is_cut = self.stage, fault.kind in power.KINDS
        stage.put_back()
        broken = stage.run(self.command, fault._replace(kind="kill") if is_cut else fault)
        if is_cut:
            power.Unsynced(broken.writes, self.sizes).lose(stage.root, fault.kind)
        elif broken.code == 0:  # it must not have passed over a sync that failed
            power.Unsynced(broken.writes, self.sizes).lose(stage.root, "power: names lost")
        assert "Traceback" not in broken.said, broken.said
        between = views.published(stage)
        if broken.code == 0:
            assert_same(between, self.new, broken.said)
        elif broken.code != -signal.SIGKILL:
            assert CAUSES.search(broken.said), broken.said
        if is_done := between != self.old:
            assert_same(between, self.new, broken.said)
        again = stage.run(self.command)
        assert again.code == (self.code_again if is_done else 0), again.said
        assert "Traceback" not in again.said, again.said
        seen = self._settled()
        # Where readers see no change, it may have been done or not.
        if self.old != self.new or seen != self.twice:
            expected = self.twice if is_done else self.once
            assert_same(seen, expected, broken.said + again.said)
        return broken.was_struck

    def survive_a_power_cut_at_the_end(self):
        """What a command has reported as done needs no second one."""
        self.stage.put_back()
        writes = self.stage.run(self.command).writes
        power.Unsynced(writes, self.sizes).lose(self.stage.root, "power: all lost")
        assert_same(self._settled(), self.once)

    def _settled(self):
        if "import" in self.command:  # a segment that it was adding is left for gc
            self.stage.do("gc")
        return views.settled(self.stage)


def is_tried(write, nth, total):
    """A backup makes the same few writes for each of its tables. Four of those stand for all."""
    is_repeated = total > 12 and write.path.startswith(("tmp", "backups"))
    return not is_repeated or nth in (1, 2, total // 2, total)


def assert_same(seen, expected, said=""):
    pairs = {name: (seen.get(name), expected.get(name)) for name in seen | expected}
    wrong = [f"{name}: {a}\n  in place of {b}" for name, (a, b) in pairs.items() if a != b]
    if wrong:
        raise AssertionError("\n".join([*wrong, said]))


@pytest.mark.parametrize(
    ("stage", "name"),
    [*(("sqlite", name) for name in SCENARIOS), *(("fleet", name) for name in ON_A_FLEET)],
    indirect=["stage"],
)
def test_the_next_command_recovers_from_a_fault_at_any_write(stage, name, tally):
    trial = Trial(stage, SCENARIOS[name](stage))
    trial.survive_a_power_cut_at_the_end()
    faults = sorted(trial.faults(), key=lambda fault: crc32(str(fault).encode()))
    tally["write faults: writes seen"] += len(trial.unbroken.writes)
    failed, met = [], 0
    for fault in faults[: effort(MOST_TRIES, None)]:
        try:
            was_met = trial.survive(fault)
        except (AssertionError, ThresherError) as error:
            print(f"\n=== {fault}\n{error}", flush=True)
            failed.append(str(fault))
        else:
            tally[f"write faults: {fault.kind if was_met else 'not reached'}"] += 1
            met += was_met
        if met == effort(2, None):
            break
    assert not failed
    assert met >= effort(2, max(2, len(faults) / 2)), "the faults did not strike"
