#!/usr/bin/env python
from horus.cli import main

if __name__ == "__main__":
    main()
