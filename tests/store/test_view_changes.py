"""What users attach to a view, or build on it, outlasts a change of fields."""

import psycopg
import pytest

import thresher
from thresher.api import revisions
from thresher.store.published import view_dialects

NUMBER = {"css": "i", "type": "integer"}


@pytest.fixture
def run(project, site):
    """Publishes one record with `sku` and these fields, and returns what it says of views."""
    site["/"] = "<b>A</b><i>5</i><u>red</u>"

    def run(table="items", shared=None, **fields):
        record = {"table": table, "key": "sku", "fields": {"sku": "b", **fields}}
        pages = {"page": {"record": record | ({"shared": shared} if shared else {})}}
        summary = thresher.run(project.source(site, pages=pages))
        assert summary.published
        return [note for note in summary.notes if "SQL view" in note]

    return run


def test_grants_owner_comments_and_options_stay(roles, run):
    run(price=NUMBER, colour="u")
    analyst, intern, keeper, anon = (roles.new() for _ in range(4))
    roles.sql(f"""
        ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {anon};
        GRANT SELECT ON thresher_versions, thresher_sources TO {keeper};
        ALTER VIEW items OWNER TO {keeper};
        ALTER VIEW items SET (security_barrier);
        GRANT SELECT ON items TO {analyst} WITH GRANT OPTION;
        GRANT SELECT (sku, colour) ON items TO {intern};
        COMMENT ON VIEW items IS 'It''s 100% :ours';
        COMMENT ON COLUMN items.price IS 'In euros';
        CREATE RULE quiet AS ON DELETE TO items DO INSTEAD NOTHING
    """)
    attached = """
        SELECT relowner, relacl::text, reloptions, obj_description(oid), attacl::text,
               (SELECT count(*) FROM pg_rules WHERE tablename = 'items'),
               (SELECT col_description(attrelid, attnum) FROM pg_attribute
                WHERE attrelid = pg_class.oid AND attname = 'price')
        FROM pg_class JOIN pg_attribute ON attrelid = oid
        WHERE relname = 'items' AND attname = 'sku'
    """
    before = roles.sql(attached)
    for fields, row in [
        ({"name": "b", "price": NUMBER, "colour": "u"}, ("A", "A", 5, "red")),
        ({"price": NUMBER}, ("A", 5)),
        ({"price": "i"}, ("A", "5")),
    ]:
        assert run(**fields) == []
        assert roles.sql("SELECT * FROM items", analyst) == [row]
        assert roles.sql(attached) == before
    revisions.migrate()
    assert roles.sql("SELECT sku FROM items", intern) == [("A",)]


def test_own_views_go_on_while_they_do_not_read_what_changed(project, each_database, run):
    run(price=NUMBER, colour="u")
    project.sql("CREATE VIEW cheap AS SELECT sku FROM items WHERE price < 9")
    project.sql("CREATE VIEW counted AS SELECT count(*) FROM cheap")
    assert run(name="b", price=NUMBER) == []
    assert project.sql("SELECT * FROM items") == [("A", "A", 5)]
    assert project.sql("SELECT * FROM counted") == [(1,)]


@pytest.mark.parametrize("price", ["price", '"price"'])
def test_a_column_that_one_reads_stays_and_each_run_says_so(project, each_database, run, price):
    run(price=NUMBER, colour="u")
    project.sql(f"CREATE VIEW cheap AS SELECT sku, {price} FROM items")
    for _ in range(2):
        [note] = run(name="b", colour="u")
        assert 'keeps "price" as before' in note and "your view cheap" in note
    assert project.sql("SELECT * FROM items") == [("A", None, "red", "A")]
    assert project.sql("SELECT * FROM cheap") == [("A", None)]
    [note] = run("renamed")
    assert '"items" stays' in note and "your view cheap" in note
    project.sql("DROP VIEW cheap")
    assert run(name="b", colour="u") == []
    assert project.sql("SELECT * FROM items") == [("A", "A", "red")]


@pytest.mark.parametrize(("kind", "is_an_analysts"), [("MATERIALIZED VIEW", False), ("VIEW", True)])
def test_a_view_that_we_cannot_alter_is_left_alone(roles, owner, run, kind, is_an_analysts):
    run(price=NUMBER)
    roles.sql(f"CREATE {kind} theirs AS SELECT * FROM items", "NONE" if is_an_analysts else owner)
    assert run(colour="u", price=NUMBER) == []
    [note] = run(colour="u", price="i")
    assert 'keeps "price" as before' in note and "your view theirs" in note
    assert roles.sql("SELECT * FROM items") == [("A", 5, "red")]
    assert roles.sql("SELECT * FROM theirs") == [("A", 5)]


def test_a_view_that_counts_columns_keeps_its_meaning(project, on_postgres, run):
    run(price="i", colour="u")
    project.sql("CREATE VIEW placed AS SELECT a, b, c FROM items i (a, b, c)")
    assert run(colour="u", price="i") == []
    assert project.sql("SELECT * FROM placed") == [("A", "5", "red")]


def test_a_long_reader_delays_the_view_and_not_the_publication(
    project, on_postgres, run, monkeypatch
):
    run()
    with psycopg.connect(on_postgres) as reader, monkeypatch.context() as patch:
        patch.setattr(view_dialects, "_LOCK_TIMEOUT", "50ms")
        reader.execute("SELECT * FROM items")
        [note] = run(price=NUMBER)
    assert "keeps its old columns" in note and "lock timeout" in note
    assert run(price=NUMBER) == [] and project.sql("SELECT * FROM items") == [("A", 5)]


def test_odd_names_change_like_any_other(roles, run):
    odd, long = 'it\'s "100%" :odd', "é" * 31
    run("My Items", **{odd: "u", long: "i"})
    analyst = f'"{roles.new()} %s"'
    roles.sql(f"""
        CREATE ROLE {analyst}; GRANT SELECT ON "My Items" TO {analyst};
        CREATE SCHEMA "Their %s"; CREATE VIEW "Their %s"."A :b" AS SELECT * FROM "My Items"
    """)
    assert run("My Items", name="b", **{odd: "u", long: "i"}) == []
    [note] = run("My Items", **{long: "i"})
    assert odd in note and long not in note
    assert roles.sql('SELECT * FROM "My Items"', analyst) == [("A", None, None, "5")]


def test_a_trigger_stays_on_sqlite(project, run):
    run()
    project.sql("CREATE TRIGGER quiet INSTEAD OF DELETE ON items BEGIN SELECT 1; END")
    assert run(price=NUMBER) == []
    project.sql("DELETE FROM items")


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_what_takes_the_name_of_a_dropped_view_is_not_touched(project, each_database, run, kind):
    run()
    project.sql("DROP VIEW items")
    assert run() == []
    project.sql("DROP VIEW items")
    project.sql(f"CREATE {kind} items AS SELECT 7 AS mine")
    assert run(price=NUMBER) == [
        'Something else is named "items" now, so the SQL view is "shop_items".'
    ]
    assert project.sql("SELECT * FROM shop_items") == [("A", 5)]
    assert project.sql("SELECT * FROM items") == [(7,)]


def test_a_name_that_is_not_a_tables_is_taken_too(project, each_database, run):
    project.sql("CREATE TABLE shop_items (mine text)")
    project.sql("CREATE INDEX items ON shop_items (mine)")
    assert run() == [] and project.sql("SELECT * FROM clean_shop_items_1") == [("A",)]


def test_a_shared_table_takes_over_the_view_with_its_grants(roles, run):
    run()
    roles.sql(f"GRANT SELECT ON items TO {(analyst := roles.new())}")
    assert run(shared="items") == []
    assert roles.sql("SELECT sku FROM items", analyst) == [("A",)]
    assert roles.sql("SELECT sku FROM shop_items") == [("A",)]
