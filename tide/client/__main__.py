import sys

from tide.client.cli import main

sys.exit(main())
