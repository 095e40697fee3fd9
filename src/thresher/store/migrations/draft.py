"""Write the next script, from how `store/schema` differs from what the scripts so far make."""

import re
import sys
from pathlib import Path

from alembic.autogenerate import produce_migrations, render_python_code
from alembic.migration import MigrationContext

from thresher.store import migrations, schema

_SCRIPT = '''"""{title}."""

import sqlalchemy as sa
from alembic import op

revision = "{revision}"
down_revision = "{last}"


def upgrade() -> None:
    {upgrade}


def downgrade() -> None:
    {downgrade}
'''


def draft(title: str, folder: Path) -> Path:
    """Write the next migration into `folder`, add it to `REVISIONS`, and return its path."""
    last = migrations.REVISIONS[-1]
    revision = f"{int(last) + 1:04}"
    schema.base.prepare_for_postgres()
    with migrations.empty_database(last) as conn:
        options = {"version_table": migrations.VERSION_TABLE, "include_object": _is_comparable}
        found = produce_migrations(MigrationContext.configure(conn, opts=options), schema.metadata)
    assert found.upgrade_ops and found.downgrade_ops
    up, down = (
        re.sub(r"\s*# ###.*", "", render_python_code(steps)).strip()
        for steps in (found.upgrade_ops, found.downgrade_ops)
    )
    words = re.findall(r"[a-z0-9]+", title.lower())
    path = folder / "versions" / f"v{'_'.join([revision, *words[:5]])}.py"
    title = re.sub(r'[\s"\\]+', " ", title).strip(". ")
    text = _SCRIPT.format(title=title, revision=revision, last=last, upgrade=up, downgrade=down)
    path.write_text(text, "utf-8")
    index = folder / "__init__.py"
    index.write_text(index.read_text().replace(f'"{last}"', f'"{last}", "{revision}"', 1))
    return path


def _is_comparable(_: object, name: str, kind: str, reflected: bool, other: object) -> bool:
    """Leave out the indexes that both sides have: Alembic takes one with DESC for changed."""
    return kind != "index" or other is None


if __name__ == "__main__":
    if len(sys.argv) != 2 or not re.search(r"\w", sys.argv[1]):
        sys.exit('Say what it changes: make migrate-new TITLE="Tags for sources"')
    print(draft(sys.argv[1], Path(__file__).parent))
