# SPDX-License-Identifier: Apache-2.0
"""The DevStack plugin's decisions, with stand-ins for DevStack's functions and the host."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from unaddressed_lab.guests import PROGRAMS

ROOT = Path(__file__).resolve().parent.parent

# Each stand-in writes its call to the file `calls`, and fails if that starts with $FAIL.
STACK = r"""
set -o errexit
function record { echo "$*" >>calls; [[ -z $FAIL || $* != "$FAIL"* ]]; }
function die { echo "${*:2}" >&2; exit 1; }
function echo_summary { :; }
function is_ubuntu { [[ $DISTRO == noble ]]; }
function uname { echo "$MACHINE"; }
function is_service_enabled {
    local name
    for name; do [[ " $SERVICES " == *" $name "* ]] && return 0; done
    return 1
}
function enable_service {
    local name
    for name; do [[ $name == "$DISABLED" ]] || SERVICES+=" $name"; done
}
function install_package { record install_package "$@"; }
function iniset { record iniset "$@"; }
function ovn-sbctl { printf "ovn-sbctl 24.03.2\\nDB Schema 20\\n"; }
function sudo { record sudo "$@"; }
function get_extra_file { record get_extra_file "$1" && echo "${1##*/}"; }
function python3 {
    mkdir -p "$3/bin"
    printf '#!/bin/sh\necho pip "$@" >>calls\n' >"$3/bin/pip"
    chmod +x "$3/bin/pip"
}
# Like DevStack's wrapper, this prints a line even when it fails.
function openstack {
    shift 4
    if record openstack "$@" && [[ $2 != show || -n $FLAVORS_EXIST ]]; then
        echo "id-of-$1-$3"
    else
        echo
        return 1
    fi
}

source "$PLUGIN/devstack/settings"
for phase in pre-install install post-config extra test-config; do
    source "$PLUGIN/devstack/plugin.sh" stack "$phase"
    record finished "$phase"
done
source "$PLUGIN/devstack/plugin.sh" unstack
source "$PLUGIN/devstack/plugin.sh" clean
for name in SERVICES TEMPEST_PLUGINS {ADDITIONAL,DISABLE}_NETWORK_API_EXTENSIONS; do
    record "$name=${!name}"
done
"""


class Refused(Exception):
    pass


@pytest.fixture
def stack(tmp_path):
    (tmp_path / "ready.qcow2").write_bytes(b"QFI\xfb and so on")
    (tmp_path / "page.html").write_text("<html>")
    (tmp_path / "empty").touch()
    (tmp_path / "calls").touch()

    def run(**variables):
        env = {
            "PATH": os.environ["PATH"],
            "PLUGIN": str(ROOT),
            "DATA_DIR": "data dir",
            "DEVSTACK_SERIES": "2026.2",
            "DISTRO": "noble",
            "MACHINE": "x86_64",
            "NEUTRON_CONF": "neutron.conf",
            "Q_AGENT": "ovn",
            "REGION_NAME": "RegionOne",
            "SERVICES": "q-svc tempest",
            "STACK_USER": "stack",
            "TEMPEST_CONFIG": "tempest.conf",
            "TEMPEST_PLUGINS": "0",
            **variables,
        }
        done = subprocess.run(
            ["bash", "-c", STACK], cwd=tmp_path, env=env, text=True, capture_output=True
        )
        if done.returncode:
            raise Refused(done.stderr)
        return (tmp_path / "calls").read_text().splitlines()

    return run


def options(calls):
    prefix = "iniset tempest.conf unaddressed "
    return dict(call.removeprefix(prefix).split(" ", 1) for call in starting(prefix, calls))


def starting(prefix, calls):
    return [call for call in calls if call.startswith(prefix)]


def declared(calls, found):
    """The extensions that DevStack gives Tempest, when its own list is `found`."""

    def names(variable):
        [call] = starting(f"{variable}_NETWORK_API_EXTENSIONS=", calls)
        return re.findall(r"[\w-]+", call.partition("=")[2])

    return [name for name in found if name not in names("DISABLE")] + names("ADDITIONAL")


def test_one_line_is_enough(stack):
    calls = stack()
    assert "SERVICES=q-svc tempest neutron-segments q-trunk" in calls
    assert f"TEMPEST_PLUGINS={ROOT}" in calls
    [build] = starting("sudo env", calls)
    assert build.endswith("image -o data dir/unaddressed/forwarder.qcow2")
    assert options(calls) == {
        "forwarder_image_ref": "id-of-image-unaddressed-forwarder",
        "forwarder_flavor_ref": "id-of-flavor-unaddressed-forwarder",
        "forwarder_flavor_ref_alt": "id-of-flavor-unaddressed-forwarder-alt",
        "forwarder_ssh_user": "tiny",
        "failing_builds": "True",
        "source_macs": "3000",
        "host_shell": f"sudo -n -u stack {ROOT}/devstack/host-shell {{host}}",
        "connectivity": "l2",
        "bound_drivers": "ovn",
        "ovn_version": "24.03.2",
    }


def test_the_packages_that_the_build_needs_are_installed(stack):
    [call] = starting("install_package", stack())
    assert set(call.split()[1:]) == {"debian-archive-keyring", *PROGRAMS.values()}


def test_the_builder_needs_no_library_but_those_that_are_installed_for_it(stack, tmp_path):
    calls = stack()
    [install] = starting("pip", calls)
    assert install == "pip install Jinja2 psutil uv"
    [build] = starting("sudo env", calls)
    assert f"PYTHONPATH={ROOT} " in build
    assert "/bin/python -B -m unaddressed_lab image" in build

    for name in "jinja2", "markupsafe", "psutil", "uv":
        (tmp_path / name).symlink_to(Path(importlib.util.find_spec(name).origin).parent)
    # -S hides all other libraries.
    command = [sys.executable, "-S", "-m", "unaddressed_lab", "image", "--help"]
    subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(ROOT)}, check=True)


@pytest.mark.parametrize(
    ("url", "file"), [("", "zuul/forwarder.qcow2"), ("file:///ready.qcow2", "ready.qcow2")]
)
def test_zuuls_image_is_used_unless_the_job_names_another(stack, tmp_path, url, file):
    (tmp_path / "zuul").mkdir()
    (tmp_path / "zuul/forwarder.qcow2").write_text("image")
    calls = stack(UNADDRESSED_ZUUL_DIR="zuul", UNADDRESSED_IMAGE_URL=url)
    assert not starting(("install_package", "pip", "sudo env"), calls)
    assert starting("sudo install -m 0440 /dev/stdin /etc/sudoers.d/", calls)
    assert f"--file {file} " in starting("openstack image create", calls)[0]
    assert options(calls)["artifacts_dir"] == "zuul/artifacts"


def test_nothing_is_uploaded_until_devstack_has_chosen_tempests_images(stack):
    calls = stack()
    assert not starting("openstack", calls[: calls.index("finished extra")])


def test_a_compute_node_is_left_alone(stack):
    calls = stack(SERVICES="n-cpu")
    assert "SERVICES=n-cpu" in calls
    assert not starting(("iniset", "install_package", "openstack", "sudo"), calls)


def test_ovs_does_not_declare_vlan_transparency(stack):
    calls = stack(Q_AGENT="openvswitch", DISABLE_NETWORK_API_EXTENSIONS="qos")
    assert declared(calls, ["qos", "trunk", "vlan-transparent"]) == ["trunk", "ip_allocation"]
    assert options(calls)["bound_drivers"] == "openvswitch"


@pytest.mark.parametrize("found", [["router"], ["router", "ip_allocation"]])
@pytest.mark.parametrize("additional", ["", "ip_allocation", "qos, ip_allocation", "qos"])
def test_ip_allocation_is_declared_once(stack, found, additional):
    calls = stack(ADDITIONAL_NETWORK_API_EXTENSIONS=additional)
    assert declared(calls, found).count("ip_allocation") == 1


@pytest.mark.parametrize(
    ("variables", "left_out"),
    [
        ({}, set()),
        ({"DISABLED": "q-trunk"}, {"trunk", "trunk-details"}),
        ({"DISABLED": "q-trunk", "SERVICES": "q-svc tempest neutron-trunk"}, set()),
        ({"Q_ML2_PLUGIN_EXT_DRIVERS": "qos"}, {"port-security"}),
        ({"Q_ML2_PLUGIN_EXT_DRIVERS": "port_security,qos"}, set()),
        ({"SERVICES": "tempest"}, set()),  # Neutron is on another node
    ],
)
def test_ovns_fixed_list_loses_what_was_turned_off(stack, variables, left_out):
    fixed = ["ip_allocation", "port-security", "trunk", "trunk-details", "vlan-transparent"]
    assert set(fixed) - set(declared(stack(**variables), fixed)) == left_out


@pytest.mark.parametrize(
    ("agent", "series", "is_set"),
    [
        ("ovn", "zed", True),
        ("ovn", "2023.2", True),
        ("ovn", "2024.1", True),
        ("ovn", "2025.1", True),
        ("ovn", "2025.2", False),
        ("ovn", "2027.1", False),
        ("openvswitch", "2025.1", False),
    ],
)
def test_vlan_transparent_is_set_only_where_it_is_needed(stack, agent, series, is_set):
    calls = stack(Q_AGENT=agent, DEVSTACK_SERIES=series)
    assert ("iniset neutron.conf DEFAULT vlan_transparent True" in calls) == is_set


def test_nothing_is_declared_of_an_unknown_backend(stack):
    assert not {"connectivity", "bound_drivers"} & options(stack(Q_AGENT="other")).keys()


@pytest.mark.parametrize("before", ["/other", f"/other {ROOT}"])
def test_other_tempest_plugins_stay_and_ours_is_listed_once(stack, before):
    assert f"TEMPEST_PLUGINS=/other {ROOT}" in stack(TEMPEST_PLUGINS=before)


def test_an_image_by_url_is_not_built(stack):
    calls = stack(
        UNADDRESSED_IMAGE_URL="file:///ready.qcow2",
        UNADDRESSED_SSH_USER="debian",
        UNADDRESSED_RAM_MB="512",
        UNADDRESSED_DISK_GB="3",
        DISTRO="rhel10",
    )
    assert not starting(("install_package", "sudo"), calls)
    assert "--file ready.qcow2" in starting("openstack image create", calls)[0]
    flavor, larger = starting("openstack flavor create", calls)
    assert "--ram 512 --disk 3" in flavor
    assert "--ram 576 --disk 3" in larger
    assert options(calls)["forwarder_ssh_user"] == "debian"


@pytest.mark.parametrize("exist", ["", "yes"])
def test_a_flavor_is_made_if_need_be_and_its_id_is_one_clean_line(stack, exist):
    calls = stack(FLAVORS_EXIST=exist)
    assert len(starting("openstack flavor create", calls)) == (0 if exist else 2)
    option = "iniset tempest.conf unaddressed forwarder_flavor_ref"
    assert f"{option} id-of-flavor-unaddressed-forwarder" in calls
    assert f"{option}_alt id-of-flavor-unaddressed-forwarder-alt" in calls


def test_the_documented_commands_do_not_let_tox_rebuild_tempests_environment():
    commands = re.findall(r"(?m)^    (\S.*)", (ROOT / "docs/devstack.rst").read_text())
    assert not starting("tox ", commands)
    for command in "unaddressed-tempest check", "tempest run", "unaddressed-tempest report":
        assert starting(f".tox/tempest/bin/{command}", commands)


def test_offline_uses_the_image_built_before(stack, tmp_path):
    (tmp_path / "data dir/unaddressed").mkdir(parents=True)
    (tmp_path / "data dir/unaddressed/forwarder.qcow2").write_text("image")
    assert not starting(("install_package", "sudo"), stack(OFFLINE="True"))


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"DISABLED": "neutron-segments"}, "remove 'disable_service neutron-segments'"),
        ({"UNADDRESSED_RAM_MB": "192M"}, "UNADDRESSED_RAM_MB is '192M': set it"),
        ({"UNADDRESSED_RAM_MB": "0192"}, "UNADDRESSED_RAM_MB is '0192': set it"),
        ({"UNADDRESSED_DISK_GB": "0"}, "UNADDRESSED_DISK_GB is '0': set it"),
        ({"UNADDRESSED_SSH_USER": "a b"}, "UNADDRESSED_SSH_USER is 'a b': set it"),
        ({"UNADDRESSED_SSH_USER": "debian"}, "user is tiny: unset it"),
        ({"UNADDRESSED_IMAGE_URL": "/ready.qcow2"}, "UNADDRESSED_IMAGE_URL is .* file:///"),
        ({"UNADDRESSED_IMAGE_URL": "file:///a b"}, "UNADDRESSED_IMAGE_URL is .* no spaces"),
        ({"UNADDRESSED_IMAGE_URL": "file:///folder/"}, "UNADDRESSED_IMAGE_URL is .* a file's"),
        ({"UNADDRESSED_IMAGE_URL": "file:///missing"}, "set UNADDRESSED_IMAGE_URL to a qcow2"),
        ({"UNADDRESSED_IMAGE_URL": "file:///empty"}, "set UNADDRESSED_IMAGE_URL to a qcow2"),
        ({"UNADDRESSED_IMAGE_URL": "file:///page.html"}, "set UNADDRESSED_IMAGE_URL to a qcow2"),
        ({"UNADDRESSED_IMAGE_URL": "file:///x", "FAIL": "get_extra_file"}, "Cannot download"),
        ({"DISTRO": "rhel10"}, "set UNADDRESSED_IMAGE_URL"),
        ({"MACHINE": "aarch64"}, "set UNADDRESSED_IMAGE_URL"),
        ({"OFFLINE": "True"}, "stack once with OFFLINE=False"),
        ({"FAIL": "sudo env"}, "did not build.* UNADDRESSED_LAB_MIRROR"),
    ],
)
def test_bad_input_is_refused_with_its_fix(stack, variables, message):
    with pytest.raises(Refused, match=message):
        stack(**variables)


@pytest.mark.parametrize("call", ["openstack image create", "openstack flavor create"])
def test_a_failed_cloud_call_stops_before_any_option_is_written(stack, tmp_path, call):
    with pytest.raises(Refused):
        stack(FAIL=call)
    assert not options((tmp_path / "calls").read_text().splitlines())
