"""Engines share compiled SQL, but only where it is the same SQL."""

import pytest
from sqlalchemy import func, literal, select
from sqlalchemy.engine.interfaces import CacheStats

from thresher.home import Home


def execute(statement):
    """On an engine of its own, as each call of the API has."""
    with Home.find().open() as database, database.read() as conn:
        result = conn.execute(statement)
        return result.context.cache_hit, result.context.statement, result.scalar_one()


def length_of(text):
    return select(func.char_length(literal(text)).label("shared"))


def test_a_second_engine_compiles_nothing_again_and_keeps_its_own_values(each_database):
    execute(length_of("a"))
    hit, _, length = execute(length_of("abc"))
    assert (hit, length) == (CacheStats.CACHE_HIT, 3)


@pytest.mark.services
def test_each_kind_of_database_gets_its_own_sql(project, request):
    _, for_sqlite, _ = execute(length_of("a"))
    request.getfixturevalue("on_postgres")
    _, for_postgres, length = execute(length_of("ab"))
    assert ("char_length" in for_sqlite, "char_length" in for_postgres, length) == (False, True, 2)
