"""`python -m pdseg` is the `pdseg` command."""

from pdseg.cli.main import main

if __name__ == "__main__":
    main()
