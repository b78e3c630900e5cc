"""How severe an incident is, and where it stands in the ranked list."""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from alerts.contract import Finding
from alerts.incident import Incident
from alerts.rulebook import ALERTING, Place, Rulebook
from alerts.rules import calls_for_alert, has_ended
from alerts.vocabulary import Level, Severity, Status

# Passes within a few days mostly fill in what cloud hid; growth takes longer to show.
_GROWING_AFTER_DAYS = 14
_WEIGHT_WITHOUT_RULE = 0.1
_LEAST_HA = 0.01
_FIRST_DAY = date(1980, 1, 1)
# More than any score and age can make up for.
_TIER = 1e6
_SEVERITIES = tuple(Severity)


@dataclass(frozen=True)
class Assessment:
    """What the rules made of one incident."""

    findings: tuple[Finding, ...]
    """Gravest first."""
    severity: Severity | None
    """None unless it calls for an alert."""
    priority: float
    """Higher ranks first."""
    areas: tuple[str, ...] = ()
    tenure_version: str = ""

    @property
    def level(self) -> Level | str | None:
        return self.findings[0].level if self.findings else None


def rank(incident: Incident, findings: Sequence[Finding], rules: Rulebook) -> tuple[Severity | None, float]:
    """The severity and the priority.

    Priority is the log of a score that halves with every half-life of age. All incidents age alike, so
    counting from a fixed day gives the same order on any day, and no stored priority goes stale.
    """
    ranking, score = rules.ranking, _score(incident, findings, rules)
    newest = incident.last_grown or incident.first_seen
    priority = math.log2(score) + (newest - _FIRST_DAY).days / ranking.half_life_days
    if not calls_for_alert(incident, findings):
        return None, priority + _TIER * (0 if has_ended(incident) else 1 if incident.historic else 2)
    steps = bisect((ranking.medium_from, ranking.high_from, ranking.critical_from), score)
    return _SEVERITIES[steps], priority + 3 * _TIER


def _score(incident: Incident, findings: Sequence[Finding], rules: Rulebook) -> float:
    """By the root of the area, so that a large lawful-looking loss does not bury a small one in a park."""
    total_ha = max(incident.area_ha, _LEAST_HA)
    score = 0.0 if findings and findings[0].level in ALERTING else _WEIGHT_WITHOUT_RULE * math.sqrt(total_ha)
    by_rule: dict[str, float] = {}
    for finding in findings:
        if finding.level in ALERTING:
            own_ha = finding.overlap_ha or (total_ha if finding.place == Place.NEAR else _LEAST_HA)
            size_ha = by_rule[finding.rule] = min(by_rule.get(finding.rule, 0) + own_ha, total_ha)
            score = max(score, rules.weights[finding.rule] * math.sqrt(size_ha))
    if incident.last_grown and (incident.last_grown - incident.first_seen).days >= _GROWING_AFTER_DAYS:
        score *= rules.ranking.growing_factor
    return score if incident.status is Status.CONFIRMED else score * rules.ranking.unconfirmed_factor
