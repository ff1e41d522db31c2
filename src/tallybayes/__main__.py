import sys

from tallybayes.cli import main

if __name__ == "__main__":
    sys.exit(main())
