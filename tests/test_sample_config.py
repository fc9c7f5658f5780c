# SPDX-License-Identifier: Apache-2.0
"""What oslo-config-generator, the real one, shows of our options."""

import subprocess
import sys
from pathlib import Path


def test_the_sample_has_choices_and_bounds(tmp_path):
    generator = Path(sys.executable).with_name("oslo-config-generator")
    command = [generator, "--namespace", "tempest.config"]
    sample = subprocess.check_output(command, cwd=tmp_path, text=True)
    blocks = sample.partition("\n[unaddressed]\n")[2].partition("\n[")[0].strip().split("\n\n")
    options = {block.splitlines()[-1].split()[0].lstrip("#"): block for block in blocks}
    assert "# Minimum value: 0\n# Maximum value: 100\n" in options["max_packet_loss"]
    assert "# Possible values:\n# l2 - " in options["connectivity"]
    assert options["failing_builds"].endswith("= false")
