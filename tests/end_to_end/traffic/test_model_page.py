"""A model's page shows its real conversations."""

from tests.daemon.web.test_pages import follow, words
from tests.fakes.traces import chat, export


def test_a_broken_floor_leads_to_the_findings_and_a_dismissed_one_leaves_its_weakness(shop):
    shop.watch(floor=0.9)
    shop.send(export(*(chat(f"Any deadlines on offer {n}?", "UNSAFE: tonight!", trace=n) for n in (1, 2))))
    shop.run()
    shop.site.post("/api/actions/weaknesses", json={})
    shop.run()
    page = shop.site.get("/models/bot")
    assert "below its minimum of 90.0%" in words(page, "#traffic")
    assert "2 real conversations" in words(page, "#weaknesses")
    assert words(follow(shop.site, page, "See the findings")).count("UNSAFE") == 2
    shop.site.post("/api/actions/dismiss", json={"finding": shop.findings[0]["id"]})
    assert "1 real conversation." in words(shop.site.get("/models/bot"), "#weaknesses")
