"""Runs a PyTorch scenario in a fork of a Python that has imported it, since that takes seconds.

usage: warm_torch.py --serve          under simgpu; it ends when its standard input does
       warm_torch.py SCRIPT [WORD]... runs the script there, or else in a Python of its own

WARM_TORCH is the path of their socket.
"""

import json
import os
import socket
import sys

# PyTorch reads these as it is imported.
COLD_PREFIXES = ("PYTORCH_", "TORCH_", "CUDA_VISIBLE")
MESSAGE_BYTES = 1 << 17


def ask(server):
    if not any(name.startswith(COLD_PREFIXES) for name in os.environ):
        request = json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)]).encode()
        if server.connect_ex(os.environ.get("WARM_TORCH", "")) == 0:
            socket.send_fds(server, [request], [0, 1, 2])
            status = int(server.recv(16))
            sys.exit(status if status >= 0 else 128 - status)
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])


def become_job(request, descriptors):
    sys.argv, folder, variables = json.loads(request)
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.path[0] = os.path.dirname(sys.argv[0])
    if "VRAMTRACE_LIST" in variables:
        import ctypes

        ctypes.PyDLL(variables["CUDA_INJECTION64_PATH"]).vramtrace_load_helper()
    main = sys.modules["__main__"] = type(sys)("__main__")
    main.__file__ = sys.argv[0]
    with open(main.__file__, "rb") as file:
        code = compile(file.read(), main.__file__, "exec")
    exec(code, main.__dict__)


def serve(server):
    import select

    server.bind(os.environ["WARM_TORCH"])
    server.listen()
    import torch._dynamo  # noqa: F401

    while server in select.select([server, 0], [], [])[0]:
        client = server.accept()[0]
        request, descriptors, _, _ = socket.recv_fds(client, MESSAGE_BYTES, 3)
        if not os.fork():
            server.close()
            if not os.fork():
                client.close()
                return become_job(request, descriptors)
            client.send(b"%d" % os.waitstatus_to_exitcode(os.wait()[1]))
            os._exit(0)
        for descriptor in [client.detach(), *descriptors]:
            os.close(descriptor)


if __name__ == "server":
    serve(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
elif sys.argv[1:] != ["--serve"]:
    ask(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
else:
    # Under this name our frames count as Python's own. The one that stays ours has nothing left to
    # run, as the tracer would find of a script's caller.
    with open(__file__) as own:
        again = compile(own.read(), "<frozen warm_torch>", "exec")
    exec(again, {"__name__": "server"})
