from contextlib import ExitStack
from pathlib import Path

import pytest

import thresher

from support.forward_proxies import PASSWORD, USER, ForwardProxy, states
from support.site import links, product

EXAMPLE = Path(__file__).parents[2] / "examples/proxy-pool/source.yaml"
DENIED = "<html><body><h1 class=access-denied>Not from there</h1></body></html>"


@pytest.mark.services
def test_it_gets_every_product_past_a_dead_and_a_blocked_proxy(project, new_tls_site, monkeypatch):
    site, paths = new_tls_site(), [f"/products/{number}" for number in range(9)]
    with ExitStack() as started:
        pool = []
        for scheme in ("http", "socks5", "socks5", "http"):
            pool.append(ForwardProxy(scheme, len(pool), project.folder))
            started.callback(pool[-1].stop)
        pool[1].stop()
        site["/products"] = links(*paths)
        site["*"] = lambda seen: DENIED if seen.peer == pool[3].address else product(seen.path)
        site["/robots.txt"] = 404
        monkeypatch.setenv("PROXY_PASSWORD", PASSWORD)
        monkeypatch.setenv("MORE_PROXIES", "\n".join(proxy.url for proxy in pool[1:]))
        text = EXAMPLE.read_text().replace("https://shop.example", site.url)
        text = text.replace("//me:", f"//{USER}:")
        text = text.replace("proxy.example:8080", f"127.0.0.1:{pool[0].port}")
        Path("source.yaml").write_text(text.replace("fetch:", "fetch:\n  rate: unlimited"))
        project.cli("run", "source.yaml")
    assert sorted(project.prices("proxy-pool")) == paths
    assert states(project, pool) == ["healthy", "dead", "healthy", "blocked"]
    assert thresher.replay("proxy-pool").records.unchanged == 9
