"""Trying each thing that the node depends on. A check returns what it found, or raises what is wrong."""

import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

from hilum import about
from hilum.bundles.roster import roster
from hilum.node import durable, outbox, routing
from hilum.node.archive_check import check_archive, check_commitment
from hilum.node.broker import Broker
from hilum.node.ledger import Ledger
from hilum.node.settings import Destination, Settings
from hilum.node.spool import Spool
from hilum.node.warm_up import warm_up


class CheckError(Exception):
    pass


def checks(settings: Settings) -> Iterator[tuple[str, Callable[[], str]]]:
    yield "data folder", partial(_data_folder, settings)
    yield "port", partial(_port, settings)
    yield "broker", partial(_broker, settings)
    for transport in outbox.transports(settings):
        yield f"destination {transport.name}", transport.echo
    for each in settings.named_in("commit_to"):
        yield f"commitment by {each}", partial(check_commitment, settings, Destination.parse(str(each)))
    if settings.priors_from:
        yield f"priors from {settings.priors_from}", partial(check_archive, settings, settings.priors_from)
    if settings.fhir_url:
        yield "FHIR server", partial(_fhir, settings)
    yield "plugins", partial(_plugins, settings)
    yield "analysis", partial(_analysis, settings)


def _data_folder(settings: Settings) -> str:
    folder = next(path for path in (settings.data, *settings.data.parents) if path.exists())
    tempfile.TemporaryFile(dir=folder).close()
    free = shutil.disk_usage(folder).free / 1e9
    if free < settings.min_free_gb:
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


def _fhir(settings: Settings) -> str:
    from hilum.node.fhir_poller import server_of

    return server_of(settings).describe()


def _plugins(settings: Settings) -> str:
    routing.check_plugins(settings)
    plugins = roster(settings.setup())
    for each in plugins:
        if each.error:
            raise CheckError(f"{each.name}: {each.error}")
    if all(each.shadow for each in plugins):
        raise CheckError("none is live, so no study can be assessed")
    return ", ".join(f"{each.name} {each.version}{' (shadow)' * each.shadow}" for each in plugins)


def _analysis(settings: Settings) -> str:
    result, device = warm_up(settings.segmenter, settings.device, roster(settings.setup()))
    if not (analysis := result.analysis) or not analysis.study.measurements.lesion_count:
        raise CheckError(f"the synthetic chest came out wrong. {result.reason or 'No lesion was found.'}")
    for answer in (*analysis.answers, *analysis.shadow):
        if answer.error:
            raise CheckError(f"the plugin {answer.plugin} failed: {answer.error}")
    if doubts := analysis.study.coverage.warning or " ".join(analysis.study.masks.doubts):
        raise CheckError(f"the synthetic chest came out wrong. {doubts}")
    if faults := settings.priority.faults(analysis.answers):
        raise CheckError(faults[0])
    for name, key in settings.priority.subjects():
        finding = result.findings.get(name)
        if not finding or not (finding.abstains or key in finding.values()):
            raise CheckError(f"the priority rule looks at {name}.{key}, which no finding has")
    return f"the synthetic chest and its lesions were found, on {device}. {about.WEIGHTS_LICENCE}"
