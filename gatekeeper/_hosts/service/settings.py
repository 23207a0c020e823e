"""What the service is started with. Each worker gets a copy."""

from typing import NamedTuple

from gatekeeper._hosts.service.access import Access
from gatekeeper._hosts.service.reloading import PolicyFiles


class ServiceSettings(NamedTuple):
    files: PolicyFiles
    access: Access
    store: str | None
    record: str | bool | None
    redact: bool
    ask_seconds: float
    most_sessions: int
    log_level: str
