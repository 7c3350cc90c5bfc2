"""Throwaway PgBouncer and nginx servers on free loopback ports."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.backends import free_port, unprivileged, until_listening
from tests.support.needs import need


@contextmanager
def _server(program, arguments, port, config):
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin")
    need(path, program)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config").write_text(config)
        Path(folder, "users").write_text('"kubefit" ""\n')
        with subprocess.Popen([path, *arguments], cwd=folder, **unprivileged(folder)) as process:
            try:
                until_listening(port)
                yield
            finally:
                process.terminate()


@contextmanager
def pgbouncer(postgres, pool_size):
    """In transaction mode, which keeps nothing of a session. It gives its port."""
    port = free_port()
    config = f"""
[databases]
* = host=127.0.0.1 port={postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
default_pool_size = {pool_size}
"""
    with _server("pgbouncer", ["--quiet", "config"], port, config):
        yield port


def nginx(port, location, upstream):
    """An ingress that sends one path to the service. If `upstream` ends in a slash, nginx strips that path."""
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = f"""
        daemon off; pid pid; events {{}}
        http {{
            access_log off; {folders}
            server {{
                listen 127.0.0.1:{port};
                location {location} {{
                    proxy_pass {upstream};
                    proxy_set_header Host $http_host;
                    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
                }}
            }}
        }}
    """
    return _server("nginx", ["-p", ".", "-c", "config", "-e", "stderr"], port, config)
