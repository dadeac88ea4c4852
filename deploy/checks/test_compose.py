import json
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

import image
from machine import DEPLOY, VERDICTS, Container, Process, eventually, folder, on_loopback, refusal, replay, run


@pytest.fixture
def copy():
    return shutil.copytree(DEPLOY, folder() / "deploy", ignore=shutil.ignore_patterns(".env", "secrets")) / "compose"


def config(copy):
    return ["docker-compose", "--project-directory", copy, "config", "--format=json"]


def prepared(copy, **env):
    run(copy / "prepare")
    return json.loads(run(*config(copy), env=env))


def test_there_is_no_default_password_and_secrets_are_made_once(copy):
    assert "run ./prepare" in refusal(*config(copy))
    first, key = prepared(copy), (copy / "secrets/cluster.key").read_text()
    assert (prepared(copy), (copy / "secrets/cluster.key").read_text()) == (first, key)
    assert [(copy / name).stat().st_mode & 0o077 for name in [".env", "secrets"]] == [0, 0]


@pytest.mark.parametrize(("env", "expected"), [({}, []), ({"ANALYZER_BIND": "0.0.0.0"}, ["analyzer-1", "analyzer-2"])])
def test_only_the_analyzers_can_be_published_beyond_loopback(copy, env, expected):
    ports = [(name, port) for name, it in prepared(copy, **env)["services"].items() for port in it.get("ports", [])]
    assert sorted(name for name, port in ports if port.get("host_ip") != "127.0.0.1") == expected


def test_every_mounted_file_exists(copy):
    volumes = [volume for it in prepared(copy)["services"].values() for volume in it.get("volumes", [])]
    assert {Path(volume["source"]).is_file() for volume in volumes if volume["type"] == "bind"} == {True}


def test_telemetry_is_sent_to_where_the_collector_listens(copy):
    collector, prometheus = (yaml.safe_load((copy / f"{it}.yaml").read_text()) for it in ["collector", "prometheus"])
    for pipeline in collector["service"]["pipelines"].values():
        assert all(set(names) <= set(collector[kind]) for kind, names in pipeline.items())
    sent = prepared(copy)["services"]["analyzer-1"]["environment"]["OTEL_EXPORTER_OTLP_ENDPOINT"]
    (scraped,) = prometheus["scrape_configs"][0]["static_configs"][0]["targets"]
    listeners = [collector["receivers"]["otlp"]["protocols"]["http"], collector["exporters"]["prometheus"]]
    assert [sent.removeprefix("http://"), scraped] == [
        it["endpoint"].replace("0.0.0.0", "collector") for it in listeners
    ]


def analyzer(project, name):
    service = project["services"][name]
    mounts = {mount.split(":")[0]: (folder(mode=0o777), False) for mount in service["tmpfs"]}
    mounts |= {it["target"]: (Path(it["source"]), it["read_only"]) for it in service["volumes"]}
    mounts |= {it["target"]: (Path(project["secrets"][it["source"]]["file"]), True) for it in service["secrets"]}
    (port,) = service["ports"]
    # Both share one network here, so one whose port is mapped listens on the published port.
    is_mapped = int(port["published"]) != port["target"]
    listen = {"CALLWARDEN_ANALYZER__LISTEN": f"127.0.0.1:{port['published']}"} if is_mapped else {}
    return Container(image.ENTRYPOINT + image.CMD, image.UID, image.ENV | service["environment"] | listen, mounts)


def test_a_guard_joins_the_two_analyzers(copy, postgres):
    project, env = prepared(copy), {"CALLWARDEN_HOME": str(folder())}
    postgres(*(project["services"]["postgres"]["environment"][f"POSTGRES_{key}"] for key in ["USER", "PASSWORD", "DB"]))
    on_loopback(*project["services"])
    with ExitStack() as stack:
        replicas = []
        for name in ["analyzer-1", "analyzer-2"]:
            replicas.append(replica := stack.enter_context(analyzer(project, name)))
            replica.wait_for(*replica.prefix, *image.HEALTH)
        (invitation,) = replicas[0].callwarden("fleet", "invite")
        addresses = invitation["address"].split(",")
        assert len(addresses) == len(replicas)
        for address in addresses:
            run("callwarden", "join", address, replicas[0].callwarden("fleet", "invite")[0]["token"], env=env)
        stack.enter_context(Process(["callwarden", "guard"], env)).wait_for("callwarden", "status")
        assert replay([], env) == VERDICTS
        eventually(lambda: all(it.callwarden("status")[0]["analyzer"]["calls"] == len(VERDICTS) for it in replicas))
