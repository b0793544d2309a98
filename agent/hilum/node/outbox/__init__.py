"""The one durable way out, for DICOM objects and flags alike."""

from hilum.node.outbox.commitment import Reports
from hilum.node.outbox.courier import Courier
from hilum.node.outbox.debts import enqueue, readdress
from hilum.node.outbox.destinations import carriers, transports
from hilum.node.outbox.transport import Transport

__all__ = ["Courier", "Reports", "Transport", "carriers", "enqueue", "readdress", "transports"]
