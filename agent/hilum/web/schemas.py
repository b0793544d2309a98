"""What the API takes and gives. Times are seconds since the epoch."""

from typing import Annotated, Any, Literal

from fastapi import Path
from pydantic import BaseModel, ConfigDict, Field

from hilum import about
from hilum.analysis.priority import Priority
from hilum.analysis.review import Verdict
from hilum.web.accounts import Role

MAX_ID = 2**62
Id = Annotated[int, Path(ge=0, le=MAX_ID)]
type Label = Literal["covid19", "other_pneumonia", "no_pneumonia"]
type State = Literal["under_way", "analysed", "declined", "failed"]


class Given(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Noticed(BaseModel):
    notice: str = f"{about.NOTICE} {about.SCOPE}"


class Login(Given):
    name: str = Field(max_length=64)
    password: str = Field(max_length=1024)


class Session(Noticed):
    name: str
    role: Role
    csrf: str = Field(description="With a login's cookie, send it as X-CSRF-Token in all but GET.")


class Finding(BaseModel):
    plugin: str
    label: str
    text: str = Field(description="The value with its unit, or the error.")
    flag: bool
    failed: bool


class Flag(BaseModel):
    state: Literal["sent", "pending", "held", "failed", "none"]
    reason: str | None


class Review(BaseModel):
    reader: str
    verdict: Verdict
    label: Label | None
    corads: int | None
    comment: str
    at: float


class Entry(BaseModel):
    id: int
    priority: Priority
    state: State
    reason: str | None = Field(description="Why it was declined, failed or waits; or what to know of it.")
    trouble: bool = Field(description="Something failed, or has not reached its destination.")
    received_at: float
    studied_at: float | None
    patient_id: str
    patient_name: str = Field(description="As DICOM writes it: Family^Given.")
    birth_date: str
    sex: str
    accession_number: str
    study_instance_uid: str
    description: str
    opacity_percent: float | None
    change: str | None = Field(description="Since the prior scan, as in `12% to 31% in 4 days`.")
    findings: list[Finding]
    flag: Flag | None = Field(description="Null where no flag is configured, or none is called for.")
    review: Review | None = Field(description="The latest one of these images.")
    seen_by: str | None = Field(description="Who put it away, if it has no result.")
    fetched: bool = Field(description="It is here only as another study's prior.")
    result: int | None = Field(description="The standing result, for /api/results/{result}.")


class Counts(BaseModel):
    """Of the view and the search, whatever the filters on priority and state."""

    priority: dict[Priority, int]
    state: dict[State, int]
    older: int = Field(description="Left out by `days`.")
    trouble: int


class Worklist(Noticed):
    studies: list[Entry]
    total: int
    counts: Counts
    now: float


class Edition(BaseModel):
    result: int
    revision: int
    published_at: float
    review: Verdict | None
    files: list[str]


class Study(Entry, Noticed):
    version: str | None = Field(description="Quote it in a review. Null while there is nothing to review.")
    updating: bool = Field(description="A new result is on its way.")
    summary: dict[str, Any] | None = Field(description="The standing result's result.json.")
    editions: list[Edition] = Field(description="Every result that went out, the first one first.")
    reviews: list[Review]
    series: list[dict[str, Any]] = Field(description="As in `hilum status --json`.")
    prior: int | None = Field(description="The id of the study that it was compared with.")
    prior_note: str | None = Field(description="How the search in the PACS stands.")


class Segment(BaseModel):
    kind: Literal["lobe", "opacity"]
    label: int
    name: str
    colour: tuple[int, int, int]


class Geometry(BaseModel):
    """Slice 0 is at the feet. Rows run to the back, and columns to the patient's left."""

    slices: int
    rows: int
    columns: int
    spacing: tuple[float, float, float] = Field(description="Millimetres between slices, rows and columns.")
    numbers: list[int | None] = Field(description="Each slice's instance or frame number.")
    opacity: list[int] = Field(description="Each slice's count of opaque pixels.")
    segments: list[Segment]


class Edit(Given):
    slice: int = Field(ge=0)
    runs: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(
        description="Start, length and label, again and again. A start is row × columns + column. "
        "0 erases, 1 is ground glass and 2 consolidation."
    )


class NewReview(Given):
    version: str = Field(max_length=128)
    verdict: Verdict
    label: Label | None = None
    corads: int | None = Field(default=None, ge=1, le=5)
    comment: str = Field(default="", max_length=1000)
    edits: list[Edit] = Field(default=[], description="With `corrected`, and only then.")


class Statistic(BaseModel):
    name: str
    value: float | None = Field(description="Null where it is undefined, as with too few studies.")
    n: int


class Agreement(Noticed):
    verdicts: dict[Verdict, int]
    icc: list[Statistic] = Field(description="ICC(2,1) of automatic against reviewed values.")
    dice: list[Statistic] = Field(description="Mean Dice of automatic against reviewed opacities.")
    kappa: list[Statistic] = Field(description="Fleiss' kappa, on studies with two readers or more.")
    points: list[tuple[float, float]] = Field(description="Automatic and reviewed involvement, in percent.")


class Destination(BaseModel):
    name: str
    kind: str
    pending: int
    held: int
    failed: int
    delivered_at: float | None
    error: str | None


class Stage(BaseModel):
    name: str
    median: float
    p95: float
    n: int


class Status(BaseModel):
    version: str
    address: str = Field(description="The node, as AE@host:port.")
    queue: dict[str, int] = Field(description="Series that are receiving, waiting, queued or analysing.")
    workers: list[str]
    destinations: list[Destination]
    stages: list[Stage] = Field(description="Seconds, over the latest results.")
    free_gb: float
    troubled: list[dict[str, Any]] = Field(description="Series, as in `hilum status --json`.")


class Echo(Given):
    destination: str = Field(max_length=2048, description="A configured one, by its name in the status.")


class Echoed(BaseModel):
    ok: bool
    detail: str


class Retry(Given):
    series: list[Annotated[int, Field(ge=0, le=MAX_ID)]] = Field(
        default=[], max_length=1000, description="None stands for all that are in trouble."
    )


class Retried(BaseModel):
    analyses: int
    deliveries: int


class Uploaded(BaseModel):
    stored: int
    ignored: int = Field(description="Files that are not DICOM.")
    refused: list[str] = Field(description="The cause, for each object that was turned away.")


class Account(BaseModel):
    name: str
    role: Role


class NewAccount(Given):
    role: Role | None = None
    password: str | None = Field(default=None, max_length=1024)


class NewPassword(Given):
    old: str = Field(max_length=1024)
    new: str = Field(max_length=1024)


class Token(Account):
    token: str = Field(description="It is shown only now.")


class AuditEvent(BaseModel):
    id: int
    at: float
    who: str
    address: str
    action: str
    study: int | None
    detail: str
