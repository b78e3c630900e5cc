"""The words that the reports, the web page and the command line share."""

from alerts.attribution import Basis, Grounds
from alerts.contract import Finding
from alerts.incident import Incident
from alerts.rulebook import Place
from alerts.vocabulary import Driver, Level, Outcome, Status

LEVELS: dict[str, str] = {
    Level.VIOLATION: "suspected violation",
    Level.FIRE: "fire",
    Level.NOTICE: "notice to holders",
    Level.WARNING: "early warning",
    Level.INCONCLUSIVE: "inconclusive",
    Level.AUTHORISED: "authorised",
}
# Beside "suspected violation", a bare "confirmed" would read as a finding of guilt.
STATUSES: dict[str, str] = {**{status: status.value for status in Status}, Status.CONFIRMED: "loss confirmed"}
OUTCOMES: dict[str, str] = {
    Outcome.CONFIRMED: "loss confirmed",
    Outcome.STANDING: "forest is standing",
    Outcome.NOT_FOREST: "was never forest",
}
COLOURS = "in infrared: forest is green, bare ground pink, burns dark red, water dark blue"


def driver_name(driver: str) -> str:
    return "cause unknown" if driver == Driver.UNKNOWN else driver.replace("_", " ")


def cause(incident: Incident) -> str:
    """For a headline, which is often all that is read: an untested guess is marked as one."""
    grounds = incident.driver_grounds
    is_hint = grounds.basis in (Basis.MODEL, Basis.RULE) and not grounds.checked
    return "possibly " * (is_hint and incident.driver != Driver.UNKNOWN) + driver_name(incident.driver)


def answer(driver: str, confidence: float) -> str:
    return driver_name(driver) + (f", {percent(confidence)}" if driver != Driver.UNKNOWN else "")


def year_name(year: int) -> str:
    return f"Year {year}" if year else "First look"


def percent(share: float) -> str:
    """Never rounded up to certainty."""
    return f"{'>99' if share > 0.99 else round(100 * share)}\N{NO-BREAK SPACE}%"


def where(finding: Finding) -> str:
    """The words that lead up to its zone's name. A loss near or beyond a zone must not read as one in it."""
    relations: dict[str, str] = {Place.INSIDE: "in", Place.EDGE: "on the edge of", Place.OUTSIDE: ""}
    return relations.get(finding.place, finding.place)


def finding_lead(finding: Finding) -> str:
    """A sentence that the zone's name completes. For loss outside every permit, that name says so."""
    size = "" if finding.place == Place.NEAR else f"{finding.overlap_ha:,.2f} ha "
    place = where(finding) and f"{where(finding)} the {finding.zone_kind} zone"
    return f"{LEVELS.get(finding.level, finding.level).capitalize()}: {size}{place}".strip()


def driver_source(grounds: Grounds) -> str:
    """Who or what gave the answer, and how far that has been tested."""
    if grounds.basis == Basis.NONE:
        return ""
    if grounds.basis == Basis.FIELD:
        return "From a person in the field."
    sources: dict[str, str] = {
        Basis.MODEL: "a trained model" + (f" ({grounds.model})" if grounds.model else ""),
        Basis.RULE: "a rule",
        Basis.FEED: "another system's report",
    }
    tested = "checked on real labels" if grounds.checked else "not checked on real labels, so only a hint"
    return f"From {sources.get(grounds.basis, grounds.basis)}; {tested}."
