"""What each channel has yet to be sent."""

from dataclasses import dataclass

from sqlalchemy import Connection


@dataclass(frozen=True)
class Deliveries:
    _connection: Connection
