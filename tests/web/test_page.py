"""The page in a real browser."""

import json
import subprocess
from dataclasses import replace
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from tests.support.browsing import MARKUP, chromium, visiting
from tests.support.daemon_process import Daemon
from tests.support.ground import day
from tests.support.running import COMMAND, wait_until
from tests.support.serving import serving

PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def let_time_pass(page, until):
    """The page's polls run on its own clock, and the daemon on the real one."""
    wait_until(lambda: page.clock.run_for(1_000) or until())


def test_from_the_map_to_a_verdict_to_a_retraction_that_a_subscriber_sees(browser, config, clearing):
    heard = config.with_name("heard.jsonl")
    with heard.open("w") as out, Daemon(config) as daemon:
        follow = [*COMMAND, "alerts", "follow", "--from-start", "--config", config]
        subscriber = subprocess.Popen(follow, stdout=out)
        try:
            with visiting(browser, wait_until(lambda: daemon.logged("web_started"))[0]["url"]) as page:
                expect(page.locator("#map img")).to_have_count(1)
                page.locator("#map path.incident").last.click()
                expect(page.locator(".slider .stamp")).to_have_text([f"Before, {day(2)}", f"After, {day(3)}"])
                expect(page.locator("#incident b")).to_have_text(MARKUP)
                expect(page.locator("#list a").first).to_contain_text(MARKUP)
                page.keyboard.press("r")
                page.keyboard.press("1")
                expect(page.locator(".toast.waiting")).to_be_visible()
                let_time_pass(page, lambda: "retracted" in page.locator("#incident .tags").inner_text())
                let_time_pass(page, lambda: page.locator("#list a").count() == 1)
                assert page.title() == "forest · canopyd"
            wait_until(lambda: "alert.retracted" in (text := heard.read_text()) and text.endswith("\n"))
        finally:
            subscriber.kill()
            subscriber.wait()
        assert daemon.stop() == 0
    last = json.loads(heard.read_text().splitlines()[-1])
    assert (last["subject"], last["data"]["closure"], last["data"]["verdict"]) == (
        clearing,
        "rejected",
        "standing",
    )


def test_no_verdict_is_offered_before_an_incident_is_shown(browser, served):
    with visiting(browser, served.url) as page:
        expect(page.locator("#list a")).to_have_count(2)
        expect(page.locator("#actions button:disabled")).to_have_count(3)


def test_a_slip_of_the_finger_sends_nothing(browser, served, clearing, burn):
    with visiting(browser, f"{served.url}#{clearing}") as page:
        expect(page.locator("#confirm")).to_be_enabled()
        expect(page.locator("#list a")).to_have_count(2)
        page.keyboard.press("Control+c")
        page.keyboard.type("ncrd")
        page.keyboard.press("Escape")
        expect(page.locator(".toast")).to_have_count(0)
        for key in "ccu":
            page.keyboard.press(key)
        expect(page.locator(".toast")).to_have_text("Undone. Nothing was sent.")

        # One that is left to run goes to the incident that it was given on, wherever the user is by then.
        page.keyboard.press("d")
        page.keyboard.press(page.get_by_role("button", name="Mining").locator("kbd").inner_text())
        expect(page.locator(".toast.waiting")).to_contain_text("as mining")
        page.keyboard.press("s")
        expect(page.locator("#incident")).to_contain_text(burn)
        page.clock.run_for(5_000)
        expect(page.locator("#toasts")).to_contain_text("Recorded")
    assert [(v.outcome, v.driver, v.note) for v in served.verdicts(clearing)] == [
        ("confirmed", "mining", "crd")
    ]
    assert served.verdicts(burn) == []


def test_a_verdict_on_an_incident_that_has_changed_is_not_recorded(browser, served, clearing):
    def grow(area_ha):
        with served.monitor.store.writing() as tx:
            old = tx.incidents.with_ids([clearing])[clearing]
            tx.incidents.save([replace(old, outline=old.outline.buffer(1e-4), area_ha=area_ha)])
            tx.markers.change("results_version", str(area_ha))

    with visiting(browser, f"{served.url}#{clearing}") as page:
        expect(page.locator("#confirm")).to_be_enabled()
        page.keyboard.press("c")
        grow(3)
        page.get_by_role("button", name="Send now").click()
        expect(page.locator(".toast.error")).to_contain_text("has changed since it was shown")
        expect(page.locator("#incident h2")).to_contain_text("3.00")

        grow(4)
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.locator("#changed")).to_be_visible()
        expect(page.locator("#confirm")).to_be_disabled()
        expect(page.locator("#incident h2")).to_contain_text("3.00")
    assert served.verdicts(clearing) == []


def test_a_verdict_outlasts_a_lost_connection(browser, served, clearing):
    with visiting(browser, f"{served.url}#{clearing}") as page:
        expect(page.locator("#confirm")).to_be_enabled()
        page.context.set_offline(True)
        page.keyboard.press("c")
        page.clock.run_for(5_000)
        expect(page.locator("#toasts")).to_contain_text("may not have arrived")
        page.context.set_offline(False)
        page.get_by_role("button", name="Try again").click()
        expect(page.locator("#toasts")).to_contain_text("Recorded")
    assert len(served.verdicts(clearing)) == 1


def test_a_reader_signs_in_on_a_phone_and_gets_tiles_only_if_they_are_set(browser, serve, tokens, clearing):
    asked = []

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.headers)
            self.send_error(404)

    with serving(Tiles) as tiles:
        served = serve(**tokens, tile_url=tiles + "/{z}/{x}/{y}.png", tile_credit=MARKUP)
        with visiting(browser, served.url, also=tiles, **PHONE) as page:
            for token, said in (("wrong", "Ask whoever"), ("read" * 8, "not known")):
                expect(page.locator("#sign-in[open]")).to_contain_text(said)
                page.get_by_label("Token").fill(token)
                page.get_by_role("button", name="Sign in").tap()
            expect(page.locator("#map-note")).to_have_text(MARKUP)
            page.get_by_label("Which incidents").select_option(label="Standing alerts")
            page.clock.run_for(1)
            expect(page.locator("#total")).to_have_text("1 incident")
            page.locator("#list a").tap()
            page.locator(".slider:has(img)").tap(position={"x": 60, "y": 100})
            assert 10 <= int(page.locator(".slider input").input_value()) <= 30
            expect(page.locator("#actions button:visible")).to_have_text(["S Skip"])
            expect(page.locator("#skip")).to_be_in_viewport(ratio=1)
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            with page.expect_download() as download:
                page.locator("#report").tap()
            assert download.value.suggested_filename == f"evidence-{clearing}.html"
            wait_until(lambda: asked)
    assert "read" * 8 not in "".join(map(str, asked))
