import runpy
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import Column, MetaData, Text, inspect

from thresher import ThresherError
from thresher.api import revisions
from thresher.home import Home
from thresher.store import migrations, schema
from thresher.store.database import Database
from thresher.store.migrations.draft import draft

from support import releases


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
    return tables, sorted(sql for sql in definitions if migrations.VERSION_TABLE not in sql)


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


def but_for_restored_columns(found):
    """A column that a downgrade puts back comes last, and needs a default."""
    tables, indexes = found
    restored = ("format", "whole", "owner", "lease_until")
    return {
        name: ({c[:3] if c[0] in restored else c for c in columns}, *keys)
        for name, (columns, *keys) in tables.items()
    }, indexes


def test_each_step_down_gives_the_schema_that_was_there_before(database):
    with database.write() as conn:
        fresh, config, on_the_way_down = shape(conn), migrations.alembic_config(conn), {}
        for revision in migrations.REVISIONS[-2::-1]:
            command.downgrade(config, revision)
            on_the_way_down[revision] = but_for_restored_columns(shape(conn))
        command.upgrade(config, "head")
        assert shape(conn) == fresh
        schema.metadata.drop_all(conn)
        conn.exec_driver_sql(f"DROP TABLE {migrations.VERSION_TABLE}")
        for revision in migrations.REVISIONS[:-1]:
            command.upgrade(config, revision)
            assert but_for_restored_columns(shape(conn)) == on_the_way_down[revision], revision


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
    with migrations.empty_database(last) as conn:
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


def test_the_first_revision_is_the_schema_that_release_0_1_stored(project, each_back_end, request):
    bucket = request.getfixturevalue("on_s3") if each_back_end == "fleet" else None
    releases.unpack("0.1", each_back_end, bucket)
    with closing(Database(Home.find().database_url)) as database, database.write() as conn:
        stored = shape(conn)
        for view in inspect(conn).get_view_names():
            conn.exec_driver_sql(f'DROP VIEW "{view}"')
        (tables := MetaData()).reflect(conn)
        tables.drop_all(conn)
        migrations.upgrade(conn, migrations.REVISIONS[0])
        assert shape(conn) == stored


def test_a_database_from_before_the_first_release_is_refused_with_the_remedy(project, database):
    project.sql(f"UPDATE {migrations.VERSION_TABLE} SET version_num = '0007'")
    for command_line in (["db", "migrate"], ["db", "down"], ["backup", "backups"]):
        said = project.cli(*command_line, code=1).stderr
        assert "revision 0007" in said and "`thresher db migrate` with release 0.1" in said
    first, *others = revisions.history()
    assert (first["revision"], first["current"]) == ("0007", True)
    assert not any(row["applied"] for row in others)
