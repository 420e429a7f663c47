import shutil

import numpy as np
import polars as pl
import pytest
from report_runs import AWKWARD, awkward_run, blobs, page_of, run

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


def visit(browser, folder, html, **options):
    """Return the open page, and a growing list of the messages, dialogs and requests it causes."""
    path, events = folder / "report.html", []
    path.write_text(html, encoding="utf-8")
    page = browser.new_page(offline=True, **options)

    def note(what):
        what = getattr(what, "url", what)
        if what != path.as_uri() and not str(what).startswith(("data:", "blob:")):
            events.append(what)

    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, note)
    page.goto(path.as_uri())
    return page, events


def test_a_fault_in_a_page_is_seen(browser, tmp_path):
    _, events = visit(browser, tmp_path, '<img src="absent.png"><script>absent()</script>')
    assert (tmp_path / "absent.png").as_uri() in events
    assert any("absent is not defined" in str(event) for event in events)


def test_users_text_is_shown_and_does_nothing(browser, tmp_path):
    page, events = visit(browser, tmp_path, page_of(awkward_run(tmp_path)))
    assert events == []
    assert page.locator("script, img").count() == 1
    assert set(AWKWARD) <= set(page.locator("th").all_inner_texts())
    assert {"$x^$", "国际排名"} <= set(page.locator("svg text").all_text_contents())
    page.get_by_label("Find a gene").fill("alert(1)</script>12")
    assert page.locator(".search output").inner_text().startswith(f"{AWKWARD[0]}12: cluster")
    assert page.locator("script, img").count() == 1


@pytest.mark.parametrize("count", [3, 50])
def test_a_page_opens_cleanly_and_fits_the_window(browser, tmp_path, count):
    result = run(tmp_path, blobs(count, 1000 // count)[0], n_clusters=count, profiles=count == 3)
    page, events = visit(browser, tmp_path, page_of(result))
    assert events == []
    assert page.locator(".card").count() == count
    ids = page.eval_on_selector_all("[id]", "all => all.map(element => element.id)")
    assert len(ids) == len(set(ids))
    for width in (1280, 400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.fixture(scope="module")
def overlapping(tmp_path_factory):
    labels = np.repeat([0, 1, 2], [120, 90, 60])
    rows = np.random.default_rng(0).normal(size=(270, 3)) + 3.5 * np.eye(3)[labels]
    extra = {"id": pl.Series([f"person {i}" for i in range(270)])}
    return run(tmp_path_factory.mktemp("run"), rows, None, extra, report_ids=True, method="fcm")


@pytest.fixture
def page(browser, tmp_path, overlapping):
    page, events = visit(browser, tmp_path, overlapping.report)
    yield page
    assert events == []


def clusters_in_view(page):
    found = page.locator("[data-cluster]:not(.faded)")
    return set(found.evaluate_all("parts => parts.map(part => part.dataset.cluster)"))


def test_a_cluster_is_picked_by_keyboard_and_seen_everywhere(page):
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert clusters_in_view(page) == {"1"}
    for part in ("article", "svg g", ".bars div", "tr", "td"):
        assert page.locator(f"{part}.faded").count() >= 2
    page.keyboard.press("Escape")
    assert clusters_in_view(page) == {"0", "1", "2"}


def test_the_slider_hides_the_rows_below_it(page, overlapping):
    page.get_by_label("Least membership").fill("0.7")
    below = (overlapping.memberships["membership"].round(3) < 0.7).sum()
    assert page.locator(".below").count() == below > 0
    assert f"{1 - below / 270:.0%} of the rows" in page.locator("figure output").first.inner_text()


def test_pointing_at_a_row_names_it(page, overlapping):
    page.locator("figure").first.locator("g[data-cluster='2'] :is(use, path)").last.dispatch_event(
        "pointerover"
    )
    name, _, membership = overlapping.memberships.filter(cluster=2).sort("membership").row(-1)[:3]
    expected = f"{name}: cluster 2, membership {membership:.2f}"
    assert page.locator("figure output").last.inner_text() == expected


def test_a_search_finds_a_row_and_picks_its_cluster(page, overlapping):
    page.get_by_label("Find a row").fill("PERSON 25")
    assert page.locator(".search output").inner_text().startswith("person 25: cluster")
    assert clusters_in_view(page) == {str(overlapping.labels[25])}


def test_a_table_sorts_by_number(page, overlapping):
    page.get_by_text("Sizes and memberships").click()
    table = page.locator("details table").first
    for is_falling in (False, True):
        table.get_by_role("button", name="Rows").press("Enter")
        found = list(map(int, table.locator("td:nth-child(2)").all_inner_texts()))
        assert found == sorted(overlapping.summary["sizes"], reverse=is_falling)


def test_a_figure_is_saved(page):
    with page.expect_download() as saving:
        page.locator(".save").first.press("Enter")
    assert saving.value.path().read_text("utf-8").startswith("<svg")


def test_the_page_is_complete_without_its_script_and_in_print(browser, tmp_path, overlapping):
    page, _ = visit(browser, tmp_path, overlapping.report, java_script_enabled=False)
    assert page.locator(".card:visible").count() == 3
    assert page.locator("g[data-cluster] :is(use, path):visible").count() >= 270
    assert not page.locator(".control:visible").count()
    page.emulate_media(media="print")
    assert "Xie-Beni" in page.locator("body").inner_text()


def test_the_policy_allows_no_other_script(browser, tmp_path, overlapping):
    html = overlapping.report.replace("<footer>", "<script>document.title = 'ran'</script><footer>")
    page, events = visit(browser, tmp_path, html)
    assert page.title() != "ran"
    assert "Content Security Policy" in str(events[0])
