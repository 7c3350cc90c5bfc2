"""Maps errors to exit codes. CI reads 1 as "does not fit", so no error may exit with 1, as Python and click would."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import click

from kubefit import KubefitError
from kubefit.scheduling.errors import InputError
from kubefit.scheduling.text import printable

DOES_NOT_FIT = 1
ERROR = 2
INTERRUPTED = 130


class Failure(click.ClickException):
    """An error that prevents an answer, and that the user can fix."""

    exit_code = ERROR

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


@contextmanager
def exit_codes() -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.exceptions.Exit):
        raise
    except (InputError, KubefitError) as error:
        raise Failure(str(error)) from None
    except OSError as error:
        raise Failure(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from None
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception:
        traceback.print_exc()
        raise Failure("this is a fault in kubefit. Please report it, with the lines above.") from None
