"""A receiver of callbacks on loopback."""

import queue
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def receiver():
    """`calls` gets each POST's path, headers and body. `statuses` are answered in turn, and None answers nothing."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status = server.statuses.pop(0) if server.statuses else 204
            server.calls.put((self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))))
            if status is None:
                over.wait()
                return
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    over = threading.Event()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses, server.host = queue.Queue(), [], f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}/hook?key=1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            over.set()
            server.shutdown()
