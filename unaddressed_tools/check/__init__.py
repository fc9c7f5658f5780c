# SPDX-License-Identifier: Apache-2.0
"""`check`: says whether a cloud and its tempest.conf are ready, and creates nothing."""
