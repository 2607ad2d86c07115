"""For tests that open pages in Chromium."""

from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from django.test import Client

PHONE = {"width": 375, "height": 740}
# The rule "region" is slow, and its faults are never serious. Nor are those of the rules that preload.
AXE_OPTIONS = {
    "resultTypes": ["violations"],
    "selectors": False,
    "preload": False,
    "rules": {"region": {"enabled": False}},
}
RUN_AXE = "([exclude, options]) => axe.run({exclude}, options).then(report => report.violations)"
READ_SIDEBAR = "`${innerWidth} ${document.querySelector('#sidebar')?.innerText}`"
FIND_OVERFLOWS = """() =>
    [...document.querySelectorAll("html, h1, h2, td, th, dt, dd, label, .button, .badge")]
    .filter((one) => one.clientWidth > 1 && one.scrollWidth > one.clientWidth + 1)
    .filter((one) => getComputedStyle(one).textOverflow !== "ellipsis")
    .map((one) => `<${one.localName}> ${one.innerText.slice(0, 40)}`)"""
sound_sidebars = set()  # most pages have the same one, so each is checked once


def sign_in(page, live_server, user):
    client = Client()
    client.force_login(user)
    name = settings.SESSION_COOKIE_NAME
    page.context.add_cookies([{"name": name, "value": client.cookies[name].value, "url": live_server.url}])


def serious_faults(page, exclude=(), **options):
    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    violations = page.evaluate(RUN_AXE, [list(exclude), AXE_OPTIONS | options])
    return [
        f"{fault['id']}: {node['html']} {node['failureSummary']}"
        for fault in violations
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"]
    ]


def assert_accessible(page):
    """axe finds nothing serious in either theme, the CSP blocks no markup, and the page fits a phone."""
    sidebar = page.evaluate(READ_SIDEBAR)
    exclude = ["#sidebar"] if sidebar in sound_sidebars else []
    # Colours are measured at once, so buttons may not fade from one theme to the other.
    page.emulate_media(color_scheme="dark", reduced_motion="reduce")
    assert not (faults := serious_faults(page, exclude, runOnly=["color-contrast"])), faults
    page.emulate_media(color_scheme="light")
    assert not (faults := serious_faults(page, exclude)), faults
    sound_sidebars.add(sidebar)
    inline = page.locator("style, script:not([src], [type='application/json'])")
    assert inline.count() == 0, f"{page.url} has an inline script or style"
    desk = page.viewport_size
    page.set_viewport_size(PHONE)
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(desk)
    assert width <= PHONE["width"], f"{page.url} is {width} px wide on a phone"


def overflows(page):
    """What is too wide for the screen or for its own box, on a desktop and on a phone."""
    desk, found = page.viewport_size, []
    for size in (PHONE, desk):
        page.set_viewport_size(size)
        found += [f"{each} at {size['width']} px" for each in page.evaluate(FIND_OVERFLOWS)]
    return found
