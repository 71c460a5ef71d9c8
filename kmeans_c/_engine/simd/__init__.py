"""The inner loops: written once, in the ``.pxi`` files, and built once per instruction set."""
