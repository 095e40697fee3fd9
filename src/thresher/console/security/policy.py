"""The operator's choices about who reaches the console, and under which names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from thresher.api.keys import console_url
from thresher.model.errors import UsageError
from thresher.ops.signon import SignOnSettings
from thresher.settings import settings

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::[0-9]{1,5})?")


@dataclass(frozen=True)
class Policy:
    """The names that the console answers to, and who may come in."""

    public_url: str = ""  # where browsers find it, if not where it listens
    server_names: Sequence[str] = ()
    open_metrics: bool = False
    oidc: SignOnSettings | None = None

    @classmethod
    def find(
        cls, url: str | None = None, server_names: Sequence[str] = (), open_metrics: bool = False
    ) -> "Policy":
        """Make the policy from the command's options, with what the environment adds."""
        written = [*server_names, *settings.server_names]
        names = {given: _name_in(given.strip()) for given in written if given.strip()}
        for given, name in names.items():
            if not name:
                raise UsageError(f'"{given}" is not a server name. Write it like thresher.example.')
        return cls(console_url(url), tuple(names.values()), open_metrics, SignOnSettings.find())

    def answers_to(self, host: str) -> bool:
        """Return True if a Host header is one of the console's names, or an address.

        Another site can point its own name at this machine, but it cannot own an address.
        """
        if not (name := _name_in(host)):
            return False
        own = ("localhost", _name_in(self.public_url.partition("://")[2]), *self.server_names)
        return name in own or _is_an_address(name)


def _name_in(host: str) -> str:
    found = _HOST.fullmatch(host.lower())
    return (found[1] or found[2]).removesuffix(".") if found else ""


def _is_an_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
