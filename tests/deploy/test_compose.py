"""The Compose file as Compose itself reads it. No container engine is needed."""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from crawlctl.rules.version import VERSION
from tests.deploy.compose import ROOT, resolved_services

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_images_are_pinned(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    assert [image for image in images if not re.search(r":\d+\.\d+", image)] == []


def test_one_password_reaches_everything_that_needs_it(services):
    url = urlsplit(services["worker"]["environment"]["CRAWLCTL_DATABASE_URL"])
    postgres = services[url.hostname]["environment"]
    assert (url.username, url.path[1:]) == (postgres["POSTGRES_USER"], postgres["POSTGRES_DB"])
    assert {
        url.password,
        postgres["POSTGRES_PASSWORD"],
        services["temporal"]["environment"]["POSTGRES_PWD"],
        services["temporal-schema"]["environment"]["SQL_PASSWORD"],
    } == {"chosen"}


@pytest.mark.parametrize("name", ["worker", "browser-worker"])
def test_workers_scale_start_last_and_have_time_to_stop(services, name):
    worker = services[name]
    assert not {"ports", "container_name", "volumes"} & worker.keys()
    assert int(worker["stop_grace_period"].removesuffix("s")) > 30
    assert {name: need["condition"] for name, need in worker["depends_on"].items()} == {
        "migrate": "service_completed_successfully",
        "temporal-namespace": "service_completed_successfully",
    }


def test_the_browser_is_opt_in(services):
    assert services["browser-worker"]["profiles"] == ["browser"]
    assert "profiles" not in services["worker"]


def test_one_image_serves_all_is_built_by_any_up_and_is_named_for_the_release(services):
    ours = {n: s for n, s in services.items() if "CRAWLCTL_DATABASE_URL" in s["environment"]}
    assert {(s["image"], s["pull_policy"]) for s in ours.values()} == {
        (f"crawlctl:{VERSION}", "never")
    }
    builder = ours.pop("migrate")
    assert (builder["build"]["target"], builder.get("profiles")) == ("browser", None)
    assert ours.keys() == {"worker", "browser-worker", "crawlctl"}
    assert all("migrate" in s["depends_on"] and "build" not in s for s in ours.values())


def test_every_image_has_the_extras_and_an_init_process(services):
    extras = "--extra parquet --extra object-storage"
    assert all(extras in line for line in re.findall("RUN uv sync.*", DOCKERFILE))
    assert re.findall("ENTRYPOINT (.*)", DOCKERFILE) == ['["tini", "--", "crawlctl"]']
    assert "ENTRYPOINT" in DOCKERFILE.split(" AS runtime\n")[1].split("FROM ")[0]
    assert services["crawlctl"]["entrypoint"][0] == "tini"


def test_the_object_store_is_opt_in_and_its_settings_reach_everything(services):
    assert services["s3"]["profiles"] == ["s3"]
    assert (
        not {"CRAWLCTL_BODY_STORE", "AWS_ENDPOINT_URL"} & services["worker"]["environment"].keys()
    )
    guide = (ROOT / "docs" / "object-storage.md").read_text().partition("## Docker Compose")[2]
    settings = dict(re.findall(r"^((?:AWS|CRAWLCTL)_\w+)=(.*)", guide, re.MULTILINE))
    chosen = resolved_services(**settings)
    for name in "worker", "browser-worker", "crawlctl":
        assert settings.items() <= chosen[name]["environment"].items()
    endpoint = urlsplit(settings["AWS_ENDPOINT_URL"])
    assert f"-s3.port={endpoint.port}" in chosen[endpoint.hostname]["command"]
    assert chosen["s3"]["environment"].items() <= settings.items()


def test_the_number_of_workers_is_a_setting_and_no_other_service_needs_them():
    services = resolved_services(WORKERS="8", BROWSER_WORKERS="3")
    assert [services[name]["deploy"]["replicas"] for name in ("worker", "browser-worker")] == [8, 3]
    # `up SERVICE` and `run` would reset the scale of what it depends on.
    assert not any("worker" in service.get("depends_on", {}) for service in services.values())


def test_workers_run_spiders_only_when_they_are_told_to(services):
    allowed = resolved_services(WORKER_FLAGS="--allow-code")
    for name in "worker", "browser-worker":
        assert allowed[name]["command"] == [*services[name]["command"], "--allow-code"]
        assert "--allow-code" not in services[name]["command"]


def test_a_command_works_in_the_folder_that_it_is_run_from(tmp_path):
    for environment, folder in (({"PWD": str(tmp_path)}, tmp_path), ({}, ROOT)):
        command = resolved_services(**environment)["crawlctl"]
        [mount] = [v for v in command["volumes"] if v["target"] == command["working_dir"]]
        assert (mount["source"], mount.get("read_only")) == (str(folder), None)


def test_servers_have_health_checks_and_data_a_volume(services):
    for name in ("postgres", "temporal", "temporal-ui"):
        assert services[name]["healthcheck"]["test"]
    [volume] = services["postgres"]["volumes"]
    assert (volume["type"], volume["target"]) == ("volume", "/var/lib/postgresql")


def test_mounted_files_and_build_targets_exist(services):
    for service in services.values():
        for volume in service.get("volumes", []):
            assert volume["type"] == "volume" or Path(volume["source"]).exists()
        if "build" in service:
            stage = DOCKERFILE.split(f" AS {service['build']['target']}\n")[1].split("FROM ")[0]
            assert "USER 10001" in stage


def test_the_build_context_holds_the_target_of_every_link():
    links = [path for path in (ROOT / "src/crawlctl").iterdir() if path.is_symlink()]
    targets = {f"!{link.resolve().relative_to(ROOT.resolve())}" for link in links}
    assert targets
    assert targets <= set((ROOT / ".dockerignore").read_text().splitlines())
