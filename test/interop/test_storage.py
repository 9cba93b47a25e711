"""The storage backends pass their conformance suite on real servers."""

import json
import os
import subprocess

from harness.tarn import go_program


def run_suite(url, missing_url, access, env=None):
    flags = [f"-url={url}", f"-missing-url={missing_url}", f"-access={json.dumps(access)}", "-test.v"]
    command = [go_program("./test/interop/storagesuite"), *flags]
    result = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "--- PASS: Conforms/" in result.stdout


def test_s3_with_keys_and_an_endpoint(seaweedfs):
    access = {
        "Endpoint": seaweedfs.endpoint,
        "AccessKeyID": seaweedfs.access_key,
        "SecretAccessKey": seaweedfs.secret_key,
    }
    run_suite(seaweedfs.url("my tables"), "s3://missing", access)


def test_s3_by_the_sdks_own_settings_with_the_checksums_that_aws_gets(seaweedfs):
    env = seaweedfs.env() | {"AWS_REQUEST_CHECKSUM_CALCULATION": "when_supported"}
    run_suite(seaweedfs.url("suite"), "s3://missing", {}, env)


def test_azure(azurite):
    access = {"Endpoint": azurite.endpoint, "AccountKey": azurite.account_key}
    run_suite(azurite.url("my tables"), azurite.url("a").replace(f"//{azurite.container}@", "//missing@"), access)
