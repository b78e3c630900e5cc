"""Serves the page and its API from a thread of the daemon."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

import structlog
import uvicorn

from monitor.assembly import Monitor
from monitor.errors import ConfigError
from monitor.web.access import MAX_HEADER_BYTES, MAX_URL_BYTES, Tokens
from monitor.web.app import create_app
from monitor.web.config import WebConfig
from monitor.web.site import Site

log = structlog.get_logger()

MAX_CONNECTIONS = 256
_GRACE_S = 2


@contextmanager
def serving(monitor: Monitor, title: str, config: WebConfig) -> Iterator[str]:
    """Yields the page's URL."""
    settings = uvicorn.Config(
        create_app(Site(monitor, title, config, Tokens.of(config))),
        # uvicorn's log of requests would hold the coordinates of every map view.
        access_log=False,
        log_config=None,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        http="h11",
        ws="none",
        h11_max_incomplete_event_size=2 * (MAX_URL_BYTES + MAX_HEADER_BYTES),
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=_GRACE_S,
        ssl_certfile=config.tls_cert_file,
        ssl_keyfile=config.tls_key_file,
        # Without one, OpenSSL would wait for someone to type the password of an encrypted key.
        ssl_keyfile_password=" ",
    )
    try:
        settings.load()
    except OSError as error:
        raise ConfigError(
            f"{config.tls_cert_file}: {error.strerror}; give `web.tls_cert_file` a certificate and "
            "`web.tls_key_file` its key, both as PEM with no password"
        ) from error
    server, address = uvicorn.Server(settings), ip_address(config.host)
    host = f"[{address}]" if address.version == 6 else str(address)
    with _listener(config, host) as listener:
        port = listener.getsockname()[1]
        url = f"{'https' if config.tls_cert_file else 'http'}://{host}:{port}/"
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        thread.start()
        log.info("web_started", url=url, port=port)
        if not (address.is_loopback or config.tls_cert_file):
            log.warning("web_unencrypted", cure="set `web.tls_cert_file`, or keep a TLS proxy in front")
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(2 * _GRACE_S)


def _listener(config: WebConfig, host: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    try:
        listener = socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        raise ConfigError(
            f"cannot serve the web page on {host}:{config.port} ({os.strerror(error.errno or 0)}); "
            "choose another port with `web.port`, or 0 for any free one"
        ) from error
    # Connections inherit this. Without it, each small reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
