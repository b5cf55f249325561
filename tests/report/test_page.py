"""The whole page: as a file, and in headless Chromium."""

import shutil
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from crowdmatch.explain import explain_user, render_user
from crowdmatch.inference.estimate import estimate_whole
from crowdmatch.inference.held_out import held_out_calibration
from crowdmatch.report import write_report
from crowdmatch.settings import Settings
from crowdmatch.staging import read_logs, stage
from crowdmatch.store.scanning import scan
from support.night_folders import (
    NIGHT,
    category_quality,
    cell,
    given_night,
    inferred_night,
    manifest_of,
    queued,
    shown,
    text_everywhere,
    truth,
)

SAMPLE_LOGS = Path(__file__).parents[2] / "data" / "logs"
OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = '"></td><script>document.title=1</script><u>{{ 7*7 }}'
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 740}


def report_of(night, manifest=None, earlier=(), calibration=None):
    write_report(night, manifest or manifest_of(), earlier, calibration)
    return night / "report.html"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    settings = Settings()
    snapshot = stage(read_logs(SAMPLE_LOGS, settings), settings, at=datetime(2026, 6, 8))
    night = inferred_night(tmp_path_factory.mktemp("sample"), snapshot, settings)
    tonight, *earlier = (manifest_of(NIGHT - timedelta(n), new_answers=90 + n) for n in range(5))
    return report_of(
        night, tonight, earlier, held_out_calibration(estimate_whole(snapshot, settings), settings)
    )


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE_FLAGS)


@pytest.fixture
def visit(browser):
    """Opens a report, and checks that it asks for nothing else and logs no error."""
    page, requests, messages = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))

    def open_report(path, screen=LAPTOP):
        page.set_viewport_size(screen)
        page.goto(path.as_uri())
        assert (requests, messages) == ([path.as_uri()], [])
        return page

    yield open_report
    page.close()


def test_the_first_screen_gives_the_verdict_and_the_chores(visit, sample):
    page = visit(sample)
    reviews = scan(sample.parent, "review_queue").collect().height
    assert f"Review {reviews} tasks" in page.inner_text("#chores")
    for part in ("#verdict", "#chores"):
        box = page.locator(part).bounding_box()
        assert box["y"] + box["height"] < LAPTOP["height"]


def test_every_link_leads_to_a_section_and_every_chart_is_drawn(visit, sample):
    page = visit(sample)
    for link in page.locator("a").all():
        assert page.locator(link.get_attribute("href")).is_visible()
    for section in ("#trends", "#budget"):
        assert page.locator(f"{section} .serie-0 .line").bounding_box()["width"] > 150


def test_imputed_cells_look_different(visit, sample):
    page = visit(sample)
    pattern = "cell => getComputedStyle(cell).backgroundImage"
    assert "gradient" in page.locator(".heat .imputed").first.evaluate(pattern)
    assert page.locator(".heat .cell:not(.imputed)").first.evaluate(pattern) == "none"


def test_a_long_table_opens_on_request(visit, sample):
    page = visit(sample)
    assert page.locator("#queue tbody tr:visible").count() == 10
    page.click("#queue summary")
    assert page.locator("#queue tbody tr:visible").count() == 20


def test_it_fits_a_phone_and_prints(visit, sample):
    page = visit(sample, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.pdf().startswith(b"%PDF")


def test_users_text_stays_text(visit, tmp_path):
    manifest = manifest_of(warnings=[MARKUP], notes=[MARKUP], ignored=[MARKUP])
    hidden = pl.DataFrame(
        {"category": MARKUP, "kind": "categorical", "stated": 0.9, "right": [True] * 40}
    )
    page = visit(report_of(text_everywhere(tmp_path, MARKUP), manifest, calibration=hidden), PHONE)
    assert page.locator("script, u").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    sections = "verdict chores quality flags queue calibration demand rejects input"
    for section in sections.split():
        assert MARKUP in page.inner_text(f"#{section}")


def test_an_empty_night_has_every_section(tmp_path):
    html = report_of(given_night(tmp_path)).read_text()
    assert "This night is healthy" in html
    assert html.count("<section") == 11
    assert "None" not in html


def test_a_warning_makes_the_night_unhealthy(tmp_path):
    html = report_of(given_night(tmp_path), manifest_of(warnings=["Few answers."])).read_text()
    assert "needs a look" in html
    assert "Few answers." in html


@pytest.mark.parametrize(("flag", "words"), [("copying", "one source"), ("changed", "turned bad")])
def test_a_flag_comes_with_its_meaning(tmp_path, flag, words):
    row = {"user_id": "a", "category": "pets", "flag": flag, "evidence": "Seen."}
    night = given_night(tmp_path, reliability=[cell("a")], flags=[row])
    assert words in report_of(night).read_text()
    assert words in shown(render_user(explain_user(night, "a")))


def test_numbers_alone_get_a_budget_from_the_queue(tmp_path):
    number = {"kind": "numeric", "estimate": 20.0, "low": 18.0, "high": 22.0}
    night = given_night(
        tmp_path,
        truths=[truth("1", None, None, **number)],
        review_queue=[queued(1, "1", label=None, estimate=20.0)],
    )
    assert "Errors removed" in report_of(night).read_text()


def test_the_same_night_gives_the_same_bytes(sample, tmp_path):
    night = shutil.copytree(sample.parent, tmp_path / "date=[1]")
    assert report_of(night).read_bytes() == report_of(night).read_bytes()


def test_many_long_rows_leave_the_file_small(tmp_path):
    names = [f"{n}{'<' * 500}" for n in range(2_000)]
    each = pl.DataFrame({"user_id": names, "task_id": names, "category": names, "file": names})
    each = each.with_columns(evidence="file", reason="file", row="file", flag=pl.lit("random"))
    night = given_night(
        tmp_path,
        truths=[truth(name, name, category=name) for name in names],
        quality=[category_quality(name) for name in names],
        reliability=[cell(user, category=name) for user in names[:30] for name in names],
        review_queue=[queued(n + 1, name, reason=name) for n, name in enumerate(names)],
        flags=each.drop("category").join(each.select("category").head(4), how="cross"),
        rejects=each.with_columns(line=2),
        open_tasks=each.with_columns(needed=1, offers=0, expected_answers=0.0),
    )
    manifest = manifest_of(warnings=names, notes=names, ignored=names)
    assert report_of(night, manifest).stat().st_size < 5_000_000
