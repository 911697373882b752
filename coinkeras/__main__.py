"""`python -m coinkeras` is the `coinkeras` command."""

import sys

from coinkeras.cli.main import main

sys.exit(main())
