import sys

from epy.cli import main

sys.exit(main())
