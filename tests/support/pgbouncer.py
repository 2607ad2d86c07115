"""A real PgBouncer in transaction mode, which changes the server session at every turn."""

import subprocess
from contextlib import contextmanager

from tests.support.servers import free_port, listening, program, wait_for

CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server_port} user=tide
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
"""


@contextmanager
def pooled(postgres, url):
    """The address of the same database through the pooler."""
    port = free_port()
    file = postgres.folder / f"pgbouncer-{port}.ini"
    file.write_text(CONFIGURATION.format(server_port=postgres.port, port=port))
    file.chmod(0o644)
    command = [program("pgbouncer", "/usr/sbin"), "--quiet", file]
    with subprocess.Popen(command, user=postgres.user) as process:
        try:
            wait_for(lambda: listening(port), "PgBouncer")
            yield url.replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()
