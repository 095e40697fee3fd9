"""kill -9 at seeded moments of real runs. After each crawl, all is as after an unbroken one."""

import os
import random
import signal
import sys
import time
from contextlib import suppress
from itertools import filterfalse

import psutil
import pytest
from sqlalchemy import text

import thresher
from thresher.home import Home
from thresher.store import runs

from support.changing_shop import ChangingShop
from support.effort import effort
from support.fleet import last_run
from support.project import is_over, wait_until
from support.services import with_services

STATE = text("""
    SELECT run.id, owner, run.ended_at IS NOT NULL AS has_ended,
      EXISTS (SELECT 1 FROM thresher_jobs WHERE run_id = run.id AND outcome IS NULL) AS has_work,
      EXISTS (SELECT 1 FROM thresher_jobs WHERE run_id = run.id AND outcome IS NULL AND crashes > 0)
        AS has_a_suspect,
      (SELECT id FROM thresher_publications WHERE published_at IS NULL) AS draft,
      EXISTS (SELECT 1 FROM thresher_versions JOIN thresher_publications draft ON since = draft.id
        WHERE published_at IS NULL) AS has_versions
    FROM thresher_runs run JOIN thresher_leases ON resource = 'run ' || run.id
    WHERE run.id > :after ORDER BY run.id DESC LIMIT 1
""")
GROUP, PARENT, CHILD = "the whole group", "the supervisor alone", "one worker"
# Five deaths of its workers make a supervisor give up, on purpose.
MOST_CHILDREN = 4
HANG_SECONDS = 120


class Command:
    """One that is started again whenever it is killed."""

    def __init__(self, folder, *arguments):
        folder.mkdir(exist_ok=True)
        self._folder, self._arguments, self.log = folder, arguments, folder / "log"
        self.process, self.family = None, set()

    def start(self):
        with self.log.open("a") as log:
            self.process = psutil.Popen(
                [sys.executable, "-m", "thresher", *self._arguments],
                cwd=self._folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.family.add(self.process)
        self.started_at, self.children_killed = time.monotonic(), 0

    def has_the_database_open(self):
        with suppress(psutil.Error):
            files = (one.path for one in self.process.open_files())
            return any(one.endswith(".db") for one in files) or self.process.net_connections()
        return False

    def children(self):
        with suppress(psutil.NoSuchProcess):
            self.family.update(found := self.process.children(recursive=True))
            return list(filterfalse(is_over, found))
        return []

    def kill(self, whom, chance):
        """Whether that hit a live process."""
        children = self.children()
        if whom == CHILD:
            with suppress(psutil.NoSuchProcess, IndexError):
                chance.choice(children).kill()
                self.children_killed += 1
                return True
            return False
        if self.process.poll() is not None:
            return False
        (os.killpg if whom == GROUP else os.kill)(self.process.pid, signal.SIGKILL)
        for pid in psutil.pids():  # those that it started since the look above
            with suppress(OSError, psutil.Error):
                if os.getsid(pid) == self.process.pid:
                    self.family.add(psutil.Process(pid))
        return self.process.wait() == -signal.SIGKILL

    def close(self):
        self.children()
        for process in filterfalse(is_over, self.family):
            with suppress(psutil.NoSuchProcess):
                process.kill()


class Crawl:
    """One run of the source, through many kills."""

    def __init__(self, database, shop, commands, chance):
        self._database, self._shop, self._commands, self._chance = database, shop, commands, chance
        self._is_a_fleet = len(commands) > 1
        self._after = last.run if (last := last_run("shop")) else 0
        self._last_hit = commands[0]
        shop.hold_after(0)
        for command in commands:
            command.start()
        if self._is_a_fleet:
            thresher.enqueue("shop")

    def state(self):
        with self._database.read() as conn:
            return conn.execute(STATE, {"after": self._after}).first()

    def kill_at(self, moment):
        """Whom it hit and in which phase, or None if the run had got past that."""
        self._wait_for(getattr(self, f"_when_{moment}")())
        state, chance = self.state(), self._chance
        command = self._last_hit if moment == "opening" else self._at_work(state)
        # A page that was being read at two deaths becomes a dead letter, on purpose.
        may_lose_a_child = command.children_killed < MOST_CHILDREN and not (
            state and state.has_a_suspect
        )
        whom = chance.choice([GROUP, PARENT, CHILD])
        whom = GROUP if whom == CHILD and not (may_lose_a_child and command.children()) else whom
        if state and state.has_ended:
            return None
        is_opening = moment == "opening" and not command.children_killed
        has_fetched = self._shop.last_request_at > command.started_at and not is_opening
        phase = "publish" if state and not state.has_work else "crawl" if has_fetched else "start"
        if not command.kill(whom, chance):
            return None
        self._last_hit = command
        if whom != CHILD and (self._is_a_fleet or not self._has_ended()):
            command.start()
        return whom, phase

    def finish(self):
        self._shop.hold_after(None)
        self._wait_for(lambda state: False)
        for command in self._commands:
            command.children()
            if self._is_a_fleet:
                command.process.terminate()
            # A signal may also end one that is still starting, or has just been killed.
            assert command.process.wait(HANG_SECONDS) in (0, -signal.SIGKILL, *self._stopped_early)
            wait_until(lambda command=command: all(map(is_over, command.family)))
            assert "Traceback" not in command.log.read_text()

    @property
    def _stopped_early(self):
        return (-signal.SIGTERM, 128 + signal.SIGTERM) if self._is_a_fleet else ()

    def _has_ended(self):
        with self._database.write() as conn:
            if state := conn.execute(STATE, {"after": self._after}).first():
                runs.lock(conn, state.id)  # the dead process's last commit may still be landing
        return bool(state and self.state().has_ended)

    def _at_work(self, state):
        owning = [one for one in self._commands if state and self._owns(one, state)]
        return self._chance.choice(owning or self._commands)

    def _owns(self, command, state):
        return (state.owner or "").split()[1:2] == [str(command.process.pid)]

    def _wait_for(self, has_come):
        def has_come_or_gone():
            has_exited = any(one.process.poll() is not None for one in self._commands)
            state = self.state()
            if state and state.has_ended:
                return True
            assert not has_exited, "it gave up"
            if self._is_a_fleet:
                self._skip_the_backoff()
            return has_come(state)

        wait_until(has_come_or_gone, HANG_SECONDS, pause=0.01)

    def _skip_the_backoff(self):
        """A request whose worker died twice would wait for half a minute."""
        with self._database.read() as conn:
            if conn.scalar(text("SELECT retry_at FROM thresher_timetables")) > time.time():
                conn.execute(text("UPDATE thresher_timetables SET retry_at = 0"))
                conn.commit()

    def _when_opening(self):
        return lambda state: self._last_hit.has_the_database_open()

    def _when_begun(self):
        self._shop.hold_after(5)
        return lambda state: state and (self._is_a_fleet or self._owns(self._commands[0], state))

    def _when_crawling(self):
        more = self._chance.randint(5, 45)
        wanted = len(self._shop.asked) + more
        self._shop.hold_after(more + 15)
        return lambda state: len(self._shop.asked) >= wanted or (state and not state.has_work)

    def _when_crawled(self):
        self._shop.hold_after(None)
        return lambda state: state and not state.has_work

    def _when_drafting(self):
        self._shop.hold_after(None)
        old = state.draft if (state := self.state()) else None
        needs_versions = self._chance.random() < 0.5
        return lambda state: (
            state and state.draft not in (None, old) and state.has_versions >= needs_versions
        )


def moments(chance):
    middle = effort(["crawling"] * 2, ["opening", "begun"] * 2 + ["crawling"] * 10)
    ending = effort(["drafting"], ["crawled", "drafting", "drafting", "crawled", "drafting"])
    return [chance.choice(["opening", "begun"]), *chance.sample(middle, len(middle)), *ending]


def outcome():
    """All that must not depend on whether a run was broken off."""
    summary = last_run("shop")
    changes = [
        {name: value for name, value in change.items() if name not in ("run", "at")}
        for change in thresher.changes("shop")
    ]
    return {
        "summary": (summary.status, summary.published, summary.pages, summary.records),
        "records": sorted(thresher.records("shop"), key=lambda row: row["sku"]),
        "changes": changes,
        "dead": sorted((one["url"], one["reason"]) for one in thresher.dead_letters("shop")),
    }


def unbroken(project, source):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("THRESHER_")]:
            patch.delenv(name)
        patch.setenv("THRESHER_HOME", str(project.folder / "unbroken"))
        project.cli("run", source)
        return outcome()


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("database_name", "command", "wanted"),
    [
        ("SQLite", "run", 200),
        with_services("PostgreSQL", "worker", 100),
        *effort([], [with_services("PostgreSQL", "run", 100)]),
    ],
)
def test_any_kill_ends_as_an_unbroken_run_does(
    request, project, new_site, monkeypatch, tally, database_name, command, wanted
):
    for fixture in ("on_postgres", "on_s3") if database_name == "PostgreSQL" else ():
        request.getfixturevalue(fixture)
    monkeypatch.setenv("THRESHER_WORKERS", "2")
    shop = ChangingShop([new_site() for _ in range(3)], products=effort(150, 600))
    source = shop.source(project)
    thresher.add(source)
    if command == "run":
        commands = [Command(project.folder, "run", source)]
    else:
        commands = [Command(project.folder / n, "worker", "--metrics", "off") for n in "ab"]
    chance, label = random.Random(f"{database_name} {command}"), f"{database_name}, {command}"
    for one in commands:
        request.addfinalizer(one.close)
        request.addfinalizer(lambda one=one: one.process and print(one.log.read_text()[-4000:]))

    with Home.find().open() as database:
        while tally[f"kills on {label}"] < effort(3, wanted):
            shop.change()
            expected = unbroken(project, source)
            assert expected["summary"][1] and expected["dead"]
            shop.asked.clear()
            crawl = Crawl(database, shop, commands, chance)
            for hit in filter(None, map(crawl.kill_at, moments(chance))):
                tally.update([f"kills on {label}", *(f"kills on {label}: {one}" for one in hit)])
            crawl.finish()

            assert outcome() == expected
            assert thresher.verify_archive()["problems"] == []
            skus = [sku for (sku,) in project.sql("SELECT sku FROM shop")]
            assert sorted(skus) == sorted(shop.published)
            tally[f"killed crawls on {label}"] += 1
