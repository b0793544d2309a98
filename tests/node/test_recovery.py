"""Processes die and servers go away. Nothing is lost, and nothing arrives twice."""

import base64
import json
import subprocess
import threading
from contextlib import contextmanager

import psutil
import pytest

from hilum.node import durable
from hilum.node.jobs import MAX_ATTEMPTS
from hilum.node.spool import digest_of
from tests.support.programs import BIN, call, until
from tests.support.scans import chest_images
from tests.support.servers import Node, Pacs, Redis, one_whole_result, store_all

pytestmark = pytest.mark.usefixtures("by_rule")


@contextmanager
def extra_worker(node, *options):
    process = subprocess.Popen([BIN / "hilum", "worker", "--data", node.data, *options])
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def claimed(node):
    return durable.visible(node.spool.claims)


def test_the_node_is_killed_while_it_receives_analyses_and_delivers(tmp_path):
    images = chest_images()
    with Pacs() as pacs, Node(tmp_path, send_to=[pacs.address]) as node:
        with node.association(images) as association:
            store_all(association, images[:40])
            node.kill()
        torn = node.spool.incoming / f"1-0.{digest_of(b'the whole of an image')}"
        torn.write_bytes(b"the whole of")
        node.start()
        node.send(images[40:])  # what was acknowledged is not sent again

        node.until(lambda: claimed(node))
        (worker,) = node.workers
        node.kill()
        until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)

        def die_at_the_seg(dataset):
            if dataset.Modality != "SEG":
                return 0
            node.kill()
            killed.set()
            return 0xA700

        killed, pacs.answer = threading.Event(), die_at_the_seg
        node.start()
        assert killed.wait(180)
        pacs.answer = lambda dataset: 0
        node.start()
        one_whole_result(node, pacs, images)
        assert not torn.exists()


@pytest.mark.parametrize("queue", ["embedded", "redis"])
def test_a_worker_is_killed_in_mid_study(tmp_path, pacs, queue):
    images = chest_images()
    with Redis(tmp_path / "redis") as redis:
        options = ["--broker", redis.url] if queue == "redis" else []
        with Node(tmp_path, *options, send_to=[pacs.address]) as node:
            node.send(images)
            node.until(lambda: claimed(node))
            node.workers[0].kill()
            one_whole_result(node, pacs, images)
            assert node.series()[0]["attempts"] == 2


def test_redis_is_flushed_and_restarted_and_never_sees_a_patient(tmp_path, pacs):
    first, second = chest_images(PatientID="P-4711"), chest_images()
    with (
        Redis(tmp_path / "redis") as redis,
        Node(tmp_path, broker=redis.url, workers=0, send_to=[pacs.address]) as node,
    ):
        node.send(first)
        (message,) = node.until(lambda: redis.client.lrange(node.spool.queue_name, 0, -1))
        body = base64.b64decode(json.loads(message)["body"])
        (job,) = json.loads(body)[0]
        assert node.spool.order(job).exists()
        for secret in (first[0].PatientID, first[0].StudyInstanceUID, first[0].SeriesInstanceUID):
            assert secret.encode() not in message + body
        redis.client.flushall()
        with extra_worker(node, "--broker", redis.url):
            one_whole_result(node, pacs, first)
            redis.kill()
            node.send(second)
            node.until(lambda: "The broker cannot be reached" in node.log)
            redis.start()
            one_whole_result(node, pacs, second)


def test_results_wait_for_a_pacs_that_is_away_or_refuses(tmp_path):
    images, pacs, offered = chest_images(), Pacs(), []
    with Node(tmp_path, send_to=[pacs.address]) as node:
        node.send(images)
        node.until(lambda: "Results wait for PACS" in node.log)
        assert "key.dcm is not at PACS" in call("hilum", "status", "--data", node.data).stdout

        def refuse_the_seg_once(dataset):
            offered.append((dataset.Modality, dataset.SOPInstanceUID))
            return 0xC000 if dataset.Modality == "SEG" and len(offered) < 3 else 0

        pacs.answer = refuse_the_seg_once
        with pacs:
            one_whole_result(node, pacs, images)
        assert [modality for modality, _ in offered] == ["OT", "SEG", "SR", "SEG"]
        assert offered[1] == offered[3]

        owed = chest_images()
        node.send(owed)
        node.until(lambda: node.state(owed) == "delivering")
        node.process.terminate()
        assert node.process.wait() == 0
        with Pacs() as corrected:
            node.configure(send_to=[corrected.address], workers=0)
            node.start()
            one_whole_result(node, corrected, owed)
            assert corrected.results(images) == []


def test_a_series_that_keeps_breaking_its_worker_is_set_aside_until_retried(tmp_path, pacs):
    images = chest_images()
    with Node(tmp_path, workers=0, send_to=[pacs.address]) as node:
        node.send(images)
        (order,) = node.until(lambda: list(node.spool.jobs.glob("*.json")))
        for attempt in range(1, MAX_ATTEMPTS + 1):
            (node.spool.claims / order.stem).touch()  # all that a dead worker leaves behind
            node.until(lambda attempt=attempt: node.series()[0]["attempts"] == attempt and not claimed(node))
        (series,) = node.settled()
        assert (series["state"], series["priority"]) == ("failed", "not_assessed")
        assert "worker died" in series["reason"]
        assert "1 series to analyse" in call("hilum", "retry", "--data", node.data).stdout
        with extra_worker(node):
            one_whole_result(node, pacs, images)


MENDABLE = """
import os
from hilum import Finding, plugin

@plugin(name="mendable", version="1")
def mendable(study):
    return Finding("Share", 1 if MENDED else os._exit(1))
"""


def test_a_plugin_file_that_kills_its_process_can_be_mended_and_retried(tmp_path, pacs):
    file, images = tmp_path / "hilum-data/plugins/mendable.py", chest_images(())
    file.parent.mkdir(parents=True)
    file.write_text(MENDABLE.replace("MENDED", "False"))
    with Node(tmp_path, send_to=[pacs.address]) as node:
        node.send(images)
        one_whole_result(node, pacs, images)
        (series,) = node.series()
        assert (series["priority"], series["attempts"]) == ("not_assessed", 1)
        assert series["reason"] == "The plugin mendable failed: its process ended with status 1"
        file.write_text(MENDABLE.replace("MENDED", "True"))
        call("hilum", "retry", "--data", node.data)
        assert node.settled()[0]["priority"] == "routine"
        assert len(pacs.results(images, "SR")) == 2
