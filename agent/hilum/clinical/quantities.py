"""The clinical values that Hilum knows, with their LOINC codes and units."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from hilum.sheets.reading import plain


class Quantity(NamedTuple):
    """`factors` take a value in another unit to `unit`; the empty unit is there if it may be left out."""

    name: str
    unit: str
    limits: tuple[float, float]  # beyond these, a value is a mistake
    codes: tuple[str, ...]
    aliases: tuple[str, ...]
    factors: Mapping[str, float]

    def factor(self, unit: str) -> float:
        factors = {_plain_unit(name): value for name, value in {self.unit: 1.0, **self.factors}.items()}
        if (found := factors.get(_plain_unit(unit))) is None:
            fault = f"is not in {unit!r:.40}" if unit else "needs a unit"
            raise ValueError(
                f"{self.name} {fault}: use {', '.join(filter(None, [self.unit, *self.factors]))}"
            )
        return found

    def convert(self, value: float, unit: str) -> float:
        converted, (low, high) = value * self.factor(unit), self.limits
        if not low <= converted <= high or (self.name == "male" and converted not in (0, 1)):
            raise ValueError(
                f"{self.name} cannot be {value:g} {unit}".strip()
                + f": it lies from {low} to {high} {self.unit}".rstrip()
            )
        return float(f"{converted:.6g}")


def _plain_unit(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit.replace("10⁹", "10^9").replace("10³", "10^3")).casefold()
    text = re.sub(r"10(\^|\*\*|e)", "10*", text.replace("μ", "u").replace(",", "."))
    return re.sub(r"^[x×*]|feu|[\s\[\]{}_]", "", text)


MAX_AGE = 120
_COUNT = {"10^3/uL": 1, "10^3/mm3": 1, "G/L": 1, "K/uL": 1, "/nL": 1, "/uL": 1e-3, "/mm3": 1e-3}
_PRESSURE = {"kPa": 7.50062}
QUANTITIES = (
    Quantity("age", "years", (0, MAX_AGE), ("30525-0",), (), {"": 1, "a": 1, "y": 1}),
    Quantity("male", "", (0, 1), (), ("sex", "gender"), {}),
    Quantity("spo2", "%", (30, 100), ("59408-5", "2708-6"), ("oxygen saturation",), {"": 1}),
    Quantity(
        "platelets", "10^9/L", (1, 3000), ("777-3", "26515-7"), ("plt", "platelet count"), {"": 1, **_COUNT}
    ),
    Quantity(
        "urea",
        "mmol/L",
        (0.2, 150),
        ("22664-7", "3091-6", "72903-8", "20977-5"),
        (),
        {"mg/dL": 0.1665, "g/L": 16.65},
    ),
    # Urea again, but its mass is that of its nitrogen alone.
    Quantity(
        "urea",
        "mmol/L",
        (0.2, 150),
        ("3094-0", "6299-2", "14937-7"),
        ("bun", "urea nitrogen"),
        {"mg/dL": 0.357},
    ),
    Quantity("crp", "mg/L", (0, 1000), ("1988-5", "30522-7"), ("c-reactive protein",), {"mg/dL": 10}),
    Quantity(
        "ldh",
        "U/L",
        (10, 50_000),
        ("2532-0", "14804-9", "14805-6"),
        ("lactate dehydrogenase",),
        {"IU/L": 1, "ukat/L": 60},
    ),
    Quantity("d_dimer", "mg/L FEU", (0, 500), ("48065-7",), (), {"ug/mL": 1, "ng/mL": 1e-3, "ug/L": 1e-3}),
    Quantity("white_cells", "10^9/L", (0, 500), ("6690-2", "26464-8"), ("wbc", "leukocytes"), _COUNT),
    Quantity("lymphocytes", "10^9/L", (0, 500), ("731-0", "26474-7"), (), _COUNT),
    Quantity("neutrophils", "10^9/L", (0, 500), ("751-8", "26499-4"), (), _COUNT),
    Quantity("procalcitonin", "ug/L", (0, 2000), ("33959-8", "75241-0"), (), {"ng/mL": 1}),
    Quantity("aptt", "s", (10, 400), ("14979-9", "3173-2"), (), {"": 1, "sec": 1}),
    Quantity("creatinine", "umol/L", (5, 4000), ("2160-0", "14682-9"), (), {"mg/dL": 88.42}),
    Quantity("egfr", "mL/min/1.73m2", (0, 300), ("33914-3", "62238-1", "98979-8"), (), {"": 1}),
    Quantity("sodium", "mmol/L", (90, 200), ("2951-2", "2947-0"), (), {"": 1, "mEq/L": 1}),
    Quantity("cholesterol", "mmol/L", (0.3, 40), ("2093-3", "14647-2"), (), {"mg/dL": 0.02586}),
    Quantity("nt_probnp", "ng/L", (0, 500_000), ("33762-6",), ("pro-bnp",), {"pg/mL": 1, "pmol/L": 8.457}),
    Quantity("po2", "mmHg", (10, 760), ("2703-7",), ("pao2",), _PRESSURE),
    Quantity("pco2", "mmHg", (5, 250), ("2019-8",), ("paco2",), _PRESSURE),
    Quantity("respiratory_rate", "/min", (2, 100), ("9279-1",), (), {"": 1, "{breaths}/min": 1}),
)
_BY_NAME = {
    plain(name): each for each in reversed(QUANTITIES) for name in (each.name, *each.aliases, *each.codes)
}


def find_quantity(name: str) -> Quantity | None:
    """By its name or its LOINC code."""
    return _BY_NAME.get(plain(unicodedata.normalize("NFKC", name)))


def split_unit(header: str) -> tuple[str, str]:
    """From "Urea (mmol/L)", "Urea [mmol/L]" or "Urea mmol/L"."""
    match = re.fullmatch(r"(.+?)\s*(?:\((.*)\)|\[(.*)\]|,\s*(.+))", header.strip())
    if match:
        return match[1], match[2] or match[3] or match[4] or ""
    name, _, unit = header.strip().rpartition(" ")
    return (name, unit) if re.search("[%/]", unit) and find_quantity(name) else (header, "")


def checked(values: Mapping[str, float]) -> dict[str, float]:
    """Values by Hilum's own names and in its units."""
    known = {each.name: each for each in QUANTITIES}
    if strange := values.keys() - known.keys():
        raise ValueError(f"There is no clinical value {min(strange)!r}. There are {', '.join(known)}.")
    return {name: known[name].convert(float(value), known[name].unit) for name, value in values.items()}
