# SPDX-License-Identifier: Apache-2.0
"""A throwaway OpenStack, sealed in namespaces, and the guest images that run on it."""
