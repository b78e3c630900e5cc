"""Where a finding's hectares lie. They are not always in its zone."""

from alerts.contract import Finding


def place_of(finding: Finding) -> str:
    """`inside`, `near`, `beyond` the zone's boundary, or `outside` every zone of its kind."""
    place = str(finding.place)
    return place if place in ("near", "beyond", "outside") else "inside"
