"""What the benchmarks run against: the shop under nginx, PostgreSQL and MinIO, all on loopback."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

sys.path += [str(Path(__file__).parent / "rig"), str(Path(__file__).parents[1] / "tests")]

import shop
import trustme

from support import servers
from support.minio import Minio
from support.postgres import Postgres

SHOPS = servers.LOCAL / "shops"


@contextmanager
def the_shop(
    products: int = 5000, hosts: int = 10, port: int | None = 8480, tls: bool = False
) -> Iterator[Path]:
    """Its pages are built once, and kept. Each use has a folder of its own, with seeds and log.

    A port of None takes a free one. With `tls`, the authority to trust is in authority.pem.
    """
    built = SHOPS / f"{products}-{hosts}"
    if not (built / "expected.jsonl").exists():
        shop.build(built, products, hosts, port=8480)
    # On a disk, nginx would wait behind the crawler's syncs, and then see requests late.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        folder = Path(scratch)
        shutil.copytree(built / "www", folder / "www")
        for name in ("expected.jsonl", "broken.txt"):
            (folder / name).symlink_to(built / name)
        shop.configure(folder, hosts, port or servers.free_port(), tls)
        if tls:
            (authority := trustme.CA()).cert_pem.write_to_path(folder / "authority.pem")
            issued = authority.issue_cert(*shop.addresses(hosts))
            issued.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        shop.nginx(folder)
        try:
            yield folder
        finally:
            shop.stop(folder)


@contextmanager
def fleet_servers() -> Iterator[tuple[Postgres, Minio]]:
    """With fsync on."""
    with Postgres(fsync=True) as postgres, Minio() as minio:
        yield postgres, minio


@contextmanager
def fresh_home(postgres: Postgres | None = None, minio: Minio | None = None) -> Iterator[Path]:
    """An empty folder, and an environment that names a new home, database and bucket."""
    with tempfile.TemporaryDirectory() as folder:
        settings = {"THRESHER_HOME": f"{folder}/home"}
        settings |= {"THRESHER_DATABASE_URL": postgres.new_database()} if postgres else {}
        settings |= minio.settings(minio.new_bucket()) if minio else {}
        others = {k: v for k, v in os.environ.items() if not k.startswith("THRESHER_")}
        with patch.dict(os.environ, others | settings, clear=True):
            yield Path(folder)
