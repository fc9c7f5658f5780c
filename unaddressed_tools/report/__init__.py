# SPDX-License-Identifier: Apache-2.0
"""From records to a verdict, a page, JSON and JUnit."""
