# SPDX-License-Identifier: Apache-2.0
"""The one reading of a cloud, as plain values. `run` chooses from them, and `check` judges them."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

from keystoneauth1 import exceptions

from unaddressed_tools import credentials
from unaddressed_tools.resources import Flavor, Image, Network, Quota

T = TypeVar("T")


class Facts:
    """The cloud as one login sees it. Each question is asked once, when it first comes up."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.token = credentials.access(connection)
        self.admin_role = credentials.admin_role(connection)
        self._answers: dict[tuple[str, str], Any] = {}

    def images(self, **filters: str) -> list[Image]:
        return self._list("image", "images", Image, filters)

    def image(self, id: str) -> Image | None:
        found = self._get("image", f"/images/{quote(id, safe='')}")
        return _plain(Image, found.get) if found else None

    def flavors(self) -> list[Flavor]:
        return self._list("compute", "flavors", Flavor, {})

    def networks(self, **filters: Any) -> list[Network]:
        return self._list("network", "networks", Network, filters)

    def cidrs(self, network: Network) -> list[str]:
        """A member may not see an external network's subnets."""
        found = self._get("network", f"/subnets?network_id={network.id}")
        return [subnet["cidr"] for subnet in found.get("subnets", ())]

    def gateways(self) -> list[str]:
        """The ids of the networks to which the project's routers lead."""
        found = self._get("network", f"/routers?project_id={self.token.project_id}")
        gateways = [router["external_gateway_info"] for router in found.get("routers", ())]
        return [gateway["network_id"] for gateway in gateways if gateway]

    def extensions(self) -> set[str]:
        return self._ask("network", "extensions", lambda api: {e.alias for e in api.extensions()})

    def microversion(self) -> str:
        data = self._ask("compute", "version", lambda api: api.get_endpoint_data())
        return ".".join(map(str, data.max_microversion or (2, 1)))

    def hosts(self, zone: str | None) -> list[str]:
        """The names of those that work. Only an admin sees any."""
        found = self._get("compute", "/os-services?binary=nova-compute").get("services", ())
        working = [each for each in found if (each["state"], each["status"]) == ("up", "enabled")]
        return [each["host"] for each in working if zone in (None, each["zone"])]

    def zones(self) -> dict[str, bool]:
        """Whether each availability zone has a working host."""
        found = self._get("compute", "/os-availability-zone").get("availabilityZoneInfo", ())
        return {zone["zoneName"]: zone["zoneState"]["available"] for zone in found}

    def rule_template(self) -> list[dict[str, Any]]:
        """The rules that Neutron puts into new security groups. Empty if it does not say."""
        if "security-groups-default-rules" not in self.extensions():
            return []
        found = self._get("network", "/default-security-group-rules")
        return found.get("default_security_group_rules", [])

    def quotas(self, defaults: bool, volumes: bool) -> dict[str, Quota]:
        """The project's, or else the defaults for new projects. volumes: whether Cinder's too."""
        found: dict[str, Any] = {}
        sources = [
            ("compute", "os-quota-sets", "/defaults" if defaults else "/detail", "quota_set"),
            ("network", "quotas", "/default" if defaults else "/details", "quota"),
        ]
        if volumes:
            which = "/defaults" if defaults else "?usage=true"
            sources.append(("block_storage", "os-quota-sets", which, "quota_set"))
        for service, path, which, key in sources:
            found |= self._get(service, f"/{path}/{self.token.project_id}{which}").get(key, {})
        found.pop("id", None)
        if defaults:  # these are bare limits
            return {name: Quota(limit, 0) for name, limit in found.items()}
        return {n: Quota(q["limit"], q.get("in_use", q.get("used"))) for n, q in found.items()}

    def block_storage(self) -> tuple[str, str, str] | None:
        """Its type in the catalog, its interface and its region, if it is beside Nova."""
        connection, cloud = self.connection, self.connection.config
        named = cloud.get_region_name("block-storage") or cloud.get_region_name("compute")
        for interface in credentials.interfaces(connection, "block-storage"):
            regions = [named] if named else credentials.regions(connection, "compute", interface)
            for kind in "block-storage", "volumev3":
                listed = self.token.service_catalog.get_endpoints_data(kind, interface)
                for endpoint in listed.get(kind, ()):
                    if (region := endpoint.region_name or "") in regions:
                        return kind, interface, region
        return None

    def _list(self, service: str, name: str, kind: type[T], filters: Mapping[str, Any]) -> list[T]:
        def read(api: Any) -> list[T]:
            return [_plain(kind, each.to_dict().get) for each in getattr(api, name)(**filters)]

        return self._ask(service, f"{name} {filters or ''}".strip(), read)

    def _get(self, service: str, path: str) -> dict[str, Any]:
        """Empty if there is no such thing, or this login may not see it."""

        def read(api: Any) -> dict[str, Any]:
            try:
                return api.get(path, raise_exc=True).json()
            except (exceptions.NotFound, exceptions.Forbidden):
                return {}

        return self._ask(service, path, read)

    def _ask(self, service: str, what: str, read: Callable[[Any], Any]) -> Any:
        if (service, what) not in self._answers:
            name = service.replace("block_storage", "volume")
            with credentials.asking(f"read {what} from the {name} service"):
                self._answers[service, what] = read(getattr(self.connection, service))
        return self._answers[service, what]


def _plain(kind: Any, get: Callable[[str], Any]) -> Any:
    names = (each.name for each in dataclasses.fields(kind))
    return kind(**{name: get(name) for name in names if get(name) is not None})
