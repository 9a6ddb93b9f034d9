"""Writes made-up recordings in other tools' formats. In each, every step uses 4 MiB and gives it
back, and line 7 of train.py keeps 1 MiB.

usage: made_up.py KIND FILE [STEPS] | seeds FOLDER
"""

import gzip
import itertools
import json
import pickle
import sqlite3
import subprocess
import sys
import zipfile
from pathlib import Path

MIB = 1 << 20
BASE = 0x7F00_0000_0000
NATIVE = [{"filename": "??", "line": 0, "name": f"at::native::f{i}()"} for i in range(60)]


def frames(line, native=3):
    return [*NATIVE[:native], {"filename": "train.py", "line": line, "name": "<module>"}]


def segment(address, blocks):
    size = sum(block["size"] for block in blocks)
    return {"device": 0, "address": address, "total_size": size, "stream": 0, "blocks": blocks}


def snapshot(path, steps, scratch_blocks=1, native=3):
    """As PyTorch writes it: each entry has its own list, of frames that are shared."""
    stacks = {line: frames(line, native) for line in range(5, 8 + scratch_blocks)}
    history, clock = [], itertools.count(1_700_000_000_000_000, 50)

    def add(action, address, size, line):
        entry = {"action": action, "addr": address, "size": size, "stream": 0}
        history.append({**entry, "time_us": next(clock), "frames": list(stacks[line])})

    for step in range(steps):
        for block in range(scratch_blocks):
            add("alloc", BASE, 4 * MIB, 8 + block)
            add("free_requested", BASE, 4 * MIB, 6)
            add("free_completed", BASE, 4 * MIB, 6)
        add("alloc", BASE + (4 + step) * MIB, MIB, 7)
    kept = {"size": MIB, "requested_size": MIB, "state": "active_allocated", "frames": stacks[7]}
    blocks = [{"size": 4 * MIB, "state": "inactive"}, *(dict(kept) for _ in range(steps))]
    with open(path, "wb") as file:
        pickle.dump({"segments": [segment(BASE, blocks)], "device_traces": [history]}, file)


def large_snapshot(path, steps):
    snapshot(path, steps, scratch_blocks=300, native=60)


def snapshot_1_13(path, steps):
    """Only segments, whose blocks have no address and keep their frames in `history`."""
    history = [{"addr": BASE, "real_size": MIB - 100, "frames": frames(7, 0)}]
    blocks = [{"size": MIB, "state": "active_allocated", "history": history}] * steps
    blocks.append({"size": 4 * MIB, "state": "active_pending_free", "history": history})
    Path(path).write_bytes(pickle.dumps([segment(BASE, blocks)], protocol=2))


def profile_events(step, operators):
    start = 1_700_000_000_000_000 + step * 100_000

    def span(category, name, offset, duration, **args):
        times = {"ts": start + offset, "dur": duration}
        return {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": 9, **times, "args": args}

    def memory(offset, address, size, allocated):
        args = {"Total Reserved": 1 << 40, "Total Allocated": allocated, "Bytes": size}
        args |= {"Device Id": 0, "Device Type": 1, "Addr": address}
        return {"ph": "i", "name": "[memory]", "tid": 9, "ts": start + offset, "args": args}

    for index in range(operators):
        at = 10 + 10 * index
        yield memory(at + 1, BASE, 4 * MIB, (4 + step) * MIB)
        yield memory(at + 6, BASE, -4 * MIB, step * MIB)
        yield span("cpu_op", "aten::mm", at, 5)
        yield span("kernel", "gemm", at + 2, 3, device=0, stream=7, grid=[1, 1, 1])
    yield memory(90_001, BASE + (4 + step) * MIB, MIB, (1 + step) * MIB)
    yield span("python_function", "train.py(7): keep", 90_000, 10)
    yield span("user_annotation", f"ProfilerStep#{step}", 0, 99_000)


def profile(path, steps, operators=1):
    with open(path, "w") as file:
        file.write('{\n"deviceProperties": [{"id": 0, "name": "Made up"}],\n"traceEvents": [\n')
        for step in range(steps):
            events = map(json.dumps, profile_events(step, operators))
            file.write((",\n  " if step else "  ") + ",\n  ".join(events))
        file.write("\n]\n}\n")


def large_profile(path, steps):
    profile(path, steps, operators=1000)


def large_log(path, compiles):
    """MindSpore's, with a compile every 500 lines."""
    with open(path, "w") as file:
        for i in range(compiles):
            start = (
                f"[INFO] SESSION(7,python):2021-03-01-{i // 3600:02}:{i // 60 % 60:02}:{i % 60:02}"
                ".123.000 [mindspore/ccsrc/backend/session/gpu_session.cc:417] CompileGraphImpl] "
            )
            file.write(f"{start}CompileGraph graph_id: {i}\n")
            file.write(
                f"{start}Select kernel for Default/network/Conv2D-op{i}, format NCHW\n" * 499
            )


NSIGHT_TABLES = """
PRAGMA page_size = 512;
CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
CREATE TABLE CUDA_CALLCHAINS (id, symbol, module, stackDepth);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME
    (start, globalTid, correlationId, nameId, returnValue, callchainId);
CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS
    (start, globalPid, deviceId, address, bytes, memKind, memoryOperationType, correlationId);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL
    (start, end, deviceId, streamId, correlationId, globalPid, demangledName);
CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid);
INSERT INTO StringIds VALUES (1, 'cudaMalloc_v3020'), (2, 'cuMemAlloc_v2'),
    (3, '/usr/lib/libcuda.so.1'), (4, 'keep()'), (5, 'main'), (6, '/home/app'), (7, 'gemm'),
    (8, 'cudaGraphLaunch_v10000'), (9, 'cudaGraphInstantiate_v12000');
INSERT INTO CUDA_CALLCHAINS VALUES (1, 2, 3, 0), (1, 4, 6, 1), (1, 5, 6, 2);
"""


def nsight(path, steps):
    Path(path).unlink(missing_ok=True)
    database = sqlite3.connect(path)
    database.executescript(NSIGHT_TABLES)
    process, other = 9 << 24, 8 << 24

    def add(table, *row):
        database.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)

    calls, memory = "CUPTI_ACTIVITY_KIND_RUNTIME", "CUDA_GPU_MEMORY_USAGE_EVENTS"
    add(calls, -5, process + 9, 1, 9, 0, None)
    add(memory, 0, other, 0, BASE, 512, 2, 0, 0)
    for step in range(steps):
        at = step * 1_000_000
        add("NVTX_EVENTS", at, at + 900_000, 59, f"step {step}", process + 9)
        add(memory, at + 10, process, 0, BASE, 4 * MIB, 2, 0, 0)
        add("CUPTI_ACTIVITY_KIND_KERNEL", at + 20, at + 30, 0, 7, 0, process, 7)
        add("CUPTI_ACTIVITY_KIND_KERNEL", at + 25, at + 33, 0, 7, 0, other, 7)
        add("NVTX_EVENTS", at + 5, at + 900_005, 59, f"step {step}", other + 8)
        add(calls, at + 35, process + 9, 0, 8, 0, None)
        add(memory, at + 40, process, 0, BASE, 4 * MIB, 2, 1, 0)
        add(calls, at + 50, process + 9, 10 + step, 1, 0, 1)
        add(memory, at + 51, process, 0, BASE + (4 + step) * MIB, MIB, 2, 0, 10 + step)
    database.commit()


TEXTS = {
    "smi": [
        "timestamp, index, name, memory.used [MiB], memory.total [MiB]\n"
        + "".join(
            f"2026/01/03 15:{i:02}:53.507, 0, T4, {900 + 9 * i} MiB, 15360 MiB\n" for i in range(40)
        ),
        "Date;Time;Memory Used (GB);Memory Free\n04.03.2021;1:32:39 PM;1,5;[N/A]\n",
        "Jan 3 2026 10:00:00, 0, 4000, 16000\nJan 3 2026 10:00:00, 1, 300, 16000\n",
        "#Date Time gpu fb bar1\n#YYYYMMDD HH:MM:SS Idx MB MB\n 20260103 10:00:00 0 62 4\n",
        "Sat Jan  3 10:00:00 2026\n| Fan  Temp | Memory-Usage |\n|   0  Tesla T4   On |\n"
        "| N/A | 12MiB / 15360MiB |\n| Processes: |\n|  0  N/A  N/A  4  C  a  9MiB |\n",
        "# gpu pid type fb command\n 0 411 C 20 python\n 1 - - - -\n",
        "Timestamp : Sat Jan  3 10:00:00 2026\nGPU 00000000:01:00.0\n    FB Memory Usage\n"
        "  Total : 9 MiB\n  Used : 2 MiB\nProcesses\nProcess ID : 4\nUsed GPU Memory : 1 MiB\n",
        "a  Sat Jan  3 10:00:00 2026  550.1\n[0] T4 | 3'C, 9 % | 12 / 160 MB | u:p/4(9M)\n",
        'DCGM_FI_DEV_FB_FREE{gpu="0"} 5\nDCGM_FI_DEV_FB_USED{gpu="0",modelName="T4"} 7\n',
    ],
    "log": [
        'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    x = y\n'
        "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 8.00 GiB of "
        "which 1.00 GiB is free. Process 7 has 6.9 GiB memory in use. 7 GiB allowed; Of the "
        "allocated memory 4.00 GiB is allocated by PyTorch, and 2.00 GiB is reserved by PyTorch "
        "but unallocated.\n",
        "CUDA out of memory. Tried to allocate 2.00 MiB (GPU 0; 1.96 GiB total capacity; 135.84 "
        "MiB already allocated; 2.88 MiB free; 168.50 KiB cached)\n",
        "Out of memory error on GPU 0. Cannot allocate 5.0MB memory on GPU 0, 7.7GB memory has "
        "been allocated and available memory is only 1.7MB.\n",
        "Out of memory while trying to allocate 9 bytes.\nLimit: 8\nInUse: 7\nPeak buffers:\n"
        'Buffer 1:\nSize: 1.5GiB\nop_name="f" source_file="a.py" source_line=4\nShape: f32[2]\n'
        "OOM when allocating tensor with shape[2,3] and type float [Op:Mul]\n",
        "| PyTorch CUDA memory summary, device ID 0 |\n| CUDA OOMs: 1 |\n"
        "| Allocated memory | 1 MB | 4 MB |\n| GPU reserved memory | 8 MB | 8 MB |\n",
        "(9), (1.7 GiB KV cache is needed, which is larger than the available KV cache memory "
        "(1 GiB)\n(2/4 GiB) on startup is less than desired GPU memory utilization (0.9, 3 GiB)\n",
        "torch._dynamo hit config.recompile_limit (8)\nfunction: 'f' (a.py:3)\nlast reason: x\n",
        "Out of memory allocating 1,024 bytes (allocated so far: 2,048 bytes).\n",
        "[INFO] SESSION(7,python):2021-03-01-10:20:30.123.000 [a.cc:4] F] CompileGraph "
        "graph_id: 1\nDevice(id:0) memory isn't enough and alloc failed, alloc size: 64B.\n",
        "V0301 10:20:30.123456 7 torch/_dynamo/guards.py:1] [0/1] [__recompiles] Recompiling "
        "function f in a.py:3\n",
        "WARNING:2026-01-03 10:00:00,123:jax._src.dispatch:1: Finished XLA compilation of jit(f) "
        "in 0.1 sec\n",
    ],
}


def event_seeds(folder, traces):
    Path(folder).mkdir(exist_ok=True)
    for trace in Path(traces).iterdir():
        for number, data in sqlite3.connect(trace).execute("SELECT id, data FROM chunks"):
            plain = subprocess.check_output(["zstd", "-d"], input=data)
            Path(folder, f"{trace.name}-{number}").write_bytes(b"EVENTS" + plain)


def seeds(folder):
    places = {
        name: Path(folder, name) for name in ["packed", "snapshot", "profiler", "nsight", *TEXTS]
    }
    for place in places.values():
        place.mkdir(parents=True, exist_ok=True)
    snapshot(places["snapshot"] / "today", 8)
    snapshot_1_13(places["snapshot"] / "old", 2)
    failure = {"action": "oom", "size": 1 << 33, "device_free": 5, "frames": frames(9)}
    pages = [{"action": f"segment_{way}", "addr": BASE, "size": MIB} for way in ("map", "unmap")]
    pool = {"segments": [], "device_traces": [[], [*pages, failure]]}
    (places["snapshot"] / "failure").write_bytes(pickle.dumps(pool, protocol=5))
    profile(places["profiler"] / "today", 4)
    nsight(places["nsight"] / "today", 4)
    for name, texts in TEXTS.items():
        for index, text in enumerate(texts):
            (places[name] / str(index)).write_text(text)
    text = TEXTS["log"][1].encode()
    (places["log"] / "wide").write_text(TEXTS["log"][1], encoding="utf-16")
    (places["packed"] / "gzip").write_bytes(gzip.compress(text))
    with open(places["packed"] / "zstd", "wb") as file:
        subprocess.run(["zstd", "-c"], input=text, stdout=file, check=True)
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(places["packed"] / f"zip-{method}", "w", method) as archive:
            archive.writestr("folder/", "")
            archive.writestr("folder/log", text)


if sys.argv[1] == "seeds":
    seeds(sys.argv[2])
    event_seeds(Path(sys.argv[2], "events"), Path(sys.argv[2], "sound"))
else:
    globals()[sys.argv[1]](sys.argv[2], int(sys.argv[3]) if len(sys.argv) > 3 else 40)
