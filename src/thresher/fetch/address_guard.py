"""The address guard against SSRF: a host that a source does not name must be on the internet."""

import asyncio
import ipaddress
import socket
from collections.abc import Callable
from typing import Any

SocketFactory = Callable[[tuple[Any, ...]], socket.socket]

# IPv6 ranges whose last 32 bits are an IPv4 address, which is the one that is reached.
_CARRY_IPV4 = [ipaddress.ip_network(net) for net in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]
# Some versions of Python take most of this range for public.
_PROTOCOL_ASSIGNMENTS = ipaddress.ip_network("192.0.0.0/24")
_REFUSAL = "is not a public address"


def is_refusal(error: BaseException) -> bool:
    """Return True if the guard raised this error.

    It goes by the text, since several addresses that all fail arrive as one error that quotes them.
    """
    return _REFUSAL in str(error)


def is_public(address: str) -> bool:
    """Return True if an IP address is on the public internet, also if IPv6 wraps an IPv4 one."""
    parsed = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(parsed, ipaddress.IPv6Address):
        if any(parsed in network for network in _CARRY_IPV4):
            parsed = ipaddress.IPv4Address(int(parsed) & 0xFFFFFFFF)
        elif parsed.is_site_local or parsed.is_reserved:
            return False
        else:
            parsed = parsed.sixtofour or parsed
    return parsed.is_global and not parsed.is_multicast and parsed not in _PROTOCOL_ASSIGNMENTS


def public_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Make a socket for a public address, or raise OSError.

    This checks the very address that is about to be connected to, whatever DNS said before.
    """
    family, type_, protocol, _, address = address_info
    _require_public(address[0])
    return socket.socket(family, type_, protocol)


async def check_host(name: str) -> None:
    """Raise OSError if a name resolves to a private address. Use it if the socket is not ours."""
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    for *_, address in found:
        _require_public(str(address[0]))


async def socket_factory(host: str, is_trusted: bool, proxy: object) -> SocketFactory | None:
    """Return what makes a guarded socket for this host, or None where any socket will do.

    Through a proxy there is no socket to check, so the host's name is checked at once.
    """
    if proxy and not is_trusted:
        await check_host(host)
    return None if is_trusted or proxy else public_socket


def _require_public(address: str) -> None:
    if not is_public(address):
        raise OSError(f"{address} {_REFUSAL}")
