# SPDX-License-Identifier: Apache-2.0
"""What `cleanup` deletes, and what it must leave: the real SDK, against canned lists."""

import collections
import email.utils
import http.server
import json
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace
from urllib.parse import parse_qsl

import openstack.config
import pytest

from unaddressed_tempest_plugin import waiting
from unaddressed_tempest_plugin.cloud import marks
from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import credentials, retries
from unaddressed_tools.cleanup import command, locks

OTHER_MACHINE = "0123456789ab-12-34"
ENDED = f"{marks.this_run().rpartition('-')[0]}-1"  # an earlier process with our process id
SERVICES = {"compute": "v2.1", "network": "v2.0", "image": "v2", "identity": "v3", "volumev3": "v3"}
ATTACHED, TASK = "os-extended-volumes:volumes_attached", "OS-EXT-STS:task_state"
FILTERS = "project_id", "network_id", "device_id"
EXTENSIONS = "router", "trunk", "qos", "rbac-policies", "vpnaas", "fwaas_v2", "address-group"


def mark(run=ENDED, age=0):
    return f"{marks.KEY}-{run}-{int(time.time() - age)}"


def thing(id, text="", project="ours", **fields):
    usual = {"id": id, "name": id, "description": text, "tags": [text]}
    owner = {"project_id": project, "tenant_id": project}
    return usual | owner | {"metadata": {marks.KEY: text}} | fields


class Handler(http.server.BaseHTTPRequestHandler):
    """Shows what the test has put in `lists`, until it is deleted. `answers` come before that."""

    def answer(self):
        cloud, (path, _, query) = self.server, self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, service, *rest = path.rstrip("/").split("/")
        words = [w for w in rest[1:] if w not in ("detail", "qos", "vpn", "fwaas")]
        request, query = f"{self.command} {'/'.join(words)}", dict(parse_qsl(query))
        cloud.seen.append((request, json.loads(body or "null")))
        if cloud.answers[request]:
            return self.send(*cloud.answers[request].pop(0))
        if not words:
            link = {"rel": "self", "href": f"{cloud.url}/{service}/{SERVICES[service]}/"}
            version = {"id": SERVICES[service], "status": "CURRENT", "links": [link]}
            limits = {"min_version": "2.1", "version": "2.60"} if service == "compute" else {}
            return self.send(200, {"versions": [version | limits]})
        if words[0] == "auth":
            return self.send(201, {"token": cloud.token})
        key = words[0].removeprefix("os-").replace("-", "_")
        listed = getattr(cloud.lists, key, [])
        if len(words) == 1:
            wanted = {name: query[name] for name in FILTERS if name in query}
            listed = [each for each in listed if wanted.items() <= each.items()]
            listed = listed[int(query.get("offset", 0)) :][: cloud.page]
            return self.send(
                200, {key: [{"keypair": e} if key == "keypairs" else e for e in listed]}
            )
        if not (found := next((each for each in listed if each["id"] == words[1]), None)):
            return self.send(*((200, {}) if self.command == "PUT" else GONE))
        if self.command == "DELETE":
            listed.remove(found)
            return self.send(204, "")
        if words[2:] == ["metadata"]:
            found |= json.loads(body)
        return self.send(200, {key[:-1]: found})

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def send(self, status, body):
        self.send_response_only(status)
        self.send_header("Date", email.utils.formatdate(time.time() - self.server.lag, usegmt=True))
        self.send_header("X-Subject-Token", "token")
        if isinstance(body, dict):
            self.send_header("X-OpenStack-Request-Id", "req-1")
        self.send_header("Content-Type", "application/json" if body != "<html>" else "text/html")
        self.end_headers()
        self.wfile.write((json.dumps(body) if isinstance(body, dict) else body).encode())


GONE = 404, {"NeutronError": {"type": "ThingNotFound", "message": "It could not be found"}}
RESTARTING = 404, {"NeutronError": {"type": "HTTPNotFound", "message": "No such resource"}}


@pytest.fixture
def cloud(monkeypatch, tmp_path, pauses):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(command, "cfg", SimpleNamespace(CONF={}))  # no tempest.conf is loaded
    monkeypatch.setattr(marks, "_clock", marks._clock)  # put back after the test
    monkeypatch.setattr(retries, "_TRIES_TO_DELETE", 2)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = url = f"http://127.0.0.1:{server.server_port}"
        server.seen, server.answers, server.waits = [], collections.defaultdict(list), []
        server.lists = SimpleNamespace(extensions=[{"alias": each} for each in EXTENSIONS])
        server.lag, server.page = 0, None
        monkeypatch.setattr(waiting, "ticks", lambda t, *_: server.waits.append(t) or range(3))
        endpoints = {
            kind: [{"interface": "public", "region": "here", "url": f"{url}/{kind}/{version}"}]
            for kind, version in SERVICES.items()
        }
        endpoints["network"].append(endpoints["network"][0] | {"region": "there"})
        server.token = {
            "methods": ["password"],
            "expires_at": "2999-01-01T00:00:00Z",
            "user": {"id": "me", "name": "me"},
            "project": {"id": "ours", "name": "ours"},
            "roles": [{"id": "r", "name": "member"}],
            "catalog": [{"type": kind, "endpoints": each} for kind, each in endpoints.items()],
        }
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def has(cloud, **lists):
    vars(cloud.lists).update(lists)


def clean(cloud, yes=True, only_run=None):
    """The exit code, and the ids whose deletion was asked for, in order."""
    auth = {"auth_url": f"{cloud.url}/identity/v3", "user_id": "me", "password": "x"}
    config = openstack.config.OpenStackConfig(load_yaml_config=False, load_envvars=False)
    login = config.get_one(auth_type="v3password", auth=auth, region_name="here")
    cloud.seen.clear()
    code = command.run([credentials.log_in(login, proxy="")], yes, only_run)
    return code, [each.split("/")[-1] for each, _ in cloud.seen if each.startswith("DELETE")]


def removed_interfaces(cloud):
    return [body["port_id"] for each, body in cloud.seen if each.endswith("_router_interface")]


def test_what_an_ended_run_left_goes_in_order(cloud, capsys):
    has(cloud, networks=[thing("network", mark())], images=[thing("image", mark())])
    has(cloud, ports=[thing("port", f"tempest-unaddressed-1-{mark()}")])
    has(cloud, servers=[thing("server", mark())], keypairs=[thing(key := f"key-{mark()}")])
    marks.key_folder(ENDED).mkdir(parents=True)
    assert clean(cloud, yes=False) == (0, [])
    assert marks.key_folder(ENDED).exists()
    assert clean(cloud) == (0, ["server", key, "image", "port", "network"])
    assert not marks.key_folder(ENDED).exists()
    assert capsys.readouterr().out.endswith("All deleted.\n")
    assert (clean(cloud), capsys.readouterr().out) == ((0, []), "Nothing to delete.\n")


def test_a_similar_name_is_not_a_mark(cloud):
    texts = ["", None, "unaddressed-run", "tempest-unaddressed-1", f"{mark()} copy", f"x{mark()}"]
    has(cloud, networks=[thing(f"{n}-{mark()}", text) for n, text in enumerate(texts)])
    has(cloud, servers=[thing("tempest-unaddressed-first-1"), thing("foreign", mark(), "theirs")])
    assert clean(cloud) == (0, [])


@pytest.mark.parametrize(
    ("run", "ages", "deleted"),
    [
        (marks.this_run(), [10**6], False),
        (OTHER_MACHINE, [10**6, 0], False),  # one fresh mark speaks for all of its run
        (OTHER_MACHINE, [marks.SILENCE + 5], True),
    ],
    ids=["going here", "going elsewhere", "ended elsewhere"],
)
def test_a_run_that_is_going_is_left_alone(cloud, capsys, run, ages, deleted):
    has(cloud, networks=[thing(str(age), mark(run, age)) for age in ages])
    assert clean(cloud) == ((0, [str(ages[0])]) if deleted else (1, []))
    assert "Nothing to delete" not in capsys.readouterr().out


def test_only_the_run_that_is_named(cloud):
    texts = {"named": mark(), "other": mark(OTHER_MACHINE, 10**6), "going": marks.new()}
    has(cloud, networks=[thing(id, text) for id, text in texts.items()])
    assert clean(cloud, only_run=marks.this_run()) == (1, [])
    assert clean(cloud, only_run=ENDED) == (0, ["named"])


def test_it_goes_on_past_an_error(cloud, capsys):
    has(cloud, trunks=[thing("trunk", mark(), sub_ports=[])], networks=[thing("net", mark())])
    cloud.answers["DELETE trunks/trunk"] = [(403, {"NeutronError": {"message": "not yours"}})]
    assert clean(cloud) == (1, ["trunk", "net"])
    error = capsys.readouterr().err
    assert "cannot delete trunk trunk" in error and "not yours" in error


def test_it_waits_for_what_is_still_in_use(cloud):
    has(cloud, networks=[thing("net", mark())])
    cloud.answers["DELETE networks/net"] = [(409, {"NeutronError": {"message": "in use"}})]
    assert clean(cloud) == (0, ["net", "net"])


def shown(status, task=None):
    return 200, {"server": {"id": "server", "status": status, TASK: task}}


@pytest.mark.parametrize("status, force", [("ERROR", False), ("SOFT_DELETED", True)])
def test_a_server_that_nova_has_stopped_deleting_is_asked_for_again(cloud, status, force):
    has(cloud, servers=[thing("server", mark())])
    cloud.answers["GET servers/server"] = [shown("ACTIVE", "deleting"), shown(status)]
    assert clean(cloud) == (0, ["server"] * (1 if force else 2))
    assert (("POST servers/server/action", {"forceDelete": None}) in cloud.seen) == force


def test_servers_that_do_not_go_share_one_wait(cloud, capsys):
    has(cloud, servers=[thing(id, mark(), status="ACTIVE", **{TASK: "deleting"}) for id in "ab"])
    for id in "ab":
        cloud.answers[f"DELETE servers/{id}"] = [(204, "")]
    assert (clean(cloud), len(cloud.waits)) == ((1, ["a", "b"]), 1)
    assert capsys.readouterr().err.count("cannot delete server") == 2


@pytest.mark.parametrize("is_there", [True, False])
def test_a_port_that_nova_did_not_release_goes_only_if_its_server_is_gone(cloud, is_there):
    has(cloud, ports=[thing("port", mark(), device_owner="compute:a", device_id="server")])
    cloud.answers["GET servers/server"] = [shown("ACTIVE")] * is_there
    cloud.answers["DELETE ports/port"] = [(403, {"NeutronError": {"message": "a server's"}})]
    assert clean(cloud) == ((1, []) if is_there else (0, ["port", "port"]))
    assert (("PUT ports/port", {"port": {"device_owner": ""}}) in cloud.seen) != is_there


OURS = {"server", "key", "group", "image", "ip", "router", "port", "net", "rules"}
NETWORK = {"net", "router"}
INTERFACE = {"device_owner": "network:router_interface", "name": ""}
EGRESS = {"id": "out", "direction": "egress"}


@pytest.fixture
def kept(cloud):
    """A kept server with all that it needs."""
    key = f"key-{mark()}"
    on_server = {"device_owner": "compute:nova", "device_id": "server", "network_id": "net"}
    ssh = thing("ssh", mark(), direction="ingress")
    has(
        cloud,
        servers=[thing("server", mark(), key_name=key, image={"id": "image"}, status="ACTIVE")],
        keypairs=[thing(key)],
        server_groups=[thing("group", name=mark(), members=["server"])],
        images=[thing("image", mark()), thing("a snapshot", instance_uuid="server")],
        floatingips=[thing("ip", mark(), port_id="port", router_id="router")],
        routers=[thing("router", mark(), routes=[])],
        networks=[thing("net", mark(), subnets=["subnet"])],
        subnets=[thing("subnet", mark(), network_id="net")],
        security_groups=[thing("rules", mark(), security_group_rules=[EGRESS, ssh])],
        ports=[
            thing("port", mark(), security_groups=["rules"], **on_server),
            thing("made by Nova", name="", **on_server),
            thing("HA", project="", device_id="router", device_owner="network:router_ha_interface"),
            thing("dhcp", device_owner="network:dhcp", network_id="net"),
            thing("interface", device_id="router", network_id="net", **INTERFACE),
            thing("out", device_id="router", device_owner="network:router_gateway", network_id="x"),
        ],
    )
    return vars(cloud.lists)


def add(name, id="theirs", /, **fields):
    return lambda kept: kept.setdefault(name, []).append(thing(id, **fields))


def change(name, /, **fields):
    return lambda kept: kept[name][0].update(fields)


def both(*changes):
    return lambda kept: [each(kept) for each in changes]


USES = {
    "none": (both(), set()),
    "a floating IP moved to their port": (
        change("floatingips", port_id="x", router_id="y"),
        {"ip"},
    ),
    "a port forwarding": (change("floatingips", port_id=None), {"ip", *NETWORK}),
    "their floating IP on our port": (add("floatingips", port_id="port"), OURS),
    "their floating IP on Nova's port": (add("floatingips", port_id="made by Nova"), OURS),
    "their floating IP through our router": (add("floatingips", router_id="router"), NETWORK),
    "their port on our network": (add("ports", network_id="net"), NETWORK),
    "another project's port on it": (add("ports", project="other", network_id="net"), NETWORK),
    "their subnet on it": (add("subnets", network_id="net"), NETWORK),
    "a subnet that we cannot see": (change("networks", subnets=["subnet", "x"]), NETWORK),
    "their RBAC policy": (add("rbac_policies", object_id="net", target_tenant="p"), NETWORK),
    "our RBAC policy": (
        both(
            add("rbac_policies", object_id="net", target_tenant="p"),
            change("networks", description=f"shared-with-p-{mark()}"),
        ),
        set(),
    ),
    "the subnet with no mark of an earlier RoutedNetworkTest": (
        add("subnets", network_id="net", name="tempest-unaddressed-routed-123"),
        set(),
    ),
    "their port in our group": (add("ports", security_groups=["rules"]), {"rules"}),
    "their rule about our group": (
        add("security_groups", security_group_rules=[{"remote_group_id": "rules"}]),
        {"rules"},
    ),
    "their rule in our group": (
        change("security_groups", security_group_rules=[thing("http", direction="ingress")]),
        {"rules"},
    ),
    "our router on their network": (
        add(
            "ports",
            device_id="router",
            network_id="x",
            name="",
            device_owner=INTERFACE["device_owner"],
        ),
        NETWORK,
    ),
    "their route on our router": (change("routers", routes=[{"nexthop": "192.0.2.5"}]), NETWORK),
    "our route on our router": (
        both(
            change("subnets", cidr="192.0.2.0/24"),
            change("routers", routes=[{"nexthop": "192.0.2.254"}]),
        ),
        set(),
    ),
    "their VPN on our router": (add("vpnservices", router_id="router"), NETWORK),
    "their firewall on its port": (add("firewall_groups", ports=["interface"]), NETWORK),
    "their server from our image": (add("servers", image={"id": "image"}), {"image"}),
    "their server in our group": (change("server_groups", members=["theirs"]), {"group"}),
    "their volume on our server": (change("servers", **{ATTACHED: [{"id": "v"}]}), OURS),
    "one that would go with it": (
        both(
            change("servers", **{ATTACHED: [{"id": "v", "delete_on_termination": True}]}),
            add("volumes", "v", bootable="false"),
        ),
        OURS,
    ),
    "their port on our server": (add("ports", device_id="server"), OURS),
    "our server on their network": (
        lambda kept: kept["ports"][1].update(network_id="theirs"),
        OURS,
    ),
    "their trunk on our port": (add("trunks", port_id="port", sub_ports=[]), OURS),
    "a lock": (change("servers", locked=True), OURS),
}


@pytest.mark.parametrize(("use", "stay"), USES.values(), ids=USES)
def test_what_the_user_has_put_to_use_stays_with_all_that_it_needs(cloud, kept, capsys, use, stay):
    use(kept)
    code, deleted = clean(cloud)
    assert (code, {id.split("-")[0] for id in deleted}) == (1 if stay else 0, OURS - stay)
    assert removed_interfaces(cloud) == ([] if "router" in stay else ["interface"])
    said = capsys.readouterr().out
    assert (said.count("stays: in use by") >= len(stay), "All deleted" in said) == (True, not stay)


def test_a_server_to_which_their_floating_ip_forwards_a_port(cloud, kept):
    add("floatingips", router_id="router", port_forwardings=[{"internal_port": 22}])(kept)
    forwardings = {"port_forwardings": [{"internal_port_id": "port"}]}
    cloud.answers["GET floatingips/theirs/port_forwardings"] = [(200, forwardings)]
    assert clean(cloud) == (1, [])


@pytest.mark.parametrize("text", [mark(), ""], ids=["our port", "their port"])
def test_only_our_own_port_is_taken_off_their_router(cloud, text):
    has(cloud, routers=[thing("theirs")], networks=[thing("net", mark())])
    has(cloud, ports=[thing("port", text, device_id="theirs", network_id="net", **INTERFACE)])
    assert clean(cloud) == ((0, ["port", "net"]) if text else (1, []))
    assert removed_interfaces(cloud) == (["port"] if text else [])


def test_a_qos_policy_goes_after_its_network_unless_a_port_of_theirs_has_it(cloud):
    has(cloud, policies=[thing("free", mark()), thing("used", mark())])
    has(cloud, networks=[thing("net", mark(), qos_policy_id="free")])
    has(cloud, ports=[thing("theirs", qos_policy_id="used")])
    assert clean(cloud) == (1, ["net", "free"])


@pytest.mark.parametrize("path", ["policies", "floatingips", "routers", "trunks"])
def test_a_404_for_a_list_is_believed_only_if_neutron_lacks_the_extension(cloud, path):
    cloud.answers[f"GET {path}"] = [RESTARTING] * 9
    with pytest.raises(BadInput, match="cannot list"):
        clean(cloud)
    has(cloud, extensions=[])
    cloud.answers[f"GET {path}"] = [RESTARTING] * 9
    assert clean(cloud) == (0, [])


@pytest.mark.parametrize("path", ["servers", "os-keypairs", "ports", "images", "extensions"])
@pytest.mark.parametrize("body", [{}, "", "[]"])
def test_an_answer_that_is_no_list_gives_a_message(cloud, path, body):
    cloud.answers[f"GET {path}"] = [(200, body)]
    with pytest.raises(BadInput, match="cannot list"):
        clean(cloud)


def test_server_groups_past_the_first_page(cloud):
    has(cloud, server_groups=[thing("a"), thing("b"), thing("group", name=mark())])
    cloud.page = 2
    has(cloud, extensions=[])
    assert clean(cloud) == (0, ["group"])


@pytest.mark.parametrize("key", ["ports", "images"])
def test_each_page_of_a_list_is_read(cloud, key):
    has(cloud, **{key: [thing("late", mark())]})
    link = f"{cloud.url}/network/v2.0/ports?marker=a" if key == "ports" else "/v2/images?marker=a"
    more = {"ports_links": [{"rel": "next", "href": link}]} if key == "ports" else {"next": link}
    cloud.answers[f"GET {key}"] = [(200, {key: [thing("a")]} | more)]
    assert clean(cloud) == (0, ["late"])


def from_a_volume(cloud, status="available", project="ours", **fields):
    fields[ATTACHED] = [{"id": "root", "delete_on_termination": True}]
    has(cloud, servers=[thing("server", mark(), project, image="", status="ACTIVE", **fields)])
    has(cloud, volumes=[thing("root", "", project, name="", status=status)])


def nova_deletes_the_volume(cloud):
    cloud.answers["GET volumes/root"] = [GONE]
    cloud.answers["GET volumes"] = [(200, {"volumes": cloud.lists.volumes})]
    has(cloud, volumes=[])


def test_a_root_volume_goes_with_its_server(cloud):
    from_a_volume(cloud)
    nova_deletes_the_volume(cloud)
    assert clean(cloud) == (0, ["server"])


@pytest.mark.parametrize("status, code", [("available", 0), ("error_deleting", 1), ("in-use", 1)])
def test_a_root_volume_that_nova_left(cloud, status, code):
    from_a_volume(cloud, status)
    assert clean(cloud) == (code, ["server"] if code else ["server", "root"])


def test_a_volume_is_found_after_its_server_has_gone(cloud, monkeypatch):
    from_a_volume(cloud)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(waiting, "ticks", lambda *_: map(signal.default_int_handler, [2], [None]))
        clean(cloud)
    assert (cloud.lists.servers, clean(cloud)) == ([], (0, ["root"]))


@pytest.mark.parametrize("use", ["lock", "snapshot"])
def test_a_root_volume_and_its_server_stay_together(cloud, use):
    from_a_volume(cloud, locked=use == "lock")
    has(cloud, snapshots=[thing("theirs", volume_id="root")] * (use == "snapshot"))
    assert clean(cloud) == (1, [])


def test_novas_refusal_is_said_at_once(cloud, capsys):
    from_a_volume(cloud, "in-use")
    cloud.answers["DELETE servers/server"] = [(409, {"conflictingRequest": {"message": "Busy"}})]
    marks.key_folder(ENDED).mkdir(parents=True)
    assert (clean(cloud), cloud.waits) == ((1, ["server"]), [])
    assert marks.key_folder(ENDED).exists()
    error = capsys.readouterr().err
    assert "Busy" in error and "gone" not in error


PROJECT = "tempest-NatTest-1"


@pytest.fixture
def admin(cloud):
    """An admin's view of one project, whose user has a role in it."""
    cloud.token["roles"][0]["name"] = "admin"
    has(cloud, projects=[thing(PROJECT, f"here-{mark()}", None, domain_id="d")])
    has(cloud, users=[thing("user", f"here-{mark()}", None)])
    has(cloud, role_assignments=[role("user", PROJECT)])
    return cloud


def role(user, project):
    return {"user": {"id": user}, "scope": {"project": {"id": project}}}


def test_a_killed_class_loses_its_account_even_an_empty_one(admin):
    has(admin, security_groups=[thing("default", project=PROJECT)])
    assert clean(admin) == (0, ["user", "default", PROJECT])


def test_a_root_volume_does_not_keep_its_account(admin):
    from_a_volume(admin, project=PROJECT)
    assert clean(admin) == (0, ["server", "root", "user", PROJECT])


def test_an_account_stays_until_its_resources_are_deleted(admin):
    has(admin, images=[], networks=[thing("net", mark(), PROJECT)])
    admin.answers["DELETE networks/net"] = [(200, "")]
    assert clean(admin) == (1, ["net"])


def test_an_account_with_no_mark_stays_and_is_emptied(admin, capsys):
    """`tempest account-generator` makes these, and so did Tempest for our earlier releases."""
    admin.lists.projects[0]["description"] = f"{PROJECT}-desc"
    has(admin, ports=[thing("port", mark(), PROJECT)])
    assert clean(admin) == (0, ["port"])
    assert f"{PROJECT} has no mark, so it stays" in capsys.readouterr().out


@pytest.mark.parametrize(
    "use", ["routers", "volumes", "subnets", "address_groups", "member", "role elsewhere"]
)
def test_an_account_that_someone_has_put_to_use_stays(admin, use):
    if use.endswith("s"):
        has(admin, **{use: [thing("theirs", project=PROJECT)]})
    else:
        other = role("alice", PROJECT) if use == "member" else role("user", "x")
        admin.lists.role_assignments.append(other)
    assert clean(admin) == (1, [])


@pytest.mark.parametrize(
    ("target", "action", "goes"),
    [
        ("primary", "access_as_shared", True),
        ("primary", "access_as_external", False),
        ("ours", "access_as_shared", False),
        ("*", "access_as_shared", False),
    ],
)
def test_an_earlier_release_shared_its_network_only_with_a_test_account(
    admin, target, action, goes
):
    admin.lists.projects.append(thing("primary", f"here-{mark()}", None, domain_id="d"))
    policy = thing("p", "", PROJECT, object_id="net", target_tenant=target, action=action)
    has(admin, networks=[thing("net", mark(), PROJECT)], rbac_policies=[policy])
    assert ("net" in clean(admin)[1]) == goes


def test_an_account_of_a_run_in_another_region_stays(admin):
    admin.lists.projects[0]["description"] = f"there-{mark()}"
    assert clean(admin) == (0, [])


def test_a_list_of_projects_that_keystone_cut_short(admin, capsys):
    has(admin, networks=[thing("net", mark())])
    admin.answers["GET projects"] = [(200, {"projects": [], "truncated": True})] * 4
    assert (clean(admin), clean(admin)) == ((1, ["net"]), (1, []))
    said = "".join(capsys.readouterr())
    assert "cut short" in said and "All deleted" not in said and "Nothing to delete" not in said


def test_nothing_is_deleted_if_a_role_may_have_been_left_out(admin):
    admin.answers["GET role_assignments"] = [(200, {"role_assignments": [], "truncated": True})]
    with pytest.raises(BadInput, match="cut short"):
        clean(admin)


PAGE = 404, "<html>"


@pytest.mark.parametrize(
    ("age", "answers", "code"),
    [
        (1200, [], 1),
        (9999, [PAGE] * 99, 1),
        (9999, [(200, "<html>")] * 99, 1),
        (9999, [(200, "")], 1),
        (9999, [(204, "")], 1),
        (9999, [RESTARTING], 0),
    ],
    ids=["our clock is ahead", "a proxy's 404", "its page", "its 200", "its 204", "a restart"],
)
def test_only_the_cloud_tells_the_time_and_what_is_gone(cloud, age, answers, code):
    cloud.lag = 1200
    has(cloud, networks=[thing("net", mark(OTHER_MACHINE, age))])
    cloud.answers["DELETE networks/net"] = list(answers)
    assert clean(cloud)[0] == code
    assert len(cloud.answers["DELETE networks/net"]) < max(len(answers), 1)


def test_what_someone_else_has_just_deleted_is_fine(cloud):
    cloud.answers["GET networks"] = [(200, {"networks": [thing("net", mark())]})]
    assert clean(cloud) == (0, ["net"])


def test_only_our_locks_are_stale_and_only_while_no_test_runs(tmp_path):
    ours, theirs = tmp_path / ("a" * 32), tmp_path / ("b" * 32)
    ours.write_text("NatTest")
    theirs.write_text("ServersTestJSON")
    script = """
import sys, fasteners
lock = fasteners.InterProcessReaderWriterLock(sys.argv[1])
print(lock.acquire_read_lock(), flush=True)
sys.stdin.read()
"""  # as a test class of Tempest's does
    holder = [sys.executable, "-c", script, tmp_path / "tempest-serial-rw-lock"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as test_class:
        assert test_class.stdout.readline() == b"True\n"
        assert locks.stale(tmp_path) == []
        with pytest.raises(BlockingIOError):
            locks.remove(tmp_path, [ours])
    assert locks.stale(tmp_path) == [ours]
    locks.remove(tmp_path, [ours])
    assert (ours.exists(), theirs.exists()) == (False, True)
