import sys

from hpcdiff.cli.main import main

sys.exit(main())
