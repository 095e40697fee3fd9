"""Every address that the proxy is asked for here is that of a server which the test started."""

import asyncio
import socket
import ssl
import struct
from base64 import b64encode

import aiohttp
import pytest
import uvloop

from thresher.fetch.levels.base import Surroundings
from thresher.fetch.levels.guard_proxy import GuardProxy
from thresher.model.reasons import FailureKind
from thresher.source.spec import Spec

from support.site import Reply, drip, in_turn, raw

OK = b"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nok"


@pytest.fixture(params=[asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])
def through(request):
    """Runs `steps(guard)` with a proxy that trusts these sites."""

    def run(steps, *trusted, proxy=None, **fetch):
        spec = Spec.model_validate({"pages": {"page": {}}, "fetch": fetch})
        origins = [f"{site.url}/" for site in trusted]

        async def main():
            guard = GuardProxy(Surroundings(spec, proxy, trusts=origins.__contains__))
            try:
                return await steps(guard)
            finally:
                await guard.close()

        return request.param(main())

    return run


def login(guard):
    return "Basic " + b64encode(f"{guard.username}:{guard.password}".encode()).decode()


async def connect(guard, text, authorization=None):
    line = f"Proxy-Authorization: {authorization or login(guard)}\r\n"
    text = text.replace("\r\n", f"\r\n{line * (authorization != '')}", 1)
    port = int((await guard.open()).rpartition(":")[2])
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(text.encode())
    return reader, writer


async def say(guard, text, authorization=None):
    """All that comes back before the proxy closes the connection."""
    reader, writer = await connect(guard, text, authorization)
    try:
        return await reader.read()
    except ConnectionError:
        return b""
    finally:
        writer.close()


def get(url):
    return f"GET {url} HTTP/1.1\r\nHost: site\r\nProxy-Connection: keep-alive\r\n\r\n"


def tunnel(host):
    return f"CONNECT {host} HTTP/1.1\r\n\r\n"


def test_bodies_and_tls_pass(through, site, new_tls_site):
    secure, large = new_tls_site(), b"x" * 3_000_000
    site["/a"] = secure["/a"] = lambda request: Reply(request.body)

    async def steps(guard):
        [proxy] = set(await asyncio.gather(guard.open(), guard.open()))
        proxy = proxy.replace("//", f"//{guard.username}:{guard.password}@")
        async with aiohttp.ClientSession(proxy=proxy) as session:
            for url in (site.url, secure.url, site.url):
                tls = ssl.create_default_context()
                async with session.post(f"{url}/a?b=c", data=large, ssl=tls) as reply:
                    assert await reply.read() == large

    through(steps, site, secure)
    assert site.paths == ["/a?b=c"] * 2


@pytest.mark.parametrize("authorization", ["", "Basic dGhyZXNoZXI6", "Basic é"])
def test_a_client_without_the_password_is_refused(through, site, new_site, authorization):
    proxy = new_site()

    async def steps(guard):
        asked = (get(f"{site.url}/"), tunnel(site.host))
        return [(await say(guard, text, authorization))[:12] for text in asked]

    replies = through(steps, site, proxy=f"http://me:pass@{proxy.host}")
    assert (replies, site.seen, proxy.seen) == ([b"HTTP/1.1 407"] * 2, [], [])


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
@pytest.mark.parametrize("chained", [False, True])
def test_a_host_that_is_not_trusted_may_not_be_private(through, site, new_site, name, chained):
    host, proxy = f"{name}:{site.server_address[1]}", new_site()

    async def steps(guard):
        assert await say(guard, get(f"http://{host}/")) == b""
        assert (await say(guard, tunnel(host))).startswith(b"HTTP/1.1 502")
        return guard.failure(f"https://{host}/any")

    failure = through(steps, proxy=proxy.url if chained else None)
    assert (failure.reason, failure.may_pass) == (FailureKind.PRIVATE_ADDRESS.sentence, False)
    assert site.seen == proxy.seen == []


def test_a_failure_is_named_until_a_connection_succeeds(through, site):
    huge = raw(b"HTTP/1.1 200 OK\r\n", b"A: b\r\n" * 50_000)
    turn = in_turn(raw(), raw(b"hello\r\n\r\n"), huge, raw(OK))
    site["/"] = lambda request: turn(request)(request)

    async def steps(guard):
        return [(await say(guard, get(f"{site.url}/")), guard.failure(site.url)) for _ in range(4)]

    assert [(reply[-2:], why and why.reason) for reply, why in through(steps, site)] == [
        (b"", "the connection closed before a whole response"),
        (b"", "the reply is not HTTP. Check the URL's scheme and port"),
        (b"", "the headers are over the limit"),
        (b"ok", None),
    ]


@pytest.mark.parametrize("chained", [False, True])
def test_a_refused_connection_is_named(through, site, chained):
    async def steps(guard):
        await say(guard, tunnel(site.host))
        return guard.failure(site.url).reason

    site.close()
    reason = through(steps, site, proxy=site.url if chained else None)
    assert reason == ("cannot connect to the proxy" if chained else "connection refused")


def test_the_proxy_gets_its_credentials_and_one_request_a_connection(through, site, new_site):
    proxy, inner, sent = new_site(), new_site(), []

    def answer(request):
        request.socket.sendall(OK)
        request.socket.settimeout(5)
        sent.append(request.socket.recv(1000))

    proxy["*"] = answer

    async def steps(guard):
        reader, writer = await connect(guard, get(f"{site.url}/a"))
        head = await reader.readuntil(b"ok")
        writer.write(get(f"{inner.url}/b").encode())
        writer.close()
        while not sent:
            await asyncio.sleep(0.01)
        return head

    head = through(steps, site, proxy=f"http://me:p%40ss@{proxy.host}")
    assert b"Connection: close" in head and b"keep-alive" not in head
    assert (proxy.paths, sent) == ([f"{site.url}/a"], [b""])
    headers = proxy.seen[0].headers
    assert headers["Proxy-Authorization"] == "Basic " + b64encode(b"me:p@ss").decode()
    assert "Proxy-Connection" not in headers


def test_a_tunnel_is_chained_and_the_refusal_of_a_proxy_is_named(through, site, new_site):
    proxy, refused = new_site(), new_site()
    proxy[site.host], proxy["*"] = raw(b"HTTP/1.1 200 Fine\r\n\r\nhello"), Reply("log in", 407)

    async def steps(guard):
        assert await say(guard, tunnel(site.host)) == b"HTTP/1.1 200 OK\r\n\r\nhello"
        for text, start in ((tunnel(refused.host), b"HTTP/1.1 502"), (get(f"{refused.url}/"), b"")):
            assert (await say(guard, text))[:12] == start
            assert guard.failure(refused.url).reason.startswith("the proxy answered HTTP 407")

    through(steps, site, refused, proxy=f"http://me:pass@{proxy.host}")
    assert all("Proxy-Authorization" in request.headers for request in proxy.seen)


def test_a_chunked_body_and_a_websocket_pass(through, site):
    def echo(head, size):
        def answer(request):
            request.socket.sendall(head)
            request.socket.sendall(request.socket.recv(size, socket.MSG_WAITALL))

        return answer

    chunks = "3\r\nabc\r\n0\r\n\r\n"
    site["/ws"] = echo(b"HTTP/1.1 101 Go\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n", 13)
    site["/up"] = echo(b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n\r\n", 13)

    async def steps(guard):
        for path, header in (("ws", "Upgrade: websocket"), ("up", "Transfer-Encoding: chunked")):
            reader, writer = await connect(
                guard, f"POST {site.url}/{path} HTTP/1.1\r\n{header}\r\n\r\n"
            )
            await reader.readuntil(b"\r\n\r\n")
            writer.write(chunks.encode())
            assert (await reader.read()).endswith(chunks.encode())
            writer.close()

    through(steps, site)
    assert [seen.headers["Connection"] for seen in site.seen] == ["Upgrade", "close"]


@pytest.mark.parametrize("who", ["guard", "site"])
def test_a_body_that_is_broken_off_does_not_look_whole(through, site, who):
    def reset(request):
        request.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\nx")
        request.socket.recv(1)
        request.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        socket.close(request.socket.detach())

    site["/"] = drip(site) if who == "guard" else reset

    async def steps(guard):
        reader, writer = await connect(guard, tunnel(site.host) + "GET / HTTP/1.1\r\n\r\n")
        await reader.readuntil(b"x")
        await guard.close() if who == "guard" else writer.write(b"!")
        with pytest.raises(ConnectionResetError):
            await reader.read()

    through(steps, site)


def test_what_is_no_request_for_a_proxy_is_dropped(through, site):
    long = f"GET {site.url}/ HTTP/1.1\r\n" + "A: b\r\n" * 50_000 + "\r\n"

    async def steps(guard):
        return [await say(guard, text) for text in (get("/"), "\0\r\n\r\n", long, "GET ")]

    assert (through(steps, site, timeout=0.3), site.seen) == ([b""] * 4, [])
