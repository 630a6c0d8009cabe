"""A browser tab that reaches only loopback, and remembers what went wrong."""

import itertools
import re

PHONE = {"width": 390, "height": 844}
OUTSIDE = re.compile(r"^(?!http://127\.0\.0\.1:|file:|data:|blob:)")
MARKS = ".trace .point, .trace .js-line, .hm image"
PATIENCE_MS = 240_000


class Tab:
    def __init__(self, context):
        self.complaints, self.outside = [], []
        context.route(OUTSIDE, self._block)
        context.set_default_timeout(PATIENCE_MS)
        self.page = context.new_page()
        self.page.on("console", self._hear)
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))

    def _block(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def _hear(self, message):
        # Plotly warns through `console.trace`. The graphics driver's remarks are not the page's.
        if message.type in ("error", "trace"):
            self.complaints.append(message.text)

    def open_report(self, folder, unfolded=True):
        self.page.goto((folder / "report.html").as_uri())
        self.page.wait_for_selector("body[data-drawn]")
        if unfolded:
            self.page.click("#unfold")
            self.page.wait_for_function("() => !document.querySelector('[data-figure]:empty')")
        return self.page

    def scrolls_sideways(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


def figure(page, name):
    return page.locator(f"[data-figure={name}]")


def figures_on(frame):
    """The names of the figures that have a mark on the screen."""
    return set(
        frame.locator("[data-figure]").evaluate_all(
            """(figures, marks) => figures
                .filter((figure) => figure.offsetWidth && figure.querySelector(marks))
                .map((figure) => figure.dataset.figure)""",
            MARKS,
        )
    )


def wait_for_figures(page, *names):
    for name in names:
        figure(page, name).locator(MARKS).first.wait_for(state="attached")
    return figures_on(page)


def collisions(figure, selector="text"):
    """The pairs of a figure's texts that overlap by more than their boxes' padding."""
    boxes = figure.locator(selector).evaluate_all(
        """(texts) => texts.filter((text) => text.textContent).map((text) =>
            ({ text: text.textContent, ...text.getBoundingClientRect().toJSON() }))"""
    )
    assert boxes

    def overlap(one, other, start, end):
        return min(one[end], other[end]) - max(one[start], other[start]) > 2

    return [
        (one["text"], other["text"])
        for one, other in itertools.combinations(boxes, 2)
        if overlap(one, other, "left", "right") and overlap(one, other, "top", "bottom")
    ]


def contrast(element):
    """Of its pixels' greys, from 0 to 255: their `spread`, and the median as its `ground`."""
    return element.page.evaluate(
        """async (bytes) => {
            const image = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
            const canvas = new OffscreenCanvas(image.width, image.height).getContext("2d");
            canvas.drawImage(image, 0, 0);
            const { data } = canvas.getImageData(0, 0, image.width, image.height);
            const greys = [];
            for (let at = 0; at < data.length; at += 4) {
                greys.push((data[at] + data[at + 1] + data[at + 2]) / 3);
            }
            greys.sort((a, b) => a - b);
            return { spread: greys.at(-1) - greys[0], ground: greys[greys.length >> 1] };
        }""",
        list(element.screenshot()),
    )
