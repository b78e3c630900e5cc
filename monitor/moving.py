"""Moves an embedded installation's database to PostgreSQL."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, Table, func, insert, select, update

from monitor.assembly import DATABASE_FILE, open_storage, playing_alone
from monitor.config import Settings
from monitor.errors import ConfigError, MonitorError
from monitor.roles import Role
from monitor.shelves import SceneShelf
from monitor.store import Transaction
from monitor.store.database import Database
from monitor.store.schema import metadata
from monitor.store.schema.incidents import incidents
from monitor.store.schema.messaging import outbox

_ROWS_AT_ONCE = 500


def move_to_postgres(settings: Settings) -> tuple[int, Path]:
    """All or nothing. Returns the number of rows, and where the old file is kept."""
    file = settings.data_dir / DATABASE_FILE
    if settings.database is None:
        raise ConfigError("there is nowhere to move to; add `url` under [database] in the config")
    if not file.exists():
        raise MonitorError(f"{file}: no such file, so there is nothing to move; check `data_dir`")
    with playing_alone(settings.data_dir, set(Role)):
        with (
            closing(Database(file)) as old,
            closing(Database(settings.database.url.get_secret_value())) as new,
            old.writing() as source,
            new.writing() as target,
        ):
            if any(target.scalar(select(select(table).exists())) for table in metadata.sorted_tables):
                raise MonitorError(f"{new.name}: already holds canopyd's data; name an empty database")
            rows = sum(_copy(table, source, target) for table in metadata.sorted_tables)
            # Whatever waited on the old bus has had no effect yet, so it is still in the outbox.
            target.execute(update(outbox).values(sent=False))
            catalogue = Transaction(source).catalogue
            SceneShelf(open_storage(settings)).stock(catalogue.scene_ids(), catalogue)
        return rows, file.rename(file.with_suffix(".moved.db"))


def _copy(table: Table, source: Connection, target: Connection) -> int:
    # An incident has to be there before its aliases.
    query = (
        select(table).order_by(incidents.c.merged_into.is_not(None)) if table is incidents else select(table)
    )
    count = 0
    for rows in source.execute(query).mappings().partitions(_ROWS_AT_ONCE):
        target.execute(insert(table), [dict(row) for row in rows])
        count += len(rows)
    if "position" in table.c:
        sequence = func.pg_get_serial_sequence(table.name, "position")
        target.execute(select(func.setval(sequence, func.max(table.c.position))))
    return count
