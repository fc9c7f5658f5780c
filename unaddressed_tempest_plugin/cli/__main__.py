import sys

from unaddressed_tempest_plugin.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
