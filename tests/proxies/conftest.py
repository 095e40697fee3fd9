import pytest

from support.forward_proxies import ForwardProxy


@pytest.fixture
def new_pool(services, project, monkeypatch):
    """Starts a real proxy for each scheme, and lists them all in ${PROXIES}."""
    started = []

    def start(*schemes):
        for scheme in schemes:
            started.append(ForwardProxy(scheme, len(started), project.folder))
        monkeypatch.setenv("PROXIES", "\n".join(proxy.url for proxy in started))
        return started

    yield start
    for proxy in started:
        proxy.stop()


@pytest.fixture
def pool(new_pool):
    return new_pool("http", "socks5", "http")
