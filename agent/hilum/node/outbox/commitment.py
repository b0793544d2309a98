"""Storage commitment. A stored object stays owed until its destination says that it will keep it."""

import logging
import threading
import time
from collections.abc import Callable

from pydicom import Dataset, uid
from pydicom.filereader import read_file_meta_info
from pynetdicom import evt
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext, build_context
from sqlalchemy import select, update

from hilum.imaging.dicomfile import reading
from hilum.imaging.errors import UnreadableError
from hilum.imaging.header import text
from hilum.node import network, overview
from hilum.node.ledger import Ledger
from hilum.node.loop import back_off
from hilum.node.network import UnreachableError
from hilum.node.outbox.courier import LONGEST_PAUSE_SECONDS, settle
from hilum.node.settings import Destination, Settings
from hilum.node.spool import Spool
from hilum.node.tables import Commitment, DeliveryRow, DeliveryState

log = logging.getLogger(__name__)

PUSH_MODEL, PUSH_MODEL_INSTANCE = uid.UID("1.2.840.10008.1.20.1"), uid.UID("1.2.840.10008.1.20.1.1")
SYNTAXES = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
SUCCESS, INVALID_ARGUMENT = 0x0000, 0x0115
BATCH = 100
HOLD_SECONDS = 5.0  # for a report on the same association

type Reference = tuple[str, str]  # SOP class and instance


def report_context() -> PresentationContext:
    """A destination that calls back is the SCP, although it requests the association."""
    context = build_context(PUSH_MODEL, list(SYNTAXES))
    context.scu_role = context.scp_role = True
    return context


class Reports:
    """Only the destination knows a transaction's random UID, so nobody else can report on it."""

    def __init__(self, ledger: Ledger, spool: Spool) -> None:
        self._ledger, self._spool = ledger, spool

    def __call__(self, event: Event) -> tuple[int, None]:
        try:
            with reading("The report"):
                report = event.event_information
                transaction = text(report, "TransactionUID")
                kept, lost = (_items(report, f"{kind}SOPSequence") for kind in ("Referenced", "Failed"))
                reasons = {each: int(item.get("FailureReason") or 0) for each, item in lost.items()}
        except UnreadableError:
            return INVALID_ARGUMENT, None
        owed = DeliveryRow.state.in_(overview.OWING)
        asked = select(DeliveryRow).where(
            owed, DeliveryRow.transactions.contains(transaction, autoescape=True)
        )
        with self._ledger.write() as session:
            for row in session.scalars(asked).all():
                transactions = (row.transactions or "").split()
                if transaction not in transactions:
                    continue
                reference = _reference(row, self._spool)
                if reference in kept and reference not in lost:  # however late it comes
                    _conclude(row, None)
                elif transaction != transactions[-1]:
                    continue  # it has been sent again since
                elif reference in lost and row.commitment:
                    _conclude(row, f"it would not commit to keeping it (0x{reasons[reference]:04X})")
        return SUCCESS, None


class Committer:
    """Asks one destination about what it has stored, and gives up on a report that is overdue."""

    def __init__(self, settings: Settings, ledger: Ledger, spool: Spool, destination: Destination) -> None:
        self._ae_title, self._destination = settings.ae_title, destination
        self._ledger, self._spool = ledger, spool
        self._failures, self._ask_at, self._resumed = 0, 0.0, False
        self._stored = select(DeliveryRow).where(
            DeliveryRow.state == DeliveryState.PENDING,
            DeliveryRow.destination == str(destination),
            DeliveryRow.commitment.is_not(None),
        )

    def step(self) -> float:
        if not self._resumed:
            self._resume()
        overdue = self._stored.where(DeliveryRow.due_at <= time.time())
        with self._ledger.read() as session:
            any_overdue = session.scalar(overdue.limit(1)) is not None
            unasked = session.scalars(self._stored.filter_by(commitment=Commitment.DUE).limit(BATCH))
            references = {row.id: _reference(row, self._spool) for row in unasked.all()}
        if any_overdue:
            with self._ledger.write() as session:
                for row in session.scalars(overdue).all():
                    _conclude(row, row.error or "it has not committed to keeping it")
        elif references and time.monotonic() >= self._ask_at:
            try:
                self._ask(references)
            except UnreachableError as error:
                self._postpone(references, f"it cannot be asked to commit: {error}")
            else:
                self._failures = 0
        return 0.2

    def _resume(self) -> None:
        """A report may have come while the node was down."""
        with self._ledger.write() as session:
            for row in session.scalars(self._stored).all():
                row.commitment, row.due_at = Commitment.DUE, max(row.due_at, time.time() + 60)
        self._resumed = True

    def _ask(self, references: dict[int, Reference]) -> None:
        request, transaction = Dataset(), uid.generate_uid(None)
        request.TransactionUID = transaction
        request.ReferencedSOPSequence = [_item(*each) for each in references.values() if all(each)]
        ours = self._stored.where(DeliveryRow.id.in_(references))
        reporters: list[threading.Thread] = []

        def report(event: Event) -> tuple[int, None]:
            reporters.append(threading.current_thread())
            return Reports(self._ledger, self._spool)(event)

        def is_open() -> bool:
            with self._ledger.read() as session:
                return session.scalar(ours.filter_by(commitment=Commitment.ASKED).limit(1)) is not None

        association = associate(self._ae_title, self._destination)
        try:
            association.bind(evt.EVT_N_EVENT_REPORT, report)
            with self._ledger.write() as session:  # first, since the report can overtake the response
                for row in session.scalars(ours).all():
                    row.transactions = f"{row.transactions or ''} {transaction}"
            _request(association, request)
            self._note(references, commitment=Commitment.ASKED, error=None)
            _hold(association, is_open)
        finally:
            for thread in reporters:  # each has yet to send its response
                thread.join(HOLD_SECONDS)
            association.release()

    def _postpone(self, references: dict[int, Reference], error: str) -> None:
        self._failures += 1
        self._ask_at = time.monotonic() + back_off(self._failures, LONGEST_PAUSE_SECONDS)
        self._note(references, error=error)
        log.warning("Results wait for %s: %s", self._destination, error)

    def _note(self, references: dict[int, Reference], **values: str | None) -> None:
        unasked = DeliveryRow.id.in_(references) & (DeliveryRow.commitment == Commitment.DUE)
        with self._ledger.write() as session:
            session.execute(update(DeliveryRow).where(unasked).values(values))


def associate(ae_title: str, destination: Destination) -> Association:
    association = network.associate(ae_title, destination, [build_context(PUSH_MODEL, list(SYNTAXES))])
    if not association.is_established:
        raise UnreachableError("it does not offer storage commitment")
    return association


def _request(association: Association, request: Dataset) -> None:
    response = Dataset()
    if association.is_established:
        response, _ = association.send_n_action(request, 1, PUSH_MODEL, PUSH_MODEL_INSTANCE)
    if "Status" not in response:
        raise UnreachableError("it broke off without an answer")
    if response.Status != SUCCESS:
        raise UnreachableError(f"it answered 0x{response.Status:04X}")


def _hold(association: Association, is_open: Callable[[], bool]) -> None:
    deadline = time.monotonic() + HOLD_SECONDS
    while association.is_established and time.monotonic() < deadline and is_open():
        time.sleep(0.05)


def _conclude(row: DeliveryRow, error: str | None) -> None:
    row.commitment = None if error else Commitment.GIVEN
    settle(row, error, refused=bool(error))


def _reference(row: DeliveryRow, spool: Spool) -> Reference:
    """Empty if the file is lost. No report then comes, and the next try to send it names the cause."""
    try:
        with reading("It"):
            meta = read_file_meta_info(spool.results / row.job.name / row.file)
    except UnreadableError, OSError:
        return "", ""
    return text(meta, "MediaStorageSOPClassUID"), text(meta, "MediaStorageSOPInstanceUID")


def _item(sop_class_uid: str, sop_instance_uid: str) -> Dataset:
    item = Dataset()
    item.ReferencedSOPClassUID, item.ReferencedSOPInstanceUID = sop_class_uid, sop_instance_uid
    return item


def _items(report: Dataset, keyword: str) -> dict[Reference, Dataset]:
    items = (item for item in report.get(keyword) or () if text(item, "ReferencedSOPInstanceUID"))
    return {
        (text(item, "ReferencedSOPClassUID"), text(item, "ReferencedSOPInstanceUID")): item for item in items
    }
