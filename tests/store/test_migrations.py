import runpy
import shutil
from pathlib import Path

import pytest
from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import Column, MetaData, Text, inspect, select

from thresher import ThresherError
from thresher.store import migrations, schema
from thresher.store.migrations.draft import draft


def shape(conn):
    found = inspect(conn)
    indexes = {
        "sqlite": "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL",
        "postgresql": "SELECT indexdef FROM pg_indexes WHERE tablename LIKE 'thresher%%'",
    }
    tables = {
        table: (
            [
                (c["name"], str(c["type"]), c["nullable"], c["default"])
                for c in found.get_columns(table)
            ],
            found.get_pk_constraint(table)["constrained_columns"],
            [key["referred_table"] for key in found.get_foreign_keys(table)],
        )
        for table in found.get_table_names()
    }
    definitions = conn.exec_driver_sql(indexes[conn.dialect.name]).scalars()
    return tables, sorted(one for one in definitions if migrations.VERSION_TABLE not in one)


def test_migrated_and_fresh_schemas_match(database):
    with database.write() as conn:
        fresh = shape(conn)
        schema.metadata.drop_all(conn)
        conn.exec_driver_sql(f"DROP TABLE {migrations.VERSION_TABLE}")
        config = migrations.alembic_config(conn)
        command.upgrade(config, "head")
        assert shape(conn) == fresh
        assert migrations.revision_of(conn) == migrations.REVISIONS[-1]
        scripts = ScriptDirectory.from_config(config).walk_revisions()
        assert tuple(script.revision for script in scripts)[::-1] == migrations.REVISIONS


def but_for_whole(found):
    """A column that a downgrade puts back comes last, and needs a default."""
    tables, indexes = found
    columns, *keys = tables["thresher_jobs"]
    whole = [column[:3] for column in columns if column[0] == "whole"]
    others = [column for column in columns if column[0] != "whole"]
    return tables | {"thresher_jobs": (others + whole, *keys)}, indexes


def test_each_step_down_gives_the_schema_that_was_there_before(database):
    with database.write() as conn:
        fresh, config, on_the_way_down = shape(conn), migrations.alembic_config(conn), {}
        for revision in migrations.REVISIONS[-2::-1]:
            command.downgrade(config, revision)
            on_the_way_down[revision] = but_for_whole(shape(conn))
        command.upgrade(config, "head")
        assert shape(conn) == fresh
        schema.metadata.drop_all(conn)
        conn.exec_driver_sql(f"DROP TABLE {migrations.VERSION_TABLE}")
        for revision in migrations.REVISIONS[:-1]:
            command.upgrade(config, revision)
            assert but_for_whole(shape(conn)) == on_the_way_down[revision], revision


def test_a_drafted_script_makes_the_change_and_undoes_it(tmp_path, monkeypatch):
    folder = shutil.copytree(Path(migrations.__file__).parent, tmp_path / "migrations")
    changed = MetaData()
    for table in schema.metadata.sorted_tables:
        table.to_metadata(changed)
    changed.tables["thresher_sources"].append_column(Column("tags", Text))
    monkeypatch.setattr(schema, "metadata", changed)
    script = draft('Add "tags"', folder)
    last = migrations.REVISIONS[-1]
    assert runpy.run_path(folder / "__init__.py")["REVISIONS"][-2:] == (last, script.name[1:5])
    with migrations.model(last) as conn:
        before, config = shape(conn), migrations.alembic_config(conn)
        config.set_main_option("script_location", str(folder))
        command.upgrade(config, "head")
        tables, indexes = shape(conn)
        assert tables["thresher_sources"][0].pop()[0] == "tags" and (tables, indexes) == before
        command.downgrade(config, last)
        assert shape(conn) == before


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as conn:
        conn.exec_driver_sql(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(ThresherError, match="newer thresher"):
        migrations.prepare(database)


def test_processes_that_open_one_new_database_together_all_succeed(project, each_database):
    processes = [project.start("db", "migrate") for _ in range(4)]
    for process in processes:
        _, err = process.communicate()
        assert process.returncode == 0, err


def test_an_upgrade_tells_removed_records_from_changed_and_rekeyed_ones(database):
    history = [  # table, record, since, until, change
        ("t", b"changed", 1, 2, "created"),
        ("t", b"changed", 2, None, "updated"),
        ("t", b"removed", 1, 2, "created"),
        ("u", b"old key", 1, 2, "created"),
        ("u", b"new key", 2, None, None),
    ]
    same = {"source_id": 1, "key": "[]", "data": "{}", "url": "", "fetched_at": 0, "stale": False}
    names = ("table_name", "record_id", "since", "until", "change")
    rows = [same | {"extraction_id": b""} | dict(zip(names, one, strict=True)) for one in history]
    with database.write() as conn:
        schema.metadata.drop_all(conn)
        conn.exec_driver_sql(f"DROP TABLE {migrations.VERSION_TABLE}")
        command.upgrade(migrations.alembic_config(conn), "0001")
        conn.execute(schema.versions.insert(), rows)
    migrations.prepare(database, migrate=True)
    with database.read() as conn:
        removed = select(schema.versions.c.record_id).where(schema.versions.c.removed)
        assert conn.scalars(removed).all() == [b"removed"]
