"""Keys for outside services. They come from a file or the environment, never from the config's text."""

import os
from pathlib import Path

from pydantic import SecretStr

from monitor.errors import ConfigError


def read_key(variable: str, file: Path | None) -> SecretStr | None:
    """The key in `file` if one is named, else the one in the environment; none if that is unset or blank."""
    key = _text_of(file) if file else os.environ.get(variable, "").strip()
    # Libraries quote a value that they cannot put in a header, which would print the key.
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{file or variable}: holds more than a key; keep only the key, on one line")
    return SecretStr(key) if key else None


def _text_of(file: Path) -> str:
    try:
        content = file.read_bytes()
    except OSError as error:
        raise ConfigError(f"{file}: {error.strerror}; name the file that holds the key") from error
    # PowerShell's `>` writes UTF-16.
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    if text := content.decode(encoding, errors="replace").strip():
        return text
    raise ConfigError(f"{file}: is empty; put the key in it")
