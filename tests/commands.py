"""The command line, run within the test's process."""

from bayesdecide.cli import main


def run_command(arguments, status, capsys):
    """Its stdout and stderr, once it has ended with this status."""
    try:
        returned = main(arguments)
    except SystemExit as stop:
        returned = stop.code
    out, err = capsys.readouterr()
    assert returned == status, err
    return out, err
