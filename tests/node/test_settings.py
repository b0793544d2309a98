from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hilum.node.settings import Destination, Sender, Settings, SettingsError, load_settings


def load(folder, text, **options):
    (folder / "hilum.toml").write_bytes(text.encode())
    return load_settings(folder / "hilum.toml", **options)


def test_options_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HILUM_PORT", "2")
    monkeypatch.setenv("HILUM_WORKERS", "2")
    monkeypatch.setenv("HILUM_SEND_TO", "A@a:1, B@b:2")
    settings = load(
        tmp_path, 'port = 1\nworkers = 1\nae_title = "FILE"\ndata = "here"', port=3, ae_title=None
    )
    assert (settings.port, settings.workers, settings.ae_title) == (3, 2, "FILE")
    assert settings.send_to == (Destination("A", "a", 1), Destination("B", "b", 2))
    assert settings.data == tmp_path / "here"


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert load(tmp_path, '\ufeffport = "104"\r\n\r\nsend_to = "A@a:1"\r\n') == load(
        tmp_path, 'port = 104\nsend_to = ["A@a:1"]'
    )


def test_the_example_names_every_setting_and_is_valid():
    example = Path(__file__).parents[2] / "deploy" / "hilum.toml"
    assert load_settings(example).send_to
    assert all(f"{name} = " in example.read_text() for name in Settings.model_fields)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 104", "prot: there is no such setting"),
        ("port = 70000", "port: "),
        ('send_to = ["pacs:104"]', "send_to: write a destination as AE@host:port"),
        ('senders = ["CT1@scanner"]', "senders: write a sender as AE@address"),
        ('ae_title = "LONGER_THAN_SIXTEEN"', "ae_title: "),
        ('broker = "amqp://user:secret@host"', "broker: write the broker as redis"),
        ('broker = "redis://:secret@host:port"', "broker: write the broker as redis"),
        ('send_to = ["HTTPS://user:secret@host/web"]', "send_to: "),
        ('host = "0.0.0.0"', "host: name the allowed senders"),
        ('host = "node.example"', "host: name the allowed senders"),
        ("port = ", "line 1"),
    ],
)
def test_a_mistake_is_named_and_no_password_is_shown(tmp_path, text, message):
    with pytest.raises(SettingsError, match=message) as error:
        load(tmp_path, text + "\n")
    assert "secret" not in str(error.value)


def test_a_worker_needs_none_of_the_nodes_keys(tmp_path):
    (file := tmp_path / "hilum.toml").write_text('web_key = "absent.pem"\ndevice = "cpu"\n')
    assert load_settings(file, for_worker=True).device == "cpu"
    with pytest.raises(SettingsError, match="web_key"):
        load_settings(file)


def test_the_node_listens_beyond_loopback_only_for_named_senders():
    assert Settings().listen_host == "127.0.0.1"
    assert Settings(senders=["CT1@192.0.2.7"]).listen_host == "0.0.0.0"


@pytest.mark.parametrize(
    ("sender", "title", "address", "admitted"),
    [
        ("CT1@192.0.2.7", "CT1 ", "::ffff:192.0.2.7", True),
        ("CT1@192.0.2.7", "CT2", "192.0.2.7", False),
        ("*@192.0.2.0/24", "ANY", "192.0.2.200", True),
        ("*@192.0.2.0/24", "ANY", "198.51.100.1", False),
        ("*@192.0.2.0/24", "ANY", "::1", False),
    ],
)
def test_senders_are_matched_by_title_and_address(sender, title, address, admitted):
    assert Sender.parse(sender).admits(title, address) is admitted


@given(
    st.text("AZaz09_-@:*", min_size=1, max_size=16),
    st.ip_addresses().map(str) | st.just("pacs.example"),
    st.integers(1, 65535),
)
def test_a_destination_reads_back_from_its_text(title, host, port):
    assert Destination.parse(str(Destination(title, host, port))) == (title, host, port, False)
