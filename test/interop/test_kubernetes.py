"""deploy/'s manifests, applied to a Kubernetes control plane on loopback. It has no node, so no pod starts."""

import json
import subprocess
from collections import Counter

import pytest

from harness import tools
from harness.process import HOST, Process, free_addr, free_port
from harness.wait import wait_for

VERSION = "1.34.3"
TOKEN = "admin-token"


class Kubectl:
    def __init__(self, folder, port):
        self.config = folder / "kubeconfig"
        self.command = [tools.conda(f"kubernetes-client={VERSION}") / "kubectl", f"--kubeconfig={self.config}"]
        self.command += [f"--cache-dir={folder / 'cache'}", "--warnings-as-errors"]
        self("config", "set-cluster", "local", f"--server=https://{HOST}:{port}", "--insecure-skip-tls-verify")
        self("config", "set-credentials", "admin", f"--token={TOKEN}")
        self("config", "set-context", "local", "--cluster=local", "--user=admin")
        self("config", "use-context", "local")

    def __call__(self, *words):
        return subprocess.check_output([*self.command, *words], text=True)

    def items(self, kind, *words):
        return json.loads(self("get", kind, "--output=json", *words))["items"]


@pytest.fixture
def kubectl(tmp_path):
    programs = tools.conda(f"kubernetes-server={VERSION}", "etcd=3.4.16")
    store, peer, port = f"http://{free_addr()}", f"http://{free_addr()}", free_port()
    kubectl, key, tokens = Kubectl(tmp_path, port), tmp_path / "signing.key", tmp_path / "tokens.csv"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True)
    tokens.write_text(f"{TOKEN},admin,admin,system:masters\n")

    def server(name, **flags):
        words = [f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items()]
        return Process([programs / name, *words], tmp_path / f"{name}.log", cwd=tmp_path)

    etcd = server(
        "etcd",
        listen_client_urls=store,
        advertise_client_urls=store,
        listen_peer_urls=peer,
        initial_advertise_peer_urls=peer,
        initial_cluster=f"default={peer}",
    )
    api = server(
        "kube-apiserver",
        etcd_servers=store,
        bind_address=HOST,
        advertise_address=HOST,
        endpoint_reconciler_type="none",
        secure_port=port,
        cert_dir=tmp_path,
        token_auth_file=tokens,
        service_account_issuer=f"https://{HOST}:{port}",
        service_account_key_file=key,
        service_account_signing_key_file=key,
    )
    controllers = server(
        "kube-controller-manager",
        kubeconfig=kubectl.config,
        secure_port=0,
        leader_elect="false",
        controllers="deployment,replicaset,serviceaccount,horizontalpodautoscaling",
    )
    with etcd, api:
        api.wait_until("it was ready", lambda: kubectl("get", "--raw=/readyz"), subprocess.CalledProcessError)
        with controllers:
            yield kubectl


def test_a_restricted_namespace_takes_the_manifests_and_makes_their_pods(kubectl):
    levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
    kubectl("label", "namespace", "default", *levels)
    kubectl("create", "secret", "generic", "tarn")
    kubectl("apply", "--validate=strict", "-k", tools.ROOT / "deploy")

    # The second worker is the autoscaler's doing.
    wanted = {"tarn-api": 2, "tarn-worker": 2, "tarn-gateway": 2}
    pods = wait_for(
        "two pods of each service",
        lambda: kubectl.items("pods"),
        lambda pods: Counter(pod["metadata"]["labels"]["app"] for pod in pods) == wanted,
    )

    for pod in pods:
        (container,) = pod["spec"]["containers"]
        for source in [*container["envFrom"], *pod["spec"]["volumes"]]:
            for field, kind in {"configMapRef": "configmap", "configMap": "configmap", "secretRef": "secret"}.items():
                if field in source:
                    kubectl("get", kind, source[field]["name"])

    services = kubectl.items("services", "--field-selector=metadata.name!=kubernetes")
    assert {service["metadata"]["name"] for service in services} == {"tarn-api", "tarn-gateway"}
    for service in services:
        selected = [pod for pod in pods if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()]
        assert len(selected) == 2
        names = {port["name"] for port in selected[0]["spec"]["containers"][0]["ports"]}
        assert {port["targetPort"] for port in service["spec"]["ports"]} <= names
