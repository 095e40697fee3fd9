"""Gitea on SQLite, with an open issue for each item in a private repository."""

import shutil
from datetime import UTC, datetime

import httpx

from support import servers
from support.application import PASSWORD, UNPRIVILEGED, Source, SqliteApplication
from support.items import MAKERS, TAGS, ZONE
from support.software import Conda, Debian

OWNER = "workshop"

_SAVE = """
REPLACE INTO issue (id, "index", repo_id, poster_id, name, content, created_unix, updated_unix,
    is_closed, is_pull, milestone_id, num_comments)
SELECT :id, :id, 1, id, :name, :note, :created, :updated, 0, 0, 0, 0 FROM user WHERE name = :maker
"""
_LABEL = "INSERT INTO issue_label (issue_id, label_id) SELECT ?, id FROM label WHERE name = ?"
_ISSUES = """
SELECT "index" AS id, issue.name AS title, user.name AS author, issue.created_unix AS opened,
    (SELECT group_concat(label.name, '|') FROM issue_label JOIN label ON label.id = label_id
     WHERE issue_id = issue.id) AS labels
FROM issue JOIN user ON user.id = poster_id WHERE NOT is_closed ORDER BY opened DESC
"""


class Gitea(SqliteApplication):
    needs = (Conda("gitea", "gitea=1.25"), Debian("git", "git"))
    sources = (Source("issues", r"/issues(\?|$)"),)

    def start(self):
        # It runs as another user, who may not be able to read this checkout.
        gitea = [shutil.copy(servers.find("gitea"), self.folder), f"--config={self.folder}/app.ini"]
        settings = (self.assets / "app.ini").read_text()
        places = {"folder": self.folder, "port": self.port, "url": self.url, "zone": ZONE.key}
        (self.folder / "app.ini").write_text(settings.format(**places))
        (self.folder / "app.ini").chmod(0o666)  # Gitea adds its secret keys
        self.serve(*gitea, "web", user=UNPRIVILEGED)
        owner = [f"--username={OWNER}", f"--password={PASSWORD}", "--email=owner@site.example"]
        self.call(*gitea, "admin", "user", "create", "--admin", *owner, user=UNPRIVILEGED)
        for name in MAKERS:
            account = {"username": name, "password": PASSWORD, "email": f"{name}@site.example"}
            self._api("POST", "admin/users", must_change_password=False, **account)
        self._api("POST", "user/repos", name="catalogue", private=True)
        for name in MAKERS:
            self._api("PUT", f"repos/{OWNER}/catalogue/collaborators/{name}", permission="write")
        for tag in TAGS:
            self._api("POST", f"repos/{OWNER}/catalogue/labels", name=tag, color="#336699")

    def save(self, *items):
        rows = [
            vars(one) | {"created": one.added.timestamp(), "updated": one.modified.timestamp()}
            for one in items
        ]
        self.sql(_SAVE, rows)
        self.sql("DELETE FROM issue_label WHERE issue_id = :id", rows)
        self.sql(_LABEL, [(one.id, tag) for one in items for tag in one.tags])

    def remove(self, id):
        self.sql("UPDATE issue SET is_closed = 1 WHERE id = ?", [[id]])

    def end_sessions(self):
        self.sql("DELETE FROM session")

    def rows(self, source):
        return [
            issue
            | {
                "url": f"{self.url}/{OWNER}/catalogue/issues/{issue['id']}",
                "opened": datetime.fromtimestamp(issue["opened"], UTC),
                "labels": sorted(issue["labels"].split("|")) if issue["labels"] else [],
            }
            for issue in self.sql(_ISSUES)
        ]

    def _api(self, method, path, **body):
        with httpx.Client(auth=(OWNER, PASSWORD), timeout=60, trust_env=False) as client:
            client.request(method, f"{self.url}/api/v1/{path}", json=body).raise_for_status()


APPLICATION = Gitea
