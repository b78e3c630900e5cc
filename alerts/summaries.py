"""An alert in a sentence or two, for a person."""

from alerts.contract import Finding
from alerts.incident import Incident
from alerts.rulebook import Place
from alerts.rules import has_margin
from alerts.vocabulary import Activity, Driver

_DRIVERS: dict[str, str] = {
    Driver.UNKNOWN: "forest loss",
    Driver.MECHANICAL_CLEARING: "clearing",
    Driver.ROAD: "road building",
    Driver.PLANTATION: "clearing for a plantation",
    Driver.SMALLHOLDER_AGRICULTURE: "small-scale farming",
    Driver.GRASSLAND_SHRUBLAND: "clearing to grassland or shrubland",
}
_VAGUE = {Activity.UNKNOWN: "forest loss", Activity.CLEARING: "clearing"}


def summary_of(incident: Incident, main: Finding) -> str:
    size_ha = incident.area_ha if main.place == Place.NEAR else main.overlap_ha
    size = f"{'within ' * has_margin(incident)}{size_ha:.2f} ha"
    since = f"It {'lies beside older loss, and ' if incident.new_outline else ''}was first seen"
    said = f"Suspected {_cause(incident)}: {size} {_where(main)}. {main.detail}"
    return f"{said} {since} {incident.first_seen}.{_caveat(incident)}"


def _where(finding: Finding) -> str:
    if finding.place == Place.OUTSIDE:
        return f"outside every valid {finding.zone_kind}"
    relation = finding.place if finding.place in (Place.NEAR, Place.BEYOND) else "in"
    return f"{relation} the {finding.zone_kind} zone {finding.zone_name}"


def _cause(incident: Incident) -> str:
    """A driver that the rules could not rely on is named only as a possibility."""
    if incident.activity is Activity.FIRE:
        return "fire"
    words = _DRIVERS.get(incident.driver, incident.driver.replace("_", " "))
    if incident.activity not in _VAGUE or words in _VAGUE.values() or incident.driver_grounds.checked:
        return words
    return f"{_VAGUE[incident.activity]} (possibly {words.removeprefix('clearing ')})"


def _caveat(incident: Incident) -> str:
    if not incident.vouched:
        return " Confirmed in the field." if incident.verdict else ""
    if not incident.feeds:
        return " Seen alight; no burn scar is confirmed yet."
    lacking = "confirmed" if incident.scenes else "seen"
    return f" Reported by {', '.join(incident.feeds)}; not yet {lacking} in imagery."
