# SPDX-License-Identifier: Apache-2.0
"""`unaddressed-tempest cleanup`: lists, then deletes, what a killed or kept run left."""
