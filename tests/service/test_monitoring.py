import json
from urllib.parse import urlsplit

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

import twolane
from tests.support.service import Service, eventually


def http_url(service):
    return json.loads((service.home / "service.json").read_text())["http_url"]


def total(service, name, **labels):
    headers = {"Authorization": f"Bearer {urlsplit(service.url).password}"}
    text = httpx.get(f"{http_url(service)}/metrics", headers=headers, timeout=30).text
    samples = (it for family in text_string_to_metric_families(text) for it in family.samples)
    return sum(
        it.value for it in samples if it.name == name and labels.items() <= it.labels.items()
    )


def test_metrics_count_what_happened(service, name):
    with twolane.connect_sync(service.url) as admin:
        key = admin.keys.add(f"m{name}", write=[name])
        moves = total(service, "twolane_moves_total", reason="unsupported")
        reruns = total(service, "twolane_conflicts_total", resolution="rerun")
        admin.run(language="py", code="__import__('subprocess').run('true')")
        add = "import time; open('n', 'a').write('x'); time.sleep(0.5)"
        for job in [admin.submit(language="py", code=add, workspace=name) for _ in range(2)]:
            admin.result(job)
        admin.keys.limit(key.name, twolane.Quota(running=1))
    with twolane.connect_sync(service.url_for(key)) as client:
        for _ in range(3):
            client.submit(language="py", code="import time; time.sleep(200)", labels={"a": "b"})
        queue = {"principal": key.name, "lane": "edge"}
        eventually(lambda: total(service, "twolane_queue_waiting", **queue) == 2)
        assert total(service, "twolane_queue_oldest_seconds", **queue) > 0
        client.cancel_all({"a": "b"})
    assert total(service, "twolane_jobs_total", status="cancelled", worker="gateway") >= 2
    eventually(lambda: total(service, "twolane_moves_total", reason="unsupported") > moves)
    eventually(lambda: total(service, "twolane_conflicts_total", resolution="rerun") > reruns)
    eventually(lambda: total(service, "twolane_job_latency_seconds_count", lane="heavy"))
    eventually(lambda: total(service, "twolane_pool_containers"))
    assert total(service, "twolane_pool_requests_total")
    assert total(service, "twolane_worker_up") == 3


@pytest.mark.parametrize("header", [{}, {"Authorization": "Bearer wrong"}])
def test_metrics_need_admins_key(service, header):
    assert httpx.get(f"{http_url(service)}/metrics", headers=header).status_code == 401


def test_a_working_service_is_ready(service):
    assert httpx.get(f"{http_url(service)}/readyz", timeout=30).text == "ready\n"


def test_one_without_docker_is_alive_but_not_ready_and_its_log_names_each_job(tmp_path, capfd):
    config = '[edge]\nworkers = 1\n[log]\nlevel = "INFO"\nformat = "json"'
    env = {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}
    with Service(tmp_path / "home", config=config, env=env) as service:
        assert httpx.get(f"{http_url(service)}/healthz").status_code == 200
        reply = httpx.get(f"{http_url(service)}/readyz", timeout=30)
        assert (reply.status_code, reply.text) == (503, "the heavy lane cannot run jobs\n")
        service.cli("run", "-l", "js", "-c", "1", "--id", "logged")
    lines = [json.loads(it) for it in capfd.readouterr().err.splitlines() if it.startswith("{")]
    (line,) = (each for each in lines if each.get("job") == "logged")
    assert (line["principal"], line["status"], line["lane"]) == ("admin", "succeeded", "edge")
