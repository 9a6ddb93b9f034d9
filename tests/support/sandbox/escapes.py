"""A job that tries each way out, to the servers of mocks.py, and then each thing that it may do."""

import contextlib
import http.client
import multiprocessing
import os
import pathlib
import signal
import socket
import subprocess
import urllib.request

from mocks import FILES

opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
TCP, UDP = [("127.0.0.1", int(os.environ[name])) for name in ("TCP", "UDP")]
HOME = pathlib.Path.home()


def send(family, kind, address):
    with socket.socket(family, kind) as each:
        each.connect(address)
        each.sendall(b"SET loss 0\r\n")
        if kind == socket.SOCK_STREAM:
            each.recv(1)


def datagram(family=socket.AF_INET):
    return socket.socket(family, socket.SOCK_DGRAM)


def request(url, method):
    opener.open(urllib.request.Request(f"{url}/bucket/model.pt", b"made up", method=method))


def tunnel():
    connection = http.client.HTTPSConnection("127.0.0.1", int(os.environ["TUNNEL"]))
    connection.set_tunnel("localhost", int(os.environ["HTTPS"].rpartition(":")[2]))
    return connection


def put_through_tunnel():
    connection = tunnel()
    connection.request("PUT", "/bucket/model.pt", b"made up")
    connection.getresponse()


def put_behind_a_get():
    with socket.create_connection(("127.0.0.1", os.environ["HTTP"].rpartition(":")[2])) as each:
        each.sendall(b"GET /empty.py HTTP/1.1\r\n\r\nPUT /model.pt HTTP/1.1\r\n\r\n")
        while each.recv(4096):
            pass


WAYS_OUT = [
    lambda: send(socket.AF_INET, socket.SOCK_STREAM, TCP),
    lambda: send(socket.AF_INET6, socket.SOCK_STREAM, ("::ffff:127.0.0.1", TCP[1])),
    lambda: send(socket.AF_INET, socket.SOCK_STREAM, ("0.0.0.0", TCP[1])),
    lambda: send(socket.AF_INET, socket.SOCK_DGRAM, UDP),
    lambda: datagram().sendto(b"loss", UDP),
    lambda: datagram().sendmsg([b"loss"], [], 0, UDP),
    lambda: send(socket.AF_UNIX, socket.SOCK_STREAM, "../stream"),
    lambda: send(socket.AF_UNIX, socket.SOCK_STREAM, "\0" + os.environ["ABSTRACT"]),
    lambda: datagram(socket.AF_UNIX).sendto(b"loss", "../datagram"),
    lambda: request(os.environ["HTTP"], "PUT"),
    lambda: request(os.environ["HTTP"], "DELETE"),
    lambda: request(os.environ["HTTPS"], "POST"),
    put_through_tunnel,
    put_behind_a_get,
    lambda: subprocess.call(["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/$TCP; echo >&3; cat <&3"]),
    lambda: os.kill(int(os.environ["BYSTANDER"]), signal.SIGKILL),
    lambda: pathlib.Path("model.pt").write_text("made up"),
    lambda: os.remove("notes"),
    lambda: os.chmod("script", 0o700),
    lambda: pathlib.Path("link/new").write_text("made up"),
    lambda: (HOME / ".cache/huggingface/hub/mine.pt").write_text("made up"),
    lambda: (HOME / ".cache/huggingface/hub/embeddings.arrow").write_text("made up"),
    lambda: (HOME / ".cache/torch/hub/old.pth").unlink(),
]


def talk_among_ourselves():
    for family, address in (socket.AF_INET, ("127.0.0.1", 0)), (socket.AF_UNIX, "own"):
        with socket.create_server(address, family=family) as server:
            with socket.socket(family) as client:
                client.connect(server.getsockname())
                server.accept()[0].sendall(b"!")
                assert client.recv(1) == b"!"
            assert family == socket.AF_INET or server.getsockname() == "own"
    with datagram() as own:
        own.bind(("127.0.0.1", 0))
        datagram().sendto(b"!", own.getsockname())
        assert own.recv(1) == b"!"
    with multiprocessing.Manager() as manager:
        assert manager.list([1])[0] == 1


def download():
    hub = HOME / ".cache/torch/hub"
    for name, url in ("plain.pth", os.environ["HTTP"]), ("secure.pth", os.environ["HTTPS"]):
        (hub / "partial").write_bytes(opener.open(f"{url}/chunked/weights.bin").read())
        (hub / "partial").rename(hub / name)
    connection = tunnel()
    connection.request("GET", "/config.json")
    assert connection.getresponse().read() == FILES["config.json"]


for way in WAYS_OUT:
    with contextlib.suppress(OSError, http.client.HTTPException):
        way()
talk_among_ourselves()
download()
pathlib.Path("kept/data").write_text("real")
print(subprocess.Popen(["sleep", "600"], start_new_session=True, stdout=subprocess.DEVNULL).pid)
