"""A random walk of clicks and keys. FXDRAW_WALKS sets how many there are for each drawing."""

import os
import random

import pytest

from tests.support.viewing import (
    assert_same_picture,
    picture,
    press,
    selection_is_in_view,
    wait_for_the_address,
)

STEPS = 12
CONTROLS = [
    "#world .box",
    "#world .box",
    "#world [data-action]",
    "#world [data-target]",
    "#panel .actions button",
    "#panel .links button",
    "#panel .links button",
    "#crumbs button",
    "#side button",
    "#listings button",
    "#code .heading button",
    "#back:enabled",
    "header > button:not(#save, #back)",
]
KEYS = ["Enter", "Escape", "n", "p", "t", "c", "o", "[", "]"]
#: These are meant to leave the selection behind, so the walk then clears it.
CAMERA_KEYS = ["ArrowDown", "PageDown", "ArrowLeft", "+", "-", "Home"]
QUERIES = ["norm", "1", "add", "weight", "to", "layers", "conv", "sin", "layers[1]"]
#: The middle of each of them that a click would reach.
REACHABLE = """selector => [...document.querySelectorAll(selector)].flatMap((element) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    const [x, y] = [left + width / 2, top + height / 2];
    return width && element.contains(document.elementFromPoint(x, y)) ? [[x, y]] : [];
})"""


def step(page, chance):
    """Returns what it did."""
    kind = chance.choice(
        ["click"] * 7 + ["double click", "key", "key", "camera", "search", "colour", "resize"]
    )
    if kind == "key":
        press(page, key := chance.choice(KEYS))
        return key
    if kind == "camera":
        press(page, "Escape"), press(page, key := chance.choice(CAMERA_KEYS))
        wait_for_the_address(page)
        return key
    if kind == "search":
        page.fill("#search", query := chance.choice(QUERIES))
        for key in [*["ArrowDown"] * chance.randrange(4), "Enter", "Escape"]:
            page.press("#search", key)
        return query
    if kind == "resize" and (bars := page.locator(".splitter:visible").all()):
        chance.choice(bars).press(key := chance.choice(["ArrowLeft", "ArrowRight"]))
        return kind, key
    if kind == "colour" and page.locator("#coloring").is_visible():
        names = page.locator("#coloring option").all_text_contents()
        return page.select_option("#coloring", chance.choice(names))
    for selector in chance.sample(CONTROLS, len(CONTROLS)):
        if places := page.evaluate(REACHABLE, selector):
            is_double = kind == "double click" and selector == "#world .box"
            (page.mouse.dblclick if is_double else page.mouse.click)(*chance.choice(places))
            if selector == "#back:enabled":
                wait_for_the_address(page)
            return kind, selector
    raise AssertionError("There is nothing to click.")


@pytest.mark.parametrize("seed", range(int(os.environ.get("FXDRAW_WALKS", "1"))))
@pytest.mark.parametrize("name", ["llama", "profiled", "fused", "recording", "traced"])
def test_the_selection_stays_in_view_and_a_reload_changes_nothing(name, seed, request, visit):
    chance = random.Random(f"{name} {seed}")
    page = visit(request.getfixturevalue(name), width=chance.choice([1400, 1400, 1000, 700]))
    for _ in range(STEPS):
        print(step(page, chance), page.evaluate("location.hash").partition("#")[2])
        before = picture(page)
        has_a_box = page.locator("#panel .actions button").first.is_visible()
        assert not has_a_box or selection_is_in_view(page)
        page.reload()
        assert_same_picture(picture(page), before)
        assert page.locator("#notice").is_hidden()
