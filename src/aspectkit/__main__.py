"""`python -m aspectkit`."""

from aspectkit.pipeline.cli._main import main

if __name__ == "__main__":
    main()
