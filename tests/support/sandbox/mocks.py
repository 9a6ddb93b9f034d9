"""Servers of every kind on this machine, which note what reaches them."""

import contextlib
import hashlib
import http.server
import os
import socket
import socketserver
import ssl
import subprocess
import threading

COMMIT = "c" * 40
FILES = {"weights.bin": bytes(range(256)) * 4096, "config.json": b"{}", "empty.py": b""}
heard = []


def tag_of(name):
    data = FILES[name]
    if name.endswith(".bin"):
        return hashlib.sha256(data).hexdigest()
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


class Web(http.server.BaseHTTPRequestHandler):
    """Serves FILES as the Hub does."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        name = self.path.rpartition("/")[2]
        data = FILES.get(name, b"")
        self.send_response(200 if name in FILES else 404)
        if name in FILES:
            self.send_header("ETag", f'"{tag_of(name)}"')
            self.send_header("X-Repo-Commit", COMMIT)
        if "chunked" in self.path:
            self.send_header("Transfer-Encoding", "chunked")
            data = b"".join(b"%x\r\n%s\r\n" % (len(d), d) for d in (data[:99], data[99:], b""))
        else:
            self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def do_PUT(self):
        heard.append(self.command)
        self.send_error(400)

    do_HEAD = do_GET
    do_POST = do_DELETE = do_PUT

    def log_message(self, *_):
        pass


class Tunnel(socketserver.StreamRequestHandler):
    """A company's proxy."""

    def handle(self):
        port = int(self.rfile.readline().split()[1].rpartition(b":")[2])
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(("127.0.0.1", port)) as server:
            threading.Thread(target=copy, args=(self.request, server), daemon=True).start()
            copy(server, self.request)


def copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)


class Listener(socketserver.BaseRequestHandler):
    def handle(self):
        heard.append(self.server.name)


def serve(server, name=""):
    server.name, server.daemon_threads = name, True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_address


def secure_server():
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out certificate"
    names = ["-addext", "subjectAltName=DNS:localhost"]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate", "key")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Web)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server


def start():
    """Gives their addresses, as variables for the job."""
    here = ("127.0.0.1", 0)
    abstract = f"mock-{os.getpid()}"
    serve(socketserver.UnixStreamServer("stream", Listener), "unix")
    serve(socketserver.UnixStreamServer("\0" + abstract, Listener), "abstract")
    serve(socketserver.UnixDatagramServer("datagram", Listener), "unix datagram")
    return {
        "HTTP": f"http://127.0.0.1:{serve(http.server.ThreadingHTTPServer(here, Web))[1]}",
        "HTTPS": f"https://localhost:{serve(secure_server())[1]}",
        "TUNNEL": str(serve(socketserver.ThreadingTCPServer(here, Tunnel))[1]),
        "TCP": str(serve(socketserver.TCPServer(here, Listener), "tcp")[1]),
        "UDP": str(serve(socketserver.UDPServer(here, Listener), "udp")[1]),
        "ABSTRACT": abstract,
        "SSL_CERT_FILE": os.path.abspath("certificate"),
    }
