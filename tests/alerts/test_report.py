"""The two reports in a real browser."""

import io
import zipfile
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
import shapely
from PIL import Image
from playwright.sync_api import expect

from alerts.attribution import Basis, DriverRevision, Grounds, YearSeen
from alerts.captions import cause, finding_lead
from alerts.case import Case, Picture, Pictures
from alerts.evidence_report import Evidence, render_evidence
from alerts.report import Report, render
from alerts.tenure import Tenure, Zone, ZoneKind
from alerts.vocabulary import Level, Severity, Status
from tests.support.alert_events import INCIDENT, START, finding
from tests.support.browsing import MARKUP, chromium, visiting
from tests.support.ground import CHAR, CLEARED, STANDING, Ground, day
from tests.support.running import scan

GROUNDS = Grounds(basis=Basis.MODEL, checked=True, evidence="Rows of young palms.", model="drivers-7")
CASE = Case(
    replace(INCIDENT, driver="plantation", driver_confidence=0.83, driver_grounds=GROUNDS),
    Level.VIOLATION,
    Severity.HIGH,
    alerted=True,
    findings=[
        finding(zone_name=MARKUP),
        finding(level="authorised", zone_name="Sale 7", zone_kind="permit", valid_until=date(2025, 3, 1)),
    ],
    timeline=[
        YearSeen(0, date(2024, 8, 14), ("one",), 0, 0, "mechanical_clearing", 0.7, "Bare soil."),
        YearSeen(2, date(2026, 7, 1), ("later",), 5, 64, "plantation", 0.83, "Rows of young palms."),
        YearSeen(3, date(2027, 7, 1), ("lost",), 5, 80, "unknown", 0, "Mixed."),
    ],
    revisions=[
        DriverRevision("mechanical_clearing", 0.7, "first sighting", START),
        DriverRevision("plantation", 0.83, "year 2 showed rows", START),
    ],
)


def picture(on):
    Image.new("RGB", (64, 64), "green").save(buffer := io.BytesIO(), "png")
    return Picture(on, buffer.getvalue(), "png", (f"scene of {on}",))


PICTURES = Pictures(
    picture(date(2024, 8, 1)),
    picture(date(2024, 8, 19)),
    640,
    "M40,40 60,40 60,60 40,40",
    {seen.year: picture(seen.day) for seen in CASE.timeline[:2]},
)
HALF_OF_IT = Zone("1", ZoneKind.PROTECTED, MARKUP, shapely.box(-63.0405, -10, -63, -9.9), "parks.gpkg", "v1")
EVIDENCE = Evidence(CASE, PICTURES, Tenure([HALF_OF_IT]), MARKUP, START, "1.0")


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder, ground = tmp_path_factory.mktemp("report"), Ground()
    ground.write_passes(folder / "images", *[STANDING] * 3, CLEARED, [*CLEARED, (np.s_[45:55, 10:20], CHAR)])
    scan(folder / "images", folder, ground.write_zone(folder / "zone.geojson", name=MARKUP))
    return folder / "report.html"


@pytest.fixture
def page(browser, report):
    with visiting(browser, report.as_uri(), offline=True) as opened:
        yield opened


def test_it_shows_a_map_and_pictures_with_no_network(page):
    expect(page.locator("#map path.incident")).to_have_count(2)
    expect(page.locator("article").first).to_contain_text("alert")
    expect(page.locator("article").first.locator("figcaption")).to_have_text(
        [f"Before, {day(2)}", f"After, {day(3)}"]
    )
    pictures = page.locator("#map img, article img").all()
    assert len(pictures) == 5
    for picture in pictures:
        picture.scroll_into_view_if_needed()
        assert picture.evaluate("async image => (await image.decode(), image.naturalWidth)") >= 64


def test_the_map_and_the_list_lead_to_each_other(page):
    page.locator("#map path.incident").last.click()
    expect(page.locator("article:target")).to_contain_text("fire")
    page.locator("article button").first.click()
    expect(page.locator(".leaflet-tooltip", has_text="confirmed")).to_be_visible()


def test_a_zones_name_stays_text(page):
    expect(page.locator("article b")).to_have_text([MARKUP] * 2)
    page.locator("#map path:not(.incident)").hover(position={"x": 30, "y": 30})
    expect(page.locator(".leaflet-tooltip")).to_contain_text(MARKUP)
    assert page.title() == "images · canopyd"


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def check_the_drivers_story(page):
    expect(page.locator(".tag.level, .tag.alert")).to_have_text(["suspected violation", "alert, high"])
    expect(page.locator(".driver")).to_have_text(
        "Plantation, confidence 83 %. Rows of young palms. "
        "From a trained model (drivers-7); checked on real labels."
    )
    years = page.locator(".timeline li")
    expect(years).to_contain_text(["First look", "regrown 64 %", "No picture"])
    expect(years.nth(1).locator("img")).to_have_attribute("alt", "Year 2, 2026-07-01")
    expect(page.locator(".revisions")).to_contain_text("year 2 showed rows")


def test_it_tells_the_drivers_story_year_by_year(browser, tmp_path):
    report = Report("t", START, [], [CASE], 1, {"a": PICTURES}, {}, 1, [], [], INCIDENT.outline.bounds)
    (tmp_path / "report.html").write_text(render(report))
    with visiting(browser, (tmp_path / "report.html").as_uri(), offline=True) as page:
        check_the_drivers_story(page)


def test_the_evidence_report_stands_alone_and_prints(browser, tmp_path):
    (tmp_path / "evidence.html").write_bytes(render_evidence(EVIDENCE))
    with visiting(browser, (tmp_path / "evidence.html").as_uri(), offline=True) as page:
        check_the_drivers_story(page)
        expect(page.locator("script, img[src=x]")).to_have_count(0)
        expect(page.locator(".zones td")).to_have_text(["1", MARKUP, "protected", "parks.gpkg", "0.61"])
        expect(page.locator("h3:text('Permits') + table")).to_contain_text("Valid until 2025-03-01.")
        with page.expect_download() as download:
            page.get_by_role("link").click()
        assert "year-2-2026-07-01.png" in zipfile.ZipFile(download.value.path()).namelist()
        assert 2 <= page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") <= 4
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_driver_that_was_never_checked_is_only_a_possibility_in_headlines():
    hint = replace(CASE.incident, driver_grounds=Grounds(basis=Basis.RULE))
    named = [cause(incident) for incident in (CASE.incident, hint, replace(hint, driver="unknown"))]
    assert named == ["plantation", "possibly plantation", "cause unknown"]


def test_loss_near_or_beyond_a_zone_is_not_said_to_be_in_it():
    assert [finding_lead(finding(place=place)) for place in ("inside", "near", "beyond", "outside")] == [
        "Suspected violation: 3.10 ha in the protected zone",
        "Suspected violation: near the protected zone",
        "Suspected violation: 3.10 ha beyond the protected zone",
        "Suspected violation: 3.10 ha",
    ]


def test_the_evidence_report_says_what_weakens_it():
    weak = Grounds(basis=Basis.RULE, evidence="Unclear.", candidates={"road": 0.3, "mining": 0.4})
    case = replace(CASE, incident=replace(INCIDENT, status=Status.RETRACTED, driver_grounds=weak))
    tenure = Tenure([replace(HALF_OF_IT, layer_version="v2")])
    evidence = replace(EVIDENCE, case=case, pictures=None, tenure=tenure)
    page, sound = (" ".join(render_evidence(each).decode().split()) for each in (evidence, EVIDENCE))
    for warning in (
        "has been retracted",
        "parks.gpkg has changed since",
        "From a rule; not checked on real labels",
        "Likeliest: mining 40 %, road 30 %.",
    ):
        assert (warning in page, warning in sound) == (True, False), warning
    assert render_evidence(evidence) == render_evidence(evidence)
