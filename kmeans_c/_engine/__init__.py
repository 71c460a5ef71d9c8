"""The compiled engine. Its inputs have passed ``_checks``; its results follow ``reference``."""
