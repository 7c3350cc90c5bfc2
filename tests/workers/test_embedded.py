"""The SQLite broker."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from kombu import Connection


def test_each_message_goes_to_exactly_one_reader_by_statements_that_old_sqlite_has(tmp_path):
    statements = set()

    def connect():
        options = {"path": str(tmp_path / "broker.sqlite3")}
        return Connection("memory://", transport="kubefit.workers.embedded:Transport", transport_options=options)

    def read_all(_):
        with connect() as connection, connection.SimpleQueue("jobs", no_ack=True) as queue, suppress(queue.Empty):
            queue.qsize()
            queue.channel._database.set_trace_callback(statements.add)
            while True:
                received.append(queue.get_nowait().payload)

    received = []
    with connect() as connection, connection.SimpleQueue("jobs") as queue:
        for number in range(300):
            queue.put(number)
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(read_all, range(3)))
    assert sorted(received) == list(range(300))
    # Django runs on SQLite 3.31, and RETURNING came with 3.35.
    assert [statement for statement in statements if "RETURNING" in statement] == []
    assert any("DELETE" in statement for statement in statements)
