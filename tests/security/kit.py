"""Certificates made on the spot, a receiver in this process, and DICOM written byte by byte."""

import struct
from contextlib import contextmanager
from io import BytesIO
from types import SimpleNamespace

from pydicom import dcmwrite, uid
from pynetdicom.dsutils import create_file_meta, encode, encode_file_meta

from hilum.node.demo import HOST, free_port
from hilum.node.door import Door
from hilum.node.receiver import Receiver
from hilum.node.settings import Destination, Settings
from hilum.node.spool import Spool
from tests.support.programs import call
from tests.support.scans import noise_images

UNDEFINED = 0xFFFFFFFF
ITEM, ITEM_END, SEQUENCE_END = (struct.pack("<HH", 0xFFFE, each) for each in (0xE000, 0xE00D, 0xE0DD))


def certify(folder, name, *, issuer=None, address=HOST):
    """An authority, or with `issuer` a certificate that it signs."""
    files = SimpleNamespace(certificate=folder / f"{name}.pem", key=folder / f"{name}.key")
    command = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", 2]
    command += ["-subj", f"/CN={name}", "-out", files.certificate, "-keyout", files.key]
    extensions = ["keyUsage=critical,keyCertSign"]
    if issuer:
        command += ["-CA", issuer.certificate, "-CAkey", issuer.key]
        extensions = ["basicConstraints=CA:FALSE", f"subjectAltName=IP:{address}"]
    call("openssl", *command, *(word for each in extensions for word in ("-addext", each)))
    return files


def new_door(folder):
    spool, events = Spool(folder), []
    spool.create("embedded")
    return Door(spool, events.append), events


@contextmanager
def receiving(folder, **values):
    door, events = new_door(folder)
    settings = Settings(**{"port": free_port(), "host": HOST} | values)
    receiver = Receiver(settings, door)
    receiver.start()
    try:
        yield SimpleNamespace(
            spool=door.spool,
            events=events,
            port=settings.port,
            tls_port=settings.tls_port,
            plain=Destination("HILUM", HOST, settings.port),
        )
    finally:
        receiver.stop()


def as_file(dataset):
    dcmwrite(stream := BytesIO(), dataset, enforce_file_format=True)
    return stream.getvalue()


def framed(body, syntax=uid.ExplicitVRLittleEndian):
    meta = create_file_meta(
        sop_class_uid=uid.CTImageStorage, sop_instance_uid="1.2.3", transfer_syntax=syntax
    )
    return bytes(128) + b"DICM" + encode_file_meta(meta) + body


def image_body(*, implicit=False, **attributes):
    (image,) = noise_images((1, 4, 4), **attributes)
    return encode(image, implicit, True)


def element(tag, value, vr=b"SQ", length=None):
    """With a long length. Without `vr`, it is implicit."""
    size = struct.pack("<L", len(value) if length is None else length)
    return struct.pack("<HH", tag >> 16, tag & 0xFFFF) + (vr and vr + b"\0\0") + size + value


def nested(depth, *, defined, vr=b"SQ"):
    inner = b""
    for _ in range(depth):
        if defined:
            inner = element(0x00081140, ITEM + struct.pack("<L", len(inner)) + inner, vr)
        else:
            item = ITEM + b"\xff" * 4 + inner + ITEM_END + bytes(4)
            inner = element(0x00081140, item + SEQUENCE_END + bytes(4), vr, UNDEFINED)
    return inner
