"""The key image: one picture that any PACS shows. It holds no patient identifier."""

from functools import cache
from itertools import batched

from anyascii import anyascii
from PIL import Image, ImageDraw, ImageFont

from hilum import about
from hilum.analysis.findings import Answer, one_line
from hilum.analysis.measurements import Extent
from hilum.analysis.priority import Priority
from hilum.analysis.result import Analysis
from hilum.imaging.stack import Slice
from hilum.reporting.concepts import Colour, segment_of
from hilum.reporting.overlays import draw_views, key_slices
from hilum.segmentation.masks import Lobe, Lung, Opacity

WIDTH, MARGIN, GAP = 1440, 24, 8
VIEW, CAPTION = (424, 320), 26
PANEL = MARGIN + 2 * (VIEW[0] + GAP) + 20
RIGHT = WIDTH - MARGIN
COLUMNS, GUTTER = 2, 48
MAX_DETAILS, MAX_REASONS = 6, 4  # the SR has them all
BACKGROUND, RULE = (14, 17, 22), (46, 53, 64)
TEXT, DIM, AMBER = (236, 239, 243), (150, 159, 171), (255, 190, 70)
BADGES = {
    Priority.URGENT: ("URGENT", (205, 45, 45)),
    Priority.HIGH: ("HIGH PRIORITY", (190, 105, 10)),
    Priority.ROUTINE: ("ROUTINE", (66, 76, 92)),
    Priority.NOT_ASSESSED: ("NOT ASSESSED", (105, 80, 170)),
}
ROWS: tuple[Lung | Lobe, ...] = (Lung.RIGHT, *list(Lobe)[2:], Lung.LEFT, *list(Lobe)[:2])


class Page:
    def __init__(self, height: int) -> None:
        self.image = Image.new("RGB", (WIDTH, height), BACKGROUND)
        self.draw = ImageDraw.Draw(self.image)

    def write(
        self, x: float, y: float, text: str, size: int, colour: Colour = TEXT, anchor: str = "lm"
    ) -> None:
        """Pillow's own font has little beyond ASCII, so other text is transliterated."""
        self.draw.text((x, y), anyascii(text), colour, _font(size), anchor)

    def paragraph(self, x: int, y: int, text: str, size: int, colour: Colour, width: int) -> int:
        """Write wrapped text, and return the y of the next line."""
        line = ""
        for word in text.split():
            if line and _font(size).getlength(f"{line} {word}") > width:
                self.write(x, y, line, size, colour)
                line, y = "", y + round(1.35 * size)
            line = f"{line} {word}".strip()
        self.write(x, y, line, size, colour)
        return y + round(1.35 * size)


def render_key_image(analysis: Analysis, *, replaces: bool = False) -> Image.Image:
    warnings = [
        *analysis.warnings,
        *([analysis.review.statement] if analysis.review and not analysis.rejected else []),
        *(["Replaces Hilum's earlier result for this study."] if replaces else []),
    ]
    page = Page(1000 + 200 * len(warnings) + 600 * len(analysis.answers))  # cropped below
    _headline(page, analysis)
    top = 106
    for warning in warnings:
        top = page.paragraph(MARGIN, top, warning, 22, AMBER, RIGHT - MARGIN) + 4
    top -= 6
    bottom = _findings(page, analysis, _table(page, analysis, top), _views(page, analysis, top))
    page.write(MARGIN, bottom + 26, about.NOTICE, 20)
    page.write(RIGHT, bottom + 26, f"{about.NAME} {about.VERSION}", 16, DIM, "rm")
    page.write(MARGIN, bottom + 54, about.SCOPE, 16, DIM)
    return page.image.crop((0, 0, WIDTH, bottom + 80 + bottom % 2))


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _headline(page: Page, analysis: Analysis) -> None:
    measured = analysis.study.measurements
    label, colour = BADGES[analysis.priority]
    page.draw.rounded_rectangle((MARGIN, 22, MARGIN + 270, 78), 8, colour)
    page.write(MARGIN + 135, 50, label, 28, anchor="mm")
    seen = "the lungs" if analysis.study.coverage.complete else "the visible lung"
    page.write(MARGIN + 294, 50, f"Opacity in {measured.total.opacity_percent:.1f}% of {seen}", 38)
    lesions = f"{measured.lesion_count} lesion{'' if measured.lesion_count == 1 else 's'}"
    page.write(RIGHT, 52, f"{measured.infected_lobes} of 5 lobes involved, {lesions}", 24, DIM, "rm")


def image_name(item: Slice) -> str:
    """How a reader finds a slice in the PACS."""
    if len(item.instance.frames) > 1:
        return f"frame {item.frame.index + 1}"
    return "" if item.instance.number is None else f"image {item.instance.number}"


def _views(page: Page, analysis: Analysis, top: int) -> int:
    study, stack = analysis.study, analysis.scan.stack
    slices = key_slices(study)
    captions = ["Upper", "Middle", "Lower", "Coronal"]
    if stack:
        sources = stack.grid.to_lps(stack.slice_of_plane[:, None, None]).ravel()
        for place, z in enumerate(slices):
            if name := image_name(stack.slices[sources[z]]):
                captions[place] += f", {name}"
    views = draw_views(study, slices, VIEW)
    for place, (view, caption) in enumerate(zip(views, captions, strict=True)):
        x, y = MARGIN + place % 2 * (VIEW[0] + GAP), top + place // 2 * (CAPTION + VIEW[1] + GAP)
        page.image.paste(view, (x, y + CAPTION))
        page.draw.rectangle((x, y, x + VIEW[0] - 1, y + CAPTION), (0, 0, 0))
        page.write(x + 8, y + 13, "R", 17)
        page.write(x + VIEW[0] / 2, y + 13, caption, 16, DIM, "mm")
        page.write(x + VIEW[0] - 8, y + 13, "L", 17, anchor="rm")
    return top + 2 * (CAPTION + VIEW[1]) + GAP


def _table(page: Page, analysis: Analysis, top: int) -> int:
    measured = analysis.study.measurements
    y = top + 13
    page.write(PANEL, y, "Lobes are estimated", 16, DIM)
    page.write(PANEL + 255, y, "ml", 16, DIM, "rm")
    page.write(RIGHT, y, "Opacity", 16, DIM, "rm")
    for part in ROWS:
        y += 42
        segment = segment_of(part)
        if isinstance(part, Lung):
            page.draw.line((PANEL, y - 22, RIGHT, y - 22), RULE)
            page.write(PANEL, y, segment.name, 24)
            _row(page, y, measured.lungs[part], 24)
        else:
            page.draw.ellipse((PANEL + 4, y - 6, PANEL + 16, y + 6), segment.colour)
            page.write(PANEL + 26, y, segment.name.split(maxsplit=1)[1].capitalize(), 21)
            _row(page, y, measured.lobes[part], 21)
    y += 44
    page.draw.line((PANEL, y - 22, RIGHT, y - 22), RULE)
    total = measured.total
    for x, kind, ml in zip(
        (PANEL, PANEL + 260), Opacity, (total.ground_glass_ml, total.consolidation_ml), strict=True
    ):
        page.draw.rectangle((x + 2, y - 8, x + 18, y + 8), segment_of(kind).colour)
        page.write(x + 26, y, f"{segment_of(kind).name} {ml:.0f} ml", 19)
    return y + 22


def _row(page: Page, y: int, extent: Extent, size: int) -> None:
    if extent.opacity_percent is None:
        page.write(RIGHT, y, "not seen", size, AMBER, "rm")
        return
    page.write(PANEL + 255, y, f"{extent.ml:.0f}", size - 3, DIM, "rm")
    page.write(RIGHT, y, f"{extent.opacity_percent:.1f}%", size, TEXT if extent.involved else DIM, "rm")
    x, width = PANEL + 272.0, 150
    page.draw.rectangle((x, y - 8, x + width, y + 8), RULE)
    for kind, ml in zip(Opacity, (extent.ground_glass_ml, extent.consolidation_ml), strict=True):
        if (length := width * ml / extent.ml) >= 0.5:
            page.draw.rectangle((x, y - 8, x + length, y + 8), segment_of(kind).colour)
            x += length


def _findings(page: Page, analysis: Analysis, under_table: int, under_views: int) -> int:
    """One beside the pictures, and the others below them."""
    answers = sorted(
        (each for each in analysis.answers if each.finding), key=lambda each: each.plugin != "diagnosis"
    )
    beside = _finding(page, answers[0], PANEL, under_table, RIGHT - PANEL) if answers else under_table
    y, width = max(beside, under_views + 14), (RIGHT - MARGIN + GUTTER) // COLUMNS
    for row in batched(answers[1:], COLUMNS, strict=False):
        y = max(
            _finding(page, each, MARGIN + place * width, y, width - GUTTER) for place, each in enumerate(row)
        )
    return y


def _finding(page: Page, answer: Answer, x: int, y: int, width: int) -> int:
    finding = answer.finding
    assert finding
    page.draw.line((x, y, x + width, y), RULE)
    y += 24
    for detail in (finding, *list(finding.details.values())[:MAX_DETAILS]):
        size, colour = (22, AMBER if finding.flag else TEXT) if detail is finding else (19, TEXT)
        if _font(size).getlength(f"{detail.label}   {detail.text}") > width:
            y = page.paragraph(x, y, f"{detail.label}: {one_line(detail.text, 120)}", size, colour, width) + 4
        else:
            page.write(x, y, detail.label, size, colour)
            page.write(x + width, y, detail.text, size, colour, "rm")
            y += size + 9
    for reason in finding.reasons[:MAX_REASONS]:
        y = page.paragraph(x, y, one_line(reason, 200), 17, TEXT, width) + 2
    credit = ". ".join(filter(None, [one_line(finding.basis, 200), f"{answer.plugin} {answer.version}"]))
    return page.paragraph(x, y + 2, credit, 15, DIM, width)
