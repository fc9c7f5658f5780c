import sys

from unaddressed_lab.cli import main

sys.exit(main())
