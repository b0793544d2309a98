from hilum.node.broker import Broker
from hilum.node.spool import Spool
from tests.support.servers import Redis


def test_a_worker_asks_for_more_after_an_acknowledgement_that_redis_missed(tmp_path):
    spool = Spool(tmp_path)
    spool.create("on Redis")
    with Redis(tmp_path / "redis") as redis:
        broker = Broker(tmp_path, redis.url)
        broker.send(["job"])
        with broker.connect() as connection:
            channel = connection.default_channel
            channel.basic_qos(prefetch_count=1)
            message = channel.basic_get(spool.queue_name)
            assert not channel.qos.can_consume()
            redis.kill()
            message.ack()
            redis.start()
            assert channel.qos.can_consume()
