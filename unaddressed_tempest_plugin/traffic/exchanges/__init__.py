# SPDX-License-Identifier: Apache-2.0
"""The rows of `protocols.APPLIANCE`: each step of each protocol, in the forms that it takes."""
