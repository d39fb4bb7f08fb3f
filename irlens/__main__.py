"""`python -m irlens`."""

from irlens_instrument.cli.main import main

raise SystemExit(main())
