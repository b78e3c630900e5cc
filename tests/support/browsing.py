"""Chromium, able to reach only this machine, with whatever a page complains of made into a failure."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.web import CHROMIUM_OPTIONS

MARKUP = '=1+1</script><img src=x onerror="document.title=1">&amp;<script>'
"""As a zone's name, it has to stay text."""


@contextmanager
def chromium():
    if not (path := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_OPTIONS)


@contextmanager
def visiting(browser, url, also="data:", **options):
    """Fails on a script's error, a breach of the content security policy, or a request to anywhere else.

    The page's clock stands still until a test moves it, so that no timer races a slow machine.
    """
    page, troubles = browser.new_page(**options), []
    page.set_default_timeout(60_000)
    page.clock.install(time=0)
    page.clock.pause_at(3_600)
    page.on("pageerror", lambda error: troubles.append(error))
    # The browser also logs each refusal by the API, which the page deals with.
    page.on("console", lambda said: said.text.startswith("Failed to load") or troubles.append(said.text))
    own = (url.partition("#")[0], also, "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(own) or troubles.append(request.url))
    try:
        page.goto(url)
        yield page
    finally:
        page.close()
    assert troubles == []
