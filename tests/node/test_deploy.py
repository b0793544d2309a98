"""The files in deploy/ agree with the code. `deploy/check` runs them past their own checkers."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from prometheus_client import generate_latest
from ruamel.yaml import YAML

from hilum.cli import app
from hilum.node.loop import Loop
from hilum.node.metrics import NodeMetrics, ProcessMetrics
from hilum.node.settings import Settings, load_settings
from tests.node.ledgers import data_folder
from tests.support.programs import need

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"(HILUM_\w+)=(\S+)", DOCKERFILE))


def documents(path):
    return list(YAML(typ="safe").load_all(DEPLOY / path))


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    need("openssl")
    folder = tmp_path_factory.mktemp("compose")
    subprocess.run([shutil.copy(DEPLOY / "compose/make-secrets", folder)], check=True, capture_output=True)
    return folder / "secrets"


@pytest.fixture
def load(tmp_path, monkeypatch):
    """The settings of a command. `mounts` gives a real file for each path that it will find."""

    def load(arguments, environment, toml="", mounts=None):
        def placed(text):
            return re.sub(r"(/run/secrets|%d)/[\w./]+", lambda path: str(mounts[path[0]]), text)

        command = typer.main.get_command(app).commands[arguments[0]]
        assert {each for each in arguments if each[:2] == "--"} <= {o for p in command.params for o in p.opts}
        with monkeypatch.context() as patch:
            for name, value in environment.items():
                if name.startswith("HILUM_"):  # a misspelt one would be passed over in silence
                    assert name.removeprefix("HILUM_").removesuffix("_FILE").lower() in Settings.model_fields
                    patch.setenv(name, placed(value))
            (tmp_path / "hilum.toml").write_text(placed(toml))
            return load_settings(tmp_path / "hilum.toml")

    return load


def test_the_images_have_the_projects_python_and_do_not_run_as_root(load):
    assert f"ARG PYTHON_VERSION={(ROOT / '.python-version').read_text().strip()}\n" in DOCKERFILE
    stages = dict(re.findall(r"^FROM \S+ AS (\w+)(.*?)(?=^FROM|\Z)", DOCKERFILE, re.MULTILINE | re.DOTALL))
    assert all("\nUSER 10001" in stages[name] for name in ("cpu", "gpu"))
    assert load(["serve"], IMAGE_ENVIRONMENT).monitor_port == 9112


def test_composes_settings_load_and_fit_together(load, secrets):
    (compose,), (gpu,) = documents("compose/compose.yaml"), documents("compose/gpu.yaml")
    services, found = compose["services"], {}
    assert all((secrets.parent / each["file"]).stat().st_size for each in compose["secrets"].values())
    for name, toml in (("node", (DEPLOY / "compose/hilum.toml").read_text()), ("worker", "")):
        service = services[name]
        mounts = {f"/run/secrets/{each}": secrets / each for each in service["secrets"]}
        extra = gpu["services"].get(name, {}).get("environment", {})
        environment = IMAGE_ENVIRONMENT | service["environment"] | extra
        found[name] = load(service.get("command", ["serve"]), environment, toml, mounts)
        assert f"spool:{found[name].data}/spool" in service["volumes"]
    node, orthanc = found["node"], json.loads((DEPLOY / "compose/orthanc.json").read_text())
    assert (secrets / "redis_password").read_text().strip() in node.broker_url
    assert node.broker_url == found["worker"].broker_url
    assert node.senders[0].admits(
        orthanc["DicomAet"], services["orthanc"]["networks"]["front"]["ipv4_address"]
    )
    assert str(node.send_to[0]) == f"{orthanc['DicomAet']}@orthanc:{orthanc['DicomPort']}"
    assert orthanc["DicomModalities"]["hilum"] == [node.ae_title, "node", node.port]


@pytest.mark.parametrize("name", ["node", "worker"])
def test_a_pods_settings_load(load, secrets, name):
    pod = documents(f"kubernetes/{name}.yaml")[0]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    (kustomization,) = documents("kubernetes/kustomization.yaml")
    environment = dict(each.split("=", 1) for each in kustomization["configMapGenerator"][1]["literals"])
    environment |= {each["name"]: each["value"] for each in container.get("env", ())}
    folders = {each["name"]: each["mountPath"] for each in container["volumeMounts"]}
    files = {"redis/password": "redis_password", "web/tls.crt": "web_certificate", "web/tls.key": "web_key"}
    mounts = {
        f"{folders.get(Path(path).parent.name)}/{Path(path).name}": secrets / file
        for path, file in files.items()
    }
    toml = (DEPLOY / "kubernetes/hilum.toml").read_text() if "settings" in folders else ""

    settings = load(container["args"], IMAGE_ENVIRONMENT | environment, toml, mounts)
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    assert (settings.monitor_host, settings.monitor_port) == ("0.0.0.0", ports["monitor"])
    assert folders["spool"] == f"{settings.data}/spool"
    assert pod["enableServiceLinks"] is False


@pytest.mark.parametrize("unit", ["hilum.service", "hilum-worker@.service"])
def test_a_units_settings_load(load, secrets, unit):
    text = "".join((DEPLOY / "systemd" / name).read_text() for name in (unit, "gpu.conf", "broker.conf"))
    arguments = shlex.split(re.search(r"^ExecStart=(.*)", text, re.MULTILINE)[1])[1:]
    environment = dict(re.findall(r"(HILUM_\w+)=(\S+)", text))
    toml = (DEPLOY / "hilum.toml").read_text().replace("# broker = ", "broker = ")
    settings = load(arguments, environment, toml, {"%d/redis_password": secrets / "redis_password"})
    assert (str(settings.data), settings.device) == ("/var/lib/hilum", "cuda")


def test_no_image_names_a_registry():
    texts = (path.read_text() for path in DEPLOY.rglob("*.yaml"))
    images = [image for text in texts for image in re.findall(r"image: (\S+)", text)]
    assert images
    assert all(re.fullmatch(r"([a-z]+/)?[a-z]+:[\w.]+", image) for image in images)


def test_every_metric_in_the_dashboard_the_alerts_and_the_docs_exists(tmp_path):
    ledger, spool = data_folder(tmp_path / "data")
    settings = Settings(data=tmp_path / "data", send_to=["PACS@127.0.0.1:104"])
    worker = SimpleNamespace(process=SimpleNamespace(pid=os.getpid()))
    (loop := Loop("idler", lambda: 3600)).start()
    try:
        collectors = NodeMetrics(settings, ledger, spool), ProcessMetrics([worker])
        text = b"".join(map(generate_latest, collectors)).decode()
    finally:
        loop.stop()
    served = re.findall(r"^(\w+)(\S*) ", text, re.MULTILINE)

    panels = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]
    rules = documents("monitoring/alerts.yml")[0]["groups"][0]["rules"]
    for each in (*rules, *(target for panel in panels for target in panel["targets"])):
        for name, selector in re.findall(r"\b((?:hilum|process)_\w+)(\{.*?\})?", each["expr"]):
            wanted = re.findall(r'\b(?!instance|job)\w+="\w+"', selector)
            assert any(name == ours and all(map(labels.count, wanted)) for ours, labels in served), each[
                "expr"
            ]

    page = (ROOT / "docs/monitoring.md").read_text()
    families = set(re.findall(r"^# TYPE (hilum_(?!worker_process)\w+)", text, re.MULTILINE))
    assert families == set(re.findall(r"`(hilum_(?!worker_process)\w+)`", page))
    tested = (DEPLOY / "monitoring/alerts.test.yml").read_text()
    assert all(f"`{rule['alert']}`" in page and f"alertname: {rule['alert']}\n" in tested for rule in rules)
