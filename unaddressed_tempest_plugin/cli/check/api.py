"""Read-only questions to the cloud, answered as plain data or not at all."""

import signal
from collections.abc import Callable
from typing import Any

from tempest import clients, config
from tempest.lib import exceptions

from unaddressed_tempest_plugin.cli.check.accounts import Account
from unaddressed_tempest_plugin.cli.check.finding import Stop
from unaddressed_tempest_plugin.cli.check.quotas import Quota

CONF = config.CONF
PATIENCE = 10  # seconds for each answer; Tempest's own timeout and retries add up to minutes

Json = dict[str, Any]


class Api:
    """The cloud as one account sees it."""

    def __init__(self, account: Account) -> None:
        self.dynamic = account.dynamic
        self.user = account.credentials.username or account.credentials.user_id
        if not CONF.identity.uri_v3:
            raise Stop("[identity] uri_v3 is not set", "set it to Keystone's URL, ending in /v3")
        try:
            self.os = clients.Manager(account.credentials)
        except exceptions.InvalidCredentials:
            raise Stop(f"{self.user} lacks a password", f"correct {account.origin}") from None
        refused = Stop(
            f"Keystone refuses {self.user}: wrong password, user, project or domain",
            f"correct {account.origin}",
        )
        _, token = _ask("identity", self.os.auth_provider.get_auth, refused=refused)
        self.project = token.get("project", {})
        self.catalog = token.get("catalog", [])
        self.roles = [role["name"] for role in token.get("roles", ())]
        # With dynamic credentials the tests do not run as this admin, but as new users.
        roles = CONF.auth.tempest_roles if self.dynamic else self.roles
        self.member = "admin" not in map(str.lower, roles or ())

    def extensions(self) -> set[str]:
        found = _ask("network", self.os.network_extensions_client.list_extensions)
        return {extension["alias"] for extension in found["extensions"]}

    def image(self, ref: str) -> Json | None:
        return _ask("image", lambda: self.os.image_client_v2.show_image(ref), optional=True)

    def flavor(self, ref: str) -> Json | None:
        show = self.os.flavors_client.show_flavor
        return _ask("compute", lambda: show(ref)["flavor"], optional=True)

    def networks(self, **filters: str) -> list[Json]:
        return _ask("network", lambda: self.os.networks_client.list_networks(**filters))["networks"]

    def cidrs(self, network: Json) -> list[str]:
        """A member may not see an external network's subnets."""
        show = self.os.subnets_client.list_subnets
        found = _ask("network", lambda: show(network_id=network["id"]))
        return [subnet["cidr"] for subnet in found["subnets"]]

    def zones(self) -> dict[str, bool] | None:
        """Whether each availability zone has a working host."""
        found = _ask("compute", self.os.availability_zone_client.list_availability_zones, True)
        if not found:
            return None
        return {z["zoneName"]: z["zoneState"]["available"] for z in found["availabilityZoneInfo"]}

    def rule_template(self) -> list[Json]:
        """The rules that Neutron puts into new security groups. Empty if it does not say."""
        show = self.os.networks_client.list_resources
        found = _ask("network", lambda: show("/default-security-group-rules"), optional=True)
        return found["default_security_group_rules"] if found else []

    def compute_quotas(self) -> dict[str, Quota]:
        client, project = self.os.quotas_client, self.project.get("id")
        if self.dynamic:
            found = _ask("compute", lambda: client.show_default_quota_set(project), optional=True)
        else:
            found = _ask("compute", lambda: client.show_quota_set(project, None, True), True)
        return _quotas(found["quota_set"], "in_use") if found else {}

    def network_quotas(self) -> dict[str, Quota]:
        client = self.os.network_quotas_client
        show = client.show_default_quotas if self.dynamic else client.show_quota_details
        found = _ask("network", lambda: show(self.project.get("id"))["quota"], optional=True)
        return _quotas(found or {}, "used")


def _quotas(found: Json, used: str) -> dict[str, Quota]:
    """A default is a bare limit; a project's own quota comes with its usage."""
    return {
        name: Quota(value["limit"], value[used]) if isinstance(value, dict) else Quota(value, 0)
        for name, value in found.items()
        if name != "id"
    }


class _Silence(BaseException):
    """Not an Exception, so that no HTTP library retries after it."""


def _give_up(*_: object) -> None:
    raise _Silence(f"no answer in {PATIENCE} s")


def _ask(
    section: str, question: Callable[[], Any], optional: bool = False, refused: Stop | None = None
) -> Any:
    """The answer; or None, if it is optional and the account cannot see it."""
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(PATIENCE)
    try:
        return question()
    except (Exception, _Silence) as error:
        if optional and isinstance(error, exceptions.NotFound | exceptions.Forbidden):
            return None
        if refused and isinstance(error, exceptions.Unauthorized):
            raise refused from None
        options = "uri_v3 and ca_certificates_file" if refused else "endpoint_type and region"
        raise Stop(
            f"the {section} service cannot be used: {_cause(error)}",
            f"see that it runs and can be reached from here, and check [{section}] {options}",
        ) from None
    finally:
        signal.alarm(0)


def _cause(error: BaseException) -> str:
    if isinstance(error, exceptions.EndpointNotFound):
        return "the catalog has no such endpoint"
    return " ".join(str(getattr(error, "reason", None) or error).split())[:300]
