"""Keep thresher's tables, sequences and views from roles that nobody chose to let in.

A database may grant every new table to some roles by default. Supabase does, to the anonymous role
of its web API, which could then add an API key for itself.
"""

from typing import NamedTuple

from sqlalchemy import Connection, text

from thresher.store.database import run_as_written
from thresher.store.postgres import catalog
from thresher.store.schema import metadata
from thresher.store.schema.base import VERSION_TABLE

# The role 0 is PUBLIC.
_GRANTS = text("""
    WITH named AS (
        SELECT to_regclass(quote_ident(name))::oid FROM unnest(CAST(:names AS text[])) name
    ), sequences AS (
        SELECT objid FROM pg_depend WHERE refobjid IN (TABLE named)
        AND classid = 'pg_class'::regclass AND refclassid = classid AND deptype = 'a'
    ), ours AS (
        SELECT * FROM pg_class WHERE oid IN (TABLE named UNION TABLE sequences)
    )
    SELECT ours.oid::regclass::text,
           CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
           relkind = 'v',
           bool_and(privilege_type = 'SELECT'),
           pg_has_role(relowner, 'USAGE'),
           grantee = 0 OR grantee IN (
               SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl
               WHERE defaclobjtype IN ('r', 'S') AND defaclnamespace IN (0, relnamespace)
           ),
           grantee IN (SELECT relowner FROM ours) OR grantee <> 0 AND EXISTS (
               SELECT FROM pg_roles login WHERE rolcanlogin
               AND pg_has_role(login.oid, grantee, 'USAGE')
               AND NOT pg_has_role(login.oid, relowner, 'USAGE')
           )
    FROM ours, LATERAL (
        SELECT relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = ours.oid
    ) acls (acl), aclexplode(acl)
    WHERE grantee <> relowner
    GROUP BY ours.oid, relkind, relowner, relnamespace, grantee ORDER BY 1, 2
""")


class Grant(NamedTuple):
    """All that one role, other than the owner, may do with a table, a sequence or a view."""

    relation: str  # quoted, as is the role
    role: str
    is_on_a_view: bool
    only_reads: bool
    is_ours_to_revoke: bool
    role_has_defaults: bool  # it is PUBLIC, or default privileges name it
    role_is_in_use: bool  # someone signs in with its rights, whereas a web API only switches to it


def all_grants(conn: Connection) -> list[Grant]:
    """Return the grants on thresher's tables, sequences and views. SQLite has none."""
    if conn.dialect.name == "sqlite":
        return []
    return _on(conn, [*metadata.tables, VERSION_TABLE, *conn.scalars(catalog.OWN_VIEWS)])


def unasked(grants: list[Grant]) -> list[Grant]:
    """Return the grants that came by default or wholesale, and that we can revoke.

    PostgreSQL does not record how a grant came about, so it is judged by two signs.
    """
    on_tables = {grant.role for grant in grants if not grant.is_on_a_view}

    def is_unasked(grant: Grant) -> bool:
        # A role that was given a view on purpose was not given the tables behind it.
        signs = (grant.role_has_defaults, grant.role in on_tables and not grant.role_is_in_use)
        return all(signs) if grant.is_on_a_view and grant.only_reads else any(signs)

    return [grant for grant in grants if grant.is_ours_to_revoke and is_unasked(grant)]


def revoke_unasked(conn: Connection) -> None:
    """Revoke the `unasked` grants. Call it at the end of any transaction that makes tables."""
    _revoke(conn, unasked(all_grants(conn)))


def revoke_all(conn: Connection, view: str) -> None:
    """Revoke every grant on a new view, which leaves it to its owner."""
    _revoke(conn, _on(conn, [view]))


def revocations(grants: list[Grant]) -> dict[str, str]:
    """Return, for each role, the statement that revokes its grants."""
    relations: dict[str, list[str]] = {}
    for grant in grants:
        relations.setdefault(grant.role, []).append(grant.relation)
    return {
        role: f"REVOKE ALL ON {', '.join(names)} FROM {role} CASCADE"
        for role, names in relations.items()
    }


def _revoke(conn: Connection, grants: list[Grant]) -> None:
    run_as_written(conn, *revocations(grants).values())


def _on(conn: Connection, names: list[str]) -> list[Grant]:
    return [Grant(*row) for row in conn.execute(_GRANTS, {"names": names})]
