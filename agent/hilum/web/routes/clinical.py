"""Clinical values from another system."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Body
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from hilum.clinical.observations import Observation
from hilum.clinical.quantities import find_quantity
from hilum.node import clinical
from hilum.sheets.times import time_of
from hilum.web.guard import Reviewer

router = APIRouter(tags=["Clinical values"])

MAX_OBSERVATIONS = 10_000

type Text = Annotated[str, Field(max_length=64)]


class Reported(BaseModel):
    """One clinical value. `code` is a LOINC code or Hilum's name for it."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    patient_id: str = Field(min_length=1, max_length=64)
    issuer: Text = ""
    code: Text
    value: float
    unit: Text = ""
    time: Text
    _observation: Observation = PrivateAttr()

    @model_validator(mode="after")
    def _understand(self) -> Self:
        if not (quantity := find_quantity(self.code)) or (quantity.name == "male" != self.code):
            raise ValueError(f"Hilum knows no clinical value {self.code!r}")
        datetime.fromisoformat(self.time)  # a program has no need of other spellings
        value = quantity.convert(self.value, self.unit)
        self._observation = Observation(
            self.patient_id, self.issuer, quantity.name, time_of(self.time), value
        )
        return self


@router.post("/clinical")
def add_clinical_values(
    values: Annotated[list[Reported], Body(max_length=MAX_OBSERVATIONS)], visit: Reviewer
) -> dict[str, int]:
    """Store all of them or none. The findings of studies that they belong to are updated."""
    observations = [each._observation for each in values]
    with visit.node.ledger.write() as session:
        clinical.store(session, observations, "api")
        visit.did(session, "gave clinical values", detail=str(len(values)))
        _, studies = clinical.count_studies(session, observations, visit.node.settings.matching)
    return {"stored": len(values), "studies": studies}
