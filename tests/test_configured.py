"""A bad option is refused by its name, and a skip names the option that caused it."""

import re
import subprocess
import sys

import pytest

PRELUDE = "from unaddressed_tempest_plugin.tests import catalog, configured\n"


@pytest.fixture
def python(tmp_path):
    """In a process of its own, since Tempest reads its configuration only once."""

    def run(conf, program):
        (tmp_path / "tempest.conf").write_bytes(conf.encode())
        env = {"TEMPEST_CONFIG_DIR": str(tmp_path)}
        command = [sys.executable, "-c", PRELUDE + program]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    "line, said",
    [
        ("net1_cidr = 192.0.2.0/33", "net1_cidr is '192.0.2.0/33', which is not an IPv4 range"),
        ("net1_cidr = 2001:db8::/64", "not an IPv4 range"),
        ("net2_cidr = 192.0.2.128/25", "net2_cidr (192.0.2.128/25) overlaps"),
        ("net2_cidr = 198.51.100.0/30", "net2_cidr (198.51.100.0/30) is too small"),
        ("router_pairs = 20000", "give it 20002 addresses"),
        ("known_defects = bulk", "choose from bulk-create-loses-none"),
    ],
)
def test_bad_option(python, line, said):
    program = "try: configured.settings()\nexcept configured.ConfigError as e: print(e)"
    assert said in python(f"[unaddressed]\n{line}\n", program).stdout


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
