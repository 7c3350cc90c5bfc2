"""Servers on loopback that stand between a sync and the real API server: proxies, and one that injects failures."""

import base64
import http.client
import json
import select
import socket
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler
from urllib.parse import parse_qsl


@contextmanager
def serving(handler, tls=None, **attributes):
    """A server whose `seen` lists what its handler has noted."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(attributes, seen=[], handle_error=lambda *_: None)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _tunnel(client, port):
    """Whatever the client asked for, it is joined to this port of ours."""
    with socket.create_connection(("127.0.0.1", port)) as upstream, suppress(OSError):
        while ready := select.select([client, upstream], [], [], 10)[0]:
            if not (data := ready[0].recv(1 << 16)):
                return
            (upstream if ready[0] is client else client).sendall(data)


class Quiet(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body, **headers):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


class EmptyCluster(Quiet):
    """Notes each request's Authorization header, and has no objects."""

    def do_GET(self):
        self.server.seen.append(self.headers.get("Authorization"))
        self.answer(200, {"metadata": {}, "items": []})


class HttpProxy(Quiet):
    def do_CONNECT(self):
        login = base64.b64decode(self.headers.get("Proxy-Authorization", "").removeprefix("Basic ")).decode()
        self.server.seen.append((self.path.rpartition(":")[0], login))
        self.send_response(200)
        self.end_headers()
        _tunnel(self.connection, self.server.target)


class SocksProxy(StreamRequestHandler):
    """SOCKS 5 with a password, for a client that leaves it to resolve the name."""

    def handle(self):
        def counted():
            return self.rfile.read(self.rfile.read(1)[0])

        self.rfile.read(1), counted()
        self.wfile.write(b"\x05\x02")
        _, user, password = self.rfile.read(1), counted(), counted()
        self.wfile.write(b"\x01\x00")
        _, host, _ = self.rfile.read(4), counted(), self.rfile.read(2)
        self.server.seen.append((host.decode(), f"{user.decode()}:{password.decode()}"))
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        _tunnel(self.connection, self.server.target)


class Front(Quiet):
    """Passes requests on to `server.plane` as its administrator, unless `server.fault(path)` gives a status."""

    def do_GET(self):
        self.server.seen.append(self.path)
        if status := self.server.fault(self.path):
            return self.answer(status, {"kind": "Status", "message": "injected"}, **{"Retry-After": "0"})
        plane = self.server.plane
        upstream = http.client.HTTPSConnection(
            "127.0.0.1", plane.port, context=ssl.create_default_context(cafile=plane.ca_file)
        )
        upstream.request("GET", self.path, headers={"Authorization": f"Bearer {plane.token}"})
        with upstream.getresponse() as response:
            self.send_response(response.status)
            self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            while data := response.read1():
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
            self.wfile.write(b"0\r\n\r\n")
        return upstream.close()

    protocol_version = "HTTP/1.1"

    def end_headers(self):
        self.send_header("Connection", "close")
        super().end_headers()


class OpenIdProvider(Quiet):
    """Honours each refresh token once, and answers with `server.id_token`."""

    def do_GET(self):
        self.answer(200, {"token_endpoint": f"http://127.0.0.1:{self.server.server_port}/token"})

    def do_POST(self):
        used = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))["refresh_token"]
        if used in self.server.seen:
            return self.answer(400, {"error": "invalid_grant"})
        self.server.seen.append(used)
        return self.answer(200, {"access_token": "a", "id_token": self.server.id_token, "refresh_token": f"{used}+"})
