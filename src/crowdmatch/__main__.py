"""`python -m crowdmatch`."""

from crowdmatch.cli import main

if __name__ == "__main__":
    main()
