"""`python -m simgrasp`"""

import sys

from simgrasp.cli.main import main

sys.exit(main())
