"""Who may use thresher's tables and views on PostgreSQL."""

import psycopg
import pytest

import thresher
from thresher.api import revisions


@pytest.fixture
def anon(roles, owner):
    """As on Supabase: the web API signs in as one role, and switches to this one."""
    name = roles.new("NOINHERIT")
    roles.new(f"LOGIN NOINHERIT IN ROLE {name}")
    roles.sql(f"GRANT {name} TO {owner}")
    return name


@pytest.fixture
def run(project, site, owner):
    site.stock(2)
    return lambda name="shop": thresher.run(project.source(site, name))


def grant_by_default(roles, owner, role, what="ALL", where="IN SCHEMA public"):
    for kind in ("TABLES", "SEQUENCES", *["FUNCTIONS"] * (what == "ALL")):
        roles.sql(f"ALTER DEFAULT PRIVILEGES {where} GRANT {what} ON {kind} TO {role}", owner)


def grant_wholesale(roles, role, what="ALL"):
    """It leaves what default privileges would have left under an earlier release."""
    for kind in ("TABLES", "SEQUENCES"):
        roles.sql(f"GRANT {what} ON ALL {kind} IN SCHEMA public TO {role}")


def reach(roles, role):
    """All in the schema with which the role may do anything."""
    found = roles.sql(f"""
        SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND CASE relkind
            WHEN 'S' THEN has_sequence_privilege('{role}', oid, 'USAGE, SELECT, UPDATE')
            ELSE has_table_privilege('{role}', oid, 'DELETE, TRUNCATE, TRIGGER')
                OR has_any_column_privilege('{role}', oid, 'SELECT, INSERT, UPDATE, REFERENCES')
        END
        UNION SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    """)
    return {name for (name,) in found}


def findings():
    return [finding for finding in thresher.doctor() if finding["check"] == "grants"]


@pytest.mark.parametrize(
    ("to_all", "what", "where"), [(False, "ALL", "IN SCHEMA public"), (True, "SELECT", "")]
)
def test_default_grants_reach_nothing_of_ours(roles, owner, anon, run, to_all, what, where):
    grant_by_default(roles, owner, "PUBLIC" if to_all else anon, what, where)
    roles.sql("CREATE TABLE thresher_notes (mine text)", owner)
    run()
    assert reach(roles, anon) == {"thresher_notes"}
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        roles.sql("INSERT INTO thresher_keys DEFAULT VALUES", anon)
    assert [finding["status"] for finding in findings()] == ["ok"]


def test_nor_what_a_restore_or_a_migration_makes(project, roles, owner, anon, run):
    run()
    revisions.down("0013", force=True)
    project.cli("backup", "backups")
    roles.sql(f"DROP OWNED BY {owner}; GRANT CREATE ON SCHEMA public TO {owner}")
    grant_by_default(roles, owner, anon)
    project.cli("restore", "backups")
    assert len(project.sql("SELECT * FROM shop")) == 2 and reach(roles, anon) == set()


@pytest.mark.parametrize(
    ("what", "has_defaults", "revision"),
    [("ALL", True, "0013"), ("SELECT", True, None), ("ALL", False, None)],
)
def test_migrate_mends_an_open_database_and_keeps_its_readers(
    project, roles, owner, anon, run, what, has_defaults, revision
):
    run()
    if revision:
        revisions.down(revision, force=True)
    if has_defaults:
        grant_by_default(roles, owner, anon, what)
    grant_wholesale(roles, anon, what)
    grant_wholesale(roles, "PUBLIC", what)
    analysts, editor = roles.new(), roles.new()
    roles.sql(f"GRANT SELECT ON shop TO {analysts}; GRANT ALL ON shop TO {editor}")
    [found] = findings()
    assert (found["status"], found["remedy"]) == ("failed", "Run: thresher db migrate")
    assert anon in found["detail"] and analysts not in found["detail"]

    assert f"grants of PUBLIC, {anon}." in project.cli("db", "migrate").stderr
    assert reach(roles, anon) == set()
    assert reach(roles, analysts) == reach(roles, editor) == {"shop"}
    assert len(roles.sql("SELECT * FROM shop", analysts)) == 2
    [found] = findings()
    assert found["status"] == "ok" and analysts in found["detail"]

    roles.sql(f"GRANT SELECT ON shop TO {anon}")
    assert "Revoked" not in project.cli("db", "migrate").stderr
    assert reach(roles, anon) == {"shop"}


def test_people_who_read_by_default_keep_their_views(roles, owner, run):
    run()
    person = roles.new(f"LOGIN IN ROLE {(readers := roles.new())}")
    grant_by_default(roles, owner, readers, "SELECT")
    grant_wholesale(roles, readers, "SELECT")
    revisions.migrate()
    assert reach(roles, person) == {"shop"}


def test_a_grant_by_hand_on_our_tables_stays_and_doctor_gives_the_way_back(roles, owner, run):
    run()
    other = roles.new("LOGIN")
    roles.sql(f"GRANT INSERT (name) ON thresher_keys TO {other}")
    revisions.migrate()
    [found] = findings()
    assert found["status"] == "warning" and reach(roles, other) == {"thresher_keys"}
    roles.sql(found["remedy"].partition(": ")[2], owner)
    assert reach(roles, other) == set() and findings()[0]["status"] == "ok"


def test_a_member_of_the_owner_can_run_thresher(roles, owner, run, monkeypatch):
    run()
    monkeypatch.setenv("THRESHER_DATABASE_URL", roles.url_of(second := roles.new("LOGIN")))
    with pytest.raises(thresher.ThresherError, match="member of it"):
        run()
    roles.sql(f"GRANT {owner} TO {second}")
    assert run("other").records.created == 2 and findings()[0]["status"] == "ok"
