"""Queries of PostgreSQL's catalogs about thresher's views, and what users have built on them."""

from typing import NamedTuple

from sqlalchemy import text

# The names of thresher's views. A user may have dropped one, and reused its name.
OWN_VIEWS = text("""
    SELECT name FROM thresher_views JOIN pg_class c ON c.oid = to_regclass(quote_ident(name))
    WHERE relkind = 'v' AND EXISTS (
        SELECT FROM pg_rewrite r JOIN pg_depend ON classid = r.tableoid AND objid = r.oid
        WHERE ev_class = c.oid AND refobjid = 'thresher_versions'::regclass
    )
""")
# The names that a new view cannot have. It shares them with sequences, indexes and types too.
TAKEN_NAMES = text("""
    SELECT relname FROM pg_class WHERE pg_table_is_visible(oid) UNION
    SELECT typname FROM pg_type JOIN pg_namespace n ON n.oid = typnamespace
    WHERE nspname = current_schema() AND typcategory <> 'A'
""")
# A view's columns in order, each with the name of its type.
COLUMN_TYPES = text("""
    SELECT attname, typname FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = to_regclass(quote_ident(:name)) ORDER BY attnum
""")
# The views that read a view, each as a `Dependent`.
DEPENDENTS = text("""
    SELECT DISTINCT c.oid::regclass::text, pg_get_viewdef(c.oid),
           ev_action::text ~ 'alias [{]ALIAS [^}]*colnames [(]'
    FROM pg_depend JOIN pg_rewrite r ON classid = r.tableoid AND objid = r.oid
    JOIN pg_class c ON c.oid = ev_class AND c.oid <> refobjid
    WHERE refobjid = to_regclass(quote_ident(:name)) AND relkind IN ('v', 'm') ORDER BY 1
""")
# A view's options as they are written after WITH, given its quoted name.
OPTIONS = text(
    "SELECT array_to_string(reloptions, ', ') FROM pg_class WHERE oid = to_regclass(:name)"
)
# The statements that create a view's triggers and rules.
TRIGGERS_AND_RULES = text("""
    SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = to_regclass(quote_ident(:name))
    UNION ALL
    SELECT pg_get_ruledef(oid) FROM pg_rewrite
    WHERE ev_class = to_regclass(quote_ident(:name)) AND rulename <> '_RETURN'
""")
# The statements that copy a view's owner, options, grants and comments to another.
# `parts` are the view itself, as the column 0, and the columns that both views have.
COPY_STATEMENTS = text("""
    WITH old AS (
        SELECT *, to_regclass(quote_ident(:new)) AS heir FROM pg_class
        WHERE oid = to_regclass(quote_ident(:old))
    ), parts (number, name, acl) AS (
        SELECT 0, NULL, relacl FROM old UNION ALL
        SELECT attnum, quote_ident(attname), attacl FROM pg_attribute JOIN old ON attrelid = old.oid
        WHERE attname IN (SELECT attname FROM pg_attribute WHERE attrelid = heir)
    )
    SELECT format('ALTER VIEW %s OWNER TO %s', heir, relowner::regrole) FROM old
    UNION ALL
    SELECT format('ALTER VIEW %s SET (%s)', heir, array_to_string(reloptions, ', ')) FROM old
    WHERE reloptions IS NOT NULL
    UNION ALL
    SELECT format(
        'GRANT %s %s ON %s TO %s %s', privilege_type, '(' || name || ')', heir,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
        CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END
    ) FROM old, parts, aclexplode(acl) WHERE grantee <> relowner
    UNION ALL
    SELECT format(
        'COMMENT ON %s IS %L', coalesce('COLUMN ' || heir || '.' || name, 'VIEW ' || heir),
        description
    ) FROM old, parts, pg_description
    WHERE (classoid, objoid, objsubid) = ('pg_class'::regclass, old.oid, number)
""")


class Dependent(NamedTuple):
    """A view that reads another."""

    name: str  # quoted
    definition: str
    goes_by_place: bool  # it names columns as in FROM products AS p (a, b)
