"""Uses a report's page in headless Chromium, with no network, as a reader would.

usage: drive_page.py CHECK PAGE [WORD]
"""

import shutil
import sys
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait


def start():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1366,1600"]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    browser = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
    browser.set_network_conditions(offline=True, latency=0, throughput=0)
    return browser


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(Path(path).resolve().as_uri())
        browser.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0], 100))")

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def count(self, selector):
        return len(self.browser.find_elements(By.CSS_SELECTOR, selector))

    def text(self, selector):
        return self.one(selector).text

    def at_chart(self, pixels_from_middle):
        chart = self.one("#chart")
        return ActionChains(self.browser, 10).move_to_element_with_offset(
            chart, pixels_from_middle, 0
        )

    def press(self, keys):
        ActionChains(self.browser).send_keys(keys).perform()


def zoom(page):
    whole = page.text("#range")
    outline = page.one(".used-line").get_attribute("d")
    page.at_chart(100).click_and_hold().move_by_offset(300, 0).release().perform()
    assert page.text("#range") != whole
    assert page.one(".used-line").get_attribute("d") != outline
    page.one("#reset").click()
    assert page.text("#range") == whole
    page.one("#chart").send_keys("+")
    assert page.text("#range") != whole
    page.press("0")
    assert page.text("#range") == whole


def selection(page):
    assert page.count(".lit-area") and page.count("#icicle .lit") and page.count("#segments .lit")
    page.one(".finding .title").send_keys(Keys.ENTER)
    assert not page.count(".lit-area") and not page.count(".block.lit")
    page.one(".finding .title").click()
    assert page.count(".lit-area")

    peak, at_peak = page.text("#moment-title"), page.text("#icicle")
    assert "the peak" in peak
    page.at_chart(-450).click().perform()
    picked = page.text("#moment-title")
    assert picked != peak and page.text("#icicle") != at_peak
    page.press(Keys.ARROW_RIGHT)
    assert page.text("#moment-title") not in (peak, picked)
    page.one("#named-moments button").click()
    assert page.text("#moment-title") == peak

    assert not page.text("#site")
    lit = page.browser.find_elements(By.CSS_SELECTOR, "#icicle .block.lit")
    max(lit, key=lambda block: block.size["width"]).click()
    for words in ["torch.sigmoid(logits)", "sigmoid_kernel", "meter.sum → autograd graph"]:
        assert words in page.text("#site")


def search(page):
    lines = page.count("#lines tbody tr")
    page.press("/OPTIMIZER.step")
    assert 0 < page.count("#lines tbody tr") < lines
    assert "sigmoid" not in page.text("#lines") and not page.text("#findings")
    assert page.count("#icicle .faded")
    page.press(Keys.ESCAPE)
    assert page.count("#lines tbody tr") == lines and page.text("#findings")


def appearance(page):
    colour = page.one("body").value_of_css_property("background-color")
    page.one("#theme").click()
    assert page.one("body").value_of_css_property("background-color") != colour
    phone = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    page.browser.refresh()
    assert page.browser.execute_script("return document.documentElement.scrollWidth") <= 390


def leak(page):
    assert page.text("#headline").startswith("Memory grows")
    for check in [zoom, selection, search, appearance]:
        check(page)


def names(page, name):
    page.one("#lines .link").click()
    for part in ["run", "findings", "device", "site", "lines", "compiles", "notes"]:
        assert name in page.text(f"#{part}"), part
    page.one("#chart").send_keys(Keys.ARROW_RIGHT, "+" * 12)
    for offset in range(-520, 620, 140):
        page.at_chart(offset).perform()
        if f"ranges: 2, last {name}" in page.text("#tip"):
            break
    else:
        raise AssertionError("no tip names the range")
    assert not page.count("img") and page.count("script") == 3


def ranks(page, name):
    assert page.text("#timeline-title") == f"Timeline of {name}"
    assert page.text("#ranks tbody tr").startswith(f"{name} growing")


def unused(page):
    assert "after their last use" in page.text("#findings") and page.count(".lit-area")
    assert "the optimizer's update" in page.text("#failure")
    assert page.count("#changes .now") > 1 and "simulate --like" in page.text("#changes")
    assert "fused=True" in page.text("#changes") and "AdamW" in page.text("#failure")
    largest = page.text("#tensors tbody tr")
    page.one("#tensors th button").click()
    assert page.text("#tensors tbody tr") != largest
    page.one("#tensors td button").click()
    assert page.count("#tensors tr.chosen") and "advice.py" in page.text("#site")
    assert "backward" in page.text("#lines") and "blocks" in page.text("#layers")
    appearance(page)


def pools(page):
    assert "in pool kv_cache" in page.text("#ledger")
    assert "GPU 0" in page.text("#pools")


def cell(page):
    page.browser.switch_to.frame(page.one("iframe"))
    WebDriverWait(page.browser, 60).until(lambda _: page.count("#chart svg"))
    assert page.text("#headline").startswith("Memory grows")


with start() as browser:
    globals()[sys.argv[1]](Page(browser, sys.argv[2]), *sys.argv[3:])
    assert not (log := browser.get_log("browser")), log
