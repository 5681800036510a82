"""A reverse proxy on loopback that serves a site under a prefix, as nginx's `proxy_pass` does."""

import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer


@contextmanager
def proxying(port, prefix, own_port=0, rewrites_host=False):
    """Yields its own port. It takes the prefix off each path."""

    class Handler(StreamRequestHandler):
        def handle(self):
            lines = list(iter(lambda: self.rfile.readline().rstrip(), b""))
            if not lines:
                return
            method, path, version = lines[0].split()
            if not path.startswith(f"{prefix}/".encode()):
                self.wfile.write(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n")
                return
            headers = lines[1:]
            if rewrites_host:
                headers = [line for line in headers if not line.startswith(b"Host:")]
                headers.append(b"Host: 127.0.0.1:%d" % port)
            if b"Connection: Upgrade" not in headers:  # Only a first request gets its path mended.
                headers = [line for line in headers if not line.startswith(b"Connection:")]
                headers.append(b"Connection: close")
            request = b" ".join([method, path[len(prefix) :], version])
            with socket.create_connection(("127.0.0.1", port)) as site:
                site.sendall(b"\r\n".join([request, *headers, b"", b""]))
                threading.Thread(target=_pump, args=(self.rfile.read1, site), daemon=True).start()
                _pump(site.recv, self.connection)

    with ThreadingTCPServer(("127.0.0.1", own_port), Handler) as proxy:
        proxy.daemon_threads = True
        proxy.socket.listen(128)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy.server_address[1]
        finally:
            proxy.shutdown()


def _pump(read, target):
    with suppress(OSError, ValueError):
        while chunk := read(1 << 16):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
