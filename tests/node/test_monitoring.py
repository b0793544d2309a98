"""Metrics, probes and the JSON log."""

import json
import logging
import os
import shutil
import subprocess
import threading
import time
from itertools import islice
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import event
from typer.testing import CliRunner

from hilum.cli import app
from hilum.node import health, logs, metrics_history
from hilum.node.demo import HOST, free_port
from hilum.node.loop import Loop
from hilum.node.metrics import NodeMetrics, ProcessMetrics
from hilum.node.service import StartError
from hilum.node.settings import Settings
from hilum.node.spool import Spool, worker_name
from hilum.node.tables import DeliveryRow
from hilum.web.monitor import monitoring_worker
from tests.node.ledgers import PRIVATE, add_job, add_result, add_series, data_folder
from tests.support.programs import BIN, until
from tests.support.scans import noise_images
from tests.support.servers import Node

PACS = "PACS@127.0.0.1:104"
TOKEN = "a-token-for-prometheus"
CLIENT = httpx.Client(trust_env=False)


@pytest.fixture
def site(tmp_path):
    ledger, spool = data_folder(tmp_path / "data")
    settings = Settings(data=tmp_path / "data", send_to=[PACS])
    return SimpleNamespace(
        ledger=ledger, spool=spool, settings=settings, start=lambda: NodeMetrics(settings, ledger, spool)
    )


def parsed(text):
    """Keyed by a sample's name and its labels' values, in the order of the labels' names."""
    assert PRIVATE not in text
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {(each.name, *dict(sorted(each.labels.items())).values()): each.value for each in samples}


def scrape(collector):
    return parsed(generate_latest(collector).decode())


def get(port, path, **headers):
    return CLIENT.get(f"http://{HOST}:{port}{path}", headers=headers)


def test_the_gauges_tell_what_waits_and_for_how_long(site):
    now = time.time()
    with site.ledger.write() as session:
        add_series(session, now - 20, "waiting")
        add_series(session, now, "failed")
        add_job(add_series(session, now - 9000, "queued"), now - 100)  # an old series, queued again
        add_job(add_series(session, now - 5000, "queued", pulled=True), now - 5000)
        add_job(add_series(session, now - 50, "queued"), now - 50, "running", started_at=now - 40)
        job = add_result(add_series(session, now - 604), now - 604, PACS)
        job.deliveries[0].state = "failed"
        job.deliveries.append(DeliveryRow(destination="mllp://ris:1", file="flag", state="held", due_at=0))
    with site.spool.enrol_worker("a worker"):
        found = scrape(site.start())

    states = {"queued": 2, "analysing": 1, "waiting": 1, "failed": 1, "analysed": 1, "declined": 0}
    assert {state: found["hilum_series", state] for state in states} == states
    ages = {"receiving": 0, "waiting": 20, "queued": 100, "analysing": 40}
    assert {state: found["hilum_oldest_series_age_seconds", state] for state in ages} == pytest.approx(
        ages, abs=9
    )
    assert [found["hilum_deliveries", PACS, state] for state in ("pending", "failed", "held")] == [2, 1, 0]
    assert found["hilum_deliveries", "mllp://ris:1", "held"] == 1
    assert found["hilum_oldest_delivery_age_seconds", PACS] == pytest.approx(600, abs=9)
    assert found["hilum_warm_workers",] == 1
    assert 0 < found["hilum_disk_free_bytes", "spool"] <= found["hilum_disk_size_bytes", "spool"]


def test_each_result_is_counted_once_across_scrapes_and_restarts(site):
    def history(metrics):
        return {key: value for key, value in scrape(metrics).items() if "disk" not in key[0]}

    metrics, at = site.start(), time.time() - 1000
    assert history(metrics)["hilum_results_total", "urgent"] == 0
    with site.ledger.write() as session:
        first = add_result(add_series(session, at), at, PACS, (at + 5, at + 5, None), "urgent")
    assert history(metrics)["hilum_turnaround_seconds_count", PACS] == 0  # the SR is still owed
    with site.ledger.write() as session:
        first = session.merge(first)
        first.deliveries[2].state, first.deliveries[2].delivered_at = "delivered", at + 7
        add_result(first.series, at + 500, PACS, [at + 505] * 3, predecessor=first)  # after a review

    found = history(metrics)
    assert [found["hilum_results_total", each] for each in ("urgent", "high", "routine")] == [1, 1, 0]
    assert found["hilum_delivered_total", PACS] == 6
    assert [found["hilum_turnaround_seconds_bucket", PACS, le] for le in ("5.0", "7.5", "+Inf")] == [0, 1, 1]
    assert [found["hilum_stage_seconds_sum", each] for each in ("queue", "segment")] == pytest.approx([2, 3])
    assert history(metrics) == history(site.start()) == found
    (site.settings.data / metrics_history.FILE_NAME).write_text('{"stages": {"queue": {"counts": [1]}}}')
    assert history(site.start()) == found


def test_a_long_ledger_is_read_over_several_scrapes_and_no_partial_total_is_shown(site, monkeypatch):
    monkeypatch.setattr(metrics_history, "BATCH", 2)
    monkeypatch.setattr(metrics_history, "SECONDS_PER_SCRAPE", 0)
    with site.ledger.write() as session:
        for _ in range(5):
            add_result(add_series(session, 100), 100, PACS)
    scrapes = [scrape(site.start()) for _ in range(3)]
    assert [each.get(("hilum_results_total", "high")) for each in scrapes] == [None, None, 5]
    assert [each["hilum_metrics_complete", "history"] for each in scrapes] == [0, 0, 1]


def test_counting_goes_on_after_the_clock_is_set_back(site):
    ahead = metrics_history.Totals(last_result=(time.time() + 86400, 7))
    (site.settings.data / metrics_history.FILE_NAME).write_text(ahead.model_dump_json())
    metrics = site.start()
    scrape(metrics)
    with site.ledger.write() as session:
        add_result(add_series(session, 100), time.time() - 4, PACS)
    assert scrape(metrics)["hilum_results_total", "high"] == 1


def test_a_scrape_reads_no_table_from_end_to_end(site):
    queries = []

    @event.listens_for(site.ledger.engine, "before_cursor_execute")
    def note(_connection, cursor, statement, parameters, *_):
        if statement.startswith("SELECT"):
            queries.extend(row[3] for row in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters))

    scrape(site.start())
    assert [each for each in queries if "SCAN" in each] == [
        "SCAN series USING COVERING INDEX ix_series_state"
    ]


def test_a_broken_spool_leaves_the_other_metrics(site):
    shutil.rmtree(site.spool.workers)
    found = scrape(site.start())
    assert [found["hilum_metrics_complete", part] for part in ("spool", "ledger")] == [0, 1]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_liveness_notices_a_stuck_or_dead_loop_but_not_an_idle_or_failing_one():
    def die():
        raise SystemExit

    free = threading.Event()
    loops = [
        Loop("sleeper", lambda: 3600, patience=0),
        Loop("bungler", lambda: 1 / 0),
        Loop("dawdler", lambda: free.wait() and 3600, patience=0),
        Loop("quitter", die),
    ]
    for loop in loops:
        loop.start()
    try:
        until(
            lambda: (
                loops[1].errors and health.liveness() == ["The dawdler is stuck.", "The quitter has ended."]
            )
        )
        assert scrape(ProcessMetrics([]))["hilum_loop_errors_total", "bungler"] >= 1
    finally:
        free.set()
        for loop in loops:
            loop.stop()
    assert health.liveness() == []


def test_a_node_without_room_is_not_ready_and_still_alive(site):
    assert health.node_readiness(site.spool) == []
    assert health.node_readiness(Spool(site.settings.data, min_free_gb=1e9))
    assert health.liveness() == []


def test_a_worker_is_ready_only_while_its_own_process_is_warm(site):
    port, supervisor = free_port(), SimpleNamespace(process=SimpleNamespace(pid=os.getpid()))
    settings = Settings(data=site.settings.data, monitor_port=port)

    def probe(*options):
        return CliRunner().invoke(app, ["probe", "--port", str(port), *options]).exit_code

    with (
        monitoring_worker(settings, supervisor),
        site.spool.enrol_worker(f"{worker_name(os.getpid())}0 on cpu"),
    ):
        assert (probe(), probe("--live")) == (1, 0)
        with site.spool.enrol_worker(f"{worker_name(os.getpid())} on cpu"):
            assert probe() == 0
        assert parsed(get(port, "/metrics").text)["hilum_worker_process_resident_memory_bytes", "1"] > 0
        with pytest.raises(StartError, match="--monitor-port"), monitoring_worker(settings, supervisor):
            pass
    assert probe("--live") == 1


def test_a_json_line_has_the_series_and_not_the_message_of_an_exception():
    try:
        raise ValueError(PRIVATE.lower())
    except ValueError as error:
        cause = ValueError, error, error.__traceback__
    record = logging.LogRecord("hilum.worker", logging.ERROR, "", 0, "Series %d: %s", (12, "a\nb"), cause)
    text = logs._JsonFormatter().format(record)
    line = json.loads(text)
    assert (line["series"], line["level"], line["message"]) == (12, "error", "Series 12: a\nb")
    assert line["exception"].endswith("ValueError")
    assert "\n" not in text
    assert PRIVATE.lower() not in text


def test_a_node_and_a_worker_answer_probes_and_log_json(tmp_path):
    port, workers_port = free_port(), free_port()
    settings = {"workers": 0, "web_port": 0, "quiet_seconds": 0.1, "log_format": "json"}
    node = Node(tmp_path, monitor_port=port, metrics_token=TOKEN, **settings)
    command = [BIN / "hilum", "worker", "--segmenter", "absent", "--device", "cpu"]
    command += ["--monitor-port", str(workers_port)]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as worker:
        try:
            with node:
                node.until(lambda: "/readyz" in node.log)
                node.send(noise_images((2, 6, 8), PatientID=PRIVATE))
                node.until(lambda: "Series 1: declined" in node.log)
                node.settled()
                paths = {"/healthz": 200, "/readyz": 200, "/metrics": 401, "/": 404, "/api/session": 404}
                assert {path: get(port, path).status_code for path in paths} == paths
                assert get(port, "/metrics", Authorization="Bearer wrong").status_code == 401
                found = parsed(get(port, "/metrics", Authorization=f"Bearer {TOKEN}").text)
            refusal = next(
                line for line in map(json.loads, islice(worker.stderr, 3)) if line["level"] == "error"
            )
            assert [get(workers_port, path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        finally:
            worker.kill()
    assert found["hilum_series", "declined"] == 1
    assert found["process_open_fds",] > 0
    assert {json.loads(line).get("series") for line in node.log.splitlines()} == {None, 1}
    assert refusal["message"].startswith("The worker cannot start")
    assert refusal["pid"] != worker.pid
