"""Every form, sent by Chromium with nothing typed but what it requires."""

from dataclasses import replace
from urllib.parse import urldefrag, urljoin

import pytest
from django.core.files import File
from django.urls import resolve

SHARDS = 3  # each sends to an address once, so a form that is on many pages is tried from three
# These need one of two things, so the page can mark neither as required.
ONE_OF_TWO = {"/clusters/new/": "context", "/policies/new/": "label", "/nodes/upload/": "pool"}

READ_FORMS = """() => [...document.forms].map((form) => ({
  method: form.getAttribute("method")?.toUpperCase() ?? "GET",
  action: form.getAttribute("action") ?? "",
}))"""
# A list that shows a real answer is left alone, even if that answer's value is empty.
FILL_AND_READ = """([number, answers]) => {
  const form = document.forms[number];
  const inputs = [...form.elements].filter((each) => each.matches("input, select, textarea"));
  for (const input of inputs.filter((each) => each.validity.valueMissing)) {
    if (input.type === "file") {
      const chosen = new DataTransfer();
      chosen.items.add(new File(["x"], "x.csv"));
      input.files = chosen.files;
    } else if (input.localName !== "select") {
      input.value = answers[input.name] ?? "words";
    } else if (/^(Choose|---)/.test(input.selectedOptions[0]?.text)) {
      input.value = answers[input.name];
    }
  }
  const buttons = [...form.elements].filter((each) => each.type === "submit");
  const primary = buttons.find((each) => each.matches(".primary"));
  const sends = (button) => [button.name, button.value, button.getAttribute("formaction")].join();
  const pressed = primary ?? buttons[0];
  return {
    action: pressed?.getAttribute("formaction"),
    data: [...new FormData(form, pressed)].map(([name, value]) => [name, value.name ? null : String(value)]),
    invalid: inputs.filter((each) => !each.checkValidity()).map((each) => each.name),
    takesTyping: inputs.some((each) => each.type !== "hidden"),
    enterMisses: Boolean(primary) && sends(primary) !== sends(buttons[0])
      && inputs.some((each) => each.localName === "input" && each.type !== "hidden"),
  };
}"""


@pytest.mark.parametrize("shard", range(SHARDS))
def test_every_form_can_be_sent_with_only_what_it_requires(page, make, calls, faults, shard):
    """Pages and posts go through `make`, which undoes each, so that no form spoils the next one's page."""
    page.route("**/*", lambda route: route.abort())
    examples = {call.route: call.body for call in calls if call.method == "POST"}
    pages = [call for call in calls if call.method == "GET" and call.allowed and not call.is_api]
    sent = set()
    for call in pages[shard::SHARDS]:
        who = "anonymous" if "anonymous" in call.allowed else call.allowed[-1]
        if "<form" not in (html := make(call, who).text):
            continue
        page.set_content(html, wait_until="domcontentloaded")
        for number, form in enumerate(page.evaluate(READ_FORMS)):
            url = urldefrag(urljoin(call.url, form["action"])).url  # a browser sends no fragment
            if (key := (form["method"], url)) in sent:
                continue
            sent.add(key)
            example = examples.get(resolve(url.partition("?")[0]).route, {})
            answers = {name: str(value) for name, value in example.items()}
            filled = page.evaluate(FILL_AND_READ, [number, answers])
            faults.check(not filled["invalid"], call, url, "the browser refuses", filled["invalid"])
            faults.check(not filled["enterMisses"], call, url, "Enter does not press the highlighted button")

            body = {}
            for name, value in filled["data"]:
                body.setdefault(name, []).append(value)
            body |= {name: file for name, file in example.items() if isinstance(file, File) and name in body}
            if name := ONE_OF_TWO.get(url):
                body[name] = example[name]
            url = urljoin(url, filled["action"] or "")
            if form["method"] == "GET":
                outcome = make(replace(call, url=url.partition("?")[0]).asking(**dict(filled["data"])), who)
            else:
                outcome = make(replace(call, method="POST", url=url, body=body), who)
            # A bare button may meet a refusal, such as that a pool in use cannot be deleted.
            is_refused = filled["takesTyping"] and outcome.complaint and not outcome.changed
            faults.check(outcome.status < 400 and not is_refused, call, url, outcome)
    faults.raise_any()
    assert len(sent) > 20
