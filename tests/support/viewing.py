"""Using the viewer, and reading what it shows."""

from pathlib import Path


def shape(page, name):
    return page.locator(f'[data-id="{name}"]')


def settle(page):
    page.evaluate(
        "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
    )


def wait_for_the_address(page):
    """It follows the camera after a pause. The page's timers fire in order, however late."""
    page.evaluate("() => new Promise(done => setTimeout(done, 250))")


def press(page, key):
    page.locator("#canvas").press(key)
    settle(page)


def find(page, query):
    page.fill("#search", query)
    page.press("#search", "Enter")
    settle(page)


def rectangles(page, kind):
    script = "all => all.map(g => [g.dataset.id, g.firstChild.getBoundingClientRect().toJSON()])"
    return dict(page.locator(f"#world .{kind}").evaluate_all(script))


def edge_labels(page):
    script = """all => all.map(path => [
        path.textContent.replace(" → ", "->"),
        [...path.parentNode.querySelectorAll("text")].map(text => text.textContent),
    ])"""
    return dict(page.locator(".edge").evaluate_all(script))


def title(page):
    """That of the panel."""
    return page.locator("#panel h2")


def links(page, section):
    return page.locator(f'[data-section="{section}"] button')


def action(page, name):
    return page.locator("#panel").get_by_role("button", name=name, exact=True)


def hits(page, query):
    page.fill("#search", query)
    script = "all => all.map(row => row.firstChild.textContent)"
    return page.locator("#hits [role=option]").evaluate_all(script)


def lit(page):
    return set(rectangles(page, "box")) - set(rectangles(page, "dimmed"))


def selection_is_in_view(page):
    """All of a box that fits the canvas, or any part of a frame."""
    return page.evaluate("""() => {
        const selected = document.querySelector('#world [aria-current="true"]');
        if (!selected) return false;
        const a = selected.firstChild.getBoundingClientRect();
        const b = document.getElementById("canvas").getBoundingClientRect();
        const [width, height] = [
            Math.min(a.right, b.right) - Math.max(a.left, b.left),
            Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top),
        ];
        if (selected.matches(".frame")) return width > 0 && height > 0;
        return width > Math.min(a.width, b.width) - 9 && height > Math.min(a.height, b.height) - 9;
    }""")


def picture(page):
    """What a user sees: the shapes on the canvas, with their places apart, and the panes."""
    settle(page)
    return page.evaluate("""() => {
        const canvas = document.getElementById("canvas").getBoundingClientRect();
        const shapes = [], places = [];
        for (const group of document.querySelectorAll("#world :is(.box, .frame, .node)")) {
            const { left, top, right, bottom } = group.getBoundingClientRect();
            const inside = Math.min(
                right - canvas.left, canvas.right - left, bottom - canvas.top, canvas.bottom - top
            );
            if (inside < 0.37) continue;
            const outline = group.querySelector("rect, path, ellipse, polygon");
            const paint = ["fill", "stroke"].map((name) => outline?.getAttribute(name));
            shapes.push([group.getAttribute("class"), group.textContent, ...paint]);
            places.push(left, top);
        }
        const ids = ["crumbs", "panel", "side", "stack", "kernels", "calls", "legend", "caption"];
        const panes = ids.map((id) => {
            const pane = document.getElementById(id);
            return pane.getClientRects().length ? pane.textContent : "";
        });
        return { shapes, places, panes, back: getComputedStyle(document.body).backgroundColor };
    }""")


def assert_same_picture(got, expected):
    assert got | {"places": 0} == expected | {"places": 0}
    assert all(abs(a - b) < 1 for a, b in zip(got["places"], expected["places"], strict=True))


def saved_svg(page):
    with page.expect_download() as download:
        page.click("#save")
    return Path(download.value.path()).read_bytes()
