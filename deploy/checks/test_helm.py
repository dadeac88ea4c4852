import re

import pytest
import yaml

import image
from machine import DEPLOY, VERDICTS, Container, eventually, folder, on_loopback, refusal, replay, run

CHART = DEPLOY / "helm/callwarden"
ANALYZER = ["--set=analyzer.secret=callwarden"]
CONSOLE = [*ANALYZER, "--set=analyzer.console.enabled=true,analyzer.console.tlsSecret=console"]
DAEMONSET, SIDECAR = ([f"--values={DEPLOY}/helm/examples/{name}.yaml"] for name in ["daemonset", "sidecar"])
TEMPLATE = ["helm", "template", "callwarden", CHART, "--namespace=callwarden"]
TOKEN = "a-token-for-this-check"


def render(flags):
    return [it for it in yaml.safe_load_all(run(*TEMPLATE, *flags)) if it]


class Pod:
    """Gives a rendered pod's containers their volumes and variables, as the kubelet would."""

    def __init__(self, flags, kind, secrets):
        objects, self.secrets = render(flags), secrets
        (workload,) = (it["spec"] for it in objects if it["kind"] == kind)
        self.spec = workload["template"]["spec"]
        self.files = {it["metadata"]["name"]: it["data"] for it in objects if it["kind"] == "ConfigMap"}
        claims = [{"name": it["metadata"]["name"]} for it in workload.get("volumeClaimTemplates", [])]
        self.volumes = {it["name"]: self.volume(it) for it in self.spec["volumes"] + claims}

    def volume(self, volume):
        if "configMap" in volume:
            return folder(self.files[volume["configMap"]["name"]])
        if secret := volume.get("secret"):
            files = {} if secret.get("optional") else self.secrets[secret["secretName"]]
            return folder({it["path"]: files[it["key"]] for it in secret["items"]} if "items" in secret else files)
        return folder(mode=0o755 if "hostPath" in volume else 0o777)

    def value(self, variable):
        if reference := variable.get("valueFrom", {}).get("secretKeyRef"):
            return self.secrets[reference["name"]][reference["key"]]
        return variable.get("value", "node-1")

    def start(self, name, command=None):
        (spec,) = (it for it in self.spec.get("initContainers", []) + self.spec["containers"] if it["name"] == name)
        env = {it["name"]: self.value(it) for it in spec.get("env", [])}
        mounts = {
            it["mountPath"]: (self.volumes[it["name"]] / it.get("subPath", ""), it.get("readOnly", False))
            for it in spec["volumeMounts"]
        }
        uid, env = spec["securityContext"]["runAsUser"], env if command else image.ENV | env
        container = Container(command or spec.get("command") or image.ENTRYPOINT + spec["args"], uid, env, mounts)
        if "startupProbe" in spec:
            container.wait_for(*container.prefix, *spec["startupProbe"]["exec"]["command"])
        else:
            assert container.child.wait(60) == 0
        return container


@pytest.mark.parametrize(
    "flags", [ANALYZER, CONSOLE, DAEMONSET, SIDECAR], ids=["analyzer", "console", "daemonset", "sidecar"]
)
def test_each_mode_renders_confined_pods_and_no_secret(flags):
    run("helm", "lint", "--strict", CHART, *flags)
    objects = render(flags)
    assert objects == render([*flags, "--is-upgrade"])
    assert "Secret" not in [it["kind"] for it in objects]
    pods = [it["spec"]["template"] for it in objects if "template" in it.get("spec", {})]
    for selector in (it["spec"]["selector"] for it in objects if "spec" in it):
        assert any(selector.get("matchLabels", selector) == pod["metadata"]["labels"] for pod in pods)
    for pod in (it["spec"] for it in pods):
        for container in pod.get("initContainers", []) + pod["containers"]:
            context = container["securityContext"]
            assert container["resources"]["limits"]["memory"]
            assert context["capabilities"]["drop"] == ["ALL"] and context["allowPrivilegeEscalation"] is False
            assert {it["name"] for it in container["volumeMounts"]} <= {"home", *(it["name"] for it in pod["volumes"])}
            if "args" in container:
                assert context["runAsUser"] == image.UID and context["readOnlyRootFilesystem"]
                assert {"startupProbe", "readinessProbe", "livenessProbe"} <= set(container)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "analyzer.secret"),
        ([*ANALYZER, "--set=analyzer.replica=3"], "replica"),
        ([*ANALYZER, "--set=analyzer.console.enabled=true"], "tlsSecret"),
        ([*ANALYZER, "--set=guard.mode=both"], "mode"),
        ([*ANALYZER, "--set=guard.mode=daemonset"], "guard.callers"),
        ([*ANALYZER, "--set=guard.mode=sidecar"], "needs an image"),
        ([*SIDECAR, "--set=guard.sidecar.agent.securityContext.runAsUser=7443"], "guard's user id"),
    ],
)
def test_mistaken_values_are_refused(flags, message):
    assert message in refusal(*TEMPLATE, *flags)


def test_the_chart_and_the_dockerfile_name_the_binarys_version():
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert {version} == {run("callwarden", "--version").split()[1], *re.findall(r"-t \S+:(\S+)", image.DOCKERFILE)}


@pytest.fixture
def secrets(postgres):
    on_loopback("callwarden-analyzer.callwarden.svc", "collector.monitoring")
    cluster = {"database-url": postgres(), "cluster.key": "5a" * 32}
    return {"callwarden": cluster, "callwarden-callers": {"billing": TOKEN}}


def invite(analyzer, pod, guard):
    """Makes the join token's Secret while the guard runs, and waits for the calls that it decided before."""
    (pod.volumes["join"] / "token").write_text(analyzer.callwarden("fleet", "invite")[0]["token"])
    eventually(lambda: analyzer.callwarden("status")[0]["analyzer"]["calls"] == len(VERDICTS))
    assert guard.callwarden("status")[0]["linked"]


def test_a_nodes_guard_admits_a_token_and_keeps_its_identity_while_both_tiers_are_replaced(secrets):
    pod = Pod(DAEMONSET, "DaemonSet", secrets)
    pod.start("own-folders")
    with Pod(DAEMONSET, "Deployment", secrets).start("analyzer") as analyzer, pod.start("guard") as guard:
        env = {"CALLWARDEN_SOCKET": f"{pod.volumes['sockets']}/guard.sock", "CALLWARDEN_TOKEN": TOKEN}
        assert replay([], env) == VERDICTS
        invite(analyzer, pod, guard)
    with Pod(DAEMONSET, "Deployment", secrets).start("analyzer") as analyzer, pod.start("guard") as guard:
        guard.wait_for(*guard.prefix, "callwarden", "status")
        assert len(analyzer.callwarden("fleet", "list")) == 1


def test_a_sidecar_admits_its_agent(secrets):
    pod = Pod(SIDECAR, "StatefulSet", secrets)
    with Pod(ANALYZER, "Deployment", secrets).start("analyzer") as analyzer, pod.start("guard") as guard:
        agent = pod.start("agent", ["test", "!", "-e", "/var/lib/callwarden/operator.sock"])
        assert replay(agent.prefix, agent.env) == VERDICTS
        invite(analyzer, pod, guard)


def test_a_guard_with_no_analyzer_takes_its_policy_from_the_values():
    policy = DEPLOY.parent / "docs/examples/mail-assistant.yaml"
    flags = [*SIDECAR, "--set=guard.join.address=", f"--set-file=guard.policy={policy}"]
    with Pod(flags, "StatefulSet", {}).start("guard") as guard:
        assert guard.callwarden("status")[0]["policy"]["source"].endswith("policy.yaml")
