import pytest

from thresher.home import Home
from thresher.model.extraction import DeadLetter
from thresher.model.job import NewJob, Result
from thresher.model.request import Request
from thresher.model.run import Options
from thresher.model.summary import Summary
from thresher.queries.jobs import attempts_of
from thresher.store import leases, run_log, runs, sources
from thresher.store.database import now
from thresher.store.pages import staging
from thresher.store.postgres import statistics
from thresher.store.queue import claims, frontier, host_leases
from thresher.store.queue.host_leases import Pace

HOST = "a.example:80"
NO_LIMIT = 10**9


def new_job(path, host="a.example", **more):
    request = Request(f"http://{host}/{path}")
    return NewJob(request.identity(), "page", request, **more)


def start_run(conn, name, jobs, pace=Pace(1, 2)):  # noqa: B008
    run = runs.create(conn, sources.lock(conn, name), b"revision", Options(), None)
    frontier.add(conn, run.id, jobs, pace, now(conn) - 1)
    return run


def claim(conn, run, at, most=10, limit=NO_LIMIT):
    return claims.claim(conn, run, {HOST: most}, limit, at)[HOST]


def paths(jobs):
    return [job.request.url.split("/")[3] for job in jobs]


@pytest.fixture
def conn(database):
    with database.write() as conn:
        yield conn


def test_jobs_come_by_priority_then_in_order_and_only_once(conn):
    run = start_run(conn, "s", [new_job("a"), new_job("b", priority=5), new_job("c"), new_job("a")])
    assert paths(claim(conn, run, now(conn), most=2)) == ["b", "a"]
    assert paths(claim(conn, run, now(conn))) == ["c"]
    assert claim(conn, run, now(conn)) == []


def test_postgres_reads_few_rows_to_claim_from_a_run_new_to_its_statistics(project, on_postgres):
    with Home.find().open() as database, database.write() as conn:
        run = start_run(conn, "s", [new_job(number) for number in range(2000)])
        done = claim(conn, run, now(conn), most=1000)
        staging.save_pages(conn, run, [Result(job, "gone") for job in done], b"", now(conn))
        read = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
        before = conn.exec_driver_sql(read).scalar_one()
        conn.exec_driver_sql("SET LOCAL enable_seqscan = off")  # as in a worker's transaction
        assert len(claim(conn, run, now(conn), most=10)) == 10
        assert conn.exec_driver_sql(read).scalar_one() - before < 200


def test_postgres_analyzes_a_run_once_for_each_doubling(project, on_postgres, monkeypatch):
    analyze, sizes = statistics._analyze, []
    with Home.find().open() as database:
        with database.write() as conn:
            run = start_run(conn, "s", [])
        for size in (10, 1100, 1100, 1200, 2200):
            project.sql(f"UPDATE thresher_runs SET admitted = {size}")
            monkeypatch.setattr(
                statistics, "_analyze", lambda *given, n=size: (sizes.append(n), analyze(*given))
            )
            statistics.refresh_for_crawl(database, run.id)
    assert sizes == [1100, 2200]


def test_a_host_that_is_woken_with_no_job_to_do_rests_again(conn):
    run = start_run(conn, "s", [new_job("a"), new_job("a", "b.example")])
    frontier.save_results(
        conn, run.id, [Result(job, "gone") for job in claim(conn, run, now(conn))], 0
    )
    host_leases.close_empty_queues(conn, run.id)
    assert [waiting.host for waiting in host_leases.waiting_hosts(conn, run.id)] == ["b.example:80"]


def test_a_job_keeps_its_first_parent_and_its_least_depth(conn):
    run = start_run(conn, "s", [new_job("a", depth=d, parent=d) for d in (5, 2, 7)])
    [job] = claim(conn, run, now(conn))
    assert (job.depth, job.parent) == (2, 5)


def test_a_job_passes_through_its_states_and_keeps_each_attempt(conn):
    def state():
        return conn.exec_driver_sql("SELECT state FROM thresher_jobs").scalar_one()

    run, at = start_run(conn, "s", [new_job("a")]), now(conn)
    letter = DeadLetter("fetch", "TLS: expired", details=("Outer: a", "Inner: b"))
    assert state() == "pending"
    [job] = claim(conn, run, at)
    assert state() == "claimed"
    claims.mark_running(conn, [job.id])
    assert state() == "running"
    frontier.save_results(conn, run.id, [Result(job, "retry", failure=letter, wait=30)], at)
    assert (state(), claim(conn, run, at + 29)) == ("failed", [])
    [job] = claim(conn, run, at + 31)
    frontier.save_results(conn, run.id, [Result(job, "deferred", status=429)], at)
    [job] = claim(conn, run, at + 31)
    assert job.attempts == 1
    frontier.save_results(conn, run.id, [Result(job, "failed", failure=letter)], at)
    assert state() == "dead"
    history = attempts_of(conn, job.id)
    assert [attempt.outcome for attempt in history] == ["retry", "deferred", "failed"]
    assert history[0].errors == ["TLS: expired", "Outer: a", "Inner: b"]


def test_a_limit_admits_exactly_that_many_and_still_retries_them(conn):
    run, at = start_run(conn, "s", [new_job(name) for name in "abcde"]), now(conn)
    first, second = claim(conn, run, at, limit=2)
    frontier.save_results(conn, run.id, [Result(first, "retry"), Result(second, "fetched")], at)
    assert paths(claim(conn, run, at, limit=2)) == ["a"]
    assert claims.next_due(conn, run.id, HOST, 2, at) is None


def test_one_worker_holds_a_host_whatever_the_run(conn):
    run, other = (start_run(conn, name, [new_job("a")]) for name in ("one", "other"))
    at = now(conn)
    assert [lease.host for lease in host_leases.acquire(conn, run.id, "first", 5, at)] == [HOST]
    assert host_leases.acquire(conn, run.id, "second", 5, at) == []
    assert host_leases.acquire(conn, other.id, "second", 5, at) == []


def test_a_released_lease_keeps_the_next_allowed_send(conn):
    run, other = (start_run(conn, name, [new_job("a")]) for name in ("one", "other"))
    at = now(conn)
    [lease] = host_leases.acquire(conn, run.id, "first", 5, at)
    lease.next_send_at = at + 60
    host_leases.release(conn, run.id, lease, None)
    assert host_leases.acquire(conn, other.id, "second", 5, at + 59) == []
    assert host_leases.acquire(conn, other.id, "second", 5, at + 60)[0].next_send_at == at + 60


def test_only_live_runs_with_work_set_a_hosts_pace(conn):
    run = start_run(conn, "fast", [new_job("a")], Pace(0, 8))
    slow = start_run(conn, "slow", [new_job("a")], Pace(5, 4))
    start_run(conn, "narrow", [new_job("a")], Pace(1, 1))
    start_run(conn, "elsewhere", [new_job("a", "b.example")], Pace(99, 1))
    host_leases.acquire(conn, run.id, "worker", 5, now(conn))
    assert host_leases.rival_paces(conn, run.id, "worker", now(conn)) == {HOST: Pace(5, 1)}
    runs.suspend(conn, slow.id, Summary("slow", slow.id, "aborted"))
    assert host_leases.rival_paces(conn, run.id, "worker", now(conn)) == {HOST: Pace(1, 1)}


def test_a_host_whose_lease_ran_out_waits_a_whole_interval(conn):
    run, at = start_run(conn, "s", [new_job("a")], Pace(10, 1)), now(conn)
    host_leases.acquire(conn, run.id, "cut off", 5, at)
    [lease] = host_leases.acquire(conn, run.id, "heir", 5, at + leases.LEASE_SECONDS + 1)
    assert lease.next_send_at == at + leases.LEASE_SECONDS + 10


def test_a_reclaimed_host_waits_a_whole_interval(conn):
    run, at = start_run(conn, "s", [new_job("a")], Pace(10, 1)), now(conn)
    host_leases.acquire(conn, run.id, "killed", 5, at)
    host_leases.reclaim(conn, ["killed"], at + 1)
    assert host_leases.acquire(conn, run.id, "heir", 5, at + 10) == []
    assert host_leases.acquire(conn, run.id, "heir", 5, at + 11) != []


def test_a_run_that_was_taken_over_cannot_write(conn):
    run = start_run(conn, "s", [])
    runs.resume(conn, run.source_id, runs.unended(conn, run.source_id)[0])
    with pytest.raises(runs.LostRun):
        runs.renew_lease(conn, run)


def test_a_runs_log_is_bounded(conn):
    run = start_run(conn, "s", [])
    for number in range(1005):
        run_log.write(conn, run.id, f"line {number}\0")
    notes = run_log.lines_after(conn, run.id, 0)
    assert (len(notes), notes[-1][1]) == (1000, "line 1004\ufffd")


def test_only_a_local_process_that_has_gone_is_provably_dead():
    machine, pid, started, token = leases.new_owner().split()
    assert not leases.is_dead(f"{machine} {pid} {started} {token}")
    assert leases.is_dead(f"{machine} {pid} {int(started) + 100} {token}")
    assert not leases.is_dead(f"elsewhere {pid} {int(started) + 100} {token}")
