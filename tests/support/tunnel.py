"""A forward proxy on loopback, for servers that the test started."""

import select
import socket
from urllib.request import ProxyHandler, build_opener

from support.site import Reply


def as_a_proxy(site, *reachable):
    """Have a site tunnel to these others, and fetch their plain pages."""

    def answer(request):
        host = request.path.removeprefix("http://").partition("/")[0]
        if host not in [site.host for site in reachable]:
            return 403
        if request.method != "CONNECT":
            with build_opener(ProxyHandler({})).open(request.path, timeout=20) as reply:
                return Reply(reply.read())
        with socket.create_connection(("127.0.0.1", int(host.partition(":")[2]))) as server:
            request.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {server: request.socket, request.socket: server}
            while ready := select.select(list(other), [], [], 20)[0]:
                if not (data := ready[0].recv(65_536)):
                    break
                other[ready[0]].sendall(data)
        return None

    site["*"] = answer
    return site
