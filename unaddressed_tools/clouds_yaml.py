# SPDX-License-Identifier: Apache-2.0
"""Reads a cloud from clouds.yaml or OS_* variables. It asks the cloud nothing."""

import getpass
import os
import sys
from pathlib import Path
from typing import Any

import openstack.config
import openstack.exceptions
from keystoneauth1 import exceptions, loading
from openstack.config import loader

from unaddressed_tempest_plugin.errors import BadInput
from unaddressed_tools import words
from unaddressed_tools.files import read_yaml

# With no auth_type the SDK would ask for a password.
_IMPLIED = {"application_credential_secret": "v3applicationcredential", "token": "v3token"}
# How the keys end whose values must be text.
_TEXT = ("name", "_id", "password", "passcode", "secret", "token", "url", "cert", "key", "_type")


def read(name: str | None, region: str | None = None, cacert: Path | None = None) -> Any:
    """The SDK's CloudRegion."""
    path = _require_readable("OS_CLIENT_CONFIG_FILE", loader.CONFIG_FILES)
    _require_readable("OS_CLIENT_SECURE_FILE", loader.SECURE_FILES)
    name = name or os.getenv("OS_CLOUD")
    origin = f"cloud {name} in {path}" if name else path or "the OS_* variables"
    chosen: dict[str, Any] = {"region_name": region or os.getenv("OS_REGION_NAME") or ""}
    chosen["cacert"] = os.getenv("OS_CACERT") or None
    if cacert:
        chosen |= {"cacert": str(cacert), "verify": True, "insecure": False}
    try:
        files = openstack.config.OpenStackConfig(pw_func=_ask)
        names = [str(each) for each in files.get_cloud_names() if each != "defaults"]
        if not name and os.getenv("OS_AUTH_URL"):
            name, origin = files.envvar_key, "the OS_* variables"
        elif not name and len(in_file := set(names) - {files.envvar_key}) == 1:
            name = in_file.pop()
        if name not in names:
            raise BadInput(_no_such_cloud(name, path, names))
        if name != files.envvar_key:
            _require_text(f"cloud {name} in {path}", files.cloud_config["clouds"][name])
        given = files.get_one(name, False, **chosen).config
        if given["auth_type"] == "password" and "password" not in given["auth"]:
            implied = (kind for key, kind in _IMPLIED.items() if key in {*given, *given["auth"]})
            chosen["auth_type"] = next(implied, None)
        cloud = files.get_one(name, **chosen)
    except exceptions.NoMatchingPlugin as error:
        raise BadInput(
            f"{origin}: auth_type {error.name} needs a keystoneauth plugin that is not installed. "
            "Install your provider's package for it beside this one, or use one of: "
            f"{', '.join(sorted(loading.get_available_plugin_names()))}"
        ) from None
    except (exceptions.ClientException, openstack.exceptions.SDKException) as error:
        raise BadInput(f"{origin}: {words.one_line(str(error))}") from None
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):  # a value's wrong shape
        raise BadInput(
            f"{origin} cannot be read. Under `clouds:` and the cloud's name, indent `auth:` with "
            "auth_url and what its auth_type needs. Write { and } only in a password"
        ) from None
    auth = cloud.config["auth"]
    if not auth.get("auth_url"):
        raise BadInput(f"{origin}: auth_url is missing. Give Keystone's URL, under `auth:`")
    if auth.get("password") and not (auth.get("username") or auth.get("user_id")):
        raise BadInput(f"{origin}: username is missing. Give it beside the password")
    return cloud


def _require_readable(variable: str, candidates: list[str]) -> str | None:
    """The file that the SDK will read. It would pass over a broken one, on to another cloud's."""
    path = os.getenv(variable) or next(filter(os.path.exists, candidates), None)
    content = path and read_yaml(path, variable)
    if content and not (isinstance(content, dict) and isinstance(content.get("clouds"), dict)):
        raise BadInput(f"{path} has no clouds. Start it with `clouds:`, and indent each under that")
    return path


def _require_text(origin: str, cloud: dict[str, Any]) -> None:
    """The SDK would use whatever YAML makes of a value: None for nothing, and 83 for 0123."""
    auth = cloud.get("auth") or {}
    for key, value in [*cloud.items(), *auth.items()]:
        if value is None or (value == "" and key in auth):
            raise BadInput(f"{origin}: {key} has no value", "give it one, or remove the key")
        if key.replace("-", "_").endswith(_TEXT) and not isinstance(value, str):
            raise BadInput(f"{origin}: {key} is not text", "put its value in single quotes")


def _no_such_cloud(name: str | None, path: str | None, names: list[str]) -> str:
    if not path:
        return (
            "there is no clouds.yaml here, in ~/.config/openstack or in /etc/openstack. Put one "
            "there and name its cloud with --os-cloud, or source an openrc, or give --config-file"
        )
    problem = f"{path} has no cloud {name}" if name else "no cloud is named"
    return f"{problem}. Give --os-cloud one of: {', '.join(names) or '(it has none)'}"


def _ask(prompt: str | None = None) -> str:
    """For a password, which a clouds.yaml from Horizon lacks, or for a one-time passcode."""
    prompt = prompt or "Password: "
    secret = "passcode" if "passcode" in prompt.lower() else "password"
    if given := os.getenv(f"OS_{secret.upper()}"):
        return given
    if not (sys.stdin and sys.stdin.isatty()):
        raise BadInput(
            f"there is no {secret}. Put it in clouds.yaml, secure.yaml or OS_{secret.upper()}"
        )
    return getpass.getpass(prompt)
