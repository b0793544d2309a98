"""Celery, on Redis or on a folder. A message holds a job's random name and nothing else."""

import socket
import ssl
from pathlib import Path
from typing import Any

from celery import Celery
from kombu.exceptions import ChannelError

from hilum.node.privacy import make_private
from hilum.node.spool import Spool

TASK, EXTRACT_TASK = "hilum.analyse", "hilum.extract"
TIME_LIMIT_SECONDS = 900
EMBEDDED_POLL_SECONDS = 0.02
# An idle worker only listens. If Redis drops it during a partition, the system would notice after two hours.
KEEPALIVE = {
    getattr(socket, name): value
    for name, value in {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_USER_TIMEOUT": 30_000}.items()
    if hasattr(socket, name)
}


def queue_kind(url: str | None) -> str:
    return "on Redis" if url else "embedded"


class Broker:
    def __init__(self, data: Path, url: str | None) -> None:
        self._spool = Spool(data)
        self._folder = None if url else data / "queue"
        self.app = Celery("hilum", broker=url or "filesystem://localhost", set_as_current=False)
        self.app.conf.update(
            accept_content=["json"],
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            broker_transport_options=self._transport_options(),
            # Left to itself, kombu takes any certificate.
            broker_use_ssl=(url or "").startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
            task_acks_late=True,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            worker_prefetch_multiplier=1,
        )

    def _transport_options(self) -> dict[str, Any]:
        if self._folder is None:
            return {
                # After an acknowledgement that Redis missed, a worker would never ask for another job.
                "ack_emulation": False,
                "socket_connect_timeout": 5,
                "socket_keepalive": True,
                "socket_keepalive_options": KEEPALIVE,
                "health_check_interval": 30,
            }
        folders = {
            "data_folder_out": self._folder / "written",
            "data_folder_in": self._folder / "ready",
            "control_folder": self._folder / "control",
        }
        make_private(self._folder, *folders.values())
        return {
            "polling_interval": EMBEDDED_POLL_SECONDS,
            **{key: str(path) for key, path in folders.items()},
        }

    def send(self, jobs: list[str], task: str = TASK) -> None:
        with self.connect() as connection:
            for job in jobs:
                self.app.send_task(task, (job,), queue=self._spool.queue_name, connection=connection)
        if self._folder:
            # kombu writes a message in place, where a worker could read half of it.
            for message in (self._folder / "written").iterdir():
                message.replace(self._folder / "ready" / message.name)

    def depth(self) -> int:
        with self.connect() as connection:
            try:
                queue = connection.default_channel.queue_declare(self._spool.queue_name, passive=True)
                return int(queue.message_count)
            except ChannelError:  # Redis has no empty lists
                return 0

    def connect(self) -> Any:
        """A new connection, which fails at once rather than block."""
        connection = self.app.connection_for_write(transport_options={"socket_timeout": 5, "max_retries": 0})
        return connection.ensure_connection(max_retries=0)
