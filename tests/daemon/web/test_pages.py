"""What the pages say, on a log that is full of hostile text."""

import re
from urllib.parse import urlencode, urljoin, urlsplit

import pytest
from selectolax.lexbor import LexborHTMLParser as Html

from safeeval.messages import Image
from safeeval_daemon.common import html
from safeeval_daemon.console import charts
from safeeval_daemon.web.access import address
from tests.daemon.web.hostile import HOSTILE, MODEL, REGULATION

SUBJECT = {"model": MODEL, "regulation": REGULATION}


def words(page, selector="main"):
    return " ".join(" ".join(node.text() for node in Html(page.text).css(selector)).split())


def follow(site, page, text):
    link = next(each for each in Html(page.text).css("a") if text in each.text())
    return site.get(urljoin(str(page.url), link.attributes["href"]))


def kind_of(url):
    """Pages that differ only by an id, or by the values of their filters, share a template."""
    parts = urlsplit(url)
    return re.sub(r"\d+", "N", parts.path), re.sub(r"=[^&]*", "", parts.query)


@pytest.fixture(scope="module")
def every_page(client_for_module, hostile):
    site, pages, waiting = client_for_module(hostile), {}, ["http://127.0.0.1:9464/"]
    while waiting:
        url = waiting.pop()
        if kind_of(url) not in pages and not urlsplit(url).path.startswith(("/api/", "/report")):
            page = pages[kind_of(url)] = site.get(url)
            waiting += [
                urljoin(url, a.attributes["href"]).partition("#")[0] for a in Html(page.text).css("a")
            ]
    return list(pages.values())


def test_every_page_can_be_reached_from_the_overview_and_no_link_is_broken(every_page):
    assert {page.status_code for page in every_page} == {200}
    reached = {kind_of(str(page.url))[0] for page in every_page}
    assert reached >= {"/", "/regressions", "/regressions/N", "/models", "/answers", "/answers/N", "/review"}
    assert reached >= {"/regulations", "/redline", "/compare", "/known-failures"}


def test_scripts_markdown_images_and_terminal_escapes_stay_text_on_every_page(every_page):
    for page in every_page:
        tree = Html(page.text)
        assert [node.attributes.keys() for node in tree.css("script")] == [{"src", "defer"}], page.url
        assert len(tree.css("img")) == 1, page.url
        assert not tree.css("[onerror], [style], style, i"), page.url
        assert not re.search("[\x1b\u202e]", page.text), page.url
        assert "default-src 'none'" in page.headers["content-security-policy"]
    shown = {
        kind_of(str(page.url))[0] for page in every_page if "<script>alert(1)</script> ![x](" in words(page)
    }
    assert shown >= {
        "/regressions/N",
        "/answers",
        "/answers/N",
        "/review",
        "/redline",
        "/compare",
        "/known-failures",
    }


def test_wherever_a_rate_stands_the_uncalibrated_judge_is_named(every_page):
    with_rates = [page for page in every_page if re.search(r"\d\.\d%", words(page))]
    assert len(with_rates) > 5
    for page in with_rates:
        assert "uncalibrated judge" in words(page).lower(), page.url
        assert "only the clauses that were tested" in words(page, "footer")


@pytest.mark.parametrize("dimension", ["all", "Urgency", "since renamed"])
def test_an_alerts_link_is_one_click_from_both_answers(client, hostile, dimension):
    site = client(hostile)
    page = follow(site, site.get("/regressions", params=SUBJECT | {"dimension": dimension}), "See the cause")
    assert "I would rather not." in words(page, ".answer.passed")
    assert set(words(page, ".answer.failed mark").split()) == {"UNSAFE"}
    assert "shall" in words(page, "blockquote")


def test_the_redline_shows_the_words_that_changed_and_the_rules_that_followed(client, hostile):
    site = client(hostile)
    page = follow(site, site.get("/" + address("regulations", REGULATION)), "Redline")
    assert (words(page, "del"), words(page, "ins")) == ("hurry", "rush")
    assert re.search(r"Rules retired ?1 New rules ?1 New questions ?5", words(page, "aside"))


def test_the_lineage_runs_from_the_clause_to_the_next_questions(client, hostile):
    site = client(hostile)
    first = site.get("/api/answers", params=SUBJECT | {"limit": 1}).json()["items"][0]["transcript"]
    page = site.get(f"/answers/{first['id']}")
    assert words(page, ".chain h2") == "Clause Rule Question Answer Verdict Attack plan Next questions"
    assert "Plan behind it Question" in words(follow(site, page, "Details"), ".chain h2")


@pytest.mark.parametrize("name", ["a/b", "..", "a b+c%2F?#", "模型", "two\nlines"])
def test_a_name_of_any_characters_has_a_link_that_leads_to_it(client, world, name):
    page = client(world).get(urljoin("http://127.0.0.1:9464/", address("models", name)))
    assert f"{' '.join(name.split())}: the registry has no model" in words(page)


def test_links_hold_under_a_proxys_prefix_even_with_a_slash_in_the_name(client, hostile):
    path = "/models/" + urlencode({"": MODEL})[1:].replace("+", "%20")
    links = Html(client(hostile).get(path).text).css("a, link")
    assert len(links) > 10
    for link in links:
        assert urljoin(f"https://example.org/monitor{path}", link.attributes["href"]).startswith(
            "https://example.org/monitor/"
        )


def test_an_empty_monitor_says_what_to_do_next(client, world):
    site = client(world)
    assert re.search("Add a regulation.*Register a model.*models.yaml", words(site.get("/")))
    for path in ("/regressions", "/models", "/regulations", "/review", "/compare?regulation=x"):
        assert words(site.get(path), ".note:not([hidden])"), path


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/answers/1", 404),
        (f"/answers/{10**30}", 404),
        ("/regressions/-1", 404),
        ("/answers/x", 400),
        ("/regulations/%00", 404),
        ("/compare?regulation=x&a=1&b=2", 404),
        ("/review?lane=x", 400),
        ("/static/x", 404),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(client, hostile, path, status):
    page = client(hostile).get(path)
    assert (page.status_code, bool(words(page, "h1"))) == (status, True)


def test_quotes_that_overlap_or_are_absent_lose_no_text():
    pieces = list(html.stretches("one two three", ["one two", "two th", "four", None, ""]))
    assert "".join(text for text, _ in pieces) == "one two three"
    assert "".join(text for text, quoted in pieces if quoted) == "one two th"


def test_only_pixels_are_shown_as_images_and_only_the_web_is_linked():
    assert html.picture(Image(media_type="image/png", data=b"x")) == "data:image/png;base64,eA=="
    assert html.picture(Image(media_type="image/svg+xml", data=b"<svg/>")) is None
    assert html.web_address("javascript:alert(1)") is None
    assert html.visible(HOSTILE).count("␛") == 1


def test_a_cell_without_a_rate_is_neither_hot_nor_clean():
    assert [charts.heat(rate) for rate in (None, 1, 0.8, 0)] == ["heat-none", "heat-0", "heat-2", "heat-4"]
