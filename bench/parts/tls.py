"""The shop over TLS. Scrapy does not verify certificates; the others do."""

import os
from argparse import Namespace
from collections.abc import Iterator
from unittest.mock import patch

from figures import Figure
from rivals import BARE, SCRAPY, compared, shop_job, shop_size, take_turns
from running import peer
from serving import the_shop


def measure(args: Namespace) -> Iterator[Figure]:
    with the_shop(shop_size(args), port=None, tls=True) as shop:
        job = shop_job(shop, args, (BARE, SCRAPY))
        install(job.peers)
        with patch.dict(os.environ, SSL_CERT_FILE=str(shop / "authority.pem")):
            yield from compared(take_turns(job, args.rounds), job)


def install(peers: dict[str, list[str]]) -> None:
    """Beforehand, since uv too would trust only the shop's authority."""
    for script, *_ in peers.values():
        peer(script, "--help")
