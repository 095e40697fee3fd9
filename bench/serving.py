"""What the benchmarks run against: the shop under nginx, PostgreSQL and MinIO, all on loopback."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

sys.path += [str(Path(__file__).parent / "rig"), str(Path(__file__).parents[1] / "tests")]

import shop

from support import servers
from support.minio import Minio
from support.postgres import Postgres

SHOPS = servers.LOCAL / "shops"


@contextmanager
def the_shop(products: int = 5000, hosts: int = 10) -> Iterator[Path]:
    """It is built once, and kept."""
    folder = SHOPS / f"{products}-{hosts}"
    if not (folder / "expected.jsonl").exists():
        shop.build(folder, products, hosts, port=8480)
    (folder / "access.log").write_text("")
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
