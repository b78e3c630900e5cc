"""canopyd alerts ..."""

import json
import logging
from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated

import typer

from monitor.cli.options import DAY_FORMATS, DEFAULT_CONFIG, ConfigOption, start

app = typer.Typer(no_args_is_help=True, help="Follow alerts, send them again, or show their schema.")


@app.command()
def follow(
    from_start: Annotated[
        bool, typer.Option("--from-start", help="Begin with the oldest that is kept.")
    ] = False,
    group: Annotated[str | None, typer.Option(help="On Kafka, go on from where this group stopped.")] = None,
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Print each alert as a line of JSON, until interrupted."""
    from alerts.delivery import ALERTS_FILE, follow_log
    from alerts.subscriber import subscribe

    settings = start(config, logging.WARNING)
    if settings.kafka:
        events = subscribe(settings.kafka, group, from_start=from_start)
    elif group:
        raise typer.BadParameter("--group needs a [kafka] section in the config")
    else:
        events = follow_log(settings.data_dir / ALERTS_FILE, from_start=from_start)
    for event in events:
        print(event.model_dump_json(), flush=True)


@app.command()
def resend(
    since: Annotated[datetime, typer.Option(formats=DAY_FORMATS, help="The first day, in UTC.")],
    config: ConfigOption = DEFAULT_CONFIG,
) -> None:
    """Publish past alerts again, unchanged, for a subscriber that has missed them."""
    from monitor.assembly import open_database
    from monitor.store import Store

    with closing(open_database(start(config))) as database, Store(database).writing() as tx:
        events = list(tx.alerting.alerts_since(since.replace(tzinfo=UTC)))
        tx.outbox.add(events)
    print(f"{len(events)} events are queued; `canopyd run` publishes them.")


@app.command()
def schema(
    asyncapi: Annotated[bool, typer.Option("--asyncapi", help="Describe all topics, as AsyncAPI.")] = False,
) -> None:
    """Print the JSON Schema of an alert event."""
    from alerts.contract import json_schema
    from monitor.asyncapi import asyncapi_document

    print(json.dumps(asyncapi_document() if asyncapi else json_schema(), indent=2))
