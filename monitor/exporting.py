"""Exports the store's incidents."""

from alerts.exports import Format, Record, render
from monitor.store import Store
from monitor.store.listing import Filters


def export(store: Store, filters: Filters, format: Format) -> bytes:
    return render(ranked_records(store, filters), format)


def ranked_records(store: Store, filters: Filters, limit: int | None = None) -> list[Record]:
    with store.reading() as tx:
        ranked = tx.listing.ranked(filters, limit)
        findings = tx.alerting.findings([each.incident.id for each in ranked])
    return [
        Record(
            each.incident,
            each.level,
            each.severity,
            each.alerted,
            each.areas,
            findings.get(each.incident.id, ()),
        )
        for each in ranked
    ]
