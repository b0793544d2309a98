from types import SimpleNamespace

import pytest

from hilum.node import tls
from tests.security.kit import certify


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    ca, other_ca = certify(folder, "ca"), certify(folder, "other-ca")
    node = certify(folder, "node", issuer=ca)
    return SimpleNamespace(
        ca=ca.certificate,
        other_ca=other_ca.certificate,
        node=node,
        peer=certify(folder, "peer", issuer=ca),
        misnamed=certify(folder, "misnamed", issuer=ca, address="127.0.0.2"),
        stranger=certify(folder, "stranger", issuer=other_ca),
        settings={"tls_certificate": node.certificate, "tls_key": node.key, "tls_ca": ca.certificate},
    )


@pytest.fixture(autouse=True)
def _no_credentials_left():
    yield
    tls.call_with(tls.Credentials())
