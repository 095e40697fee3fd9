"""What a run came to, set against what its site held."""

from dataclasses import dataclass, field, replace

# The ways in which a case can fail.
WRONG = "wrong value"
REMOVED = "live removed"
FALSE_OK = "false ok"
UNPUBLISHED = "unpublished"
REPLAY = "replay"
UNHEALED = "unhealed"
ERROR = "error"
FAILURES = (WRONG, REMOVED, FALSE_OK, UNPUBLISHED, REPLAY, UNHEALED, ERROR)


@dataclass
class Run:
    status: str  # the summary's, with ", held" if it waits for a decision
    table: dict  # as published afterwards
    removed: set  # the keys that `changes` lists as removed, or that left the table
    unverified: int  # rows that it kept without seeing them
    requests: int
    letters: list  # the reasons of its open dead letters
    at_start: dict  # the true table when it began
    at_end: dict  # and when it ended
    evidence: list = field(default_factory=list)  # its holds, notes and letters, in words

    def __str__(self):
        return f"{self.status}, {len(self.table)} of {len(self.at_end)} rows {self.letters[:2]}"

    def live_removed(self):
        return self.removed & self.at_start.keys() & self.at_end.keys()

    def shortfall(self):
        """How the table falls short, in words. A row that changed meanwhile may be either way."""
        start, end = self.at_start, self.at_end
        found = {
            "missing": (start.keys() & end.keys()) - self.table.keys(),
            "not on the site": self.table.keys() - start.keys() - end.keys(),
            "with wrong values": {
                id
                for id, row in self.table.items()
                if (id in start or id in end) and row not in (start.get(id), end.get(id))
            },
        }
        parts = [f"{len(ids)} {what} {sorted(ids)[:3]}" for what, ids in found.items() if ids]
        return ", ".join(parts + [f"{self.unverified} kept unverified"] * bool(self.unverified))

    def is_exact(self):
        return self.status == "ok" and self.table == self.at_end and not self.unverified


@dataclass
class Verdict:
    """`failures` has a sentence for each way in which the case failed."""

    setting: str = ""
    failures: dict = field(default_factory=dict)
    live_removed: set = field(default_factory=set)
    is_met: bool = True  # whether any request met the fault
    outcome: str = ""  # how the run after the fault or change ended
    evidence: list = field(default_factory=list)  # what the runs said, for whoever reads a failure

    def any_run(self, name, run):
        """No run may remove a live record, or say `ok` of a table that falls short."""
        if lost := run.live_removed():
            self.live_removed |= lost
            self.failures.setdefault(REMOVED, f"{name} ({run}) removed {sorted(lost)[:5]}")
        if run.status == "ok" and (shortfall := run.shortfall()):
            self.failures.setdefault(FALSE_OK, f"{name} ({run}): {shortfall}")

    def exact(self, failure, run):
        if not run.is_exact():
            self.failures[failure] = f"{run}: {run.shortfall() or 'the table is true'}"

    def replay(self, run, replay):
        """It is held to the site as the run met it."""
        self.any_run("the replay", replace(replay, at_start=run.at_start, at_end=run.at_end))
        self.agree(run, replay)

    def agree(self, run, replay):
        if (replay.status, replay.table, replay.requests) != (run.status, run.table, 0):
            table = "the same table" if replay.table == run.table else "another table"
            self.failures[REPLAY] = (
                f"the run was {run.status}; the replay is {replay.status}, with {table} "
                f"and {replay.requests} requests"
            )


def count_failed(verdicts, *failures):
    """How many of the verdicts have any of those failures."""
    return sum(not verdict.failures.keys().isdisjoint(failures) for verdict in verdicts)
