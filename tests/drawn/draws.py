# SPDX-License-Identifier: Apache-2.0
"""What the three properties share: the guests to draw, and how many cases each process takes."""

import os

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.drawn.bench import Guests

CASES = int(os.getenv("DRAWN_CASES", "48"))
SEED = int(os.getenv("DRAWN_SEED", "1"))
MTUS = st.one_of(st.sampled_from([1400, 1280, 1442, 1500, 9000, 65535]), st.integers(1280, 9216))


def guests(ends=("tiny", "python", "cirros"), noisy=("net1", "net2")):
    return st.builds(
        Guests,
        st.sampled_from(ends),
        st.sampled_from(["tiny", "python"]),
        st.one_of(MTUS.map(lambda mtu: (mtu, mtu)), st.tuples(MTUS, MTUS)),
        st.sampled_from(["", "", *noisy]),
    )


def drawn(worlds, share, parts):
    """Make a test of a property. It takes that share of the cases, in parts that run at once."""

    def make(holds):
        @pytest.mark.root
        @pytest.mark.parametrize("part", range(parts))
        def test(part):
            count = -(-int(CASES * share) // parts)
            profile = settings(settings.get_profile("drawn"), max_examples=count)
            seed(1000 * SEED + part)(profile(given(worlds)(lambda world: holds(world))))()

        return test

    return make
