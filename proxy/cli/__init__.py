"""The command line. `main.MODULES` names each command's module, and only the one that is asked for is imported.

`--help` imports them all, so a command imports what is slow inside its function. No command imports another's module.
What they share is in:

- `common`, `since`: options, the configuration, the store, output and exit codes.
- `reviewer`, `patches`: who is deciding, and their edit as they type it.
- `sitting`: `second-key review`, with its `agenda`, `questions` and `keyboard`.
- `logs`, `overhearing`, `redaction`: the log, what servers print, and keeping secrets out of both.
"""
