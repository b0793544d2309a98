"""The REST API's routes. Each request needs the token."""

import secrets
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Annotated, Self

from fastapi import Body, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from hilum import about
from hilum.clinical.observations import Matching, Observation
from hilum.clinical.quantities import find_quantity
from hilum.node import clinical
from hilum.node.ledger import Ledger
from hilum.sheets.times import time_of

MAX_BODY_BYTES, MAX_OBSERVATIONS = 4 << 20, 10_000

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


def build_api(ledger: Ledger, token: str, matching: Matching) -> FastAPI:
    api = FastAPI(
        title=about.NAME,
        version=about.VERSION,
        docs_url=None,
        redoc_url=None,
        openapi_url="/api/openapi.json",
    )

    @api.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        """Before any of the body is read."""
        if not secrets.compare_digest(
            request.headers.get("authorization", "").encode(), f"Bearer {token}".encode()
        ):
            return JSONResponse(
                {"detail": "Send the api_token as a Bearer token."}, 401, {"WWW-Authenticate": "Bearer"}
            )
        if "transfer-encoding" in request.headers:
            return JSONResponse({"detail": "Send a Content-Length."}, 411)
        if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return JSONResponse({"detail": f"The limit is {MAX_BODY_BYTES >> 20} MiB."}, 413)
        return await proceed(request)

    @api.exception_handler(RequestValidationError)
    def refuse(_: Request, error: RequestValidationError) -> Response:
        faults = [{"loc": each["loc"], "msg": each["msg"]} for each in error.errors()[:20]]
        return JSONResponse({"detail": faults}, 422)

    @api.post("/api/clinical")
    def add_clinical_values(
        values: Annotated[list[Reported], Body(max_length=MAX_OBSERVATIONS)],
    ) -> dict[str, int]:
        """Store all of them or none. The findings of studies that they belong to are updated."""
        observations = [each._observation for each in values]
        with ledger.write() as session:
            clinical.store(session, observations, "api")
            return {
                "stored": len(values),
                "studies": clinical.count_studies(session, observations, matching)[1],
            }

    return api
