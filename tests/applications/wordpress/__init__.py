"""WordPress on MariaDB, with a post for each item."""

import html
import json
import re
from datetime import datetime

from support import servers
from support.application import UNPRIVILEGED, Application, Source
from support.items import ITEMS, MAKERS, TAGS, ZONE
from support.php import PHP, php
from support.software import Debian, Unpacked

CORE = Unpacked("wordpress", "wordpress", "wordpress-theme-twentytwentyone")
# Unlike mariadb-server, these bring no system service.
MARIADB = Debian("mariadbd", "mariadb-server-core", "mariadb-client-core")

_POSTS = """
SELECT JSON_OBJECT(
    'id', p.ID, 'title', post_title, 'text', post_content, 'slug', post_name,
    'author', display_name, 'published', post_date_gmt, 'modified', post_modified_gmt,
    'tags', (SELECT JSON_ARRAYAGG(name ORDER BY name) FROM wp_term_relationships
             JOIN wp_term_taxonomy USING (term_taxonomy_id) JOIN wp_terms USING (term_id)
             WHERE object_id = p.ID AND taxonomy = 'post_tag'))
FROM wp_posts p JOIN wp_users u ON u.ID = post_author
WHERE post_type = 'post' AND post_status = 'publish' ORDER BY post_date DESC
"""


class WordPress(Application):
    needs = (PHP, MARIADB, CORE)
    sources = (
        Source("pages", r"^/(page/\d+/)?$"),
        Source("api", "^/wp-json/"),
    )

    def start(self):
        port = servers.free_port()
        own = ["--no-defaults", f"--datadir={self.folder}/data", "--skip-name-resolve"]
        no_password = "--auth-root-authentication-method=normal"
        self.call("mariadb-install-db", *own, no_password, "--skip-test-db", user=UNPRIVILEGED)
        place = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={self.folder}/socket"]
        self.serve(servers.find("mariadbd"), *own, *place, port=port, user=UNPRIVILEGED)
        self.sql("CREATE DATABASE wordpress CHARACTER SET utf8mb4", database="mysql")

        root = CORE.folder / "usr/share/wordpress"
        self.environment |= {"WP_ROOT": root, "WP_HOME": self.url, "DB_HOST": f"127.0.0.1:{port}"}
        site = {"timezone": ZONE.key, "authors": MAKERS, "tags": TAGS}
        self.call(*php(self.assets / "install.php", json.dumps(site)))
        self.serve(*php("-S", f"127.0.0.1:{self.port}", "-t", root, self.assets / "index.php"))

    def sql(self, *statements, database="wordpress"):
        client = ["mariadb", "--no-defaults", f"--socket={self.folder}/socket", "--user=root"]
        plainly = ["--default-character-set=utf8mb4", "--raw", "--skip-column-names"]
        # As in WordPress's own connections, a text column that is not given is empty.
        script = ";\n".join(["SET sql_mode = ''", "BEGIN", *statements, "COMMIT"])
        return self.call(*client, *plainly, database, input=script).splitlines()

    def save(self, *items):
        self.sql(*(statement for item in items for statement in _statements(item)))

    def remove(self, id):
        self.sql(f"UPDATE wp_posts SET post_status = 'trash' WHERE ID = {id}")

    def reset(self):
        self.sql("TRUNCATE wp_posts", "TRUNCATE wp_term_relationships")
        self.save(*ITEMS)

    def rows(self, source):
        shape = {"pages": self._on_pages, "api": self._in_the_api}[source]
        return [shape(json.loads(line)) for line in self.sql(_POSTS)]

    def _on_pages(self, post):
        return {
            "id": post["id"],
            "title": _typeset(post["title"]),
            "published": datetime.fromisoformat(f"{post['published']}Z"),
            "tags": [html.unescape(tag) for tag in post["tags"] or ()],
            "author": post["author"],
            "text": _typeset(html.unescape(post["text"])) or None,
        }

    def _in_the_api(self, post):
        entities = {ord(sign): f"&#{ord(sign):03};" for sign in "&“”’"}
        return {
            "id": post["id"],
            "title": _typeset(post["title"]).translate(entities),
            "url": f"{self.url}/{post['slug']}/",
            "published": datetime.fromisoformat(f"{post['published']}Z"),
            "modified": datetime.fromisoformat(f"{post['modified']}Z"),
        }


def _typeset(text):
    """WordPress shows straight quotes as curly ones."""
    return re.sub('"(.*?)"', r"“\1”", text).replace("'", "’")


def _statements(item):
    author = f"SELECT ID FROM wp_users WHERE user_login = {_quoted(item.maker)}"
    post = {
        "post_title": item.name,
        "post_name": f"item-{item.id}",
        "post_content": html.escape(item.note or "", quote=False),
        "post_date": f"{item.added.astimezone(ZONE):%F %T}",
        "post_date_gmt": f"{item.added:%F %T}",
        "post_modified": f"{item.modified.astimezone(ZONE):%F %T}",
        "post_modified_gmt": f"{item.modified:%F %T}",
    }
    columns = ", ".join(f"{name} = {_quoted(value)}" for name, value in post.items())
    yield f"REPLACE wp_posts SET ID = {item.id}, post_author = ({author}), {columns}"
    yield f"DELETE FROM wp_term_relationships WHERE object_id = {item.id}"
    for name in ("Uncategorized", *item.tags):
        yield f"""INSERT wp_term_relationships SELECT {item.id}, term_taxonomy_id, 0
            FROM wp_term_taxonomy JOIN wp_terms USING (term_id)
            WHERE name = {_quoted(html.escape(name))}"""


def _quoted(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


APPLICATION = WordPress
