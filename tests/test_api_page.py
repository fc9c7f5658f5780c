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

`examples/firewall <../examples/firewall>`_ is a whole package of tests that is built on ours. Its
test declares a claim, boots an image with user data, and probes a path that it cannot look into::

    pip install examples/firewall
    unaddressed-tempest run --os-cloud mycloud --image debian-12 -- --regex firewall_tests

You can build on the names below, which are in ``{PLUGIN}``. Any other name may
change. A failed assertion in a test disproves its claims. This page is made from the docstrings.
"""
# With a dot after it, only its constructor is shown. With "*", the test is handed it ready-made.
SECTIONS = {
    "Base classes": {
        "tests.base": "*Test *ServerTest",
        "tests.scenario.base": "*ScenarioTest stopped",
    },
    "Claims, needs and waits": {
        "claims": "checks declare",
        "tests.needs": "needs Size. admin extension feature ipv6 l2 microversion ssh two_hosts",
        "causes": "Stopped",
        "waiting": "until",
    },
    "Ready-made VMs": {"tests.scenario.trio": "Trio", "tests.scenario.quartet": "Quartet"},
    "The cloud": {
        "cloud.cloud": "*Cloud Vm. Image.",
        "cloud.network": "*Network",
        "cloud.server": "*Server",
    },
    "Guests": {"guest.vm": "*Guest", "guest.nic": "Nic Port"},
    "Appliances": {
        "appliances.nat": "Nat",
        "appliances.router": "Router",
        "appliances.bridge": "Bridge",
        "appliances.failover": "Failover",
        "appliances.chain": "Chain",
    },
    "Traffic": {
        "traffic.flow": "Line. Flow",
        "traffic.checker": "*Checker PING CONTROL LOSS QUICK_PROBES IP_PROBES",
        "traffic.ping": "Ping.",
        "traffic.transfer": "Transfer. Burst.",
        "traffic.frames": "Frames. FromMany. ToMany. UNICAST TO_ALL EVERY_KIND",
        "traffic.datagrams": "UDP MULTICAST TUNNELS",
        "traffic.protocols": "ArpTo. APPLIANCE LINK_CONTROL FIRST_HALVES ASYMMETRIC CARRIER "
        "STACKED_TAGS TCP_AND_ECN SIZES EVERY_PACKET",
    },
}
OFFERED = {module: names for section in SECTIONS.values() for module, names in section.items()}
NOTE = re.compile(r"(^|(?<=\. ))([a-z_][\w.]*(?:, \w+)*): ")  # a docstring's words on a parameter
LISTED = 5  # so many notes get a line each. Fewer run on
TESTS = [*PAGE.parents[1].glob(f"{PLUGIN}/tests/*/*.py"), *PAGE.parents[1].glob("examples/**/*.py")]
CALLED = {name for file in TESTS for name in re.findall(r"\.([a-z]\w*)", file.read_text())}
CALLED -= {"explain", "owner_of", "server_of", "locating", "finish"}  # only by the base classes
CALLED -= {"secured_unless_known"}  # only our own defects are known
CALLED |= {"require_own_network"}  # for a test that runs its own commands in a guest


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [
        each.replace(annotation=each.empty) for each in found if each.name not in ("self", "cls")
    ]


def shown(parameter):
    if parameter.default is not parameter.empty and inspect.isclass(parameter.default):
        return f"{parameter.name}={parameter.default.__name__}"
    return f"{parameter.name}=..." if "<" in str(parameter) else str(parameter)


def methods(cls):
    """Those of ours that tests call. The rest are the plugin's own business."""
    ours = [each for each in cls.__mro__ if each.__module__.startswith(PLUGIN)]
    foreign = {name for each in cls.__mro__ if each not in ours for name in vars(each)}
    own = {"Test": ours[:1], "ServerTest": ours[:1], "ScenarioTest": ours[1::-1]}.get(
        cls.__name__, ours
    )
    for name in dict.fromkeys(name for each in own for name in vars(each)):
        if name in CALLED and name not in foreign and inspect.isroutine(getattr(cls, name)):
            yield name, getattr(cls, name)


def offered(module, names):
    for word in names.split():
        yield word, getattr(importlib.import_module(f"{PLUGIN}.{module}"), word.strip("*."))


def entries(module, names):
    """Each class, function and method: its name, its parameters or None, and its text."""
    for word, value in offered(module, names):
        if not callable(value):
            continue
        name, text = word.strip("*."), inspect.getdoc(value) or ""
        if name in ("Cloud", "Network", "Guest"):  # the rest is about what only we pass to it
            text = text.splitlines()[0]
        yield f"{module}.{name}", None if word[0] == "*" else parameters(value), text
        for member, method in methods(value) if inspect.isclass(value) and word[-1] != "." else ():
            if not hasattr(method, "attrname"):  # a cached property
                yield f"{name}.{member}", parameters(method), inspect.getdoc(method) or ""


def bullet(text, indent=""):
    first, rest = f"{indent}* ", f"{indent}  "
    return textwrap.wrap(
        text, 100, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def described(name, found, text):
    call = name if found is None else f"{name}({', '.join(map(shown, found))})"
    parts = [f"``{call}``:"]
    for line in filter(None, text.splitlines()):
        if NOTE.match(line) and parts[-1].endswith((".", ":")):
            parts.append(NOTE.sub(r"*\2*: ", line))
        else:
            parts[-1] += " " + line.strip()
    head, *notes = parts
    if len(notes) < LISTED:
        return bullet(" ".join([head, *notes]))
    return [*bullet(head), "", *(line for note in notes for line in bullet(note, "  ")), ""]


def probes(module, names):
    """The module's ready-made probes, as one entry."""
    found = {word: value for word, value in offered(module, names) if not callable(value)}
    if module == "traffic.protocols":
        link = "`the tables of protocols <traffic.rst#tables-of-protocols>`_"
        return bullet(f"``{module}`` has {link}: {', '.join(f'``{name}``' for name in found)}.")
    lists = (
        f"``{name}`` ({'; '.join(p.name for p in ([each] if isinstance(each, Probe) else each))})"
        for name, each in found.items()
    )
    return bullet(f"``{module}`` has the probes {', '.join(lists)}.") if found else []


def page():
    lines = [HEAD]
    for title, modules in SECTIONS.items():
        lines += [title, "=" * len(title), ""]
        for module, names in modules.items():
            lines += [line for entry in entries(module, names) for line in described(*entry)]
            lines += probes(module, names)
        lines += [""] if lines[-1] else []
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


def test_a_class_has_a_docstring_of_its_own():
    """A dataclass with none is given its signature."""
    for module, names in OFFERED.items():
        for name, _, text in entries(module, names):
            assert not text.startswith(name.rpartition(".")[2] + "("), name


def test_the_page_is_fresh():
    assert PAGE.read_text() == page()


if __name__ == "__main__":
    PAGE.write_text(page())
