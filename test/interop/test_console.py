"""The console in headless Chromium, from an empty system to a table's rows, a failure, its resume and a view.

Set TARN_SCREENSHOTS to a folder to keep a picture of each page.
"""

import json
import os
import random
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness.kafka import Kafka
from harness.readers import duckdb_connection
from harness.views import Gateway
from harness.wait import TIMEOUT

OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    expect.set_options(timeout=TIMEOUT * 500)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1360, "height": 900})
        page.set_default_timeout(TIMEOUT * 500)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1") or faults.append(request.url))
        yield page
        picture(page, "last")
        browser.close()
    assert not faults


def picture(page, name):
    if folder := os.environ.get("TARN_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


def orders(numbers):
    rng = random.Random(numbers.start)
    for n in numbers:
        order = {"id": n, "customer": f"c-{rng.randrange(9000):04}", "country": rng.choice(["NO", "DE", "JP", "BR"])}
        order |= {"total": rng.randrange(100, 30_000) / 100, "paid": rng.random() < 0.8}
        yield {"key": f"o-{n}", "value": json.dumps(order)}


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def figure(page, name):
    return page.locator(".figures div").filter(has=page.get_by_text(name, exact=True)).locator("dd")


def make_topic(page):
    expect(page.get_by_text("No topics yet")).to_be_visible()
    picture(page, "topics-empty")
    page.get_by_role("link", name="New topic").click()
    page.get_by_label("Name").fill("no spaces")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("letters|pattern", re.IGNORECASE))
    picture(page, "new-topic")
    page.get_by_label("Name").fill("orders")
    page.keyboard.press("Enter")
    expect(page.get_by_role("region", name="Settings")).to_contain_text("cleanup.policy")
    picture(page, "topic-bare")


def see_rows(page, kafka):
    page.get_by_role("link", name="Enable table").click()
    expect(page.get_by_label("Formats")).to_be_focused()
    picture(page, "enable-table")
    page.get_by_role("button", name="Enable table").click()
    expect(page.get_by_text("No rows yet")).to_be_visible()
    kafka.produce("orders", orders(range(100)))
    expect(figure(page, "Rows")).to_have_text("100")
    expect(page.get_by_role("region", name="First rows").get_by_role("row")).to_have_count(21)
    expect(page.get_by_role("region", name="Newest snapshots")).to_contain_text("append")


def fail_and_resume(page, kafka):
    table = page.get_by_role("region", name="Table", exact=True)
    kafka.produce("orders", [{"value": "{broken", "partition": 0}])
    expect(table.get_by_role("alert")).to_contain_text("offset")
    expect(page.get_by_role("region", name="History")).to_contain_text("table failed")
    picture(page, "topic-failed")
    kafka.produce("orders", orders(range(100, 150)))
    page.get_by_role("button", name="Skip the record and resume").click()
    expect(figure(page, "Rows")).to_have_text("150")
    expect(figure(page, "Skipped")).to_have_text("1")
    expect(table.locator(".badge")).to_have_text("running")


def paste_reading_lines(page, tarn):
    box = page.get_by_role("region", name="Read it")
    setup, _, scan = box.locator("pre").inner_text().replace("KEY:SECRET", tarn.key).partition("; ")
    names = {}
    exec(setup, names)
    assert eval(scan, names).num_rows == 10
    box.get_by_role("button", name="DuckDB").click()
    assert (
        len(duckdb_connection().execute(box.locator("pre").inner_text().replace("KEY:SECRET", tarn.key)).fetchall())
        == 10
    )


def write_view(page, tarn):
    page.get_by_role("link", name="New view").click()
    preview = page.get_by_role("region", name="Preview")
    page.get_by_label("Statement").fill("SELECT id FROM orders WHERE = 1")
    expect(preview.get_by_role("alert")).to_contain_text("line 1, column 29")
    page.get_by_label("Statement").fill(f"SELECT '{MARKUP}' AS x FROM orders")
    expect(preview).to_contain_text("<img src=x")
    assert preview.locator("img").count() == 0
    page.get_by_label("Statement").fill("SELECT id, country, total\nFROM orders\nWHERE paid AND total > 200")
    expect(preview).to_contain_text('"country":')
    expect(preview.get_by_role("status")).to_contain_text("1 cannot be evaluated")
    expect(preview).to_contain_text("not valid JSON")
    page.get_by_label("Name").fill("large-orders")
    picture(page, "view-editor")
    page.get_by_role("button", name="Save view").click()
    expect(page.get_by_role("link", name="large-orders")).to_be_visible()
    picture(page, "views")
    assert Gateway(tarn.gateway_addr, *tarn.key.split(":")).read_all("large-orders")


def browse(page, tarn, kafka):
    tarn.create_topic("payments")
    entry = {
        "name": "orders",
        "service": "main",
        "partitions": 3,
        "description": "One record for each order placed in the shop.",
    }
    fields = {"id": "LONG", "customer": "STRING", "country": "STRING", "total": "DOUBLE", "paid": "BOOLEAN"}
    entry["messageSchema"] = {
        "schemaType": "JSON",
        "schemaFields": [{"name": n, "dataType": t} for n, t in fields.items()],
    }
    tarn.request("PUT", "/api/v1/topics", entry)
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_role("link", name="table create")).to_be_visible()
    picture(page, "jobs")
    page.get_by_role("link", name="table create").click()
    expect(page.locator("main .badge")).to_have_text("succeeded")
    picture(page, "job")
    page.get_by_role("link", name="Tables").click()
    expect(page.get_by_role("row", name="orders")).to_contain_text("150")
    picture(page, "tables")
    page.get_by_role("link", name="Topics").click()
    expect(page.get_by_role("link", name="payments")).to_be_visible()
    picture(page, "topics")
    page.keyboard.press("/")
    page.keyboard.type("shop")
    expect(page.get_by_role("link", name="payments")).to_be_hidden()
    page.get_by_role("link", name="orders").click()
    expect(page.get_by_role("region", name="Schema")).to_contain_text("customer")
    rows = 150
    for size in (800, 1500, 1100, 2400, 1900, 3000, 1700, 2200, 2600, 1400, 2000, 2300):
        kafka.produce("orders", orders(range(rows, rows + size)))
        rows += size
        expect(figure(page, "Rows")).to_have_text(f"{rows:,}")
    expect(page.locator(".plot").first).not_to_contain_text("peak 0")
    picture(page, "topic")


def test_a_walk_through_the_console(start_tarn, page):
    tarn = start_tarn()
    kafka = Kafka(tarn.brokers)
    page.goto(tarn.url)
    sign_in(page, "interop:wrong")
    expect(page.get_by_role("alert")).to_contain_text("invalid API key")
    picture(page, "sign-in")
    sign_in(page, tarn.key)
    make_topic(page)
    see_rows(page, kafka)
    fail_and_resume(page, kafka)
    paste_reading_lines(page, tarn)
    write_view(page, tarn)
    browse(page, tarn, kafka)

    reader = tarn.request("POST", "/tarn/v1/api-keys", {"role": "reader"}).json()
    page.get_by_role("button", name="Sign out").click()
    sign_in(page, f"{reader['id']}:{reader['secret']}")
    expect(figure(page, "Skipped")).to_have_text("1")
    expect(page.get_by_role("button", name="Pause")).to_have_count(0)
    tarn.request("DELETE", f"/tarn/v1/api-keys/{reader['id']}")
    expect(page.get_by_label("API key")).to_be_visible()
