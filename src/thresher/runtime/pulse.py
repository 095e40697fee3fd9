"""How a long-running process stands. Its loop writes this, and its /healthz reads it."""

import time
from dataclasses import dataclass, field


@dataclass
class Pulse:
    role: str  # worker or scheduler
    stepped_at: float = field(default_factory=time.monotonic)  # its loop last came round
    ticks: int = 0  # how often it has looked at the schedules
    database_error: str | None = None
    bucket_error: str | None = None
    spool_bytes: int = 0
    spool_limit: int = 0
    shifts: int = 0
    draining: bool = False
