"""Trying each thing that the node depends on. A check returns what it found, or raises what is wrong."""

import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

from hilum import about
from hilum.analysis.plugins import BrokenPlugin, bundle_files
from hilum.bundles.folder import plugins_with_models
from hilum.node import durable, network
from hilum.node.broker import Broker
from hilum.node.ledger import Ledger
from hilum.node.settings import Destination, Settings
from hilum.node.spool import Spool
from hilum.node.warm_up import warm_up

MIN_FREE_GB = 2


class CheckError(Exception):
    pass


def checks(settings: Settings) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "data folder", partial(_data_folder, settings)
    yield "port", partial(_port, settings)
    yield "broker", partial(_broker, settings)
    for destination in settings.send_to:
        yield f"destination {destination}", partial(_destination, settings, destination)
    yield "plugins", partial(_plugins, settings)
    yield "analysis", partial(_analysis, settings)


def _data_folder(settings: Settings) -> str:
    folder = next(path for path in (settings.data, *settings.data.parents) if path.exists())
    tempfile.TemporaryFile(dir=folder).close()
    free = shutil.disk_usage(folder).free / 1e9
    if free < MIN_FREE_GB:
        raise CheckError(f"{folder} has only {free:.1f} GB free")
    return f"{settings.data} can be written, with {free:.0f} GB free"


def _port(settings: Settings) -> str:
    address = f"{settings.listen_host}:{settings.port}"
    if durable.is_held(Ledger(settings.data).node_lock):
        workers = len(Spool(settings.data).warm_workers())
        if not workers:
            raise CheckError("the node is running, but no worker is ready")
        return f"the node is running; warm workers: {workers}"
    family = socket.AF_INET6 if ":" in settings.listen_host else socket.AF_INET
    socket.create_server((settings.listen_host, settings.port), family=family).close()
    return f"{address} is free" + (
        "" if settings.senders else "; only this machine can send until `senders` is set"
    )


def _broker(settings: Settings) -> str:
    if not settings.broker_url:
        return "embedded"
    with Broker(settings.data, settings.broker_url).connect() as connection:
        return f"{connection.as_uri()} answers"


def _destination(settings: Settings, destination: Destination) -> str:
    network.echo(settings.ae_title, destination)
    return "it answers C-ECHO"


def _plugins(settings: Settings) -> str:
    plugins = plugins_with_models(bundle_files(settings.models_folder))
    for each in plugins:
        if isinstance(each, BrokenPlugin):
            raise CheckError(f"{each.name}: {each.error}")
    if not plugins:
        raise CheckError("none is installed, so no study can be assessed")
    return ", ".join(f"{each.name} {each.version}" for each in plugins)


def _analysis(settings: Settings) -> str:
    result, device = warm_up(settings.segmenter, settings.device)
    if not result.analysis or result.analysis.warnings or not result.analysis.study.measurements.lesion_count:
        cause = " ".join(result.analysis.warnings) if result.analysis else result.reason
        raise CheckError(f"the synthetic chest came out wrong. {cause}")
    return f"the synthetic chest and its lesions were found, on {device}. {about.WEIGHTS_LICENCE}"
