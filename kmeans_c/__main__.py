"""``python -m kmeans_c`` is the ``kmeans-c`` command."""

from kmeans_c.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
