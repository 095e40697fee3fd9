"""The address guard: a host that a source does not name must be on the public internet."""

import asyncio
import ipaddress
import socket
from typing import Any

# IPv6 ranges whose last 32 bits are an IPv4 address, which is the one that is reached.
_CARRY_IPV4 = [ipaddress.ip_network(net) for net in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]
# Some versions of Python take most of this range for public.
_PROTOCOL_ASSIGNMENTS = ipaddress.ip_network("192.0.0.0/24")


class PrivateAddress(OSError):
    def __init__(self, address: str) -> None:
        super().__init__(f"{address} is not a public address")


def is_public(address: str) -> bool:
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
    """Checks the very address that is about to be connected to, whatever DNS said before."""
    family, type_, protocol, _, address = address_info
    if not is_public(address[0]):
        raise PrivateAddress(address[0])
    return socket.socket(family, type_, protocol)


async def check_host(name: str) -> None:
    """Through a proxy there is no socket to check, so the name is looked up here first."""
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    for *_, address in found:
        if not is_public(str(address[0])):
            raise PrivateAddress(str(address[0]))
