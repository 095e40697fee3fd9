"""The operator's choices about who reaches the console, and under which names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    public_url: str = ""  # where browsers find it, if not where it listens
    host_names: tuple[str, ...] = ()
    open_metrics: bool = False
