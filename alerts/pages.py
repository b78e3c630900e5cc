"""Fills in the HTML templates. Everything that they are given is escaped."""

from datetime import UTC
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from alerts import captions


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("alerts"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["captions"] = captions
    environment.filters |= {
        "ha": lambda area_ha: f"{area_ha:,.2f}",
        "utc": lambda time: f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        "words": lambda name: name.replace("_", " "),
        "percent": captions.percent,
        "driver": captions.driver_name,
    }
    return environment


def fill(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
