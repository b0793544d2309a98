"""A small PDF writer: text, boxes and JPEG pictures on A4. The same calls give the same bytes.

It uses Helvetica, which every viewer has. That covers Western Europe, and other text is transliterated.
"""

from collections.abc import Iterator
from io import BytesIO

from anyascii import anyascii
from PIL import Image

from hilum.reporting.concepts import Colour

WIDTH, HEIGHT = 595, 842  # in points
BLACK = (20, 24, 30)
# Helvetica's widths from the space to the tilde, in thousandths of its size.
_WIDTHS = [
    *(278, 278, 355, 556, 556, 889, 667, 191, 333, 333, 389, 584, 278, 333, 278, 278, *[556] * 10),
    *(278, 278, 584, 584, 584, 556, 1015, 667, 667, 722, 722, 667, 611, 778, 722, 278, 500, 667, 556, 833),
    *(722, 778, 667, 778, 722, 667, 611, 722, 667, 944, 667, 667, 611, 278, 278, 278, 469, 556, 333),
    *(556, 556, 500, 556, 556, 278, 556, 556, 222, 222, 500, 222, 833, 556, 556, 556, 556, 333, 500, 278),
    *(556, 500, 722, 500, 500, 500, 334, 260, 334, 584),
]
_BOLDER = 1.1


def legible(text: str) -> str:
    """One line, in the letters that the font has."""
    letters = (each if each.encode("cp1252", "ignore") else anyascii(each) for each in text)
    return "".join(each if each.isprintable() else " " for each in letters)


def length(text: str, size: float, *, bold: bool = False) -> float:
    """An accented letter counts as its plain one."""
    thousandths = sum(_WIDTHS[ord(each) - 32] for each in anyascii(legible(text)) if " " <= each <= "~")
    return thousandths * size / 1000 * (_BOLDER if bold else 1)


def wrap(text: str, size: float, width: float, *, bold: bool = False) -> Iterator[str]:
    """A word that is wider than a line is cut."""
    line, used = "", 0.0
    for letter in " ".join(legible(text).split()):
        line, used = line + letter, used + length(letter, size, bold=bold)
        if used > width and letter != " ":
            full, _, line = line.rpartition(" ") if " " in line else (line[:-1], "", letter)
            used = length(line, size, bold=bold)
            yield full
    if line:
        yield line


class Page:
    """Places count from the top left. Text stands on its y."""

    def __init__(self) -> None:
        self.operations: list[str] = []
        self.pictures: list[Image.Image] = []

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: float,
        colour: Colour = BLACK,
        *,
        bold: bool = False,
        anchor: float = 0,
    ) -> None:
        """`anchor` is the share of the text that lies left of x."""
        x -= anchor * length(text, size, bold=bold)
        letters = legible(text).encode("cp1252").hex()
        place = f"{x:.2f} {HEIGHT - y:.2f}"
        self.operations.append(f"BT /F{bold:d} {size} Tf {_fill(colour)} {place} Td <{letters}> Tj ET")

    def box(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        place = f"{x:.2f} {HEIGHT - y - height:.2f}"
        self.operations.append(f"{_fill(colour)} {place} {width:.2f} {height:.2f} re f")

    def picture(self, x: float, y: float, width: float, height: float, picture: Image.Image) -> None:
        matrix = f"{width:.2f} 0 0 {height:.2f} {x:.2f} {HEIGHT - y - height:.2f}"
        self.operations.append(f"q {matrix} cm /P{len(self.pictures)} Do Q")
        self.pictures.append(picture)


def to_bytes(pages: list[Page], title: str) -> bytes:
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b""]

    def add(entries: str, stream: bytes | None = None) -> str:
        if stream is None:
            objects.append(f"<<{entries}>>".encode())
        else:
            objects.append(f"<<{entries}/Length {len(stream)}>>\nstream\n".encode() + stream + b"\nendstream")
        return f"{len(objects)} 0 R"

    def add_picture(picture: Image.Image) -> str:
        picture.convert("RGB").save(jpeg := BytesIO(), "JPEG", quality=90, subsampling=0)
        size = f"/Width {picture.width}/Height {picture.height}"
        coding = "/ColorSpace/DeviceRGB/BitsPerComponent 8/Filter/DCTDecode"
        return add(f"/Type/XObject/Subtype/Image{size}{coding}", jpeg.getvalue())

    fonts = "".join(
        f"/F{bold} " + add(f"/Type/Font/Subtype/Type1/BaseFont/{name}/Encoding/WinAnsiEncoding")
        for bold, name in enumerate(("Helvetica", "Helvetica-Bold"))
    )
    kids = []
    for page in pages:
        pictures = "".join(f"/P{number} {add_picture(each)}" for number, each in enumerate(page.pictures))
        contents = add("", "\n".join(page.operations).encode())
        resources = f"/Resources<</Font<<{fonts}>>/XObject<<{pictures}>>>>"
        kids.append(
            add(f"/Type/Page/Parent 2 0 R/MediaBox[0 0 {WIDTH} {HEIGHT}]{resources}/Contents {contents}")
        )
    objects[1] = f"<</Type/Pages/Kids[{' '.join(kids)}]/Count {len(kids)}>>".encode()
    information = add(f"/Title<feff{title.encode('utf-16-be').hex()}>")

    file, table = bytearray(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n"), "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    count = len(objects) + 1
    trailer = f"trailer\n<</Size {count}/Root 1 0 R/Info {information}>>\nstartxref\n{len(file)}\n%%EOF\n"
    return bytes(file) + f"xref\n0 {count}\n{table}{trailer}".encode()


def _fill(colour: Colour) -> str:
    return " ".join(f"{each / 255:.3f}" for each in colour) + " rg"
