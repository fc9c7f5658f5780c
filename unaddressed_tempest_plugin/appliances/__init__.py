# SPDX-License-Identifier: Apache-2.0
"""What the middle VM becomes."""
