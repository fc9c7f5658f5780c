# SPDX-License-Identifier: Apache-2.0
"""docs/api.rst is made from the docstrings. Run `python -m tests.test_api_page` to write it."""

import importlib
import inspect
import re
import textwrap
from pathlib import Path

from unaddressed_tempest_plugin.traffic.probe import Probe

PAGE = Path(__file__).parents[1] / "docs/api.rst"
PLUGIN = "unaddressed_tempest_plugin"
HEAD = f"""\
==================
API for your tests
==================

These names, in modules of ``{PLUGIN}``, are meant for `tests of your own
<appliances.rst#writing-your-own-test>`_. Any other name may change. A failed assertion in a test
disproves its claims. This page is made from the docstrings.
"""
# With a dot after it, only its constructor is shown. With "*", the test is handed it ready-made.
OFFERED = {
    "tests.base": "*Test *ServerTest",
    "tests.scenario.base": "*ScenarioTest stopped",
    "tests.scenario.trio": "Trio",
    "tests.scenario.quartet": "Quartet",
    "tests.needs": "needs Size. admin extension feature ipv6 l2 microversion ssh two_hosts",
    "claims": "checks declare",
    "causes": "Stopped",
    "cloud.cloud": "*Cloud Vm. Image.",
    "cloud.network": "*Network",
    "cloud.server": "*Server",
    "guest.vm": "*Guest",
    "guest.nic": "Nic Port",
    "appliances.nat": "Nat",
    "appliances.router": "Router",
    "appliances.bridge": "Bridge",
    "appliances.failover": "Failover",
    "appliances.chain": "Chain",
    "traffic.flow": "Line. Flow",
    "traffic.checker": "*Checker PING CONTROL LOSS QUICK_PROBES IP_PROBES",
    "traffic.ping": "Ping.",
    "traffic.transfer": "Transfer. Burst.",
    "traffic.frames": "Frames. FromMany. ToMany. UNICAST TO_ALL EVERY_KIND",
    "traffic.datagrams": "UDP MULTICAST TUNNELS",
    "traffic.protocols": "ArpTo. APPLIANCE LINK_CONTROL FIRST_HALVES ASYMMETRIC CARRIER "
    "STACKED_TAGS TCP_AND_ECN SIZES EVERY_PACKET",
    "waiting": "until",
}
TESTS = [*PAGE.parents[1].glob(f"{PLUGIN}/tests/*/*.py"), *PAGE.parents[1].glob("examples/**/*.py")]
CALLED = {name for file in TESTS for name in re.findall(r"\.([a-z]\w*)", file.read_text())}


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [
        each.replace(annotation=each.empty) for each in found if each.name not in ("self", "cls")
    ]


def shown(parameter):
    plain = parameter.default is parameter.empty or " at 0x" not in str(parameter)
    return str(parameter) if plain else f"{parameter.name}=..."


def methods(cls):
    """Those of ours that tests call. The rest are the plugin's own business."""
    ours = [each for each in cls.__mro__ if each.__module__.startswith(PLUGIN)]
    foreign = {name for each in cls.__mro__ if each not in ours for name in vars(each)}
    own = ours[:1] if "Test" in cls.__name__ else ours
    for name in dict.fromkeys(name for each in own for name in vars(each)):
        if name in CALLED and name not in foreign and inspect.isroutine(getattr(cls, name)):
            yield name, getattr(cls, name)


def entries(module, names):
    """Each name, its parameters or None, and its text."""
    for word in names.split():
        name = word.strip("*.")
        value = getattr(importlib.import_module(f"{PLUGIN}.{module}"), name)
        if not callable(value):
            probes = [value] if isinstance(value, Probe) else value
            yield name, None, f"Probes: {'; '.join(probe.name for probe in probes)}."
            continue
        yield name, None if word[0] == "*" else parameters(value), inspect.getdoc(value) or ""
        for member, method in methods(value) if inspect.isclass(value) and word[-1] != "." else ():
            if not hasattr(method, "attrname"):  # a cached property
                yield f"{name}.{member}", parameters(method), inspect.getdoc(method) or ""


def page():
    lines = [HEAD]
    for module, names in OFFERED.items():
        lines += [module, "=" * len(module), "", ".. code-block:: text", ""]
        for name, found, text in entries(module, names):
            call = name if found is None else f"{name}({', '.join(map(shown, found))})"
            lines += textwrap.wrap(call, 100, initial_indent="   ", subsequent_indent=" " * 11)
            lines += [f"       {line}" for line in text.splitlines() if line]
        lines.append("")
    return "\n".join(lines)


def test_each_name_and_each_parameter_is_explained():
    missing = [
        f"{name}: {wanted or 'a docstring'}"
        for module, names in OFFERED.items()
        for name, found, text in entries(module, names)
        for wanted in ["", *(each.name for each in found or ())]
        if not (text and re.search(rf"\b{wanted}\b", text))
    ]
    assert not missing, "\n".join(missing)


def test_the_page_is_fresh():
    assert PAGE.read_text() == page()


if __name__ == "__main__":
    PAGE.write_text(page())
