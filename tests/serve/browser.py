"""This module starts headless browsers that cannot look up any host, and drives the player."""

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
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "media.autoplay.default": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}
_TELEPHONE = {"width": 390, "height": 844}


@contextmanager
def firefox(downloads):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and (driver := shutil.which("geckodriver"))):
        pytest.skip("these tests need firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    for name, value in (_PREFERENCES | {"browser.download.dir": str(downloads)}).items():
        options.set_preference(name, value)
    screen = {f"MOZ_HEADLESS_{side.upper()}": str(size) for side, size in _TELEPHONE.items()}
    service = webdriver.FirefoxService(driver, env=os.environ | screen)
    with webdriver.Firefox(options, service) as browser:
        browser.set_window_size(1100, 790)
        yield browser


@contextmanager
def telephone(browser):
    """Give Chromium an upright telephone's screen.

    Firefox has one already, which shows in full screen. It is never narrower than 500 pixels.
    """
    if browser.name == "firefox":
        yield
        return
    metrics = _TELEPHONE | {"deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        yield
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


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

    def wait_for_texts(self, selector, texts):
        wait_until(lambda: self.texts(selector) == texts)

    def enter_full_screen(self):
        self["#enlarge"].click()
        self.wait_for_script("document.fullscreenElement && stage.offsetWidth === innerWidth")

    def leave_full_screen(self):
        self["#shrink"].click()
        self.wait_for_script("!document.fullscreenElement")

    def wait_for_script(self, condition):
        wait_until(lambda: self.run(f"return Boolean({condition})"))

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
            video.onseeked = () => requestAnimationFrame(() => requestAnimationFrame(() => done()));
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
