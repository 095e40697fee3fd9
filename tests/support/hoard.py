"""A source with downloads, and ways to move house and to harm an archive."""

import os
from random import Random

import thresher
from thresher.home import Home

from support.site import Reply, links, product

FILES = {"/f/1.bin": Random(0).randbytes(300_000), "/f/2.bin": b"", "/f/3.bin": b"three"}
PAGES = {
    "product": {
        "match": "/p/",
        "record": {
            "key": "sku",
            "fields": {
                "sku": ".sku",
                "price": {"css": ".price", "type": "decimal"},
                "manual": {"css": "a", "attr": "href", "type": "file", "required": False},
            },
        },
    },
    "listing": {"follow": "a"},
}


def shop_with_files(site, project, **keys):
    def serve(request):
        is_known = request.headers.get("If-None-Match") == '"f"'
        headers = {"ETag": '"f"', "Content-Type": "application/octet-stream"}
        return Reply(*((b"", 304) if is_known else (FILES[request.path], 200)), headers)

    site["/"] = links("/p/1", "/p/2", "/p/3")
    for number, path in enumerate(FILES, 1):
        site[f"/p/{number}"] = product(f"S{number}") + f'<a href="{path}">manual</a>'
        site[path] = serve
    return project.source(site, pages=PAGES, **keys)


def rows(name="shop", **options):
    return list(thresher.records(name, **options))


def move(request, monkeypatch, to):
    """To a new, empty home: "embedded" or "fleet"."""
    for name in [name for name in os.environ if name.startswith("THRESHER_")]:
        monkeypatch.delenv(name)
    folder = request.getfixturevalue("tmp_path_factory").mktemp("home") / "home"
    monkeypatch.setenv("THRESHER_HOME", str(folder))
    if to == "fleet":
        postgres, minio = map(request.getfixturevalue, ("postgres_server", "minio_server"))
        monkeypatch.setenv("THRESHER_DATABASE_URL", url := postgres.new_database())
        request.addfinalizer(lambda: postgres.drop(url))
        for name, value in minio.settings(minio.new_bucket()).items():
            monkeypatch.setenv(name, value)
    return folder


def segments():
    """The files of an embedded home, oldest first."""
    return sorted(Home.find().archive.folder.glob("*/*.warc"))


def flip(path, at):
    """`at` is an offset, or bytes whose last is flipped."""
    data = bytearray(path.read_bytes())
    data[at if isinstance(at, int) else data.index(at) + len(at) - 1] ^= 1
    path.write_bytes(data)
