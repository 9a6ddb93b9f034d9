"""A real Prometheus, with the rule that is shipped, watches a leaking job and a healthy one. Then
it answers each query of the dashboard. usage: alerts.py SOURCE BUILD
"""

import json
import re
import socket
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path

SOURCE, BUILD = map(Path, sys.argv[1:])
started = []


def start(*command, **options):
    started.append(subprocess.Popen(list(map(str, command)), text=True, **options))
    return started[-1]


def job(name, leak):
    settings = f"CUDA_INJECTION64_PATH={BUILD}/libtracer.so", f"VRAMTRACE_OUTPUT=traces/{name}.db"
    return start(BUILD / "simgpu", "--", "env", *settings, BUILD / "scenarios/paced", leak, 4)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def ask(query):
    url = f"http://{prometheus}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
        return json.load(answer)["data"]["result"]


try:
    Path("traces").mkdir()
    metrics = BUILD / "analyzer", "metrics", "--listen", 0, "--interval", "1s", "traces"
    exporter = re.search(
        r"127\.0\.0\.1:\d+", start(*metrics, stderr=subprocess.PIPE).stderr.readline()
    )[0]
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(SOURCE / "monitoring/alerts.yml")],
        "scrape_configs": [{"job_name": "gpu", "static_configs": [{"targets": [exporter]}]}],
    }
    Path("prometheus.yml").write_text(json.dumps(settings))
    flags = "--config.file=prometheus.yml", "--storage.tsdb.path=data"
    prometheus = free_address()
    server = start(
        "prometheus", *flags, f"--web.listen-address={prometheus}", stderr=subprocess.PIPE
    )
    next(line for line in server.stderr if "ready to receive" in line)
    # It fills the card in about two minutes.
    leaking, healthy = job("leaking", 14), job("healthy", 0)
    while not (firing := ask('ALERTS{alertstate="firing"}')):
        assert leaking.poll() is None, "the job died before the alert fired"
        time.sleep(1)
    assert leaking.poll() is None
    assert [alert["metric"]["trace"] for alert in firing] == ["traces/leaking.db"], firing
    assert not ask('count_over_time(ALERTS{trace=~".*healthy.*"}[1h])')
    assert ask('vramtrace_verdict{verdict="stable", trace=~".*healthy.*"} == 1')
    for panel in json.loads((SOURCE / "monitoring/dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            assert ask(re.sub(r"\$(host|trace)", ".*", target["expr"])), panel["title"]
    print(ask("vramtrace_leading_site_bytes")[0]["metric"]["site"])
finally:
    for process in started:
        process.kill()
