# SPDX-License-Identifier: Apache-2.0
"""`run`: from credentials to a verdict. It writes a Tempest workspace, and calls `tempest run`.

Nothing is imported here, so that `--help` does not wait for openstacksdk.
"""
