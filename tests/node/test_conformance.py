"""docs/conformance.md, held against the code and against live associations."""

import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest
from pydicom import charset, uid
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, AllStoragePresentationContexts, build_role, evt
from pynetdicom.presentation import build_context

from hilum.imaging import limits
from hilum.node import door, listener, network, outbox, receiver, tls
from hilum.node.demo import HOST, free_port
from hilum.node.network import UnreachableError
from hilum.node.outbox import commitment
from hilum.node.outbox.transport import RefusedError, UnansweredError, UnsupportedError
from hilum.node.retrieval import FIND, Archive
from hilum.node.settings import Destination, Settings
from hilum.reporting.source_header import UTF8
from hilum.web.routes import dicomweb
from tests.node.exchange import Desk, encoded
from tests.support.scans import noise_images

TEXT = (Path(__file__).parents[2] / "docs" / "conformance.md").read_text()


def table(heading):
    """The rows under the header that starts so."""
    lines = TEXT.split(f"\n| {heading}", 1)[1].split("\n\n")[0].splitlines()[2:]
    return [[cell.strip().replace("`", "") for cell in line.split("|")[1:-1]] for line in lines]


def words(cell):
    return set(filter(None, cell.split(", ")))


CLASSES, SYNTAXES, PROPERTIES = table("SOP class |"), table("Transfer syntax |"), dict(table("Property"))
RECEIVED = {each for _, each, _, _ in SYNTAXES}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    settings = {"port": free_port(), "senders": f"CT1@{HOST}", "host": HOST}
    desk = Desk(tmp_path_factory.mktemp("desk"), send_to=f"PACS@{HOST}:1", commit_to="PACS", **settings)
    (server := receiver.Receiver(desk.settings, desk.door, outbox.Reports(desk.ledger, desk.spool))).start()
    yield desk
    server.stop()


def call(desk, contexts, title="CT1", roles=()):
    return AE(title).associate(HOST, desk.settings.port, contexts, "ANY", ext_neg=list(roles))


def accepted(desk, contexts, roles=()):
    association = call(desk, contexts, roles=roles)
    association.release()
    return association.accepted_contexts


def test_its_identity_and_limits(desk):
    (association := call(desk, [build_context(uid.CTImageStorage)])).release()
    peer, defaults = association.acceptor, Settings.model_construct()
    assert list(PROPERTIES.values()) == [
        defaults.ae_title,
        str(defaults.port),
        peer.implementation_class_uid,
        peer.implementation_version_name,
        peer.primitive.application_context_name,
        str(peer.maximum_length),
        str(listener.MAX_ASSOCIATIONS),
        str(listener.GREETING_SECONDS),
        str(network.IDLE_SECONDS),
        tls.Credentials().context(server=True).minimum_version.name,
    ]
    assert f"up to {commitment.BATCH} objects" in TEXT
    assert f"within {commitment.HOLD_SECONDS:g} s" in TEXT
    assert f"up to {limits.MAX_FILE_BYTES >> 30} GiB and {dicomweb.MAX_PARTS:,} parts" in TEXT
    assert all(f"`POST /api{each.path}`" in TEXT for each in dicomweb.router.routes)
    assert f"`{dicomweb.UNKNOWN_SYNTAX:X}`" in TEXT


def test_its_rejections(desk, monkeypatch):
    monkeypatch.setattr(listener, "MAX_ASSOCIATIONS", 0)
    answers = (
        call(desk, [build_context(uid.CTImageStorage)], each).acceptor.primitive for each in ("X", "CT1")
    )
    said = [f"{each.result}, {each.result_source}, {each.diagnostic}" for each in answers]
    assert said == [row[0] for row in table("Rejection")]


def test_what_it_accepts(desk):
    assert all(uid.UID(each).name == name for name, each, _, _ in CLASSES)
    contexts = [build_context(each) for _, each, _, _ in CLASSES]
    found = accepted(desk, contexts, [build_role(commitment.PUSH_MODEL, scp_role=True)])
    roles = {each.abstract_syntax: "SCP" if each.as_scu else "SCU" for each in found}
    assert roles == {each: role for _, each, role, _ in CLASSES if role != "no"}
    others = [
        build_context(each.abstract_syntax, uid.MPEG2MPML) for each in AllStoragePresentationContexts[-60:]
    ]
    assert len(accepted(desk, [*others, build_context(commitment.PUSH_MODEL)])) == len(others) + 1

    found = accepted(desk, [build_context(uid.CTImageStorage, each) for each in ALL_TRANSFER_SYNTAXES])
    assert {each.transfer_syntax[0] for each in found} == RECEIVED
    assert {each for _, each, kind, _ in SYNTAXES if kind == "lossless"} == {*receiver.LOSSLESS}
    (chosen,) = accepted(
        desk, [build_context(uid.CTImageStorage, [uid.JPEGBaseline8Bit, uid.JPEG2000, uid.RLELossless])]
    )
    assert chosen.transfer_syntax == [uid.RLELossless]


def test_what_it_proposes(desk):
    requests, queries, pacs = [], {}, AE("PACS")

    def find(event):
        keys = {each.keyword for each in event.identifier} - {"QueryRetrieveLevel"}
        queries[event.identifier.QueryRetrieveLevel] = keys
        yield 0, None

    pacs.add_supported_context(FIND)
    handlers = [
        (evt.EVT_REQUESTED, lambda event: requests.append(event.assoc.requestor)),
        (evt.EVT_C_FIND, find),
    ]
    peer = Destination("PACS", *pacs.start_server((HOST, 0), False, evt_handlers=handlers).server_address)
    archive, (transport,) = Archive("HILUM", peer), outbox.transports(Settings(send_to=[peer]))
    actions = {
        "echo": transport.echo,
        "store": lambda: transport.open().__enter__(),
        "commit": lambda: commitment.associate("HILUM", peer),
        "get": lambda: archive.retrieve("get", "1.2.3", ["1.2.4"], desk.door, lambda: None),
        "move": lambda: archive.retrieve("move", "1.2.3", ["1.2.4"], desk.door, lambda: None),
    }
    try:
        for action in actions.values():
            with suppress(UnreachableError):
                action()
        archive.studies(None)
        archive.series("1.2.3")
    finally:
        pacs.shutdown()

    for name, request in zip(actions, requests, strict=False):
        proposed = defaultdict(set)
        for context in request.requested_contexts:
            proposed[context.abstract_syntax].update(context.transfer_syntax)
        assert proposed.keys() == {each for _, each, _, uses in CLASSES if name in words(uses)}
        use = "query" if name in ("get", "move") else name
        for sop_class, syntaxes in proposed.items():
            brought = name == "get" and sop_class.name.endswith("Storage")
            assert syntaxes == (RECEIVED if brought else {row[1] for row in SYNTAXES if use in words(row[3])})
            assert (
                sop_class in request.role_selection and request.role_selection[sop_class].scp_role
            ) == brought
        assert request.implementation_class_uid == PROPERTIES["Implementation class UID"]
    assert queries == {level: words(keys) for level, keys in table("Level")}


def test_the_statuses_that_it_gives(desk, monkeypatch):
    def no_room(size):
        raise OSError(28, "No space")

    good, unfiled, cut = noise_images((3, 4, 4))
    unfiled.StudyInstanceUID, cut.PixelData = "", b"\0\0"
    association = call(desk, [build_context(uid.CTImageStorage, uid.ExplicitVRLittleEndian)])
    given = {association.send_c_store(each).Status for each in (good, unfiled, cut)}
    monkeypatch.setattr(desk.spool, "check_room", no_room)
    given.add(association.send_c_store(good).Status)
    association.release()
    known = {
        value for name, value in vars(door).items() if name.isupper() and value in range(0xA000, 0x10000)
    }
    assert given == {0, *known} == {int(row[0], 16) for row in table("C-STORE status that Hilum gives")}


def test_the_statuses_that_it_gets(pacs, monkeypatch):
    fates = {UnansweredError: "postponed", UnsupportedError: "replaced", RefusedError: "refused"}
    image = encoded(noise_images((1, 2, 2), SOPClassUID=uid.SecondaryCaptureImageStorage)[0])
    with outbox.transports(Settings(send_to=pacs.address))[0].open() as send:
        for statuses, fate in table("C-STORE status that Hilum gets"):
            for status in words(statuses):
                monkeypatch.setattr(pacs, "answer", lambda _, status=status: int(status, 16))
                try:
                    found = send(image) or "delivered"
                except tuple(fates) as error:
                    found = fates[type(error)]
                assert found == fate, status


def test_its_http_statuses_and_character_sets():
    raised = set(re.findall(r"\b[245]\d\d\b", Path(dicomweb.__file__).read_text()))
    assert {each for row in table("HTTP status") for each in words(row[0])} == raised | {"401", "403"}
    sets = dict(table("Direction"))
    named = re.findall(r"ISO_IR \d+|ISO 2022 IR \d+|GB\w+", sets["Read"])
    extended = {each.replace("ISO_IR", "ISO 2022 IR") for each in named if each != UTF8}
    assert ({*named, *extended} <= charset.python_encoding.keys(), sets["Written"]) == (True, UTF8)
