# SPDX-License-Identifier: Apache-2.0
"""What runs inside the sandbox, where this folder is /lab/inside."""
