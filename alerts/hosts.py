"""Which hosts are this machine, and so may be reached without TLS or a token."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    """Takes a name or an address with no port. Nothing is looked up."""
    try:
        return ip_address(host.removeprefix("[").removesuffix("]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
