import sys

from epython.cli import main

sys.exit(main())
