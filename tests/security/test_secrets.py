"""Secrets from files, and errors that name the key and never the secret."""

import pytest

from hilum.node.environment import secret_keys
from hilum.node.settings import Settings, SettingsError, load_settings

SECRET = "SECRETSECRETSECRETSECRETSECRETSECRET"
VALUES = {"broker": f"redis://:{SECRET}@redis.example/0"}
NEEDS = {"fhir_systems": {"": "urn:oid:1.2"}}


@pytest.mark.parametrize("key", secret_keys(Settings))
def test_every_secret_can_come_from_a_file(tmp_path, monkeypatch, key):
    is_url = key.endswith(("_url", "_to"))
    value = VALUES.get(key, f"https://site.example/{SECRET}" if is_url else SECRET)
    (tmp_path / "secret").write_text(value + "\n")
    monkeypatch.setenv(f"HILUM_{key.upper()}_FILE", str(tmp_path / "secret"))
    settings = load_settings(**NEEDS, webhook_key=SECRET if key == "webhook_url" else None)
    assert getattr(settings, key).get_secret_value() == value
    assert "SECRET" not in repr(settings) + settings.model_dump_json() + repr(settings.credentials)


def test_the_secrets_are_found():
    assert {"broker", "broker_password", "api_token", "fhir_token", "webhook_url"} <= {*secret_keys(Settings)}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (
            {"HILUM_API_TOKEN_FILE": SECRET},
            "api_token: the file of HILUM_API_TOKEN_FILE cannot be used: No such",
        ),
        ({"HILUM_API_TOKEN_FILE": "empty"}, "api_token: .*it is empty"),
        ({"HILUM_API_TOKEN_FILE": "empty", "HILUM_API_TOKEN": SECRET}, "api_token: .*not both"),
        ({"HILUM_API_TOKEN": "SECRET"}, "api_token: "),
        ({"HILUM_BROKER": "redis://:1/SECRET@redis.example"}, "broker: "),
        ({"HILUM_BROKER": "redis://:a;SECRET@redis.example"}, "broker: "),
        ({"HILUM_BROKER": "rediss://:SECRET@redis.example?ssl_cert_reqs=yes"}, "broker: ssl_cert_reqs"),
        ({"HILUM_BROKER": "redis://:SECRET@redis.example", "HILUM_BROKER_CA": "empty"}, "broker: .*rediss"),
        ({"HILUM_PLUGINS": "{SECRET"}, "plugins: write HILUM_PLUGINS as JSON"),
        ({"HILUM_PLUGINS": '{"lung": 1}'}, r"plugins\.lung: "),
        ({"HILUM_PLUGIN_SECONDS": '{"lung": -1}'}, r"plugin_seconds\.lung: "),
        ({"HILUM_FHIR_SYSTEMS": '{"A": []}'}, r"fhir_systems\.A: "),
        ({"HILUM_PRIORITY": '{"hihg": []}'}, r"priority\.hihg: "),
        ({"HILUM_PRIORITY": '{"high": ["*.flag", "?"]}'}, r"priority\.high\[2\]: "),
        ({"HILUM_TLS_PORT": "2762"}, "tls_port: set tls_certificate"),
        ({"HILUM_TLS_CA": "empty"}, "tls_ca: "),
        ({"HILUM_TLS_CERTIFICATE": "empty"}, "tls_certificate: "),
        ({"HILUM_TLS_KEY": "empty"}, "tls_key: set tls_certificate"),
        ({"HILUM_SENDERS": "CT@tls://192.0.2.1"}, "senders: set tls_port"),
        ({"HILUM_SEND_TO": "PACS@ssl://pacs.example:2762"}, "send_to: "),
    ],
)
def test_an_error_names_the_key_and_no_secret(tmp_path, monkeypatch, variables, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").touch()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SettingsError, match=f"^{message}") as error:
        load_settings()
    assert "SECRET" not in str(error.value)
