"""This module starts a headless Chromium that cannot look up any host, and drives the player."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.support.ui import Select

from tests.serve.servers import wait_until

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--autoplay-policy=no-user-gesture-required",
    "--window-size=1100,790",
]


@contextmanager
def chromium(downloads):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (program and (driver := shutil.which("chromedriver"))):
        pytest.skip("the player's tests need chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*_FLAGS, *(["--no-sandbox"] if is_root else [])]:
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


class Page:
    """A Page is the player, freshly opened. Its files and its downloads are in `folder`."""

    def __init__(self, browser, server, folder):
        self.browser, self.run, self.folder = browser, browser.execute_script, folder
        browser.get_log("browser")
        browser.get(server.url)
        wait_until(self["main"].is_displayed)

    def __getitem__(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((n) => n.textContent)"
        return self.run(script, selector)

    def wait_for(self, selector, text):
        wait_until(lambda: text in self.texts(selector)[0])

    def set(self, selector, value):
        script = """arguments[0].value = arguments[1];
            arguments[0].dispatchEvent(new Event('change', {bubbles: true}))"""
        self.run(script, self[selector], value)

    def pick(self, kind, name):
        self[f"#{kind}-file"].send_keys(str(self.folder / name))

    def start(self, name="ball.webm", kind="video"):
        """Pick what is played, and pause it at its start. The model writes a comment a second."""
        self.set("#density", 60)
        self.run("video.onplaying = () => { video.pause(); video.onplaying = null }")
        self.pick(kind, name)
        wait_until(lambda: self.run("return !video.onplaying"))
        self.seek(0)

    def seek(self, time):
        script = """const [time, done] = arguments;
            video.onseeked = () => requestAnimationFrame(() => requestAnimationFrame(done));
            video.currentTime = time"""
        self.browser.execute_async_script(script, time)

    def is_in_view(self, selector):
        """Return whether the element's middle is in the window, with nothing over it."""
        script = """const { x, y, width, height } = arguments[0].getBoundingClientRect();
            const topmost = document.elementFromPoint(x + width / 2, y + height / 2);
            return arguments[0].contains(topmost)"""
        return self.run(script, self[selector])

    def begin_download(self, suffix=".jsonl"):
        for earlier in self.folder.glob("*.generated.*"):
            earlier.unlink()
        Select(self["#format"]).select_by_visible_text(suffix)
        self["#download"].click()

    def downloaded(self, suffix=".jsonl"):
        return wait_until(lambda: next(self.folder.glob(f"*.generated{suffix}"), None))
