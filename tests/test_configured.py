# SPDX-License-Identifier: Apache-2.0
"""A bad option is refused by its name, and a skip names the option that caused it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PRELUDE = """
from unaddressed_tools import catalog
from unaddressed_tempest_plugin.settings import configured
"""


@pytest.fixture
def python(tmp_path):
    """In a process of its own, since Tempest reads its configuration only once."""

    def run(conf, program):
        (tmp_path / "tempest.conf").write_bytes(conf.encode())
        env = {"TEMPEST_CONFIG_DIR": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[1])}
        command = [sys.executable, "-c", PRELUDE + program]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    return run


BAD = {
    "net1_cidr = 192.0.2.0/33": "net1_cidr is '192.0.2.0/33', which is not an IPv4 range",
    "net1_cidr = 2001:db8::/64": "not an IPv4 range",
    "net1_cidr = 224.0.0.0/24": "cannot be forwarded",
    "net2_cidr_v6 = ff02::/64": "cannot be forwarded",
    "net2_cidr = 192.0.2.128/25": "net2_cidr (192.0.2.128/25) overlaps",
    "net2_cidr = 198.51.100.0/30": "net2_cidr (198.51.100.0/30) is too small",
    "router_pairs = 20000": "give it 20002 addresses",
    "router_pairs = 1,000": "router_pairs is '1,000'; write only a number",
    "max_packet_loss = nan": "from 0 to 100",
    "failing_builds = ture": "write true or false",
    "connectivity = l4": "write one of l2, l3, legacy",
    "known_defects = bulk": "choose from bulk-create-loses-none",
    "ovn_version = 25.03": "ovn_version is '25.03'; write the three numbers",
    "forwarder_ssh_user = tiny  # ours": "not a user's name",
    "artifacts_dir = tempest.conf/captures": "tempest.conf is not a writable folder",
    "artifacts_dir = $HOME/captures": "artifacts_dir has a $",
    "net2_network = vlan": "net2_network is set, but net1_network is not",
    "net1_network = vlan\nnet2_network = vlan": "name two different networks",
    "ssh_jump_host = me:s3cret@jump": "is not one [user@]host[:port]",
    "host_shell = sshpass -p s3cret ssh compute1": "host_shell has no {host}",
    "host_shell = sshpass -p 's3cret ssh {host}": "host_shell has a quote that is not closed",
    "ssh_jump_host = jump:70000": "is not one [user@]host[:port]",
    "ssh_jump_host = jump\nssh_jump_key_file = nowhere": "ssh_jump_key_file is not a file",
    "ssh_jump_key_file = tempest.conf": "ssh_jump_host is not",
    "[compute]\nmax_microversion = v2.96": "max_microversion is 'v2.96'",
    "[validation]\nssh_timeout =": "ssh_timeout gives no time",
}


@pytest.mark.parametrize("line", BAD)
def test_a_bad_option_fails_only_our_tests(python, line):
    program = """
for entry in catalog.entries(): entry.skip_reason()
try: configured.settings()
except configured.ConfigError as e: print(e)
"""
    done = python(f"[service_available]\nneutron = true\n[unaddressed]\n{line}\n", program)
    assert BAD[line] in done.stdout
    assert "s3cret" not in done.stdout


def test_case_and_emptiness(python):
    conf = "[unaddressed]\nconnectivity = L2\nrouter_pairs =\nfailing_builds =\nnet1_cidr =\n"
    program = """
configured.settings()
ours = configured.CONF.unaddressed
print([ours.connectivity, ours.router_pairs, ours.failing_builds, ours.net1_cidr])
"""
    assert python(conf, program).stdout.endswith("['l2', 1000, False, '192.0.2.0/24']\n")


def test_the_options_that_aim_the_tests(python):
    conf = """
[unaddressed]
ssh_jump_host = me@[2001:db8::1]:2222
net1_network = vlan 1
net2_network = vlan 2
[compute]
compute_volume_common_az = east
[compute-feature-enabled]
scheduler_available_filters = ComputeFilter, DifferentHostFilter
[network]
subnet_id = s
port_vnic_type = direct
port_profile = capabilities:[switchdev]
[validation]
security_group = false
"""
    said = python(conf, "print(configured.settings())").stdout
    wanted = [
        "JumpHost(host='2001:db8::1', user='me', port=2222",
        "{'net1': 'vlan 1', 'net2': 'vlan 2'}",
        "availability_zone='east'",
        "different_host_filter=True",
        "external_subnet='s'",
        "{'binding:vnic_type': 'direct', 'binding:profile': {'capabilities': ['switchdev']}}",
        "ssh_security_group=False",
    ]
    assert [words for words in wanted if words not in said] == []


def test_a_file_as_people_type_it(python):
    conf = '[unaddressed]\r\nnet1_cidr = "192.0.2.7/24" \r\nknown_defects =\r\n'
    assert python(conf, "print(configured.settings().ranges['net1'])").stdout.endswith(
        "\n192.0.2.0/24\n"
    )


@pytest.mark.parametrize(
    "conf, all_skip",
    [
        ("[network-feature-enabled]\napi_extensions = router\n", True),
        ("[unaddressed]\nconnectivity = l3\n", False),
        ("[compute-feature-enabled]\npause = false\n", False),
        ("[network-feature-enabled]\nfloating_ips = false\n", False),
    ],
)
def test_every_skip_names_its_option(python, conf, all_skip):
    program = "for entry in catalog.entries(): print(entry.skip_reason())"
    reasons = set(
        python(f"[service_available]\nneutron = true\n{conf}", program).stdout.splitlines()
    )
    assert ("None" not in reasons) == all_skip
    assert any(conf.split()[1] in reason for reason in reasons)
    assert [r for r in reasons - {"None"} if not re.search(r"\[[\w-]+\] \w+", r)] == []
