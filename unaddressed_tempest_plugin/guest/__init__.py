# SPDX-License-Identifier: Apache-2.0
"""One VM, reached through anything that gives a root shell."""
