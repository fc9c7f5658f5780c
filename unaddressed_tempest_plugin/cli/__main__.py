import sys

from unaddressed_tempest_plugin.cli.main import main

sys.exit(main())
