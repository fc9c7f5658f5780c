# SPDX-License-Identifier: Apache-2.0
"""From tempest.conf to typed values and accounts."""
