"""What feeds and other systems report."""

from sqlalchemy import JSON, BigInteger, Column, Date, Integer, LargeBinary, Table

from monitor.store.schema.columns import key, metadata, required

detections = Table(
    "detections",
    metadata,
    key("cell"),
    key("id"),
    required("feed"),
    required("day", Date),
    required("confidence"),
    required("rank", BigInteger),
    *(required(f"{edge}_px", Integer) for edge in ("top", "bottom", "left", "right")),
)

reported = Table("reported", metadata, key("cell"), key("feed"), key("area"), required("boxes", LargeBinary))

cursors = Table(
    "cursors",
    metadata,
    key("feed"),
    key("part"),
    required("question"),
    required("edition"),
    Column("read_from", Date),
    Column("read_on", Date),
    required("problems", JSON),
)
