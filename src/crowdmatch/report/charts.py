"""Charts as inline SVG. They hold only numbers and our own words, and `report.css` styles them."""

import math
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any
from xml.etree import ElementTree

import pygal
from markupsafe import Markup
from pygal.style import Style

from crowdmatch.phrases import number

Point = tuple[float, float]
Format = Callable[[float], str]

FONT_SIZE = 12
MOST_DATE_LABELS = 3
MOST_DOTS = 20
MOST_STEPS = 5
_STYLE = Style(
    label_font_size=FONT_SIZE, major_label_font_size=FONT_SIZE, title_font_size=FONT_SIZE
)
_PLAIN: dict[str, Any] = {
    "style": _STYLE,
    "css": [],
    "js": [],
    "no_prefix": True,
    "show_legend": False,
    "truncate_label": -1,
    "margin": 4,
    "margin_top": 12,
    "margin_right": 24,
    "spacing": 8,
    "dots_size": 3,
}


def as_percent(share: float) -> str:
    return f"{number(100 * share, digits=3)}%"


def as_amount(amount: float) -> str:
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if amount >= unit:
            return number(amount / unit, digits=3) + suffix
    return number(amount, digits=3)


def trend(name: str, nights: Sequence[tuple[date, float]], form: Format) -> Markup:
    """One figure over nights, which need not be consecutive."""
    days = [night.toordinal() for night, _ in nights]
    chart = _chart([value for _, value in nights], form, width=320, height=150)
    step = math.ceil((days[-1] - days[0]) / (MOST_DATE_LABELS - 1))
    chart.x_labels = [
        {"value": day, "label": f"{date.fromordinal(day).day} {date.fromordinal(day):%b}"}
        for day in sorted({*range(days[0], days[-1], step), days[-1]})
    ]
    points = [
        {"value": (night.toordinal(), value), "tooltip": f"{night}: {form(value)}"}
        for night, value in nights
    ]
    chart.add("", points, show_dots=len(points) <= MOST_DOTS)
    return _inline(chart, name)


def curve(
    name: str, points: Sequence[Point], x: tuple[str, Format], y: Format, mark: Point | None = None
) -> Markup:
    """A line, with one point of it marked. `x` is that axis's title and format."""
    x_title, x_form = x
    chart = _chart([value for _, value in points], y, x_title=x_title)
    chart.xrange = (0, points[-1][0])
    chart.x_labels = [
        tick for tick in _ticks(points[-1][0], x_form) if tick["value"] <= points[-1][0]
    ]
    chart.add("", points, show_dots=False)
    if mark:
        chart.add("", [{"value": mark, "tooltip": "Tonight's queue"}], dots_size=5)
    return _inline(chart, name)


def against_diagonal(name: str, points: Sequence[tuple[Point, str]], x_title: str) -> Markup:
    """Shares against shares, each with its tooltip, beside the line on which they would agree."""
    lowest = min(share for point, _ in points for share in point)
    start = min(math.floor(lowest * 5) / 5, 0.8)
    chart = _chart([1.0], as_percent, x_title=x_title)
    chart.range = chart.xrange = (start, 1)
    chart.x_labels = chart.y_labels = _ticks(1 - start, as_percent, start)
    chart.add("", [{"value": point, "tooltip": tooltip} for point, tooltip in points], dots_size=4)
    chart.add("", [(start, start), (1, 1)], show_dots=False)
    return _inline(chart, name)


def _chart(
    values: Sequence[float], form: Format, width: int = 420, height: int = 250, x_title: str = ""
) -> Any:
    ticks = _ticks(max(values), form)
    chart = pygal.XY(width=width, height=height, x_title=x_title or None, **_PLAIN)
    chart.y_labels, chart.range = ticks, (0, ticks[-1]["value"])
    return chart


def _ticks(span: float, form: Format, start: float = 0) -> list[dict[str, Any]]:
    """A few round values that cover the span."""
    span = float(f"{span:.9g}") or 1
    power = 10.0 ** math.floor(math.log10(span / MOST_STEPS))
    step = next(power * size for size in (1, 2, 5, 10) if span <= MOST_STEPS * power * size)
    values = [start + step * index for index in range(math.ceil(round(span / step, 9)) + 1)]
    return [{"value": value, "label": form(value)} for value in values]


def _inline(chart: Any, name: str) -> Markup:
    """The drawing alone, without the scripts, styles and dated comments that pygal adds."""
    svg = ElementTree.fromstring(chart.render())
    for node in svg.iter():
        node.tag = node.tag.rpartition("}")[2]
        node[:] = [child for child in node if not child.tag.endswith(("}defs", "}desc"))]
    svg[:] = svg.findall("g")
    svg.attrib = {"viewBox": svg.attrib["viewBox"], "role": "img", "aria-label": name}
    return Markup(ElementTree.tostring(svg, encoding="unicode"))
