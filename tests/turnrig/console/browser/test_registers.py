"""Categories, instances and backgrounds, added and edited without a terminal."""

from playwright.sync_api import expect

from ingest.model.names import GridKey
from ingest.registry.backgrounds import background
from ingest.registry.categories import categories


def test_backgrounds_that_come_after_an_instance_reach_the_worklist_and_a_mistyped_tag_is_refused(serve, visit):
    page = visit(serve(cars=()))
    said = page.fill_in("Add an instance", category="car")
    assert "not on the worklist yet" in said and "go to Coverage, Backgrounds" in said and "turnrig" not in said
    assert "Did you mean road?" in page.fill_in("Add backgrounds", numbers="7-8", tags="raod")
    page.keyboard.press("Escape")
    assert "2 more grids" in page.fill_in("Add backgrounds", numbers="7-8", tags="road")
    page.says("#object strong", "car 1")
    assert "no new grid" in page.fill_in("Add backgrounds", numbers="9", tags="moon", new_tags=True)
    expect(page.locator("#upcoming li")).to_have_text(["car 1 on background 8"])


def test_each_register_is_edited_on_its_page(serve, visit):
    page = visit(served := serve(), "/coverage/categories")
    assert "Added" in page.fill_in("Add a category", name="Rover", tags="moon", new_tags=True)
    assert "Saved" in page.fill_in("Edit", "tr:has-text('rover')", tags="moon, road")
    assert categories(served.store)["rover"].suits == ("moon", "road")
    page.get_by_role("link", name="car", exact=True).click()
    assert "Saved" in page.fill_in(
        "Edit", "tr:has-text('car 1')", notes="", size_mm=40, attributes="Colour=red; blue; maker=a, b;", retired=True
    )
    record = served.store.instance(GridKey("main", "car", 1, 7))
    assert (record.notes, record.size_mm, record.retired) == ("", 40, True)
    assert record.attributes == {"colour": "red; blue", "maker": "a, b"}
    page.goto(f"{served.url}/coverage/backgrounds")
    assert "Saved" in page.fill_in("Edit", "tr:has(th:text-is('7'), a:text-is('7'))", tags="rail", on_hand=False)
    assert (background(served.store, 7).tags, background(served.store, 7).on_hand) == (("rail",), False)
    served.until(lambda: (served.state["item"] or {}).get("address") == "main.car.2.8.0")
